"""Kill runs with SIGKILL at random moments, resume them on other rank counts, and compare with unbroken runs.

Usage: python scripts/kill_test.py [KILLS FOR EACH JOB [JOB]...]
"""

import collections
import contextlib
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np
import psutil

import hpctherm

BIN = Path(sys.executable).parent
GLASS = '[model]\nkind = "lattice"\nshape = [6, 6, 6]\ncouplings = "gaussian"\nfield = 0.1\n'
LADDER = "[tempering]\nbeta_min = 0.2\nbeta_max = 1.2\nwarmup = {0}\nsweeps = {0}\n"
JOBS = {  # With the length that makes each take about a second.
    "ladder": (GLASS + LADDER + "save_every = 5000\nswap_every = 2\n", 100_000),
    "grid": (GLASS + LADDER + "rungs = 7\nscales = [0.8, 0.9, 1.0]\nswap_every = 2\n", 70_000),
    "spins": ('[model]\nkind = "lattice"\nshape = [16, 16]\n[wang_landau]\nwindows = 3\nsteps = {0}\n', 800_000_000),
    "continuous": (
        '[model]\nkind = "well"\ndimension = 25\n[wang_landau]\nwindows = 3\nmove = "gaussian"\nsteps = {0}\n',
        8_000_000,
    ),
}


def launch(job, ranks, *settings):
    command = [
        BIN / "mpiexec",
        "-n",
        str(ranks),
        BIN / "hpctherm",
        "run",
        job,
        "--quiet",
        *(f"--set={each}" for each in settings),
    ]
    return subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )


def finish(process):
    errors = process.communicate(timeout=600)[1]
    if process.returncode not in (0, 3):
        raise RuntimeError(f"exit code {process.returncode}: {errors}")


def datasets(path):
    found = {}
    with h5py.File(path) as file:
        file.visititems(lambda name, item: found.update({name: item[()]}) if isinstance(item, h5py.Dataset) else None)
    return found | {f"sweep {sweep}": states for sweep, states in hpctherm.load(path).configurations()}


def wait_until(condition, process):
    while not condition() and process.poll() is None:
        time.sleep(0.0002)


def kill_once(job, output, rng):
    """Return what the run was doing when it was killed, or None if it finished first."""
    draft = output.with_name(output.name + ".tmp")
    stamp = output.stat().st_mtime_ns if output.exists() else 0
    process = launch(job, rng.randint(1, 3), "checkpoint.every=0.03")
    wait_until(lambda: output.exists() and output.stat().st_mtime_ns != stamp, process)
    if process.poll() is not None:
        return finish(process)
    family = psutil.Process(process.pid).children(recursive=True)
    ranks = [each for each in family if "hydra" not in each.name()]
    time.sleep(rng.uniform(0, 0.25))
    if rng.random() < 0.3:
        wait_until(draft.exists, process)
    for victim in ranks if rng.random() < 0.5 else rng.sample(ranks, min(len(ranks), 1)):
        with contextlib.suppress(psutil.NoSuchProcess):
            victim.kill()
    process.communicate(timeout=60)
    psutil.wait_procs(family, timeout=30)
    result = hpctherm.load(output)
    return None if result.status == "finished" else "writing" if draft.exists() else result.progress.phase


def survive(name, kills, folder):
    """Return how many kills fell in each phase. Raise an error if a result differs from the unbroken run's."""
    text, length = JOBS[name]
    rng, job, phases = random.Random(name), folder / f"{name}.toml", collections.Counter()
    job.write_text("seed = 5\n" + text.format(length))
    finish(launch(job, 1, "output=unbroken.h5"))
    unbroken, output = datasets(folder / "unbroken.h5"), job.with_suffix(".h5")
    while phases.total() < kills:
        while phases.total() < kills and (phase := kill_once(job, output, rng)):
            phases[phase] += 1
        finish(launch(job, 2))
        np.testing.assert_equal(datasets(output), unbroken)
        for path in *folder.glob(f"{name}.h5.configurations/*"), output, folder / f"{name}.h5.previous":
            path.unlink()
    return phases


if __name__ == "__main__":
    for name in sys.argv[2:] or JOBS:
        with tempfile.TemporaryDirectory() as folder:
            phases = survive(name, int(sys.argv[1]) if sys.argv[1:] else 25, Path(folder))
            print(f"{name}: identical after {phases.total()} kills: {dict(phases)}", flush=True)
