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
from hpctherm.methods.tempering.sampler import TemperingSampler
from hpctherm.runtime import memory, run, signals

LADDER = {"beta_min": 0.2, "beta_max": 1.5, "rungs": 7, "warmup": 200, "sweeps": 150}
STAGED = {"betas": [0.3, 0.7, 1.4, 3.0], "copies": 2, "warmup": 0, "sweeps": "auto"}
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
    "stages": {"model": lattice(4, 4, couplings="pm", samples=140), "tempering": STAGED},
    "stages in lanes": {"model": lattice(4, 4, couplings="gaussian", samples=7), "tempering": STAGED},
    "system": {"model": bowl(), "tempering": LADDER | {"copies": 2}},
    "windows": {"model": lattice(8, 8), "wang_landau": {"windows": 4, "steps": 2e7, "swap_every": 1024}},
    "binned windows": {"model": random_graph(), "wang_landau": {"windows": 4, "steps": 2e7}},
    "split bins": {"model": WELL, "wang_landau": {"windows": 4, "move": "gaussian", "steps": 3e6}},
}
FEW_JOBS = "seven rungs", "grid", "stages", "windows"
HERE = Path(__file__).relative_to(ROOT)


@pytest.fixture(scope="module")
def references(tmp_path_factory):
    """Run each job on one rank."""
    folder = tmp_path_factory.mktemp("one rank")
    for name, job in JOBS.items():
        hpctherm.run({"seed": 7, "output": str(folder / f"{name}.h5")} | job, quiet=True)
    return folder


@pytest.mark.parametrize(
    ("ranks", "jobs"),
    [(2, JOBS), (3, FEW_JOBS), long(3, JOBS), long(4, JOBS), long(5, JOBS), long(8, JOBS)],
    ids=["2", "3, few jobs", "3", "4", "5", "8"],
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
    assert re.findall(r"(\d+) passed", finished.stdout) == [str(len(jobs) + 6)] * ranks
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


@pytest.fixture
def common_folder(tmp_path, monkeypatch):
    from mpi4py import MPI

    monkeypatch.chdir(MPI.COMM_WORLD.bcast(tmp_path))
    return MPI.COMM_WORLD


@pytest.mark.mpi(min_size=2)
@pytest.mark.parametrize(("name", "length"), [("stages", {"max_sweeps": 300}), ("windows", {"steps": 1e7})])
def test_pieces_resume_on_other_ranks(name, length, common_folder):
    """All ranks write one file together, then rank 0 reads that and writes its own, and then all ranks read that."""
    from mpi4py import MPI

    job, world = {"seed": 7, "output": "run.h5", "checkpoint": {"pieces": 1}} | JOBS[name], common_folder
    method, ((key, value),) = "tempering" if "tempering" in job else "wang_landau", length.items()
    hpctherm.run(job | {method: job[method] | {key: value // 2}}, quiet=True)
    if world.rank == 0:
        hpctherm.run(job | {method: job[method] | length}, MPI.COMM_SELF, quiet=True)
    result = hpctherm.run(job | {"checkpoint": {"pieces": 64}}, quiet=True)
    assert_identical(hpctherm.load(Path(os.environ["ONE_RANK_RESULTS"], f"{name}.h5")), result)


@pytest.mark.mpi(min_size=2)
def test_a_slow_rank_holds_no_other_up_and_their_uneven_state_resumes(common_folder, monkeypatch):
    """Rank 0 stays in its first slices until the last rank is done, and then stops the run."""
    from mpi4py import MPI

    world, advance = common_folder, TemperingSampler.advance
    job = {"seed": 7, "model": lattice(4, 4, couplings="gaussian", samples=9)}
    job["tempering"] = STAGED | {"betas": [0.0, 0.3], "sweeps": 5000}

    def uneven(sampler, rounds):
        if world.rank == 0 and sampler.clock.round and not signals.received:
            world.recv(source=world.size - 1)
            signals.received.add(signals.AGAIN)
        was_waiting, done = sampler.is_waiting, advance(sampler, 1 if world.rank == 0 else rounds)
        if world.rank == world.size - 1 and sampler.is_waiting and not was_waiting:
            world.send("done", 0)
        return done

    with monkeypatch.context() as patch:
        patch.setattr(TemperingSampler, "advance", uneven)
        stopped = hpctherm.run(job | {"output": "run.h5"}, quiet=True)
    assert stopped.status == "stopped" and stopped["samples/sweeps"][0] < 2500 < stopped["samples/sweeps"][-1] == 5000
    assert_identical(hpctherm.run(job | {"output": "run.h5"}, quiet=True), hpctherm.run(job, MPI.COMM_SELF, quiet=True))


@pytest.mark.mpi(min_size=2)
def test_small_sizes_run_side_by_side_to_the_same_results(common_folder, monkeypatch):
    from mpi4py import MPI

    study = {"seed": 7, "model": lattice(couplings="pm") | {"shape": [[4, 4], [4, 5], [5, 5]]}, "tempering": LADDER}
    carried, carry_through = [], run.carry_through
    monkeypatch.setattr(
        run, "carry_through", lambda method, *rest: carried.append(method) or carry_through(method, *rest)
    )
    shared = hpctherm.run(study | {"output": "study.h5"}, quiet=True)
    assert len(carried) < 3 and all(method.team.size < common_folder.size for method in carried)
    for one, other in zip(shared, hpctherm.run(study, MPI.COMM_SELF, quiet=True), strict=True):
        assert_identical(one, other)
