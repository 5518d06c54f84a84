"""Stopping changes nothing, and nothing is lost."""

import re
from unittest import mock

import kill_test
import numpy as np
import pytest
from helpers import assert_identical, files, lattice, long, random_graph
from internals import FAULTS, corrupt_at_the_end, rebuilt, started, state_of, step
from jobs_used import GRAPH_JOB, GRAPH_LADDER, run_graph
from systems_used import bowl

import hpctherm
from hpctherm import HpcthermError, InputError

BRIEF = GRAPH_LADDER | {"warmup": 100, "sweeps": 200}
JOBS = {
    "grid": {"model": random_graph(), "tempering": GRAPH_LADDER | {"scales": [0.7, 1], "warmup": 600, "sweeps": 700}},
    "bits": {"model": lattice(4, 4, couplings="pm", samples=70), "tempering": BRIEF},
    "dense": {"model": np.triu(np.random.default_rng(1).normal(0, 0.07, (300, 300)), 1), "tempering": BRIEF},
    "wolff": {"model": lattice(16, 16), "tempering": BRIEF | {"clusters": "wolff"}},
    "houdayer": {
        "model": lattice(4, 4, couplings="gaussian", samples=3),
        "tempering": BRIEF | {"clusters": "houdayer"},
    },
    "tempered system": {"model": bowl(), "tempering": BRIEF},
    "spins": {"model": lattice(8, 8), "wang_landau": {"windows": 3, "steps": 2e7}},
    "continuous": {
        "model": {"kind": "well", "dimension": 25},
        "wang_landau": {"windows": 2, "move": "gaussian", "steps": 1e6},
    },
}


@pytest.mark.parametrize("name", JOBS)
def test_a_run_rebuilt_from_its_state_again_and_again_equals_the_unbroken_one(name):
    """Wang-Landau is stopped after every round, so also just before and just after each switch to 1/t."""
    job = JOBS[name]
    whole, broken = started(job), started(job)
    phases = set()
    while not whole.done:
        step(whole, 10**6)
    while not broken.done:
        step(broken, 37 if "tempering" in job else 1)
        broken = rebuilt(broken)
        phases.add(broken.progress().phase)
    assert_identical(state_of(whole), state_of(broken))
    assert len(phases) > 1 and (name != "spins" or "1/t" in phases)
    assert name != "dense" or "local fields" in whole.plan().kernel


def test_a_stage_that_some_samples_had_ended_before_a_stop_ends_as_in_the_unbroken_run():
    """A quick rank may be waiting when the others save. Here each block in turn plays that rank."""
    ladder = {"betas": [0.3, 1.0, 3.0], "copies": 2, "warmup": 0, "sweeps": "auto", "max_sweeps": 2000}
    job = {"model": lattice(4, 4, couplings="gaussian", samples=7), "tempering": ladder}
    whole, broken = started(job), started(job)
    while not whole.done:
        step(whole, 10**6)
    while not broken.done:
        with mock.patch.object(broken.population, "blocks", broken.population.blocks[-1:]):
            broken.advance(10**6)
        broken = rebuilt(broken)
    assert len(set(whole.roster.stage_lengths)) > 1
    assert_identical(dict(sorted(state_of(whole).items())), dict(sorted(state_of(broken).items())))


@pytest.mark.parametrize("name", [name if name == "spins" else long(name) for name in kill_test.JOBS])
def test_kills_change_nothing(name, tmp_path):
    assert kill_test.survive(name, 2, tmp_path).total() == 2


def test_raising_sweeps_extends_and_a_finished_job_is_left_alone():
    run_graph(sweeps=1000)
    extended, before = run_graph(), files()
    assert_identical(extended, hpctherm.run(GRAPH_JOB | {"output": None}, quiet=True))
    assert_identical(extended, run_graph(sweeps=10))
    assert files() == before


@pytest.mark.parametrize(("key", "first", "second"), [("steps", 3e6, 1e7), ("target_error", 0.05, 0.01)])
def test_wang_landau_is_extended(key, first, second):
    job = {"seed": 1, "model": lattice(8, 8), "output": "run.h5"}
    short = hpctherm.run(job | {"wang_landau": {key: first}})
    extended = hpctherm.run(job | {"wang_landau": {key: second}})
    assert extended.progress.done > short.progress.done
    assert_identical(extended, hpctherm.run(job | {"output": None, "wang_landau": {key: second}}))


def test_a_drawn_seed_is_stored_and_used_again():
    job = {"model": lattice(4, 4, couplings="pm"), "output": "run.h5"}
    seed = hpctherm.run(job | {"tempering": GRAPH_LADDER | {"sweeps": 10}}).seed
    assert_identical(
        hpctherm.run(job | {"tempering": GRAPH_LADDER}),
        hpctherm.run(job | {"seed": seed, "output": None, "tempering": GRAPH_LADDER}),
    )


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"seed": 4}, "seed was 3 and is now 4"),
        ({"tempering": GRAPH_LADDER | {"beta_max": 2}}, "tempering.beta_max was 1.5 and is now 2"),
        ({"model": random_graph(seed=1)}, "content of the model"),
        ({"model": lattice(4, 4)}, "model.kind was"),
    ],
)
def test_another_job_is_refused(change, named):
    run_graph()
    before = files()
    with pytest.raises(InputError, match=named):
        hpctherm.run(GRAPH_JOB | change)
    assert files() == before


@pytest.mark.parametrize("fault", FAULTS)
def test_a_state_that_fails_in_memory_is_rolled_back(fault, monkeypatch, capsys):
    good = hpctherm.run(GRAPH_JOB | {"output": None}, quiet=True)
    corrupt_at_the_end(monkeypatch, fault, 1)
    assert_identical(run_graph(), good)
    assert re.search(f"failed its check: .*{fault}.*rolling back", capsys.readouterr().err)


def test_a_state_that_fails_twice_ends_the_run_and_spares_the_file(monkeypatch):
    run_graph(sweeps=1000)
    before = files()
    corrupt_at_the_end(monkeypatch, "energies", 2)
    with pytest.raises(HpcthermError, match="failed its check again"):
        run_graph()
    assert files() == before
