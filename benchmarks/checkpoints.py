"""The time and memory of a checkpoint with 1 GB of state, and how soon a failing rank ends a job."""

import subprocess
import tempfile
import time
from pathlib import Path

from common import BIN, heading, lattice, show, timed

from hpctherm.job.reading import validate
from hpctherm.runtime.build import build_method
from hpctherm.runtime.checkpoints import Checkpoints
from hpctherm.runtime.team import Ranks
from hpctherm.runtime.timing import SAVE_EVERY, SAVE_SHARE
from hpctherm.storage.output import Output

FAULTY = """
import numpy as np, time
def start(): return np.zeros(2)
def energy(x):
    if x[0] > 25:
        print(time.time(), flush=True)
        raise ValueError("only the hottest rung gets here")
    return x @ x
"""


def memory(key):
    return 1024 * int(Path("/proc/self/status").read_text().split(f"{key}:")[1].split()[0])


def large_state(folder):
    ladder = {"beta_min": 0.5, "beta_max": 1, "rungs": 64, "copies": 64, "warmup": 0}
    job, team = validate({"model": lattice(125, 125, 125, couplings="pm"), "tempering": ladder}, "job"), Ranks()
    method, output = build_method(job, 1, team), Output(Path(folder, "large.h5"))
    method.start()
    method.advance(1)
    checkpoints = Checkpoints(job.resolved(), 1, method, output, team)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before, (seconds, _) = memory("VmRSS"), timed(checkpoints.save, "running")
    extra, size = memory("VmHWM") - before, output.path.stat().st_size
    share = 100 * seconds / max(SAVE_EVERY, seconds / SAVE_SHARE)
    row = [size / 1e9, seconds, share, extra / size, timed(checkpoints.resume)[0]]
    show([row], "GB", "seconds to save", "% of a run", "extra memory over the state", "seconds to resume")


def failing_rank(folder):
    Path(folder, "faulty.py").write_text(FAULTY)
    job = '[model]\nkind = "python"\npath = "faulty.py"\n[tempering]\nbetas = [0.01, 5, 6, 7]\nsweeps = 1e12'
    Path(folder, "job.toml").write_text(job)
    command = [BIN / "mpiexec", "-n", "2", BIN / "hpctherm", "run", "job.toml"]
    failed = subprocess.run(command, cwd=folder, capture_output=True, stdin=subprocess.DEVNULL)
    print(f"an exception on one rank ends the job in {time.time() - float(failed.stdout.split()[0]):.2f} s\n")


if __name__ == "__main__":
    heading("Checkpoints")
    with tempfile.TemporaryDirectory() as folder:
        large_state(folder)
        failing_rank(folder)
