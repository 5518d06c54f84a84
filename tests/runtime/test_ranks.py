"""Results do not depend on the number of ranks. The first test launches the others."""

import re
import subprocess
import sys

import numpy as np
import pytest
from helpers import BIN, assert_identical, lattice, random_graph

import hpctherm

LADDER = {"beta_min": 0.2, "beta_max": 1.5, "rungs": 7, "warmup": 200, "sweeps": 150}
WELL = {"kind": "well", "dimension": 25}
JOBS = {
    "seven rungs": {"model": lattice(5, 5, couplings="pm"), "tempering": LADDER | {"copies": 23}},
    "grid": {"model": random_graph(), "tempering": LADDER | {"scales": [0.5, 0.75, 1], "copies": 3}},
    "automatic rungs": {"model": random_graph(), "tempering": LADDER | {"rungs": "auto", "beta_min": 0.01}},
    "dense": {"model": np.triu(np.random.default_rng(1).normal(0, 0.07, (300, 300)), 1), "tempering": LADDER},
    "bridged": {"model": lattice(5, 5, couplings="pm"), "tempering": LADDER | {"beta_min": 0.5}},
    "wolff": {"model": lattice(16, 16), "tempering": LADDER | {"clusters": "wolff"}},
    "houdayer": {
        "model": lattice(4, 4, couplings="gaussian", samples=3),
        "tempering": LADDER | {"clusters": "houdayer"},
    },
    "bits": {"model": lattice(4, 4, couplings="pm", samples=70), "tempering": LADDER | {"copies": 2}},
    "system": {"model": WELL, "tempering": LADDER | {"copies": 2}},
    "windows": {"model": lattice(8, 8), "wang_landau": {"windows": 4, "steps": 2e7, "swap_every": 1024}},
    "binned windows": {"model": random_graph(), "wang_landau": {"windows": 4, "steps": 2e7}},
    "split bins": {"model": WELL, "wang_landau": {"windows": 4, "move": "gaussian", "steps": 3e6}},
}


@pytest.mark.parametrize("ranks", [2, 3, 4, 5])
def test_the_mpi_tests_pass_and_none_is_skipped(ranks):
    tests = [sys.executable, "-m", "pytest", "--only-mpi", "-m", "mpi", "-p", "no:cacheprovider", __file__]
    finished = subprocess.run(
        [BIN / "mpiexec", "-n", str(ranks), *tests],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=580,
    )
    assert finished.returncode == 0, finished.stdout[-3000:] + finished.stderr[-3000:]
    assert re.findall(r"(\d+) passed", finished.stdout) == [str(len(JOBS) + 1)] * ranks
    assert "skipped" not in finished.stdout


@pytest.mark.mpi(min_size=2)
@pytest.mark.parametrize("name", JOBS)
def test_the_result_is_that_of_one_rank(name):
    from mpi4py import MPI

    shared = hpctherm.run({"seed": 7} | JOBS[name], MPI.COMM_WORLD, quiet=True)
    if MPI.COMM_WORLD.rank == MPI.COMM_WORLD.size - 1:
        assert_identical(hpctherm.run({"seed": 7} | JOBS[name], MPI.COMM_SELF, quiet=True), shared)
        assert name != "split bins" or len(shared["transitions/bin"]) > len(shared.ln_g)


@pytest.mark.mpi(min_size=2)
def test_bad_input_is_raised_on_every_rank():
    with pytest.raises(hpctherm.InputError, match="nearest energy"):
        hpctherm.run({"model": lattice(8, 8), "wang_landau": {"steps": 1, "energy_max": -500}})
