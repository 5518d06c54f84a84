"""The clock decides when to save and when to stop, and nothing else."""

import time

from hpctherm.job.methods import Checkpoint
from hpctherm.runtime import allocation

SLICE = 0.25  # Seconds between chances to stop.
VOTE_SLICES = 2  # So many may pass before all ranks have heard of a stop.
SHORTEST_SLICE = 0.01  # Shorter ones would be spent mostly between the rounds.
MOST_GROWTH = 8  # Of the rounds from one slice to the next, since a short slice is timed badly.
LEAST_WORK = 60.0  # Seconds that a job works before it may stop, or half its time if that is less.
SAVE_EVERY = 600.0  # Seconds, by default: the most work that a crash loses.
SAVE_SHARE = 0.005  # By default, saves grow rarer rather than take more of the time than this.
SLURM_MARGIN = 120.0  # Seconds before the job's end, or a fifth of what is left if that is less.


class Timer:
    def __init__(self, settings: Checkpoint, began: float) -> None:
        """Only rank 0's timer says when to save and stop, since clocks differ between nodes."""
        self.settings = settings
        self.saved_at = time.monotonic()
        self.save_cost = 0.0
        self.own_deadline = began + (settings.wall_time or float("inf"))
        self.deadline = self.find_deadline()
        self.least_work = min((self.deadline - began) / 2, LEAST_WORK)
        self.first_slice_end: float | None = None
        self.slice = min(SLICE, (settings.every or SLICE) / 2, max(self.least_work, SHORTEST_SLICE))

    def find_deadline(self) -> float:
        left = allocation.current().time_left()
        return min(self.own_deadline, time.monotonic() + left - min(SLURM_MARGIN, left / 5))

    def next_rounds(self, asked: int, done: int, took: float) -> int:
        """Return how many rounds should fill the next slice, going by the last."""
        if self.first_slice_end is None:
            self.first_slice_end = time.monotonic()
        return max(1, int(min(MOST_GROWTH * asked, done * self.slice / max(took, 1e-6), 1e12)))

    def must_stop(self) -> bool:
        """Leave time to save. A slow start still leaves some for work, or requeueing would never end."""
        now = time.monotonic()
        worked = now - (self.first_slice_end or now) >= self.least_work
        saved_by = now + VOTE_SLICES * self.slice + 2 * self.save_cost
        if worked and self.deadline <= saved_by < self.own_deadline and allocation.current().was_extended():
            self.deadline = self.find_deadline()
        return worked and saved_by >= self.deadline

    def must_save(self) -> bool:
        return time.monotonic() - self.saved_at >= (self.settings.every or max(SAVE_EVERY, self.save_cost / SAVE_SHARE))

    def saved(self, since: float) -> None:
        self.saved_at = time.monotonic()
        self.save_cost = self.saved_at - since
