"""Leading walkers to where they are needed, with a scratch Wang-Landau walk, which escapes any trap."""

import numpy as np

from hpctherm.core.patch import round_up
from hpctherm.methods.wang_landau import books
from hpctherm.methods.wang_landau.bins import Bins
from hpctherm.methods.wang_landau.block import WindowBlock

PATIENCE = 1.5  # Scouting ends when it has run this many times as long as it took to find the last bin.
VISITS_A_BIN = 100  # And at least this long since.

LONGEST_ROUND = 4096  # Steps. Walkers are looked at only between rounds, and this search cannot be interrupted.


def has_scouted(schedule: np.ndarray, patience: float = PATIENCE, visits: float = VISITS_A_BIN) -> bool:
    quiet_until = patience * schedule[books.DISCOVERED_AT] + visits * schedule[books.SEEN]
    return bool(schedule[books.TALLIES] > quiet_until)


def longest_round(scout: WindowBlock) -> int:
    """Return the round's length, or a shorter one that is still a whole number of blocks."""
    block = getattr(getattr(scout.store.data, "method", None), "block", 1)
    return min(scout.windows.swap_every, round_up(LONGEST_ROUND, block))


def harvest(scout: WindowBlock, now: int, bins: Bins, bounds: np.ndarray, patience: float) -> list[np.ndarray | None]:
    """Walk on until each walker has stood in each window of `bounds`, and take its configuration there.

    Once every window has been reached, the search goes on as long again. Walkers that are still missing
    then share the configurations of those that came. A window that none reached gets None.
    """
    walkers, start, reached_at = scout.patch.slots, now, 0
    packed = np.zeros((len(bounds), walkers, scout.exchange.packed_size), np.uint8)
    found = np.zeros(packed.shape[:2], bool)
    scout.windows = scout.windows._replace(swap_every=longest_round(scout))
    schedule = scout.windows.schedule[0]
    allowed = schedule[books.TALLIES]
    while True:
        index = bins.locate(scout.energies())
        window, walker = np.nonzero((index >= bounds[:, :1]) & (index < bounds[:, 1:]) & ~found)
        if len(window):
            packed[window, walker], found[window, walker] = scout.store.read(np.ascontiguousarray(walker)), True
        if not found.any(axis=1).all():
            reached_at = now + 1 - start
            if has_scouted(schedule, patience, 100 * VISITS_A_BIN) and schedule[books.TALLIES] > patience * allowed:
                break
        elif found.all() or now - start > 2 * reached_at + 16:
            break
        rounds = 1 + (now - start) // 1000
        scout.advance(now, rounds)
        now += rounds
    return [
        rows[np.where(came, np.arange(walkers), np.resize(np.flatnonzero(came), walkers))] if came.any() else None
        for rows, came in zip(packed, found, strict=True)
    ]
