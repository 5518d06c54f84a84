"""Time to a target, beside dwave-samplers at its best sweep count; the public instances; loading; dense models."""

import math
import tempfile
from pathlib import Path

import numpy as np
from common import data_file, main, run, show, timed

import hpctherm
from hpctherm.graphs.files.instances import read_instance

CUTS = {
    "G1.txt": 11624,
    "G11.txt": 564,
    "G18.txt": 992,
    "G22.txt": 13359,
    "G27.txt": 3341,
    "G43.txt": 6660,
    "t3g7_5555": 28302918,
}
RACED = [(f"maxcut/{name}", "maxcut", value, {}) for name, value in CUTS.items()] + [
    ("ising/droplet512.txt", "ising-plus", -846.958, {}),  # Rounded couplings move these energies by up to 2e-3.
    ("qubo/bqp1000_1.qubo", "qubo", 371438, {"maximize": True}),
]
MORE_CUTS = {
    **{"G11_crlf.txt": 564, "t2g10_5555": 6049461, "t2g20_5555": 24838942, "ising2.5-100_5555": 2460049},
    **{"pm1s_100.0": 127, "w01_100.0": 651, "bqp250-3.mc": 49037, "pm1s_80.5.wel": 87},
    **{"toruspm3-8-50.dat.gz": 458, "torusg3-8.dat.gz": 41684814},
}
ORLIB = 2098, 3702, 4626, 3544, 4012, 3693, 4520, 4216, 3780, 3507
OTHERS = [
    *((f"maxcut/{name}", "maxcut", value, {}) for name, value in MORE_CUTS.items()),
    *(
        (f"qubo/{name}.sparse", "qubo-symmetric", value, {})
        for name, value in [("be100.1", -19412), ("bqp250-1", -45607), ("gka1a", -3414)]
    ),
    ("qubo/sampleQUBO.txt", "qubo-symmetric", 6, {"maximize": True}),
    *(("qubo/bqp50.txt", "orlib", value, {"number": number}) for number, value in enumerate(ORLIB, 1)),
    ("qubo/bqp50_1.qubo", "qubo", 2098, {"maximize": True}),
    ("qubo/selby439.txt", "qubo", -369, {}),
    *(
        (f"ising/{name}.txt", "ising-plus", value + 2e-3, {})
        for name, value in [
            ("droplet128", -210.9333),
            ("dcl8", -389.43),
            ("wishart20", -15600),
            ("torus8", -1.416666 * 64),
        ]
    ),
]
HARD = [
    *(
        (f"maxcut/G{name}.txt", "maxcut", value, {})
        for name, value in [(14, 3064), (32, 1410), (55, 10299), (70, 9591), (81, 14060)]
    ),
    ("ising/droplet2048.txt", "ising-plus", -3336.7713, {}),
    ("ising/wishart50.txt", "ising-plus", -609400, {}),
]
SEEDS = 20
PEER_SECONDS = 8.0  # For each sweep count.


def solve(name, format, target, options, seed=1):
    return hpctherm.solve(data_file(name), format, target=target, seed=seed, **options)


def ours(instance):
    """Return the larger of the slowest seed and ln(100) times the mean, which is the 99% point of an exponential."""
    found = [solve(*instance, seed) for seed in range(SEEDS)]
    seconds = [each.seconds for each in found]
    return max(max(seconds), math.log(100) * sum(seconds) / sum(each.reached_target for each in found)), np.median(
        seconds
    )


def annealing(model, energy):
    """Return the best (time to 99%, sweeps, hits). If no count ever hits, the time is what they were all given."""
    import dimod
    from dwave.samplers import SimulatedAnnealingSampler

    bqm = dimod.BQM.from_numpy_vectors(-model.fields, (*model.bonds.T, -model.couplings), 0, "SPIN")
    found, given = [], 0.0
    for sweeps in 30, 300, 1000, 3000, 10_000, 30_000:
        spent, reads, hits, batch = 0.0, 0, 0, 1
        while (spent < PEER_SECONDS and hits < 30) or reads < SEEDS:
            samples = SimulatedAnnealingSampler().sample(bqm, num_sweeps=sweeps, num_reads=batch, seed=reads)
            spent += samples.info["timing"]["sampling_ns"] / 1e9  # Its own set-up is left out.
            reads, hits = reads + batch, hits + np.count_nonzero(samples.record.energy <= energy + 1e-7)
            batch = max(min(4 * batch, int(reads / spent)), 1)
        given += spent
        if hits:
            repeats = max(math.log(0.01) / math.log(1 - hits / reads), 1) if hits < reads else 1
            found.append((spent / reads * repeats, sweeps, hits))
        if found and spent / reads > min(found)[0] / 3:  # One read of the next count would take longer than the best.
            break
    return min(found, default=(given, None, 0))


def race():
    rows = []
    for instance in RACED:
        name, format, target, options = instance
        model = read_instance(data_file(name), format, **options)
        (seconds, median), peer = (
            ours(instance),
            annealing(model, (target - model.objective.offset) / model.objective.factor),
        )
        rows.append([Path(name).stem, median, seconds, *peer, peer[0] / seconds])
    show(rows, "seconds", "our median", "ours at 99%", "dwave at 99%", "its sweeps", "its hits", "ratio")
    print(f"geometric mean of the ratios: {np.exp(np.mean([np.log(row[-1]) for row in rows])):.1f}\n")


def reach(instances):
    found = [solve(*instance) for instance in instances]
    rows = [
        [name, f"{target:.10g}", f"{each.objective:.10g}", each.seconds]
        for (name, _, target, _), each in zip(instances, found, strict=True)
    ]
    show(rows, "instance", "target", "found", "seconds", text=[1, 2])


def others():
    reach(OTHERS)


def hard():
    reach(HARD)


def loading():
    rng = np.random.default_rng(1)
    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder, "large.txt")).open("w") as file:
            file.write("2000000 10000000\n")
            for _ in range(100):
                pairs = rng.integers(1, 10**6, (10**5, 2)) + np.array([0, 10**6])
                file.writelines(
                    f"{i} {j} {w:.6f}\n"
                    for (i, j), w in zip(pairs.tolist(), rng.normal(size=10**5).tolist(), strict=True)
                )
        seconds, _ = timed(read_instance, path, "maxcut")
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
    print(f"ten million edges load in {seconds:.1f} s, with a peak of {peak / 1e7:.0f} bytes an edge\n")


def dense():
    import dimod
    from dwave.samplers import SimulatedAnnealingSampler

    rows, rng = [], np.random.default_rng(1)
    for size in 200, 500, 2000:
        for kind, draw in ("gaussian", rng.normal), ("pm", lambda size: rng.choice([-1.0, 1.0], size)):
            model = hpctherm.Ising.from_matrix(np.triu(draw(size=(size, size)), 1) / math.sqrt(size))
            sweeps = int(4e9 / size**2 / 2)
            ladder = {"beta_min": 0.8, "beta_max": 3.0, "rungs": 32, "copies": 2, "warmup": 0}
            run(model, tempering=ladder | {"sweeps": 1})
            mine = timed(run, model, tempering=ladder | {"sweeps": sweeps})[0] / (64 * size * sweeps)
            bqm = dimod.BQM.from_numpy_vectors(model.fields, (*model.bonds.T, -model.couplings), 0, "SPIN")
            samples = SimulatedAnnealingSampler().sample(bqm, num_sweeps=4 * sweeps, beta_range=(0.8, 3.0), seed=1)
            peer = samples.info["timing"]["sampling_ns"] / (4 * sweeps * size)
            rows.append([f"{size} spins, {kind}", mine * 1e9, peer, peer / mine / 1e9])
    show(rows, "Sherrington-Kirkpatrick, ns per update", "hpctherm", "dwave-samplers", "ratio")


def ladders():
    """What respacing and the scale axis do, at the same number of rungs."""
    from hpctherm.job.reading import validate
    from hpctherm.runtime.build import build_method
    from hpctherm.runtime.team import Ranks

    rng, glass = np.random.default_rng(1), read_instance(data_file("maxcut/t3g7_5555"), "maxcut")
    glass = hpctherm.Ising.from_edges(glass.bonds, glass.couplings / 1e5)
    groups = np.arange(120) // 6  # One of each six must be set; a penalty of 12 stands beside costs near 1.
    costs = np.triu(rng.normal(size=(120, 120)) * (rng.random((120, 120)) < 0.15) + 24 * (groups == groups[:, None]), 1)
    models = {
        "glass": (glass, 0.5, 3.0),
        "strong fields": (
            hpctherm.Ising.from_edges(glass.bonds, glass.couplings, rng.normal(0, 1.5, glass.size)),
            0.5,
            5.0,
        ),
        "penalty QUBO": (hpctherm.Ising.from_matrix(-costs / 4, 6 - (costs + costs.T).sum(axis=1) / 4), 0.15, 6.0),
    }
    variants = {
        "geometric": {"adapt": "none"},
        "inverse-rate": {"adapt": "inverse-rate"},
        "length": {},
        "length, 2 scales": {"rungs": 8, "scales": [0.9, 1]},
    }
    rows = []
    for name, (model, low, high) in models.items():
        target = hpctherm.solve(model, time_limit=2, seed=1).objective + 1e-3
        for variant, settings in variants.items():
            job = {
                "model": model,
                "tempering": {"beta_min": low, "beta_max": high, "rungs": 16, "warmup": 1000} | settings,
            }
            needed = []
            for seed in range(15):
                method = build_method(validate(job, name), seed, Ranks())
                method.start()
                while not method.done and method.blocks[0].ladder.best_energy[:64].min() > target:
                    method.advance(max(20, method.clock.round // 20))
                needed.append(method.clock.round)
            rows.append([name, variant, int(np.median(needed)), int(run(**job)["ladder/round_trips"])])
    show(rows, "model", "16 rungs", "median sweeps to the target", "round trips in 100,000 sweeps")


if __name__ == "__main__":
    main("Ground states", loading, race, others, hard, dense, ladders)
