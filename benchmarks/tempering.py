"""Time per attempted spin update, beside dwave-samplers and peapods; scaling, memory and start-up."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import BIN, lattice, main, on_ranks, run, shortened, show, timed

LADDER = {"beta_min": 0.5, "beta_max": 1.25, "rungs": 32, "copies": 4}


def job_of(side, couplings, updates, samples=1, **settings):
    """Return a job of about this many updates, a tenth of them warm-up, and their exact number."""
    settings = LADDER | settings
    per_sweep = side**3 * settings["rungs"] * settings["copies"] * samples
    sweeps = max(int(updates / per_sweep) // 100 * 100, 100)
    tempering = settings | {"warmup": sweeps // 10, "sweeps": sweeps - sweeps // 10}
    return {
        "model": lattice(side, side, side, couplings=couplings, samples=samples),
        "tempering": tempering,
    }, sweeps * per_sweep


def ours(*arguments, **settings):
    """A whole call of `run` is timed: set-up, tuning, swaps, measurements and analysis."""
    job, updates = job_of(*arguments, **settings)
    run(**shortened(job))
    return timed(run, **job)[0] / updates * 1e9


def dwave(side, couplings):
    import dimod
    from dwave.samplers import SimulatedAnnealingSampler

    import hpctherm

    lattice = {"kind": "lattice", "shape": [side] * 3, "couplings": couplings}
    model = hpctherm.model({"seed": 1, "model": lattice, "tempering": {"betas": [0.5, 1.0]}})
    sweeps = 10**8 // side**3
    quadratic = *model.bonds.T, -model.couplings
    bqm = dimod.BQM.from_numpy_vectors(np.zeros(side**3), quadratic, 0, "SPIN")
    seconds, _ = timed(SimulatedAnnealingSampler().sample, bqm, num_sweeps=sweeps, beta_range=(0.5, 1.25), seed=1)
    return seconds / (sweeps * side**3) * 1e9


def peapods(side, couplings, rungs=32, copies=4, samples=1, swap_every=1):
    from peapods import Ising

    per_sweep = side**3 * rungs * copies * samples
    sweeps, kind = max(10**8 // per_sweep, 20), {"pm": "bimodal", "gaussian": "gaussian"}[couplings]
    model = Ising((side,) * 3, kind, 1 / np.geomspace(0.5, 1.25, rungs), n_replicas=copies, n_disorder=samples)
    return timed(model.sample, sweeps, pt_interval=swap_every, sequential=True)[0] / (sweeps * per_sweep) * 1e9


def median_of_three(*measures):
    """Take turns, so that a change in the machine's load touches all alike."""
    return [statistics.median(each) for each in zip(*([m() for m in measures] for _ in range(3)), strict=True)]


def beside_peers(side, couplings, updates, **settings):
    times = median_of_three(
        lambda: ours(side, couplings, updates, **settings),
        lambda: dwave(side, couplings),
        lambda: peapods(side, couplings, **settings),
    )
    return [*times, min(times[1:]) / times[0]]


def one_core():
    rows = [[name, *beside_peers(16, name, updates)] for name, updates in [("gaussian", 1e10), ("pm", 2.5e10)]]
    show(rows, "16^3, ns per update", "hpctherm", "dwave-samplers", "peapods", "ratio")


def many_samples():
    settings = {"rungs": 16, "copies": 2, "samples": 512, "swap_every": 10}
    rows = [[name, *beside_peers(8, name, updates, **settings)] for name, updates in [("gaussian", 2e10), ("pm", 3e11)]]
    show(rows, "8^3 x 512 samples, ns per update", "hpctherm", "dwave-samplers", "peapods", "ratio")
    print(f"peak memory, +-J: {peak_memory(job_of(8, 'pm', 1e10, **settings)[0]) / 1e6:.0f} MB\n")


def sizes():
    rows = [[name, *(ours(side, name, 2e10) for side in (4, 16, 64))] for name in ("gaussian", "pm")]
    show(rows, "ns per update", "4^3", "16^3", "64^3")


def two_ranks():
    def speed_up(couplings, swap_every):
        job, _ = job_of(16, couplings, 4e10 if couplings == "pm" else 2e10, swap_every=swap_every)
        one, two = median_of_three(lambda: on_ranks(1, job)[0], lambda: on_ranks(2, job)[0])
        return one / two

    rows = [[name, speed_up(name, 10), speed_up(name, 1)] for name in ("gaussian", "pm")]
    show(rows, "two ranks over one", "swap every 10 sweeps", "every sweep")


def peak_memory(job):
    report = "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    command = [sys.executable, "-c", f"import hpctherm; hpctherm.run({job!r}, quiet=True); {report}"]
    subprocess.run(command, check=True, capture_output=True)  # Compiling has its own peak.
    return 1024 * int(subprocess.run(command, check=True, capture_output=True).stdout)


def memory():
    few, many = (peak_memory(job_of(64, "gaussian", 1, copies=copies)[0]) for copies in (4, 16))
    print(
        f"64^3: {few / 1e6:.0f} MB in all for 128 replicas; {(many - few) / (384 * 64**3):.2f} bytes a spin for more\n"
    )


def start_up():
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([BIN / "hpctherm", "example", "glass"], cwd=folder, check=True, capture_output=True)
        for start in range(2):
            settings = [f"--set=output={start}.h5", "--set=tempering.warmup=0", "--set=tempering.sweeps=20"]
            began = time.perf_counter()
            subprocess.run([BIN / "hpctherm", "run", Path(folder, "glass.toml"), *settings], capture_output=True)
    print(f"a second start, 20 sweeps and the save: {time.perf_counter() - began:.2f} s\n")


if __name__ == "__main__":
    main("Tempering", one_core, sizes, two_ranks, many_samples, memory, start_up)
