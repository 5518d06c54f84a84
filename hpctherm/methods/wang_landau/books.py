"""Wang-Landau's books, as the compiled walks keep them: weights, histograms, the schedule, and crossing times.

A cell is one bin of one window. A window's walkers have the same weights, and fall into groups that keep their
own statistics and swap only with the same group next door. `state.py` says what each array and field holds.
"""

import enum
import math
from typing import NamedTuple

import numpy as np

from hpctherm.core.exchange import DEPARTURE, HEADING, Exchange, turn_round
from hpctherm.simd.jit import inline

UNSEEN = -1e30  # The ln g of a bin that nobody has stood in. It is so low that a move there is always taken.
FAR = 1e100  # The outer edge of a bin that catches all energies beyond the others.
REOPENED_INCREMENT = 0.01  # A window that finds a new bin raises its increment to this, to learn that weight in time.
EPOCHS = 8  # In each doubling of the run. Where walkers are few, they move on to other groups after each epoch.
SCOUTING_CHECK_EVERY = 4  # Tallies per bin. The weights rise fast while scouting, and `floor` must keep up with them.
MOST_UNITS = 1e9  # Keeps the fourth power of an energy finite in a bin that has no end.

FIRST, STOP, SHIFT = range(3)  # The columns of `bounds`. A bin's number plus the shift is its cell's.
BOTTOM, TOP = range(2)  # The two ends of a window.
ENERGY_ROWS = "energy", "energy2"  # The first rows of `sums`: the energy less the bin's centre, and its square.
FIRST_OBSERVABLE = len(ENERGY_ROWS)


class Phase(enum.IntEnum):
    """A window goes through the first two, and then stays in one of the last two."""

    SCOUTING = 0  # One window walks the whole range at a fixed increment, to find the bins that have states.
    FLATTENING = 1  # The increment is halved at each flat histogram, and the statistics then start again.
    ONE_OVER_T = 2  # The increment is the number of bins over the number of tallies.
    HALVING = 3  # The increment goes on being halved, but the statistics are kept.

    @property
    def label(self) -> str:
        return ("scouting", "flat histogram", "1/t", "halving")[self]


class Axis(NamedTuple):
    """Energy, cut into equal units of which each bin has one or more. Bins off that grid are searched for."""

    origin: float
    unit: float
    end: float  # In units. The last unit may be cut short.
    bin_of: np.ndarray  # [unit]
    edges: np.ndarray
    centres: np.ndarray
    marks: np.ndarray  # The edges, lowered by what rounding may take from an energy.


class Windows(NamedTuple):
    """A block's windows. Those of its arrays that change are described in `state.py`, under the same names."""

    axis: Axis
    walkers: int  # In each window.
    swap_every: int  # Steps of a walker in a round.
    flatness: float
    check_every: int  # Tallies per bin between two tests of flatness.
    last_phase: int
    bounds: np.ndarray  # [window][FIRST, STOP, SHIFT]
    is_end: np.ndarray  # [window][BOTTOM, TOP]: whether that end is also the end of the whole range.
    schedule: np.ndarray  # [window]: records with the fields of Schedules.
    tracks: np.ndarray  # [slot]: records with the fields of Tracks.
    best_energies: np.ndarray  # [slot]
    ln_g: np.ndarray  # [cell], as are the next three.
    ln_g_at_start: np.ndarray
    histogram: np.ndarray
    travel: np.ndarray
    visits: np.ndarray  # [group][cell], as are the first axes of the next five.
    trials: np.ndarray
    early_trials: np.ndarray
    sums: np.ndarray
    powers: np.ndarray
    flows: np.ndarray
    gains: np.ndarray  # [1][place]: room for each side's term of the log acceptance of a swap.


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
    """Return the cell of an energy, or -1 if it is outside the window."""
    index = locate(windows.axis, energy)
    inside = windows.bounds[window, FIRST] <= index < windows.bounds[window, STOP]
    return index + windows.bounds[window, SHIFT] if inside else -1


@inline
def cells_of(windows: Windows, window: int) -> tuple[int, int]:
    shift = windows.bounds[window, SHIFT]
    return windows.bounds[window, FIRST] + shift, windows.bounds[window, STOP] + shift


@inline
def catches_all(windows: Windows, window: int, cell: int) -> bool:
    """Return whether a cell's bin has no end."""
    index = cell - windows.bounds[window, SHIFT]
    return windows.axis.edges[index + 1] - windows.axis.edges[index] > FAR / 2


@inline
def group_of(windows: Windows, slot: int, step: int) -> int:
    """A jackknife needs many groups, so where walkers are few, each fills several by turns."""
    groups = len(windows.visits)
    epoch = int(EPOCHS * math.log2(1.0 + step)) if windows.walkers < groups else 0
    return (slot % windows.walkers + epoch * windows.walkers) % groups


@inline
def add_energy(windows: Windows, group: int, cell: int, excess: float) -> None:
    """Add the powers of an energy less its bin's centre."""
    windows.sums[group, cell, 0] += excess
    windows.sums[group, cell, 1] += excess * excess
    if windows.powers.shape[2]:
        units = min(abs(excess) / windows.axis.unit, MOST_UNITS)
        cube = units * units * units
        windows.powers[group, cell, 0] += math.copysign(cube, excess)
        windows.powers[group, cell, 1] += cube * units


@inline
def discover(windows: Windows, window: int, cell: int) -> None:
    """Bring a bin into play, at the lowest weight. One that is too low corrects itself quickly, unlike one too high."""
    schedule = windows.schedule[window]
    index = cell - windows.bounds[window, SHIFT]
    windows.ln_g[cell] = windows.ln_g_at_start[cell] = schedule.floor
    schedule.seen += 1
    schedule.bottom = min(schedule.bottom, index)
    schedule.top = max(schedule.top, index)
    schedule.discovered_at = schedule.tallies
    if schedule.phase != Phase.SCOUTING:
        schedule.phase = Phase.FLATTENING
        schedule.increment = max(schedule.increment, REOPENED_INCREMENT)
        start, stop = cells_of(windows, window)
        windows.histogram[start:stop] = 0


@inline
def reach_end(windows: Windows, exchange: Exchange, window: int, slot: int, end: int, step: int) -> None:
    """Note that a walker is in the BOTTOM or TOP bin of its window, and time the replica's way across all windows."""
    track = windows.tracks[slot]
    heading = 1 if end == BOTTOM else -1
    track.crossings += track.window_heading == -heading
    track.window_heading = heading
    if not windows.is_end[window, end]:
        return
    cargo = exchange.cargo
    place = slot + exchange.reach
    before = cargo[HEADING, place]
    cargo[HEADING, place] = turn_round(before, end == BOTTOM, end == TOP)
    if cargo[HEADING, place] == before:
        return
    if before and end == TOP:
        track.climbs += 1
        track.climb_steps += step - cargo[DEPARTURE, place]
    elif before:
        track.descents += 1
        track.descent_steps += step - cargo[DEPARTURE, place]
    cargo[DEPARTURE, place] = step


@inline
def tally(windows: Windows, exchange: Exchange, window: int, slot: int, group: int, cell: int, step: int) -> None:
    """Count a walker's presence. It must be done after a refused move too."""
    at = np.uint64(cell)  # An unsigned index spares numba's test for a negative one.
    schedule = windows.schedule[np.uint64(window)]
    if windows.ln_g[at] == UNSEEN:
        discover(windows, window, cell)
    windows.ln_g[at] += schedule.increment
    windows.histogram[at] += 1
    windows.visits[np.uint64(group), at] += 1
    schedule.tallies += 1
    index = cell - windows.bounds[np.uint64(window), SHIFT]
    if schedule.phase == Phase.SCOUTING:
        track = windows.tracks[slot]
        windows.travel[at] += (index - track.last_bin) ** 2
        track.last_bin = index
    elif index == schedule.bottom or index == schedule.top:
        reach_end(windows, exchange, window, slot, BOTTOM if index == schedule.bottom else TOP, step)


@inline
def note_offers(windows: Windows, window: int, lowest: float, highest: float) -> None:
    """Keep the extremes of valid proposals: they tell whether the range leaves any state out."""
    schedule = windows.schedule[window]
    schedule.lowest_offer = min(schedule.lowest_offer, lowest)
    schedule.highest_offer = max(schedule.highest_offer, highest)


@inline
def restart_statistics(windows: Windows, window: int) -> None:
    start, stop = cells_of(windows, window)
    for cell in range(start, stop):
        windows.ln_g_at_start[cell] = windows.ln_g[cell]
    for group in range(len(windows.visits)):
        windows.visits[group, start:stop] = 0
        windows.trials[group, start:stop] = 0
        windows.early_trials[group, start:stop] = 0
        windows.sums[group, start:stop] = 0
        windows.powers[group, start:stop] = 0
        windows.flows[group, start:stop] = 0
    for slot in range(window * windows.walkers, (window + 1) * windows.walkers):
        track = windows.tracks[slot]
        track.crossings = 0
        track.climbs = track.climb_steps = 0
        track.descents = track.descent_steps = 0
    schedule = windows.schedule[window]
    schedule.counting_from = schedule.tallies


@inline
def survey_histogram(windows: Windows, window: int) -> tuple[float, bool]:
    """Return the lowest ln g of the bins that were seen, and whether their histogram is flat."""
    start, stop = cells_of(windows, window)
    floor = fewest = np.inf
    most = total = 0.0
    for cell in range(start, stop):
        if windows.ln_g[cell] != UNSEEN:
            count = windows.histogram[cell]
            floor = min(floor, windows.ln_g[cell])
            fewest, most = min(fewest, count), max(most, count)
            total += count
    mean = total / windows.schedule[window].seen
    return floor, max(most - mean, mean - fewest) < (1 - windows.flatness) * mean


@inline
def follow_schedule(windows: Windows, window: int) -> None:
    """Update a window's increment after a round: halve it until 1/t overtakes it (Belardinelli and Pereyra, 2007)."""
    schedule = windows.schedule[window]
    one_over_t = schedule.seen / schedule.tallies
    if schedule.phase == Phase.ONE_OVER_T:
        schedule.increment = one_over_t
    if schedule.tallies < schedule.next_check:
        return
    interval = SCOUTING_CHECK_EVERY if schedule.phase == Phase.SCOUTING else windows.check_every
    schedule.next_check = schedule.tallies + interval * schedule.seen
    schedule.floor, is_flat = survey_histogram(windows, window)
    if not is_flat or schedule.phase == Phase.SCOUTING or schedule.phase == Phase.ONE_OVER_T:
        return
    start, stop = cells_of(windows, window)
    windows.histogram[start:stop] = 0
    schedule.increment /= 2
    schedule.flat_histograms += 1
    if schedule.phase == Phase.HALVING:
        return
    if schedule.increment <= one_over_t:
        schedule.phase = windows.last_phase
    restart_statistics(windows, window)
