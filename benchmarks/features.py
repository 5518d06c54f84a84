"""Every feature, through the Python API and the command line, at a usual size and at ten times that.

Spin updates are set beside what their work should cost: that of a 16^3 Gaussian glass, half of which is the random
threshold and half the six neighbours.
"""

import contextlib
import json
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from common import BIN, lattice, main, run, show, timed

import hpctherm
from hpctherm.graphs.files.instances import instance_lines

LADDER = {"beta_min": 0.3, "beta_max": 1.2, "rungs": 16, "copies": 4}
RNG = np.random.default_rng(1)


def graph(size, degree, exponent=None, field=0.0, whole=False):
    """A random graph; with an exponent, a scale-free one."""
    weights = np.arange(1, size + 1) ** (-1 / (exponent - 1)) if exponent else np.ones(size)
    pairs = RNG.permutation(size)[RNG.choice(size, (size * degree // 2, 2), p=weights / weights.sum())]
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    couplings = RNG.choice([-1, 1], len(pairs)) if whole else RNG.normal(size=len(pairs))
    return hpctherm.Ising.from_edges(pairs, couplings / np.sqrt(degree / 6), field * RNG.normal(size=size))


def cube(size, **more):
    return lattice(*[round(size ** (1 / 3))] * 3, **more)


def square(size, **more):
    return lattice(*[round(size**0.5)] * 2, **more)


TEMPERED = {
    "irregular graph": lambda size: (graph(size, 7), {}),
    "irregular graph, +-J": lambda size: (graph(size, 7, whole=True), {}),
    "scale-free graph": lambda size: (graph(size, 8, exponent=2.3), {}),
    "degree 100": lambda size: (graph(size, 100), {}),
    "dense": lambda size: (
        hpctherm.Ising.from_matrix(np.triu(RNG.normal(0, (60 / size) ** 0.5, (size // 10,) * 2), 1)),
        {},
    ),
    "fields": lambda size: (graph(size, 6, field=1), {}),
    "7 rungs, 3 copies": lambda size: (cube(size, couplings="gaussian"), {"rungs": 7, "copies": 3}),
    "13 rungs, 5 copies": lambda size: (cube(size, couplings="gaussian"), {"rungs": 13, "copies": 5}),
    "grid": lambda size: (cube(size, couplings="gaussian", field=0.3), {"scales": [0.8, 0.9, 1]}),
    "very cold": lambda size: (cube(size, couplings="gaussian"), {"beta_max": 30}),
    "5 samples": lambda size: (cube(size, couplings="gaussian", samples=5), {}),
    "Wolff clusters": lambda size: (square(size), {"clusters": "wolff", "beta_max": 0.55}),
    "Houdayer clusters": lambda size: (square(size, couplings="gaussian"), {"clusters": "houdayer"}),
}


def as_toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {as_toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(value)


def command(*arguments):
    return timed(subprocess.run, [BIN / "hpctherm", *arguments], capture_output=True)[0]


def both_ways(model, method, settings, shortest):
    """Return the seconds through the API, and then through the command line, with an instance file to read."""
    run(model, **{method: settings | shortest})
    seconds, _ = timed(run, model, **{method: settings})
    if isinstance(model, hpctherm.Ising):
        Path("instance.txt").write_text("".join(instance_lines(model, 0)))
        model = {"kind": "file", "path": "instance.txt", "format": "ising-minus"}
    for old in Path().glob("job.h5*"):
        old.unlink()
    Path("job.toml").write_text(f"seed = 1\nmodel = {as_toml(model)}\n{method} = {as_toml(settings)}")
    return seconds, command("run", Path("job.toml"))


def tempered(spec, changes):
    settings, model = LADDER | changes, hpctherm.model({"seed": 1, "model": spec, "tempering": LADDER})
    work = (1 + len(model.bonds) / model.size / 3) / 2
    per_sweep = model.size * model.samples * settings["rungs"] * settings["copies"] * len(settings.get("scales", [1]))
    sweeps = int(3e9 / per_sweep / work) + 1
    times = both_ways(
        spec,
        "tempering",
        settings | {"warmup": sweeps // 10, "sweeps": sweeps - sweeps // 10},
        {"warmup": 0, "sweeps": 1},
    )
    return times[0] / (sweeps * per_sweep) * 1e9, work, times[1] - times[0]


def spin_tempering():
    reference, rows = min(tempered(cube(4096, couplings="gaussian"), {})[0] for _ in range(3)), []
    for name, make in TEMPERED.items():
        (small, small_work, _), (large, large_work, extra) = (tempered(*make(size)) for size in (3000, 30_000))
        rows.append([name, small, small / reference / small_work, large, large / reference / large_work, extra])
    show(rows, "tempering", "3,000 spins: ns", "over expected", "30,000: ns", "over expected", "more seconds by CLI")


def walks():
    def atoms(count):
        return {"kind": "lennard-jones", "atoms": count, "radius": count ** (1 / 3)}

    cases = {
        "levels, +-J": (lambda k: cube(200 * k, couplings="pm"), {"steps": 1e9, "energy_max": 0}),
        "binned, Gaussian": (lambda k: cube(200 * k, couplings="gaussian"), {"steps": 1e9, "energy_max": 0}),
        "binned, irregular with fields": (lambda k: graph(200 * k, 7, field=1), {"steps": 1e9, "energy_max": 0}),
        "Potts, 100 and 1,000 sites": (lambda k: {"kind": "potts", "shape": [10, 10 * k], "states": 4}, {"steps": 4e7}),
        "well, 5 and 50 dimensions": (lambda k: {"kind": "well", "dimension": 5 * k}, {"steps": 3e6}),
    }
    rows = []
    for name, (make, settings) in cases.items():
        small, large = (both_ways(make(k), "wang_landau", settings, {"steps": 1}) for k in (1, 10))
        rows.append(
            [
                f"Wang-Landau: {name}",
                small[0] / settings["steps"] * 1e9,
                large[0] / settings["steps"] * 1e9,
                large[1] - large[0],
            ]
        )
    ladder = {"t_min": 0.2, "t_max": 0.4, "rungs": 8, "copies": 1, "warmup": 100}
    small, large = (
        both_ways(atoms(count), "tempering", ladder | {"sweeps": 300_000 // count}, {"sweeps": 1})
        for count in (10, 100)
    )
    rows.append(
        ["tempering: 10 and 100 Lennard-Jones atoms", small[0] / 7.2e-3, large[0] / 7.2e-3, large[1] - large[0]]
    )
    show(rows, "ns per step", "usual", "ten times", "more seconds by CLI")


def files():
    rows, job, output = [], Path("job.toml"), Path("job.h5")
    for samples in 1000, 10_000:
        settings = LADDER | {"copies": 2, "swap_every": 10, "warmup": 100, "sweeps": 1000}
        both_ways(lattice(8, 8, 8, couplings="pm", samples=samples), "tempering", settings, {"sweeps": 1})
        reports = command("report", output), command("report", output, "--html", Path("page.html"))
        resuming = command("run", job, "--set=tempering.sweeps=1010")
        rows.append([f"{samples:,}", output.stat().st_size / 1e6, timed(hpctherm.load, output)[0], *reports, resuming])
    show(rows, "samples of 8^3", "MB", "seconds to load", "report", "report --html", "resume and save", text=[0])


def solving():
    """The same time limit for all, so what is shown is the cost of reading, starting and reporting."""
    rows = []
    for size in 1000, 10_000, 100_000:
        Path("instance.txt").write_text("".join(instance_lines(graph(size, 10), 0)))
        hpctherm.solve("instance.txt", "ising-minus", time_limit=0.01)
        by_api = timed(hpctherm.solve, "instance.txt", "ising-minus", time_limit=1)[0]
        by_command = command("solve", "instance.txt", "--format=ising-minus", "--time-limit=1", "--json")
        rows.append([f"{size:,}", by_api - 1, by_command - 1])
    show(rows, "solve: spins of degree 10", "seconds past the limit: API", "CLI", text=[0])


def clusters():
    """Error squared times time, for a quantity that mixes slowly, without the moves over that with them."""
    cases = [("wolff", "magnetization_abs", lattice(side, side), 0.38, 0.5) for side in (12, 32, 64)] + [
        ("wolff", "magnetization_abs", lattice(12, 12, 12), 0.2, 0.25),
        ("houdayer", "link_overlap", lattice(12, 12, couplings="pm"), 0.5, 3),
        ("houdayer", "link_overlap", lattice(24, 24, couplings="pm"), 0.5, 3),
        ("houdayer", "link_overlap", lattice(24, 24, couplings="gaussian"), 0.5, 3),
        ("houdayer", "link_overlap", lattice(8, 8, 8, couplings="pm"), 0.5, 1.2),
    ]
    rows = []
    for kind, slow, model, low, high in cases:
        cost = []
        for moves in "none", kind:
            settings = {"beta_min": low, "beta_max": high, "rungs": 16, "clusters": moves, "warmup": 20_000}
            run(model, tempering=settings | {"warmup": 0, "sweeps": 1})
            seconds, result = timed(run, model, tempering=settings | {"sweeps": 200_000})
            cost.append(
                [
                    seconds * np.max(result[f"{name}_error"]) ** 2
                    for name in (slow, "overlap2" if kind == "houdayer" else "energy", "heat_capacity")
                ]
            )
        rows.append([kind, f"{'x'.join(map(str, model['shape']))} {model['couplings']}", *np.divide(*cost)])
    show(rows, "moves", "model", "gain for |M| or link overlap", "for E or q^2", "for C")


def tiny_jobs():
    """The processor time of `run` on a 4 x 4 lattice without an output, once its kernels are loaded."""
    betas = [0.1, 0.3, 0.5, 0.7]
    cases = {
        "4 betas, 100 sweeps": {"tempering": {"betas": betas, "sweeps": 100}},
        "4 betas, 1,000 sweeps": {"tempering": {"betas": betas, "sweeps": 1000}},
        "automatic ladder, 1,000 sweeps": {"tempering": {"beta_min": 0.1, "beta_max": 1, "sweeps": 1000}},
        "Wang-Landau, 100,000 steps": {"wang_landau": {"steps": 100_000}},
    }
    rows = []
    for name, method in cases.items():
        seconds = []
        for seed in range(51):
            began = time.process_time()
            run(lattice(4, 4), seed, **method)
            seconds.append(time.process_time() - began)
        rows.append([name, 1000 * np.median(seconds)])
    show(rows, "job", "ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        main("Features", spin_tempering, walks, files, solving, clusters, tiny_jobs)
