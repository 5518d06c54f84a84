"""Carrying the weights over to new windows, or to bins that were added or split."""

from dataclasses import replace

import numpy as np

from hpctherm.job import WangLandau
from hpctherm.kernels import windows as books
from hpctherm.kernels.windows import UNSEEN
from hpctherm.method import State
from hpctherm.replicas.bins import MAX_BINS, Bins
from hpctherm.wang_landau.layout import Layout

SPLIT_VISITS = 1000
RARE_HALF = 0.1
MOST_SPLIT_BINS = 4096


def grow(bins: Bins, schedule: np.ndarray, settings: WangLandau) -> Bins:
    """Extend the grid, with room to spare, to where valid proposals have fallen and the user allows."""
    extra = []
    for offer, edge, limit, sign in (
        (schedule[:, books.LOWEST_OFFER].min(), bins.edges[0], settings.energy_min, -1),
        (schedule[:, books.HIGHEST_OFFER].max(), bins.edges[-1], settings.energy_max, 1),
    ):
        wanted = sign * (offer - edge) > 1e-6 * bins.width and limit is None and bins.count < MAX_BINS / 4
        beyond = min(sign * (offer - edge) / bins.width, bins.count) + bins.count / 2 + 2
        extra.append(int(beyond) if wanted else 0)
    return bins.grown(*extra) if any(extra) else bins


def halves_by_bin(layout: Layout, state: State) -> np.ndarray:
    """Return each bin's visits to its lower and upper half, in windows that are still learning."""
    learning = (state["schedule"][:, 0, books.PHASE] <= books.FLATTENING)[layout.window]
    halves = np.zeros((len(layout.bins), 2))
    np.add.at(halves, layout.bin[learning], state["halves"][learning])
    return halves


def split(layout: Layout, state: State) -> Bins:
    """Cut in two each bin that walkers seldom get across."""
    bins, halves = layout.bins, halves_by_bin(layout, state)
    rare = (halves < RARE_HALF * halves.sum(axis=1, keepdims=True)) & (
        halves.sum(axis=1, keepdims=True) >= SPLIT_VISITS
    )
    seen = layout.bin[state["ln_g"] != UNSEEN]
    # The outer half of an end bin is always rare, and leads nowhere.
    rare[: seen.min(initial=len(bins)) + 1, 0] = rare[seen.max(initial=0) :, 1] = False
    middles = (bins.cuts[1:] + bins.cuts[:-1]) // 2
    chosen = rare.any(axis=1) & (np.diff(bins.cuts) > 1) & (bins.cuts[1:] <= bins.count * bins.parts)
    if not chosen.any() or len(bins) > MOST_SPLIT_BINS:
        return bins
    return replace(bins, cuts=np.union1d(bins.cuts, middles[chosen]))


def moved_bounds(old: Layout, bins: Bins) -> np.ndarray:
    """Return the old windows on the new bins."""
    bounds = np.searchsorted(bins.cuts, old.bins.cuts[old.bounds] + units_added(old.bins, bins))
    bounds[0, 0], bounds[-1, 1] = 0, len(bins)
    return bounds


def units_added(old: Bins, new: Bins) -> int:
    return round((old.origin - new.origin) / old.width) * old.parts


def carried_cells(old: Layout, state: State, new: Layout) -> State:
    """Return the new cells' weights and controls, taken from the old window of the same number, or the last."""
    window = np.minimum(new.window, len(old.bounds) - 1)
    starts = new.bins.cuts[new.bin] - units_added(old.bins, new.bins)
    parent = np.searchsorted(old.bins.cuts, starts, side="right") - 1
    nearest = np.clip(parent, old.bounds[window, 0], old.bounds[window, 1] - 1)
    source = nearest + old.offsets[window] - old.bounds[window, 0]
    ln_g = np.where(parent == nearest, state["ln_g"][source], UNSEEN)
    child = (np.diff(new.bins.cuts)[new.bin] < np.diff(old.bins.cuts)[nearest]) & (ln_g != UNSEEN)
    if child.any():
        halves = halves_by_bin(old, state)[nearest[child]]
        visits = halves[np.arange(len(halves)), (starts != old.bins.cuts[nearest])[child].astype(int)]
        # A half that nobody has visited may be empty, so it waits to be discovered.
        ln_g[child] = np.where(visits > 0, ln_g[child] + np.log((visits + 1) / (halves.sum(axis=1) + 2)), UNSEEN)
    carried = {"ln_g": ln_g, "ln_g_at_start": ln_g}
    if "controls" in state:
        carried["controls"] = state["controls"][source]
    return carried


def recount(layout: Layout, ln_g: np.ndarray, schedule: np.ndarray) -> None:
    """Bring the schedules in line with new cells, whose statistics are empty."""
    for window, row in enumerate(schedule):
        seen = (layout.window == window) & (ln_g != UNSEEN)
        if seen.any():
            index = layout.bin[seen]
            row[[books.SEEN, books.BOTTOM, books.TOP, books.FLOOR]] = len(index), index[0], index[-1], ln_g[seen].min()
        row[[books.COUNTING_FROM, books.DISCOVERED_AT]] = row[books.TALLIES]
