"""Wang-Landau's books, whatever walks: weights, histograms, the schedule, and crossing times.

A cell is one bin of one window. A window's walkers share its weights, and fall into groups that keep their
own statistics and swap only with the same group next door.
"""

import math
from typing import NamedTuple

import numpy as np

from hpctherm.core.exchange import DEPARTURE, HEADING, Exchange, turn_round
from hpctherm.simd.jit import inline

UNSEEN = -1e30  # The ln g of a bin that nobody has stood in: a move there is always taken.
REOPENED_INCREMENT = 0.01
FAR = 1e100  # The outer edge of a bin that catches all beyond the others.
EPOCHS = 8  # In each doubling of the run. Few walkers move on to other groups after each.

PHASES = "scouting", "flat histogram", "1/t", "halving"
SCOUTING, FLATTENING, ONE_OVER_T, HALVING = range(4)

# The columns of a window's schedule. TALLIES is the t of 1/t.
PHASE, INCREMENT, TALLIES, NEXT_CHECK, FLAT_COUNT, SEEN, BOTTOM, TOP, FLOOR = range(9)
DISCOVERED_AT, COUNTING_FROM, LOWEST_OFFER, HIGHEST_OFFER = range(9, 13)
SCHEDULE_COLUMNS = 13

# The rows of the walkers' tracks.
SIDE, CROSSINGS, CLIMBS, CLIMB_STEPS, DESCENTS, DESCENT_STEPS, SWAPS, OFFERS, LAST_BIN = range(9)
TRACK_ROWS = 9


class Axis(NamedTuple):
    """Energy, cut into equal units of which each bin has one or more. Bins off that grid are searched for."""

    origin: float
    unit: float
    end: float  # In units. The last unit may be cut short.
    bin_of: np.ndarray
    edges: np.ndarray
    centres: np.ndarray
    marks: np.ndarray  # The edges, lowered by what rounding may take from an energy.


class Windows(NamedTuple):
    axis: Axis
    walkers: int
    swap_every: int
    flatness: float
    check_every: int
    last_phase: int
    bounds: np.ndarray  # [window][first bin, stop bin, cell less bin]
    is_end: np.ndarray  # [window][bottom, top] of the whole range.
    schedule: np.ndarray
    ln_g: np.ndarray
    ln_g_at_start: np.ndarray  # When the present statistics began.
    histogram: np.ndarray  # Since the last flat one.
    travel: np.ndarray  # While scouting: the summed square of the jumps between tallies.
    visits: np.ndarray  # [group][cell]
    trials: np.ndarray  # [group][cell]: the number of terms in `sums` and `flows`.
    sums: np.ndarray  # [group][cell][energy less the bin's centre, its square, observables]
    powers: np.ndarray  # [group][cell][its cube and fourth power, in units]; empty for levels.
    flows: np.ndarray  # [group][cell][jump + band], such that g_i flows_ij / trials_i is symmetric.
    tracks: np.ndarray  # [row][slot]
    best_energy: np.ndarray
    gains: np.ndarray  # [1][place]


@inline
def locate(axis: Axis, energy: float) -> int:
    """Return the bin of an energy, or -1."""
    position = (energy - axis.origin) * (1 / axis.unit)
    if 0 <= position < axis.end:
        return axis.bin_of[np.uint64(position)]
    low, high = 0, len(axis.marks) - 1
    if not axis.marks[low] <= energy < axis.marks[high]:
        return -1
    while high - low > 1:
        middle = (low + high) // 2
        if axis.marks[middle] <= energy:
            low = middle
        else:
            high = middle
    return low


@inline
def cell_of(windows: Windows, window: int, energy: float) -> int:
    index = locate(windows.axis, energy)
    inside = windows.bounds[window, 0] <= index < windows.bounds[window, 1]
    return index + windows.bounds[window, 2] if inside else -1


@inline
def cells_of(windows: Windows, window: int) -> tuple[int, int]:
    shift = windows.bounds[window, 2]
    return windows.bounds[window, 0] + shift, windows.bounds[window, 1] + shift


@inline
def catches_all(windows: Windows, window: int, cell: int) -> bool:
    index = cell - windows.bounds[window, 2]
    return windows.axis.edges[index + 1] - windows.axis.edges[index] > FAR / 2


@inline
def group_of(windows: Windows, slot: int, step: int) -> int:
    """A jackknife needs many groups, so where walkers are few, each fills several by turns."""
    epoch = int(EPOCHS * math.log2(1.0 + step)) if windows.walkers < len(windows.visits) else 0
    return (slot % windows.walkers + epoch * windows.walkers) % len(windows.visits)


@inline
def add_energy(windows: Windows, group: int, cell: int, excess: float) -> None:
    """Add the powers of an energy less its bin's centre."""
    windows.sums[group, cell, 0] += excess
    windows.sums[group, cell, 1] += excess * excess
    if windows.powers.shape[2]:
        units = min(abs(excess) / windows.axis.unit, 1e9)  # Only a bin beyond the range is wider.
        cube = units * units * units
        windows.powers[group, cell, 0] += math.copysign(cube, excess)
        windows.powers[group, cell, 1] += cube * units


@inline
def discover(windows: Windows, window: int, cell: int) -> None:
    """Bring a bin into play. A weight that is too low corrects itself quickly; one too high does not."""
    schedule, index = windows.schedule[window], cell - windows.bounds[window, 2]
    windows.ln_g[cell] = windows.ln_g_at_start[cell] = schedule[FLOOR]
    schedule[SEEN] += 1
    schedule[BOTTOM], schedule[TOP] = min(schedule[BOTTOM], index), max(schedule[TOP], index)
    schedule[DISCOVERED_AT] = schedule[TALLIES]
    if schedule[PHASE] != SCOUTING:
        schedule[PHASE], schedule[INCREMENT] = FLATTENING, max(schedule[INCREMENT], REOPENED_INCREMENT)
        start, stop = cells_of(windows, window)
        windows.histogram[start:stop] = 0


@inline
def reach_end(windows: Windows, exchange: Exchange, window: int, slot: int, side: int, step: int) -> None:
    """Note that a walker is in the lowest (side 0) or highest (1) bin of its window."""
    tracks = windows.tracks
    tracks[CROSSINGS, slot] += tracks[SIDE, slot] == 2 - side
    tracks[SIDE, slot] = 1 + side
    if windows.is_end[window, side]:
        place = slot + exchange.reach
        before = exchange.cargo[HEADING, place]
        exchange.cargo[HEADING, place] = turn_round(before, side == 0, side == 1)
        if exchange.cargo[HEADING, place] != before:
            if before:
                tracks[CLIMBS if side else DESCENTS, slot] += 1
                tracks[CLIMB_STEPS if side else DESCENT_STEPS, slot] += step - exchange.cargo[DEPARTURE, place]
            exchange.cargo[DEPARTURE, place] = step


@inline
def tally(windows: Windows, exchange: Exchange, window: int, slot: int, group: int, cell: int, step: int) -> None:
    """Count a walker's presence. It must be done after a refused move too."""
    at, row = np.uint64(cell), np.uint64(window)
    if windows.ln_g[at] == UNSEEN:
        discover(windows, window, cell)
    windows.ln_g[at] += windows.schedule[row, INCREMENT]
    windows.histogram[at] += 1
    windows.visits[np.uint64(group), at] += 1
    windows.schedule[row, TALLIES] += 1
    index = cell - windows.bounds[row, 2]
    if windows.schedule[row, PHASE] == SCOUTING:
        windows.travel[at] += (index - windows.tracks[LAST_BIN, slot]) ** 2
        windows.tracks[LAST_BIN, slot] = index
    elif index == windows.schedule[row, BOTTOM] or index == windows.schedule[row, TOP]:
        reach_end(windows, exchange, window, slot, int(index != windows.schedule[row, BOTTOM]), step)


@inline
def note_offers(windows: Windows, window: int, lowest: float, highest: float) -> None:
    """Keep the extremes of valid proposals: they tell whether the range leaves any state out."""
    schedule = windows.schedule[window]
    schedule[LOWEST_OFFER] = min(schedule[LOWEST_OFFER], lowest)
    schedule[HIGHEST_OFFER] = max(schedule[HIGHEST_OFFER], highest)


@inline
def restart_statistics(windows: Windows, window: int) -> None:
    start, stop = cells_of(windows, window)
    for cell in range(start, stop):
        windows.ln_g_at_start[cell] = windows.ln_g[cell]
    for group in range(len(windows.visits)):
        windows.visits[group, start:stop] = 0
        windows.trials[group, start:stop] = 0
        windows.sums[group, start:stop] = 0
        windows.powers[group, start:stop] = 0
        windows.flows[group, start:stop] = 0
    windows.tracks[CROSSINGS:SWAPS, window * windows.walkers : (window + 1) * windows.walkers] = 0
    windows.schedule[window, COUNTING_FROM] = windows.schedule[window, TALLIES]


@inline
def follow_schedule(windows: Windows, window: int) -> None:
    """Update a window's increment after a round."""
    schedule, (start, stop) = windows.schedule[window], cells_of(windows, window)
    if schedule[PHASE] == ONE_OVER_T:
        schedule[INCREMENT] = schedule[SEEN] / schedule[TALLIES]
    if schedule[TALLIES] < schedule[NEXT_CHECK]:
        return
    interval = 4 if schedule[PHASE] == SCOUTING else windows.check_every
    schedule[NEXT_CHECK] = schedule[TALLIES] + interval * schedule[SEEN]
    floor, fewest, most, total = np.inf, np.inf, 0.0, 0.0
    for cell in range(start, stop):
        if windows.ln_g[cell] != UNSEEN:
            count = windows.histogram[cell]
            floor, fewest, most = min(floor, windows.ln_g[cell]), min(fewest, count), max(most, count)
            total += count
    schedule[FLOOR], mean = floor, total / schedule[SEEN]
    flat = max(most - mean, mean - fewest) < (1 - windows.flatness) * mean
    if not flat or schedule[PHASE] in (SCOUTING, ONE_OVER_T):
        return
    windows.histogram[start:stop] = 0
    schedule[INCREMENT] /= 2
    schedule[FLAT_COUNT] += 1
    if schedule[PHASE] == HALVING:
        return
    if schedule[INCREMENT] <= schedule[SEEN] / schedule[TALLIES]:
        schedule[PHASE] = windows.last_phase
    restart_statistics(windows, window)
