"""The clock decides when to save and when to stop, and nothing else."""

import contextlib
import os
import subprocess
import time

from hpctherm.job import Checkpoint, seconds

SLICE = 0.25  # Seconds between chances to stop.
SAVE_EVERY = 600.0
SAVE_SHARE = 0.005  # By default, saves grow rarer rather than take more of the time than this.


def slurm_time_left() -> float | None:
    if os.environ.get("SLURM_JOB_END_TIME", "").isdigit():  # Set from SLURM 23.02 on.
        return int(os.environ["SLURM_JOB_END_TIME"]) - time.time()
    if job := os.environ.get("SLURM_JOB_ID"):
        if task := os.environ.get("SLURM_ARRAY_TASK_ID"):
            job = f"{os.environ.get('SLURM_ARRAY_JOB_ID', job)}_{task}"
        with contextlib.suppress(OSError, ValueError, subprocess.SubprocessError):  # UNLIMITED is no duration.
            command = ["squeue", "--noheader", "--format=%L", f"--jobs={job}"]
            return seconds(subprocess.run(command, capture_output=True, text=True, timeout=20, check=True).stdout)
    return None


class Timer:
    def __init__(self, settings: Checkpoint, began: float) -> None:
        """Only rank 0's timer says when to save and stop, since clocks differ between nodes."""
        self.settings, self.saved_at, self.save_cost = settings, time.monotonic(), 0.0
        self.deadline = began + (settings.wall_time or float("inf"))
        if (left := slurm_time_left()) is not None:
            self.deadline = min(self.deadline, time.monotonic() + left - min(120, left / 5))
        self.least_work = min((self.deadline - began) / 2, 60)
        self.first_slice_end: float | None = None
        self.slice = min(SLICE, (settings.every or SLICE) / 2, max(self.least_work, 0.01))

    def next_rounds(self, asked: int, done: int, took: float) -> int:
        if self.first_slice_end is None:
            self.first_slice_end = time.monotonic()
        return max(1, int(min(8 * asked, done * self.slice / max(took, 1e-6), 1e12)))

    def must_stop(self) -> bool:
        """Leave time to save. A slow start still leaves some for work, or requeueing would never end."""
        now = time.monotonic()
        worked = now - (self.first_slice_end or now) >= self.least_work
        return worked and now + self.slice + 2 * self.save_cost >= self.deadline

    def must_save(self) -> bool:
        return time.monotonic() - self.saved_at >= (self.settings.every or max(SAVE_EVERY, self.save_cost / SAVE_SHARE))

    def saved(self, since: float) -> None:
        self.saved_at = time.monotonic()
        self.save_cost = self.saved_at - since
