"""Stopping changes nothing, and nothing is lost."""

import re

import kill_test
import numpy as np
import pytest
from helpers import assert_identical, files, lattice, random_graph, started
from jobs_used import GRAPH_JOB, GRAPH_LADDER, run_graph

import hpctherm
from hpctherm import HpcthermError, InputError
from hpctherm.core.exchange import LABEL
from hpctherm.methods.tempering.sampler import TemperingSampler


@pytest.mark.parametrize(
    "job",
    [
        {"model": random_graph(), "tempering": GRAPH_LADDER | {"scales": [0.7, 1], "warmup": 600, "sweeps": 700}},
        {
            "model": lattice(4, 4, couplings="pm", samples=70),
            "tempering": GRAPH_LADDER | {"warmup": 100, "sweeps": 200},
        },
        {"model": lattice(8, 8), "wang_landau": {"windows": 3, "steps": 2e7}},
        {"model": {"kind": "well", "dimension": 25}, "wang_landau": {"windows": 2, "move": "gaussian", "steps": 1e6}},
    ],
    ids=["grid", "bits", "spins", "continuous"],
)
def test_a_run_rebuilt_from_its_state_again_and_again_equals_the_unbroken_one(job):
    """Wang-Landau is stopped after every round, so also just before and just after each switch to 1/t."""
    whole, broken, phases = started(job), started(job), set()
    while not whole.done:
        whole.advance(10**6)
    while not broken.done:
        broken.advance(37 if "tempering" in job else 1)
        state, broken = broken.snapshot(), type(broken)(broken.family, broken.settings, broken.seed, broken.team)
        broken.restore(state)
        phases.add(broken.progress().phase)
    assert_identical(whole.snapshot(), broken.snapshot())
    assert len(phases) > 1 and (job["model"] != lattice(8, 8) or "1/t" in phases)


@pytest.mark.parametrize("name", kill_test.JOBS)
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


FAULTS = {
    "energies": lambda block: np.invert(block.store.words[0, :1], out=block.store.words[0, :1]),
    "labels": lambda block: block.exchange.cargo[LABEL].fill(0),
    "not finite": lambda block: block.tally.sums.fill(np.nan),
}


def corrupt_at_the_end(monkeypatch, fault, times):
    advance, left = TemperingSampler.advance, [times]

    def corrupting(sampler, rounds):
        done = advance(sampler, rounds)
        if sampler.done and left[0]:
            left[0] -= 1
            FAULTS[fault](sampler.blocks[0])
        return done

    monkeypatch.setattr(TemperingSampler, "advance", corrupting)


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
