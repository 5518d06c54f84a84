"""Carrying the weights and the walkers over to new windows, or to bins that were added or split."""

import numpy as np

from hpctherm.core.block import Configurations
from hpctherm.core.pieces import Piece, Region
from hpctherm.core.state import fill
from hpctherm.methods.wang_landau.bins import Bins
from hpctherm.methods.wang_landau.books import REOPENED_INCREMENT, UNSEEN, Phase
from hpctherm.methods.wang_landau.family import FlatFamily
from hpctherm.methods.wang_landau.layout import Layout, with_open_ends
from hpctherm.methods.wang_landau.state import Gathered, Schedules


def moved_bounds(old: Layout, bins: Bins) -> np.ndarray:
    """Return the old windows on the new bins."""
    return with_open_ends(np.searchsorted(bins.centres, old.bins.edges[old.bounds]), len(bins))


def carry_weights(family: FlatFamily, before: Gathered, after: Gathered) -> None:
    """Give each new cell the weight of the nearest one in the old window of the same number, or in the last."""
    old, new = before.layout, after.layout
    window = np.minimum(new.window, old.windows - 1)
    parent = np.searchsorted(old.bins.edges, new.bins.centres[new.bin], side="right") - 1
    nearest = np.clip(parent, old.bounds[window, 0], old.bounds[window, 1] - 1)
    sources = nearest + old.offsets[window] - old.bounds[window, 0]
    ln_g = before.books.ln_g + family.trap_depths(before)
    after.books.ln_g[:] = np.where(parent == nearest, ln_g[sources], UNSEEN)
    family.carry_over(before, after, sources)
    after.books.ln_g_at_start[:] = after.books.ln_g


def first_configurations(starts: list[np.ndarray], scouts: list[Configurations]) -> list[Piece]:
    """Give each window its starts, and the best states of the scouting. Only rank 0 has those."""
    pieces = []
    for window, start in enumerate(starts):
        region = Region(range(window, window + 1), np.arange(1))
        pieces.append(Piece.of(region, Configurations(start[None, None], scouts[0].best).arrays()))
    return pieces


def carry_over(family: FlatFamily, before: Gathered, after: Gathered, ends_scouting: bool) -> None:
    """Fill a fresh state from the one before."""
    carry_weights(family, before, after)
    fill(after.schedule.arrays(), before.schedule.arrays())
    after.best_energies[:] = before.best_energies
    if not ends_scouting:
        keep_walkers(before, after)
    else:
        after.schedule.phase[:] = Phase.FLATTENING
        after.schedule.next_check[:] = 0
    recount(after.layout, after.books.ln_g, after.schedule)


def keep_walkers(before: Gathered, after: Gathered) -> None:
    """The windows are the same on other bins, so the walkers stay where they are. Their round trips begin again."""
    after.replicas.bond_energy[:] = before.replicas.bond_energy
    after.replicas.field_energy[:] = before.replicas.field_energy
    after.replicas.label[:] = before.replicas.label
    after.tracks.last_bin[:] = after.layout.bins.locate(after.energies)
    if len(after.layout.bins.levels) != len(before.layout.bins.levels):
        reopen(after.schedule)


def reopen(schedule: Schedules) -> None:
    """Let windows learn their weights again, as they do when they discover a bin."""
    schedule.phase[:] = np.minimum(schedule.phase, Phase.FLATTENING)
    schedule.increment[:] = np.maximum(schedule.increment, REOPENED_INCREMENT)


def recount(layout: Layout, ln_g: np.ndarray, schedule: Schedules) -> None:
    """Bring the schedules in line with new cells, whose statistics are empty."""
    for window in range(layout.windows):
        cells = np.arange(layout.offsets[window], layout.offsets[window + 1])
        if len(seen := cells[ln_g[cells] != UNSEEN]):
            schedule.seen[window] = len(seen)
            schedule.bottom[window] = layout.bin[seen[0]]
            schedule.top[window] = layout.bin[seen[-1]]
            schedule.floor[window] = ln_g[seen].min()
    schedule.counting_from[:] = schedule.discovered_at[:] = schedule.tallies
