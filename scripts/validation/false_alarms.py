"""How often long, sound runs fail a check."""

import multiprocessing
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from tabulate import tabulate

import hpctherm

MOST_FAILING = 0.01
LATTICE = {"kind": "lattice", "seed": 1}
JOBS = {
    "4^3 +-J, whose time bins are correlated": {
        "model": LATTICE | {"shape": [4, 4, 4], "couplings": "pm"},
        "tempering": {"t_min": 0.6, "t_max": 2, "rungs": 8, "adapt": "none", "copies": 2, "swap_every": 10}
        | {"sweeps": 20_000, "warmup": 20_000},
    },
    "16 Gaussian samples of 4 x 4 in a field": {
        "model": LATTICE | {"shape": [4, 4], "couplings": "gaussian", "field": 0.3, "samples": 16},
        "tempering": {"beta_min": 0.2, "beta_max": 3, "sweeps": 10_000},
    },
    "a well in 3 dimensions, tempered": {
        "model": {"kind": "well", "dimension": 3},
        "tempering": {"beta_min": 0, "beta_max": 50, "sweeps": 20_000},
    },
    "the same by Wang-Landau": {"model": {"kind": "well", "dimension": 3}, "wang_landau": {"steps": 1e6}},
    "8 x 8 in two windows": {"model": LATTICE | {"shape": [8, 8]}, "wang_landau": {"steps": 3e7, "windows": 2}},
}


def failed_checks(job):
    return [check.name for check in hpctherm.run(job, quiet=True).checks if not check.passed]


def are_rare(seeds, processes):
    """Print each job's failures over these seeds, and return whether all have few."""
    rows = []
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as pool:
        for name, job in JOBS.items():
            failures = [each for each in pool.map(failed_checks, (job | {"seed": seed} for seed in seeds)) if each]
            checks = Counter(check for each in failures for check in each)
            rows.append([name, len(failures), ", ".join(f"{check} {count}" for check, count in checks.items())])
    print(tabulate(rows, [f"--seed {seeds[0]}", f"failing, of {len(seeds)}", "checks"]))
    return all(row[1] < MOST_FAILING * len(seeds) for row in rows)
