"""When the SLURM job ends."""

import functools
import logging
import math
import os
import subprocess
import time

from hpctherm.job.values import seconds

log = logging.getLogger("hpctherm")
ASK_EVERY = 60.0  # Seconds, at least. The manual of squeue forbids calling it in a loop.
PATIENCE = 10.0  # Seconds. A busy controller must not use up the time that is kept for saving.


class Allocation:
    def __init__(self, job: str | None, stated_end: str) -> None:
        self.job = job
        self.asked_at = -math.inf
        self.end = int(stated_end) if stated_end.isdigit() else math.inf  # In seconds since 1970.
        if self.end == math.inf:  # SLURM_JOB_END_TIME is set from SLURM 23.02 on.
            self.ask()

    def time_left(self) -> float:
        if self.end <= time.time():
            self.ask()
        if self.end <= time.time():
            log.warning("the SLURM job has outlived its stated end, and squeue gives no new one; going on without")
            self.end = math.inf
        return self.end - time.time()

    def was_extended(self) -> bool:
        before = self.end
        self.ask()
        return self.end > before + PATIENCE  # An answer may be that late.

    def ask(self) -> None:
        """Ask squeue, since a job's limit can be raised, and its variables then stay as they were."""
        if not self.job or time.monotonic() - self.asked_at < ASK_EVERY:
            return
        self.asked_at = time.monotonic()
        command = ["squeue", "--noheader", "--format=%L", f"--jobs={self.job}"]
        try:
            left = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, check=True).stdout.strip()
            self.end = math.inf if left == "UNLIMITED" else time.time() + seconds(left)
        except (OSError, ValueError, subprocess.SubprocessError):
            return  # What was known stays.


known = functools.cache(Allocation)


def current() -> Allocation:
    """Return the one that all runs of this process share."""
    job = os.environ.get("SLURM_JOB_ID")
    if job and (task := os.environ.get("SLURM_ARRAY_TASK_ID")):
        job = f"{os.environ.get('SLURM_ARRAY_JOB_ID', job)}_{task}"
    return known(job, os.environ.get("SLURM_JOB_END_TIME", ""))
