"""Launchers, the end of a SLURM job, and limits on memory."""

import os
import resource
import subprocess
import sys
import time
from pathlib import Path

import pytest
from helpers import BIN, cli, random_graph

import hpctherm
from hpctherm import InputError, errors
from hpctherm.runtime import allocation, launcher
from hpctherm.runtime.memory import Claim, Pool, require_room
from hpctherm.runtime.timing import Timer

FARM = """
import numpy as np
from mpi4py import MPI
import hpctherm

rank, ladder = MPI.COMM_WORLD.rank, {"betas": [0.1, 0.2], "sweeps": 10}
own, same = (np.triu(np.random.default_rng(seed).integers(-5, 6, (12, 12)), 1) for seed in (rank, 0))
calls = {
    "the model": lambda: hpctherm.solve(own, time_limit=1, seed=1),
    "target": lambda: hpctherm.solve(same, target=-rank),
    "seed": lambda: hpctherm.run({"seed": rank, "model": same, "tempering": ladder}),
    "the model,": lambda: hpctherm.run({"model": own, "tempering": ladder}),
    "tempering.sweeps": lambda: hpctherm.run({"model": same, "tempering": ladder | {"sweeps": 10 + rank}}),
    "output": lambda: hpctherm.run({"output": "a.h5" if rank else None, "model": same, "tempering": ladder}),
    "the number of jobs": lambda: hpctherm.run([{"model": same, "tempering": ladder}] * (1 + rank)),
}
for cause, call in calls.items():
    try:
        call()
    except hpctherm.InputError as error:
        assert f"differ in {cause}" in str(error) and "comm=" in str(error), error
    else:
        raise AssertionError(cause)
assert hpctherm.solve(own, seed=1, comm=MPI.COMM_SELF).objective == (-100, -68)[rank]
"""


def test_ranks_that_bring_different_problems_are_refused():
    farm = [BIN / "mpiexec", "-n", "2", sys.executable, "-m", "mpi4py", "-c", FARM]
    finished = subprocess.run(farm, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300)
    assert finished.returncode == 0, finished.stderr
    assert not os.listdir()


@pytest.mark.parametrize(
    ("inner", "named"),
    [
        ({"OMPI_COMM_WORLD_SIZE": "2"}, "OMPI_COMM_WORLD_SIZE"),
        ({"SLURM_STEP_NUM_TASKS": "2"}, "SLURM_STEP_NUM_TASKS"),
    ],
)
def test_the_innermost_launcher_counts(inner, named):
    outer = {"SLURM_JOB_ID": "7", "SLURM_STEP_NUM_TASKS": "1", "PMI_JOBID": "7.0", "PMI_SIZE": "1"}
    assert f"started 2 ranks ({named})" in cli("example", env=outer | inner).stderr


def test_a_step_of_one_task_is_serial(monkeypatch):
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "1")
    assert launcher.world() is None


@pytest.fixture
def squeue(monkeypatch, tmp_path):
    """Stand in for squeue, which gives the answer that the test sets, and leaves a line in `calls` each time."""
    Path("squeue").write_text("#!/bin/sh\necho >> calls\ncat answer\n")
    Path("squeue").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    monkeypatch.delenv("SLURM_JOB_END_TIME", raising=False)
    allocation.known.cache_clear()
    yield Path("answer")
    allocation.known.cache_clear()


@pytest.mark.parametrize("answer", ["1:00:00", "UNLIMITED", "INVALID"])
def test_an_end_that_has_passed_stops_nothing(squeue, answer, monkeypatch, capsys):
    squeue.write_text(answer)
    monkeypatch.setenv("SLURM_JOB_END_TIME", str(int(time.time()) - 100))
    assert hpctherm.solve(random_graph(), time_limit=0.5).seconds >= 0.5
    assert hpctherm.run({"model": random_graph(), "tempering": {"betas": [0.1, 0.2]}}).status == "finished"
    assert ("outlived its stated end" in capsys.readouterr().err) == (answer == "INVALID")


@pytest.mark.parametrize(("answer", "stops"), [("5:00:00", False), ("1:40", True), ("", True)])
def test_a_limit_that_was_raised_meanwhile_is_found_before_stopping(squeue, answer, stops, monkeypatch):
    squeue.write_text(answer)
    monkeypatch.setenv("SLURM_JOB_END_TIME", str(int(time.time()) + 100))
    timer = Timer(hpctherm.Checkpoint(), time.monotonic())
    timer.first_slice_end, timer.deadline = time.monotonic() - 1000, time.monotonic()
    assert timer.must_stop() == stops


def test_a_loop_of_searches_asks_squeue_once(squeue):
    squeue.write_text("1:00:00")
    for _ in range(5):
        hpctherm.solve(random_graph(), target=0)
    assert Path("calls").read_text() == "\n"


def test_a_search_that_the_end_of_the_job_cuts_short_says_so(squeue, capsys):
    squeue.write_text("0:02")
    assert hpctherm.solve(random_graph(), time_limit=100).seconds < 100
    assert "cut short" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("own", "limits"),
    [
        ("0::/slurm/job/task", {"slurm/job/memory.max": 2**20, "slurm/job/task/memory.max": "max"}),
        ("5:cpu:/\n4:memory:/slurm/job/task\n0::/", {"memory/slurm/job/memory.limit_in_bytes": 2**20}),
        ("4:memory:/hidden/by/the/container", {"memory/memory.limit_in_bytes": 2**20}),
    ],
)
def test_the_memory_guard_sees_the_cgroup_and_its_ancestors(own, limits, monkeypatch, tmp_path):
    monkeypatch.setattr(errors, "OWN_CGROUPS", tmp_path / "cgroup")
    monkeypatch.setattr(errors, "CGROUP_ROOT", tmp_path)
    Path("cgroup").write_text(own)
    errors.require_memory(2 * errors.TRIFLE, "this")
    for name, limit in limits.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"{limit}\n")
    with pytest.raises(InputError, match="cgroup"):
        errors.require_memory(2 * errors.TRIFLE, "this")


def test_the_memory_guard_adds_up_the_ranks_of_a_node_and_of_a_cgroup():
    def claims(*pools):
        return [Claim(0.6e9, {pool}) for pool in pools]

    require_room(claims(Pool("a", None, 10**9), Pool("b", None, 10**9), Pool("a", 1, 10**9), Pool("a", 2, 10**9)))
    with pytest.raises(InputError, match=r"2 ranks on b would need 1\.2 GB .* there is 1 GB"):
        require_room(claims(Pool("a", None, 10**9), *[Pool("b", None, 10**9)] * 2))
    with pytest.raises(InputError, match="cgroup"):
        require_room(claims(*[Pool("a", 1, 10**9)] * 2))


def test_the_memory_guard_sees_ulimit():
    Path("job.toml").write_text(
        'model = {kind = "lattice", shape = [16, 16, 16]}\ntempering = {betas = [1, 2], copies = 10_000_000}'
    )
    limit = 2 * 10**9
    env = {"OPENBLAS_NUM_THREADS": "1"}  # Each thread takes address space.
    refused = cli("run", "job.toml", env=env, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (limit, limit)))
    assert refused.returncode == 2 and "ulimit -v leaves" in refused.stderr
