"""Carrying the weights over to new windows, or to bins that were added or split."""

from dataclasses import replace

import numpy as np

from hpctherm.core.exchange import FIELD
from hpctherm.core.state import Arrays
from hpctherm.job.methods import WangLandau
from hpctherm.methods.wang_landau import books
from hpctherm.methods.wang_landau.bins import MAX_BINS, Bins, distinct
from hpctherm.methods.wang_landau.books import UNSEEN
from hpctherm.methods.wang_landau.layout import Layout
from hpctherm.systems.flat.family import open_ends

SPLIT_VISITS = 1000
RARE_HALF = 0.1
TRAP_OFFERS = 100  # A cell is a trap if it has refused so many ways out, and taken none,
TRAP_DEPTH = 10.0  # and its ln g is this far too low.
MOST_SPLIT_BINS = 4096
MOST_LISTED_LEVELS = 20_000  # Beyond these, the energies are not discrete after all.
NEW_LEVEL_DISCOUNT = 3.0  # On its neighbour's ln g. A weight that is too low corrects itself quickly.


def grow(bins: Bins, schedule: np.ndarray, settings: WangLandau) -> Bins:
    """Extend the grid, with room to spare, to where valid proposals have fallen and the user allows."""
    if bins.is_listed or bins.count >= MAX_BINS / 4:
        return bins
    lowest, highest = schedule[:, books.LOWEST_OFFER].min(), schedule[:, books.HIGHEST_OFFER].max()
    bottom, top = bins.axis.marks[[0, -1]]

    def room(distance: float) -> int:
        return int(min(distance / bins.width, bins.count) + bins.count / 2 + 2)

    below = room(bottom - lowest) if lowest < bottom and settings.energy_min is None else 0
    above = room(highest - top) if highest >= top and settings.energy_max is None else 0
    return bins.grown(below, above) if below or above else bins


def unlisted_energies(layout: Layout, state: Arrays) -> np.ndarray:
    """Return energies that walkers have had, and that are none of the levels."""
    bins = layout.bins
    if not bins.discrete or "strays" not in state:
        return np.zeros(0)
    astray = (np.abs(state["strays"]) > bins.level_tolerance) & is_inside(bins, layout.bin)
    return bins.centres[layout.bin[astray]] + state["strays"][astray]


def is_inside(bins: Bins, index: np.ndarray) -> np.ndarray:
    return (index >= bins.inside.start) & (index < bins.inside.stop)


def add_levels(layout: Layout, state: Arrays, settings: WangLandau) -> Bins:
    """List the levels, if new ones have turned up between them."""
    bins, new = layout.bins, unlisted_energies(layout, state)
    seen = layout.bin[state["ln_g"] != UNSEEN]
    if not len(new) or len(seen) > MOST_LISTED_LEVELS:
        return bins
    # Edges will move, and only a walker that stands on a level is sure to stay within its window.
    present = state["cargo"][..., : FIELD + 1].sum(axis=-1).ravel()
    present = present[is_inside(bins, bins.locate(present))]
    levels = distinct(np.concatenate([bins.centres[seen[is_inside(bins, seen)]], new, present]), bins.level_tolerance)
    return bins.listing(levels, open_ends(bins.limits, settings))


def halves_by_bin(layout: Layout, state: Arrays) -> np.ndarray:
    """Return each bin's visits to its lower and upper half, in windows that are still learning."""
    learning = (state["schedule"][:, 0, books.PHASE] <= books.FLATTENING)[layout.window]
    halves = np.zeros((len(layout.bins), 2))
    np.add.at(halves, layout.bin[learning], state["halves"][learning])
    return halves


def split(layout: Layout, state: Arrays) -> Bins:
    """Cut in two each bin that walkers seldom get across."""
    bins, halves = layout.bins, halves_by_bin(layout, state)
    rare = (halves < RARE_HALF * halves.sum(axis=1, keepdims=True)) & (
        halves.sum(axis=1, keepdims=True) >= SPLIT_VISITS
    )
    seen = layout.bin[state["ln_g"] != UNSEEN]
    # The outer half of an end bin is always rare, and leads nowhere.
    rare[: seen.min(initial=len(bins)) + 1, 0] = rare[seen.max(initial=0) :, 1] = False
    middles = (bins.cuts[1:] + bins.cuts[:-1]) // 2
    chosen = rare[bins.inside].any(axis=1) & (np.diff(bins.cuts) > 1) & (bins.cuts[1:] <= bins.count * bins.parts)
    if not chosen.any() or len(bins) > MOST_SPLIT_BINS:
        return bins
    return replace(bins, cuts=np.union1d(bins.cuts, middles[chosen]))


def trap_depths(layout: Layout, state: Arrays) -> np.ndarray:
    """Return by how much each cell's weight is too low, where that keeps walkers from ever leaving.

    While a level that is hard to find stands empty, the other weights run away from it, and a falling increment can
    never catch up. The proposals, which no weight affects, tell about where it should be.
    """
    depths, band = np.zeros(len(state["ln_g"])), layout.band
    if "proposed" not in state:
        return depths
    proposed, ln_g = state["proposed"], state["ln_g"]
    offered = proposed[:, :-1].copy()
    offered[:, band] = 0
    left = state["accepted"].sum(axis=1) - state["accepted"][:, band]
    cells = np.flatnonzero((offered.max(axis=1) >= TRAP_OFFERS) & (left == 0))
    jumps = offered[cells].argmax(axis=1) - band
    targets = cells + jumps
    outward = offered[cells, band + jumps] / proposed[cells].sum(axis=1)
    inward = np.maximum(offered[targets, band - jumps], 1) / np.maximum(proposed[targets].sum(axis=1), 1)
    depths[cells] = ln_g[targets] - ln_g[cells] - np.log(outward / inward)
    return np.where(depths > TRAP_DEPTH, depths, 0)


def moved_bounds(old: Layout, bins: Bins) -> np.ndarray:
    """Return the old windows on the new bins."""
    bounds = np.searchsorted(bins.centres, old.bins.edges[old.bounds])
    bounds[0, 0], bounds[-1, 1] = 0, len(bins)
    return bounds


def carried_cells(old: Layout, state: Arrays, new: Layout) -> Arrays:
    """Return the new cells' weights and controls, taken from the old window of the same number, or the last."""
    window, centres = np.minimum(new.window, len(old.bounds) - 1), new.bins.centres[new.bin]
    parent = np.searchsorted(old.bins.edges, centres, side="right") - 1
    nearest = np.clip(parent, old.bounds[window, 0], old.bounds[window, 1] - 1)
    source = nearest + old.offsets[window] - old.bounds[window, 0]
    ln_g = np.where(parent == nearest, state["ln_g"][source], UNSEEN)
    shift = centres - old.bins.centres[nearest]
    if new.bins.is_listed:
        ln_g[(np.abs(shift) > new.bins.level_tolerance) & (ln_g != UNSEEN)] -= NEW_LEVEL_DISCOUNT
    elif new.bins.parts > 1:
        child = (np.diff(new.bins.edges)[new.bin] < 0.9 * np.diff(old.bins.edges)[nearest]) & (ln_g != UNSEEN)
        halves = halves_by_bin(old, state)[nearest[child]]
        visits = halves[np.arange(len(halves)), (shift[child] > 0).astype(int)]
        # A half that nobody has visited may be empty, so it waits to be discovered.
        ln_g[child] = np.where(visits > 0, ln_g[child] + np.log((visits + 1) / (halves.sum(axis=1) + 2)), UNSEEN)
    carried = {"ln_g": ln_g, "ln_g_at_start": ln_g}
    if "controls" in state:
        carried["controls"] = state["controls"][source]
    return carried


def reopen(schedule: np.ndarray) -> None:
    """Let windows learn their weights again, as they do when they discover a bin."""
    schedule[:, books.PHASE] = np.minimum(schedule[:, books.PHASE], books.FLATTENING)
    schedule[:, books.INCREMENT] = np.maximum(schedule[:, books.INCREMENT], books.REOPENED_INCREMENT)


def recount(layout: Layout, ln_g: np.ndarray, schedule: np.ndarray) -> None:
    """Bring the schedules in line with new cells, whose statistics are empty."""
    for window, row in enumerate(schedule):
        cells = np.arange(*layout.offsets[window : window + 2])
        if len(seen := cells[ln_g[cells] != UNSEEN]):
            index = layout.bin[seen]
            row[[books.SEEN, books.BOTTOM, books.TOP, books.FLOOR]] = len(index), index[0], index[-1], ln_g[seen].min()
        row[[books.COUNTING_FROM, books.DISCOVERED_AT]] = row[books.TALLIES]
