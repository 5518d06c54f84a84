"""Results do not depend on the number of ranks. The first test launches the others."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import BIN, ROOT, assert_identical, lattice, long, random_graph
from systems_used import bowl

import hpctherm
from hpctherm.runtime import memory

LADDER = {"beta_min": 0.2, "beta_max": 1.5, "rungs": 7, "warmup": 200, "sweeps": 150}
WELL = {"kind": "well", "dimension": 25}
FEW_PLUGINS = "--disable-plugin-autoload", "-p", "pytest_mpi", "-p", "pytest_timeout", "-p", "no:cacheprovider"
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
    "system": {"model": bowl(), "tempering": LADDER | {"copies": 2}},
    "windows": {"model": lattice(8, 8), "wang_landau": {"windows": 4, "steps": 2e7, "swap_every": 1024}},
    "binned windows": {"model": random_graph(), "wang_landau": {"windows": 4, "steps": 2e7}},
    "split bins": {"model": WELL, "wang_landau": {"windows": 4, "move": "gaussian", "steps": 3e6}},
}
FEW_JOBS = "seven rungs", "grid", "windows"  # Ranks that outnumber the cores spin, so they get little to do.
HERE = Path(__file__).relative_to(ROOT)


@pytest.fixture(scope="module")
def references(tmp_path_factory):
    """Run each job on one rank. That compiles its kernels too, for which other ranks would spin while they waited."""
    folder = tmp_path_factory.mktemp("one rank")
    for name, job in JOBS.items():
        hpctherm.run({"seed": 7, "output": str(folder / f"{name}.h5")} | job, quiet=True)
    return folder


@pytest.mark.parametrize(
    ("ranks", "jobs"),
    [(2, JOBS), (3, FEW_JOBS), long(3, JOBS), long(4, JOBS), long(5, JOBS)],
    ids=["2", "3, few jobs", "3", "4", "5"],
)
def test_the_mpi_tests_pass_and_none_is_skipped(ranks, jobs, references):
    left_out = [f"--deselect={HERE}::test_the_result_is_that_of_one_rank[{name}]" for name in JOBS if name not in jobs]
    tests = [sys.executable, "-m", "pytest", "--only-mpi", "-m", "mpi", *FEW_PLUGINS, *left_out, __file__]
    finished = subprocess.run(
        [BIN / "mpiexec", "-n", str(ranks), *tests],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=580,
        env=os.environ | {"ONE_RANK_RESULTS": str(references)},
    )
    assert finished.returncode == 0, finished.stdout[-3000:] + finished.stderr[-3000:]
    assert re.findall(r"(\d+) passed", finished.stdout) == [str(len(jobs) + 2)] * ranks
    assert "skipped" not in finished.stdout


@pytest.mark.mpi(min_size=2)
@pytest.mark.parametrize("name", JOBS)
def test_the_result_is_that_of_one_rank(name):
    from mpi4py import MPI

    shared = hpctherm.run({"seed": 7} | JOBS[name], MPI.COMM_WORLD, quiet=True)
    assert_identical(hpctherm.load(Path(os.environ["ONE_RANK_RESULTS"], f"{name}.h5")), shared)
    assert name != "split bins" or len(shared["transitions/bin"]) > len(shared.ln_g)


@pytest.mark.mpi(min_size=2)
def test_bad_input_is_raised_on_every_rank():
    with pytest.raises(hpctherm.InputError, match="nearest energy"):
        hpctherm.run({"model": lattice(8, 8), "wang_landau": {"steps": 1, "energy_max": -500}})


@pytest.mark.mpi(min_size=2)
def test_ranks_that_overfill_their_cgroup_together_are_refused(monkeypatch):
    monkeypatch.setattr(memory, "cgroup_limits", lambda: [(1, 10**7)])
    with pytest.raises(hpctherm.InputError, match="together, and the cgroup's limit"):
        hpctherm.run(JOBS["seven rungs"])
