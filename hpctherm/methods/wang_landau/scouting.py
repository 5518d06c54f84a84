"""Leading walkers to where they are needed, with a scratch Wang-Landau walk, which escapes any trap."""

import math
from collections.abc import Iterable

import numpy as np

from hpctherm.core.patch import round_up
from hpctherm.errors import ImpossibleJob
from hpctherm.job.methods import WangLandau
from hpctherm.methods.wang_landau.bins import Bins, unreachable
from hpctherm.methods.wang_landau.block import WindowBlock
from hpctherm.methods.wang_landau.books import UNSEEN
from hpctherm.methods.wang_landau.layout import Layout
from hpctherm.methods.wang_landau.state import Schedules

PATIENCE = 1.5  # Scouting ends when it has run this many times as long as it took to find the last bin.
VISITS_A_BIN = 100  # It also goes on for this many tallies per bin after that.
# A search that gives up ends the job, so it is more patient, and most so where it knows that there are states to find.
RANGE_PATIENCE = 8
WINDOW_PATIENCE = 32
SEARCH_VISITS_A_BIN = 10_000
LONGEST_ROUND = 4096  # Steps. Walkers are looked at only between rounds, and a search cannot be interrupted.
GRACE_ROUNDS = 16  # Even if all windows are reached at once, the other walkers get so long to come by themselves.
LOOKS = 1000  # A search of more rounds than this looks at its walkers ever less often, since a look is slow.
GOLDEN = (math.sqrt(5) - 1) / 2  # The fractional parts of its multiples fall evenly, and never repeat.


def has_scouted(schedule: Schedules, patience: float = PATIENCE, visits: float = VISITS_A_BIN) -> bool:
    """Return whether the one window that scouts has found no new bin for long enough."""
    quiet_until = patience * schedule.discovered_at[0] + visits * schedule.seen[0]
    return bool(schedule.tallies[0] > quiet_until)


def harvest(scout: WindowBlock, now: int, bins: Bins, bounds: np.ndarray, patience: float) -> list[np.ndarray | None]:
    """Walk on from round `now` until each walker has stood in each window of `bounds`, and take its configuration.

    Once every window has been reached, the search goes on as long again. Walkers that are still missing
    then copy the configurations of those that came. A window that none reached gets None.
    """
    walkers = scout.patch.slots
    packed = np.zeros((len(bounds), walkers, scout.exchange.packed_size), np.uint8)
    found = np.zeros(packed.shape[:2], bool)
    steps = min(scout.windows.swap_every, round_up(LONGEST_ROUND, scout.stretch))
    scout.windows = scout.windows._replace(swap_every=steps)
    fewest_tallies = patience * scout.schedule.tallies[0]
    searched = reached_at = 0  # In rounds.
    while True:
        index = bins.locate(scout.energies())
        window, walker = np.nonzero((index >= bounds[:, :1]) & (index < bounds[:, 1:]) & ~found)
        if len(window):
            packed[window, walker] = scout.store.read(np.ascontiguousarray(walker))
            found[window, walker] = True
        if not found.any(axis=1).all():
            reached_at = searched + 1
            is_quiet = has_scouted(scout.schedule, patience, SEARCH_VISITS_A_BIN)
            if is_quiet and scout.schedule.tallies[0] > fewest_tallies:
                break
        elif found.all() or searched > 2 * reached_at + GRACE_ROUNDS:
            break
        if reached_at > max(searched, GRACE_ROUNDS):
            # Walkers with common weights can swing in step, and so be elsewhere whenever a regular round ends.
            uneven = round_up(1 + int(steps * (searched * GOLDEN % 1)), scout.stretch)
            scout.windows = scout.windows._replace(swap_every=uneven)
        rounds = 1 + searched // LOOKS
        scout.advance(now + searched, rounds)
        searched += rounds
    return [shared_out(taken, came) for taken, came in zip(packed, found, strict=True)]


def shared_out(packed: np.ndarray, came: np.ndarray) -> np.ndarray | None:
    """Give the walkers that did not come the configurations of those that did, if there are any."""
    if not came.any():
        return None
    return packed[np.where(came, np.arange(len(came)), np.resize(np.flatnonzero(came), len(came)))]


def lead_into_range(scouts: Iterable[WindowBlock], wanted: Bins, settings: WangLandau) -> np.ndarray:
    """Return a configuration within `wanted` for each walker, from the first new scout that gets there."""
    for scout in scouts:
        walked = scout.layout.bins
        # Even an empty range is searched for, so that the error can say how near the walkers came.
        (packed,) = harvest(scout, 0, wanted if len(wanted) else walked, np.array([[0, len(wanted)]]), RANGE_PATIENCE)
        lowest = scout.windows.best_energies[: scout.patch.slots]
        if packed is None and len(wanted):  # A walker may have been there between two looks.
            best = scout.store.read(np.arange(len(lowest)), True)
            packed = shared_out(best, wanted.locate(lowest) >= 0)
        if packed is not None:
            return packed
    reached = walked.centres[scout.windows.ln_g != UNSEEN]
    if not walked.discrete:  # A centre only stands for the energies in its bin, and none of those was in the range.
        reached = np.append(reached[1:], lowest.min())
        reached = reached[wanted.locate(reached) < 0] if len(wanted) else reached
    raise unreachable(settings.energy_min, settings.energy_max, reached)


def lead_into_windows(scout: WindowBlock, now: int, layout: Layout) -> list[np.ndarray]:
    """Return a configuration for each walker of each window, at the end of the scouting."""
    starts = []
    found = harvest(scout, now, layout.bins, layout.bounds, WINDOW_PATIENCE)
    for bounds, packed in zip(layout.bounds, found, strict=True):
        if packed is None:
            low, high = layout.bins.edges[bounds]
            raise ImpossibleJob(
                f"no walker got back to the window from {low:g} to {high:g}; use fewer wang_landau.windows"
            )
        starts.append(packed)
    return starts
