"""The memory that `hpctherm check` predicts, beside the peak that a run takes above a tiny job of the same model."""

import json
import subprocess
import sys

from common import lattice, main, show

PROBE = """
import json, resource, sys
import hpctherm
from hpctherm.job.reading import validate
from hpctherm.runtime.build import build_method
from hpctherm.runtime.team import Ranks
from hpctherm.simd import cache

files = lambda: len(list(cache.folder().glob("*")))

def peak():
    return 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss

(tiny, job), kernels = json.loads(sys.argv[1]), files()
hpctherm.run(tiny, quiet=True)
before = peak()
hpctherm.run(job, quiet=True)
print((peak() - before) / 1e6, build_method(validate(job, "job"), 1, Ranks()).plan().memory / 1e6, files() - kernels)
"""


def compare(method, tiny, cases):
    """Each case is a name, a model, a small model that needs the same kernels, and the settings."""
    rows = []
    for name, model, small, settings in cases:
        jobs = [{"seed": 1, "model": each, method: given} for each, given in ((small, tiny), (model, settings))]
        for _ in range(2):  # The compiler's memory would hide the run's.
            found = subprocess.run([sys.executable, "-c", PROBE, json.dumps(jobs)], check=True, stdout=subprocess.PIPE)
            measured, predicted, compiling = map(float, found.stdout.split())
            if not compiling:
                break
        rows.append([name, round(predicted), round(measured), predicted / max(measured, 1)])
    show(rows, method, "predicted MB", "measured MB", "ratio")


def wang_landau():
    well, square, glass = {"kind": "well", "dimension": 2}, lattice(4, 4), lattice(4, 4, couplings="gaussian")
    potts = {"kind": "potts", "shape": [48, 48], "states": 3}
    cases = [
        ("32 x 32, 64 windows", lattice(32, 32), square, {"steps": 2e9, "windows": 64, "overlap": 0.9}),
        ("128 x 128", lattice(128, 128), square, {"steps": 2e10}),
        ("Gaussian 8 x 8, fine bins", lattice(8, 8, couplings="gaussian"), glass, {"steps": 1e8, "bin_width": 0.02}),
        ("well, 100,000 bins", well, well, {"steps": 1e7, "energy_min": 0, "energy_max": 1, "bin_width": 1e-5}),
        ("well, 16 windows", well, well, {"steps": 2e7, "bin_width": 1e-3, "windows": 16}),
        ("Potts 48 x 48", potts, potts | {"shape": [3, 3]}, {"steps": 1e7, "walkers": 256}),
    ]
    compare("wang_landau", {"steps": 1e5}, cases)


def tempering():
    ladder = {"beta_min": 0.5, "beta_max": 1.25, "sweeps": 100}
    short, bits = ladder | {"rungs": 16, "warmup": 20}, lattice(3, 3, 3, couplings="pm", samples=16)
    glass, well = lattice(3, 3, 3, couplings="gaussian"), {"kind": "well", "dimension": 10}
    graph = {"kind": "random-graph", "sites": 32, "degree": 3, "couplings": "gaussian", "samples": 64}
    campaign = short | {"copies": 2, "swap_every": 2, "sweeps": "auto", "max_sweeps": 1024}
    potts = {"kind": "potts", "shape": [24, 24], "states": 3}
    cases = [
        ("64^3 Gaussian", glass | {"shape": [64] * 3}, glass, short | {"copies": 16}),
        ("40^3, automatic rungs", glass | {"shape": [40] * 3}, glass, ladder | {"warmup": 400}),
        ("8^3 +-J, 2,048 samples", bits | {"shape": [8] * 3, "samples": 2048}, bits, short),
        ("8^3 Gaussian, 512 samples", glass | {"shape": [8] * 3, "samples": 512}, glass | {"samples": 64}, short),
        ("32^3 +-J, 64 samples", bits | {"shape": [32] * 3, "samples": 64}, bits, short | {"sweeps": 20}),
        ("random graphs of 512, 512 samples", graph | {"sites": 512, "samples": 512}, graph, short),
        ("a campaign of 4,096 samples of 4^3", bits | {"shape": [4] * 3, "samples": 4096}, bits, campaign),
        ("3^3, 2,048 rungs", glass, glass, short | {"rungs": 2048, "sweeps": 2000}),
        ("well in 10 dimensions", well, well, short | {"rungs": 64, "copies": 16, "sweeps": 2000}),
        ("Potts 24 x 24", potts, potts, short | {"rungs": 32, "copies": 8, "sweeps": 2000}),
    ]
    compare("tempering", {"betas": [0, 1], "copies": 2, "warmup": 0, "sweeps": 20}, cases)


if __name__ == "__main__":
    main("Memory", tempering, wang_landau)
