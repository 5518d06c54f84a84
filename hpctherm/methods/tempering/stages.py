"""Automatic lengths: each sample runs stages of doubling length, until it settles in two in a row.

Only the second of those is kept. Its length was fixed before it began, so its averages are those of a plain run.
A sample that has settled once seldom fails in twice the time, so that the second test selects next to nothing.
"""

import math

import numpy as np

from hpctherm.core.patch import round_up
from hpctherm.methods.tempering.roster import UNSEEDED, Roster, Standing

SHORTEST_STAGE = 128  # Rounds. Lengths are powers of two, so that all samples have equally many time bins.
FEWEST_TRIPS = 16  # However few replicas there are. Fewer say little of the rate.
LONGER = 1.25  # For a target error, the last stage grows by this factor at a time.


def first_length(warmup: int) -> int:
    """A stage that is far shorter than the warm-up would cost more to lay out than to run."""
    return max(SHORTEST_STAGE, 1 << warmup.bit_length() >> 1)


def trips_needed(replicas: int) -> int:
    """A sample settles in a stage if it passes its checks, and its replicas make one round trip each on average."""
    return max(replicas, FEWEST_TRIPS)


def promote(roster: Roster, due: np.ndarray, settled: np.ndarray, shortfall: np.ndarray) -> None:
    """Close the due samples that are done, and begin the others' next stage.

    `shortfall` is the round trips that each needed, over those that it made.
    """
    closing = due & settled & (roster.standings == Standing.READY)
    going_on = due & ~closing
    roster.standings[closing] = Standing.CLOSED
    roster.standings[going_on] = np.where(settled, Standing.READY, Standing.OPEN)[going_on]
    roster.stage_starts[going_on] = roster.rounds[going_on]
    doublings = np.where(settled, 1, 1 + np.ceil(np.log2(np.maximum(shortfall, 2))).astype(int))
    roster.forecasts[going_on] = (roster.stage_lengths << doublings)[going_on]
    roster.stage_lengths[going_on] *= 2
    if closing.any():
        roster.layouts[going_on] = UNSEEDED


def prolong(roster: Roster, shortfall: float, most: int) -> None:
    """Let the last stage of a lone sample go on, if it falls short of its target error."""
    length = int(roster.stage_lengths[0])
    roster.forecasts[0] = length
    if shortfall > 1:
        roster.stage_lengths[0] = math.ceil(LONGER * length)
        roster.forecasts[0] = min(shortfall * length, most)


def rounds_left(roster: Roster, rounds: np.ndarray, ends: np.ndarray, most: int, group: int) -> int:
    """Forecast the rounds that are still to be run, over all samples. A word costs the same however empty it is."""
    is_open = roster.standings != Standing.CLOSED
    running = int(np.sum(rounds < ends))
    left = int(np.sum(np.maximum(ends - rounds, 0))) * round_up(running, group) // max(running, 1)
    left += int(np.sum(np.maximum(roster.forecasts - roster.stage_lengths, 0), where=~is_open & (rounds < ends)))
    length = int(roster.stage_lengths.min())
    while length < most and (later := is_open & (roster.forecasts > length)).any():
        left += min(2 * length, most) * round_up(int(np.sum(later & (roster.stage_lengths <= length))), group)
        length *= 2
    return int(left)
