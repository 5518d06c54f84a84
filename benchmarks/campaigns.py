"""Campaigns of many samples: what automatic lengths save, what growing costs, and how little ranks wait."""

import json
import os
import subprocess
import sys
import tempfile
import time

import numpy as np
import psutil
from common import BIN, lattice, main, run, show
from tempering import job_of, median_of_three

import hpctherm
from hpctherm.methods.tempering.stages import trips_needed

GLASS = lattice(8, 8, 8, couplings="pm", samples=1024)
COLD = {"t_min": 0.5, "t_max": 2.0, "copies": 2, "swap_every": 10, "sweeps": "auto"}
TIMED_RUN = """
import json, sys, time, hpctherm
job = json.loads(sys.argv[1])
hpctherm.run(job | {"output": None, "tempering": job["tempering"] | {"warmup": 20, "sweeps": 20}}, quiet=True)
print(flush=True)
began = time.perf_counter()
hpctherm.run(job, quiet=True)
sys.stdout.write(f"{time.perf_counter() - began}\\n")
"""


def cpu_seconds(model, **sections):
    began = time.process_time()
    result = run(model, **sections)
    return time.process_time() - began, result


def lengths():
    """The slowest sample sets the length of the other run."""
    run(GLASS | {"samples": 256}, tempering=COLD)  # It loads the kernels of the last few samples too.
    seconds, staged = cpu_seconds(GLASS, tempering=COLD)
    sweeps, slowest = staged["samples/sweeps"], staged["samples/sweeps"].argmax()
    ladder = {"betas": staged.beta.tolist(), "copies": 2, "swap_every": 10}
    ladder |= {key: int(staged[f"samples/{key}"][slowest]) for key in ("sweeps", "warmup")}
    equal_seconds, equal = cpu_seconds(GLASS | {"seed": 1}, seed=2, tempering=ladder)
    show(zip(*np.unique(sweeps, return_counts=True), strict=True), "measured sweeps", "samples")
    # Were its stages free to have any length, that run could end once the slowest sample just makes its round trips.
    least = 2 * trips_needed(2 * len(staged.beta)) / equal["samples/round_trips"].min()
    row = [
        seconds,
        staged.passed,
        equal_seconds,
        equal.passed,
        equal_seconds / seconds,
        least * equal_seconds / seconds,
    ]
    show([row], "automatic: CPU s", "passed", "equal lengths: CPU s", "passed", "ratio", "with stages of any length")
    names = "energy", "heat_capacity", "overlap2", "overlap4", "link_overlap"
    rows = [[name, np.abs((staged[name] - equal[name]) / equal[f"{name}_error"]).max()] for name in names]
    show(rows, "largest difference of the averages", "in their errors")


def growing():
    run(GLASS | {"samples": 256}, tempering=COLD)
    rows = []
    for name, tempering in ("automatic", COLD), ("fixed", COLD | {"warmup": 20_000, "sweeps": 60_000}):
        with tempfile.TemporaryDirectory() as folder:
            job = {"output": f"{folder}/run.h5", "tempering": tempering}
            first, old = cpu_seconds(GLASS, **job)
            second, new = cpu_seconds(GLASS | {"samples": 2048}, **job)
        work = np.sum((new["samples/sweeps"] + new["samples/warmup"]).reshape(2, -1), axis=1)
        kept = [path for path in old if path.startswith("samples/") and len(old[path]) == 1024]
        is_same = all(
            np.array_equal(old[path], new[path][:1024], equal_nan=old[path].dtype.kind == "f") for path in kept
        )
        rows.append([name, first, second, work[1] / work[0], second / first * work[0] / work[1], is_same])
    show(rows, "lengths", "1,024: CPU s", "to 2,048", "sweeps, new over old", "cost of a sweep, likewise", "unchanged")


def launched(job, ranks, cores):
    """The process prints an empty line once it has loaded its kernels, and then the seconds that the job took."""
    pinned = ["taskset", "-c", ",".join(map(str, cores))]
    command = [*pinned, BIN / "mpiexec", "-n", str(ranks), sys.executable, "-c", TIMED_RUN, json.dumps(job)]
    return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)


def seconds_of(*processes):
    return max(float(process.communicate()[0].split()[0]) for process in processes)


def two_ranks():
    cores, rows = sorted(os.sched_getaffinity(0))[:2], []
    for couplings, updates in ("gaussian", 3e10), ("pm", 8e11):
        half, whole = (
            {"seed": 1} | job_of(8, couplings, times * updates, 256 * times, rungs=16, copies=2, swap_every=10)[0]
            for times in (1, 2)
        )
        apart, together = median_of_three(
            lambda half=half: seconds_of(*(launched(half, 1, [core]) for core in cores)),
            lambda whole=whole: seconds_of(launched(whole, 2, cores)),
        )
        rows.append([couplings, apart, together, 100 * apart / together])
    show(rows, "512 samples of 8^3", "two jobs: s", "two ranks: s", "%")


def slow_rank():
    """Rank 1 is stopped for half of the time. The output says how far each rank's samples have come."""
    cores, rows = sorted(os.sched_getaffinity(0))[:2], []
    for share in 0.0, 0.5:
        with tempfile.TemporaryDirectory() as folder:
            job = job_of(8, "pm", 1e14, 512, rungs=16, copies=2, swap_every=10)[0]
            job |= {"seed": 1, "output": f"{folder}/run.h5", "checkpoint": {"wall_time": 20}}
            job["tempering"]["warmup"] = 200
            process = launched(job, 2, cores)
            process.stdout.readline()
            family = psutil.Process(process.pid).children(recursive=True)
            (slow,) = (each for each in family if each.environ().get("PMI_RANK") == "1")
            began = time.monotonic()
            while share and time.monotonic() < began + 19:
                slow.suspend(), time.sleep(0.02 * share), slow.resume(), time.sleep(0.02 * (1 - share))
            seconds = seconds_of(process)
            rows.append([share, *hpctherm.load(job["output"])["samples/sweeps"][[0, -1]] / seconds])
    show(rows, "share of the time that rank 1 is stopped", "sweeps a second: rank 0", "rank 1")


def crowded():
    """Two ranks share one ladder, and trade messages in every sweep, but get only one core."""
    core, job = [min(os.sched_getaffinity(0))], {"seed": 1} | job_of(16, "gaussian", 1e10)[0]
    one, two = (seconds_of(launched(job, ranks, core)) for ranks in (1, 2))
    show([[one, two, two / one]], "one rank: s", "two ranks on one core: s", "ratio")


if __name__ == "__main__":
    main("Campaigns", lengths, growing, two_ranks, slow_rank, crowded)
