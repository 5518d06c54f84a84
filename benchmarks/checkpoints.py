"""The memory and time of a large state on 8 ranks, and how soon a failing rank ends a job.

STATE_GB sets the least size of the state, which is 4 by default. Memory must hold three times the state.
"""

import contextlib
import json
import os
import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import BIN, lattice, main, show

from hpctherm.job.reading import validate
from hpctherm.methods.tempering.roster import UNSEEDED
from hpctherm.runtime.run import prepare
from hpctherm.runtime.team import Ranks

GIGABYTES = float(os.environ.get("STATE_GB", "4"))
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


class Metered(Ranks):
    received = 0

    def receive(self, rank):
        value, buffers = super().receive(rank), []
        self.received += len(pickle.dumps(value, 5, buffer_callback=buffers.append))
        self.received += sum(each.raw().nbytes for each in buffers)
        return value


def glass(side, samples, rungs, copies):
    ladder = {"beta_min": 0.5, "beta_max": 1, "rungs": rungs, "copies": copies, "warmup": 1, "sweeps": 1000}
    return {"seed": 1, "model": lattice(side, side, side, couplings="pm", samples=samples), "tempering": ladder}


def add_a_rung(method):
    """End the warm-up as a ladder that tunes its number of rungs does."""
    betas = np.linspace(0.5, 1, method.grid.rungs + 1)
    method.review_ladder = lambda traffic: (betas, method.course.epochs, True)
    method.advance(1)
    method.meet()


def measure(method):
    """Touch all the memory that a long run would fill."""
    method.advance(2)
    for block in method.population.blocks:
        for values in block.views().values():
            values[...] = values.copy()


def regroup(method):
    """Let every third sample rest, and give the others new companions, as the end of a stage does."""
    method.compare_clocks()
    running = np.arange(len(method.roster)) % 3 > 0 if len(method.roster) > 1 else np.ones(1, bool)
    method.roster.layouts[running] = UNSEEDED
    method.set_off(running)
    measure(method)


def steps_of(keeper, resumes):
    method = keeper.method
    if resumes:
        return {"resume": keeper.resume}
    return {
        "start": method.start,
        "add a rung": lambda: add_a_rung(method),
        "measure": lambda: measure(method),
        "regroup": lambda: regroup(method),
        "save": lambda: keeper.save("running"),
    }


def on_each_rank(job, resumes):
    """Peaks are counted from what a process holds after a tiny job, which has loaded the same kernels."""
    from mpi4py import MPI

    world, team = MPI.COMM_WORLD, Metered(MPI.COMM_WORLD)
    tiny = prepare(validate(glass(4, min(job["model"]["samples"], 128), 4, 4), "job"), Ranks())
    for step in steps_of(tiny, False).values():
        step()
    interpreter, keeper = memory("VmRSS"), prepare(validate(job, "job"), team)
    with contextlib.ExitStack() as stack, team.together():
        team.at_root(lambda: stack.enter_context(keeper.output.locked()))
        for name, step in steps_of(keeper, resumes).items():
            Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
            team.meet()
            began, team.received = time.perf_counter(), 0
            step()
            team.meet()
            seconds, peaks = time.perf_counter() - began, world.gather(memory("VmHWM") - interpreter)
            state = keeper.method.state_bytes()
            if team.rank == 0:
                print(json.dumps([name, team.size, seconds, team.received, peaks, state]), flush=True)


def large_state(title, job):
    with tempfile.TemporaryDirectory() as folder:
        output, steps = Path(folder, "large.h5"), []
        for ranks, part in (8, "start"), (8, "resume"), (5, "resume"):
            command = [BIN / "mpiexec", "-n", str(ranks), sys.executable, __file__, part]
            command.append(json.dumps(job | {"output": str(output), "checkpoint": {"pieces": 64}}))
            found = subprocess.run(command, check=True, stdout=subprocess.PIPE, stdin=subprocess.DEVNULL)
            steps += map(json.loads, found.stdout.splitlines())
        state, results = steps[-1][-1], output.stat().st_size
    print(f"{title}: {state / 1e9:.2f} GB of state, and {results / 1e9:.3f} GB of results\n")
    rows = []
    for name, ranks, seconds, received, (first, *others), _ in steps:
        first -= results * (name in ("save", "resume"))
        rows.append([name, ranks, seconds, round(received / 1e6), first * ranks / state, max(others) * ranks / state])
    show(rows, "step", "ranks", "seconds", "MB to rank 0", "rank 0: peak less results, in shares", "any other: peak")


def small_samples():
    large_state("8^3 +-J samples", glass(8, 512 * round(19 * GIGABYTES), 16, 4))


def large_samples():
    large_state("512 samples of 32^3 +-J", glass(32, 512, 32, round(7 * GIGABYTES)))


def one_ladder():
    large_state("one ladder of 100^3 +-J", glass(100, 1, 63, 64 * round(GIGABYTES)))


def failing_rank():
    job = '[model]\nkind = "python"\npath = "faulty.py"\n[tempering]\nbetas = [0.01, 5, 6, 7]\nsweeps = 1e12'
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "faulty.py").write_text(FAULTY)
        Path(folder, "job.toml").write_text(job)
        command = [BIN / "mpiexec", "-n", "2", BIN / "hpctherm", "run", "job.toml"]
        failed = subprocess.run(command, cwd=folder, capture_output=True, stdin=subprocess.DEVNULL)
    print(f"an exception on one rank ends the job in {time.time() - float(failed.stdout.split()[0]):.2f} s\n")


if __name__ == "__main__":
    if len(sys.argv) == 3:
        on_each_rank(json.loads(sys.argv[2]), sys.argv[1] == "resume")
    else:
        main("Checkpoints", small_samples, large_samples, one_ladder, failing_rank)
