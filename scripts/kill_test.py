"""Kill runs with SIGKILL at random moments, resume them on other rank counts, and compare with unbroken runs.

Usage: python scripts/kill_test.py [KILLS FOR EACH JOB [JOB]...]
"""

import collections
import contextlib
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np
import psutil

import hpctherm
from hpctherm import cli
from hpctherm.methods.tempering.sampler import TemperingSampler

BIN = Path(sys.executable).parent
GLASS = '[model]\nkind = "lattice"\nshape = [6, 6, 6]\ncouplings = "gaussian"\nfield = 0.1\n'
LADDER = "[tempering]\nbeta_min = 0.2\nbeta_max = 1.2\nwarmup = {0}\nsweeps = {0}\n"
SAMPLES = (
    '[checkpoint]\npieces = 2\n[model]\nkind = "lattice"\nshape = [4, 4, 4]\ncouplings = "pm"\nsamples = 300\n'
    "[tempering]\nt_min = 0.3\nt_max = 2\ncopies = 2\nswap_every = 5\n"
)
STAGES = 'warmup = 1000\nsweeps = "auto"\nmax_sweeps = {0}\n'
JOBS = {  # With the length that makes each take about a second.
    "ladder": (GLASS + LADDER + "save_every = 5000\nswap_every = 2\n", 100_000),
    "grid": (GLASS + LADDER + "rungs = 7\nscales = [0.8, 0.9, 1.0]\nswap_every = 2\n", 70_000),
    "spins": ('[model]\nkind = "lattice"\nshape = [16, 16]\n[wang_landau]\nwindows = 3\nsteps = {0}\n', 800_000_000),
    "continuous": (
        '[model]\nkind = "well"\ndimension = 25\n[wang_landau]\nwindows = 3\nmove = "gaussian"\nsteps = {0}\n',
        8_000_000,
    ),
    "stages": (SAMPLES + STAGES, 100_000),
    "samples": (SAMPLES + "warmup = 20_000\nsweeps = {0}\n", 40_000),
    "growing": (SAMPLES + STAGES, 100_000),  # From a finished run of 100 samples.
}
WRITING, IN_PIECES, UNCOMMITTED, MEETING = "writing", "writing pieces", "between pieces and commit", "between stages"


def on_each_rank():
    """Run the command as it is, but keep a file while the ranks meet between stages, which no other file shows."""
    meet, sign = TemperingSampler.meet, Path(sys.argv[2]).with_suffix(".meeting")

    def shown(sampler):
        if sampler.team.rank:
            return meet(sampler)
        sign.touch()
        meet(sampler)
        sign.unlink(missing_ok=True)

    TemperingSampler.meet = shown
    cli.main()


def launch(job, ranks, *settings):
    command = [BIN / "mpiexec", "-n", str(ranks), sys.executable, __file__, "run", job, "--quiet"]
    command += [f"--set={each}" for each in settings]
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


def stamp(path):
    with contextlib.suppress(FileNotFoundError):
        return path.stat().st_mtime_ns
    return 0


def brief_moment(output, since):
    """Tell from the files whether a run that began at `since` is in the middle of a save or a meeting."""
    since = max(since, stamp(output))
    pieces = [path.suffix for path in Path(f"{output}.state").glob("*") if stamp(path) > since]
    if pieces:
        return IN_PIECES if ".tmp" in pieces else UNCOMMITTED
    if stamp(Path(f"{output}.tmp")) > since:
        return WRITING
    return MEETING if stamp(output.with_suffix(".meeting")) > since else None


def kill_once(job, output, aims, rng):
    """Return what the run was doing when it was killed, or None if it finished first."""
    job.touch()
    began, aim = stamp(job), rng.choice(aims)
    process = launch(job, rng.randint(1, 3), "checkpoint.every=0.03")
    if not (aim and rng.random() < 0.2):  # Else it is killed before it has saved anything.
        wait_until(lambda: stamp(output) > began, process)
        time.sleep(rng.uniform(0, 0.25))
    wait_until(lambda: not aim or stamp(output) > began or brief_moment(output, began), process)
    if process.poll() is not None:
        return finish(process)
    family = psutil.Process(process.pid).children(recursive=True)
    ranks = []
    with contextlib.suppress(psutil.NoSuchProcess):
        ranks = [each for each in family if "hydra" not in each.name()]
    wait_until(lambda: not aim or brief_moment(output, began) == aim, process)
    for victim in ranks if rng.random() < 0.5 else rng.sample(ranks, min(len(ranks), 1)):
        with contextlib.suppress(psutil.NoSuchProcess):
            victim.kill()
    process.communicate(timeout=60)
    psutil.wait_procs(family, timeout=30)
    if stamp(output) < began:
        return brief_moment(output, began)
    result = hpctherm.load(output)
    if result.status == "finished":
        return None
    return brief_moment(output, began) or result.progress.phase + ", at different rounds" * is_uneven(output)


def is_uneven(output):
    """Say whether the last save has samples of one stage at different rounds."""
    with h5py.File(output) as file:
        if "state/stage_starts" not in file:
            return False
        clocks = np.unique([file["state/stage_starts"], file["state/rounds"]], axis=1)
        return len(clocks[0]) > len(set(clocks[0]))


def survive(name, kills, folder):
    """Return how many kills were of each kind. Raise an error if a result differs from the unbroken run's."""
    text, length = JOBS[name]
    rng, job, kinds = random.Random(name), folder / f"{name}.toml", collections.Counter()
    job.write_text("seed = 5\n" + text.format(length))
    aims = [None, IN_PIECES, UNCOMMITTED, MEETING] if "pieces" in text else [None, None, WRITING]
    first, unbroken = folder / "first", None
    first.mkdir()
    if name == "growing":
        finish(launch(job, 1, f"output=first/{name}.h5", "model.samples=100"))
    while kinds.total() < kills:
        output = folder / "trial" / f"{name}.h5"
        shutil.copytree(first, output.parent)
        copy = Path(shutil.copy(job, output.parent))
        while unbroken and kinds.total() < kills and (kind := kill_once(copy, output, aims, rng)):
            kinds[kind] += 1
        finish(launch(copy, 2 if unbroken else 1))
        unbroken = unbroken or datasets(output)
        np.testing.assert_equal(datasets(output), unbroken)
        shutil.rmtree(output.parent)
    return kinds


def main(kills=None, *names):
    for name in names or JOBS:
        with tempfile.TemporaryDirectory() as folder:
            kinds = survive(name, int(kills or (28 if "pieces" in JOBS[name][0] else 4)), Path(folder))
            print(f"{name}: identical after {kinds.total()} kills: {dict(kinds)}", flush=True)


if __name__ == "__main__":
    on_each_rank() if sys.argv[1:2] == ["run"] else main(*sys.argv[1:])
