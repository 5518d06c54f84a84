"""Mending the bins and weights of a general system, whose spectrum is known only as far as it has been walked."""

from dataclasses import replace

import numpy as np

from hpctherm.job.methods import WangLandau
from hpctherm.methods.wang_landau.bins import MAX_BINS, Bins, distinct
from hpctherm.methods.wang_landau.books import FAR, UNSEEN
from hpctherm.methods.wang_landau.state import Gathered
from hpctherm.systems.flat.state import CellState

MOST_GROWING_BINS = MAX_BINS / 4  # A grid may grow fourfold at once.
SPLIT_VISITS = 1000  # With fewer, one half of a bin may be rare by chance.
RARE_HALF = 0.1  # A bin is split if one half has a smaller share of its visits.
MOST_SPLIT_BINS = 4096  # With more, narrower bins cost more time than they save.
NARROWER = 0.9  # A bin that has shrunk to less than this has been split, whatever the rounding of its edges.
TRAP_OFFERS = 100  # A trap has refused at least so many ways out, and taken none.
TRAP_DEPTH = 10.0  # Its ln g is too low by more than this, which chance cannot explain.
MOST_LISTED_LEVELS = 20_000  # Beyond these, the energies are not discrete after all.
NEW_LEVEL_DISCOUNT = 3.0  # On its neighbour's ln g. A weight that is too low corrects itself quickly.


def open_ends(ends: tuple[float, float], settings: WangLandau) -> np.ndarray:
    """Return the edges of a list of levels. An end without a limit is open to levels that are yet to be found."""
    return np.array([-FAR if settings.energy_min is None else ends[0], FAR if settings.energy_max is None else ends[1]])


def revised_bins(state: Gathered, settings: WangLandau) -> Bins | None:
    if (grown := grow(state, settings)) is not None:
        return grown
    return split(state) if state.layout.bins.parts > 1 else add_levels(state, settings)


def grow(state: Gathered, settings: WangLandau) -> Bins | None:
    """Extend the grid to where valid proposals have fallen and the user allows."""
    bins = state.layout.bins
    if bins.is_listed or bins.count >= MOST_GROWING_BINS:
        return None
    lowest, highest = state.schedule.extreme_offers
    bottom, top = bins.axis.marks[[0, -1]]

    def room(distance: float) -> int:
        """Half the grid is added to spare, since each change starts the statistics again."""
        return int(min(distance / bins.width, bins.count) + bins.count / 2 + 2)

    below = room(bottom - lowest) if lowest < bottom and settings.energy_min is None else 0
    above = room(highest - top) if highest >= top and settings.energy_max is None else 0
    return bins.grown(below, above) if below or above else None


def is_inside(bins: Bins, index: np.ndarray) -> np.ndarray:
    return (index >= bins.inside.start) & (index < bins.inside.stop)


def unlisted_energies(state: Gathered) -> np.ndarray:
    """Return energies that walkers have had, and that are none of the levels."""
    layout, bins = state.layout, state.layout.bins
    if not bins.discrete:
        return np.zeros(0)
    strays = CellState.of(state.arrays).strays
    astray = (np.abs(strays) > bins.level_tolerance) & is_inside(bins, layout.bin)
    return bins.centres[layout.bin[astray]] + strays[astray]


def add_levels(state: Gathered, settings: WangLandau) -> Bins | None:
    """List the levels, if new ones have turned up between them."""
    bins = state.layout.bins
    seen = state.seen_bins
    new = unlisted_energies(state)
    if not len(new) or len(seen) > MOST_LISTED_LEVELS:
        return None
    # Edges will move, and only a walker that stands on a level is sure to stay within its window.
    present = state.energies.ravel()
    present = present[is_inside(bins, bins.locate(present))]
    levels = distinct(np.concatenate([bins.centres[seen[is_inside(bins, seen)]], new, present]), bins.level_tolerance)
    return bins.listing(levels, open_ends(bins.limits, settings))


def halves_by_bin(state: Gathered) -> np.ndarray:
    """Return each bin's visits to its lower and upper half, in windows that are still learning."""
    layout = state.layout
    learning = state.schedule.is_learning[layout.window]
    halves = np.zeros((len(layout.bins), 2))
    np.add.at(halves, layout.bin[learning], CellState.of(state.arrays).halves[learning])
    return halves


def split(state: Gathered) -> Bins | None:
    """Cut in two each bin that walkers seldom get across."""
    bins = state.layout.bins
    halves = halves_by_bin(state)
    visits = halves.sum(axis=1, keepdims=True)
    rare = (halves < RARE_HALF * visits) & (visits >= SPLIT_VISITS)
    # The outer half of an end bin is always rare, and leads nowhere.
    rare[: state.seen_bins.min(initial=len(bins)) + 1, 0] = False
    rare[state.seen_bins.max(initial=0) :, 1] = False
    can_be_split = (np.diff(bins.cuts) > 1) & (bins.cuts[1:] <= bins.count * bins.parts)
    chosen = rare[bins.inside].any(axis=1) & can_be_split
    if not chosen.any() or len(bins) > MOST_SPLIT_BINS:
        return None
    middles = (bins.cuts[1:] + bins.cuts[:-1]) // 2
    return replace(bins, cuts=np.union1d(bins.cuts, middles[chosen]))


def trap_depths(state: Gathered) -> np.ndarray:
    """Return by how much each cell's weight is too low, where that keeps walkers from ever leaving.

    While a level that is hard to find stands empty, the other weights run away from it, and a falling increment can
    never catch up. The proposals, which no weight affects, tell about where it should be.
    """
    own = CellState.of(state.arrays)
    band = state.layout.band
    ln_g = state.books.ln_g
    offered = own.proposed[:, :-1].copy()
    offered[:, band] = 0
    left = own.accepted.sum(axis=1) - own.accepted[:, band]
    cells = np.flatnonzero((offered.max(axis=1) >= TRAP_OFFERS) & (left == 0))
    jumps = offered[cells].argmax(axis=1) - band
    targets = cells + jumps
    outward = offered[cells, band + jumps] / own.proposed[cells].sum(axis=1)
    inward = np.maximum(offered[targets, band - jumps], 1) / np.maximum(own.proposed[targets].sum(axis=1), 1)
    depths = np.zeros(len(ln_g))
    depths[cells] = ln_g[targets] - ln_g[cells] - np.log(outward / inward)
    return np.where(depths > TRAP_DEPTH, depths, 0)


def carry_over(before: Gathered, after: Gathered, sources: np.ndarray) -> None:
    """Give new cells the controls of their sources, and lower the weights of new levels and of split bins."""
    CellState.of(after.arrays).controls[:] = CellState.of(before.arrays).controls[sources]
    old, new = before.layout, after.layout
    ln_g = after.books.ln_g
    origins = old.bin[sources]
    shift = new.bins.centres[new.bin] - old.bins.centres[origins]
    if new.bins.is_listed:
        ln_g[(np.abs(shift) > new.bins.level_tolerance) & after.books.is_seen] -= NEW_LEVEL_DISCOUNT
    elif new.bins.parts > 1:
        child = (np.diff(new.bins.edges)[new.bin] < NARROWER * np.diff(old.bins.edges)[origins]) & after.books.is_seen
        halves = halves_by_bin(before)[origins[child]]
        visits = halves[np.arange(len(halves)), (shift[child] > 0).astype(int)]
        # A half that nobody has visited may be empty, so it waits to be discovered.
        ln_g[child] = np.where(visits > 0, ln_g[child] + np.log((visits + 1) / (halves.sum(axis=1) + 2)), UNSEEN)
