"""Runs that are too short or have not mixed must fail, and sound ones must pass."""

import numpy as np
import pytest
from helpers import assert_agrees, assert_identical, lattice, long, temper, walk
from internals import configurations_of, started
from systems_used import system

import hpctherm
from hpctherm import Ising

# The slow direction lies across the axes, and adds so little to the energy that no average shows it.
STIFF = """\
import numpy as np
def start(): return np.zeros(2)
def energy(x): return 0.25 * ((x[0] + x[1]) ** 2 + ((x[0] - x[1]) / 1e5) ** 2)
"""
FREE = """\
import numpy as np
def start(): return np.zeros(3)
def energy(x): return (x[0] - x[1]) ** 2 + np.cos(x[2] - x[1])
"""


def failed(result):
    return {check.name: check.message for check in result.checks if not check.passed}


def test_a_slow_coordinate_fails_under_tempering():
    ladder = temper(system(STIFF), t_min=1, t_max=10)
    assert ladder.energy[-1] < 0.6 and "keep their coordinate 0" in failed(ladder)["mixing"]  # It should be 1.


@pytest.mark.long
def test_a_slow_coordinate_fails_under_wang_landau():
    assert "keep their coordinate 0" in failed(walk(system(STIFF), energy_max=20, steps=3e6))["mixing"]


@pytest.mark.long
def test_coordinates_that_nothing_confines_may_drift():
    assert temper(system(FREE), betas=[1, 2, 4], sweeps=20_000).passed


def test_replicas_of_a_system_start_apart():
    states = configurations_of(started({"model": system(STIFF), "tempering": {"betas": [1, 2, 3, 4]}}))
    assert len(np.unique(states, axis=0)) == len(states) - 1 and np.sum(~states.any(axis=1)) == 2


@pytest.mark.parametrize("field", [0.0, 0.1])
def test_a_bond_that_the_hottest_rung_cannot_break_fails_with_a_single_copy(field):
    """Sites 0 and 1 never turn over, nor do 2 and 3. Replicas still swap freely, and every series is steady."""
    model = Ising.from_edges([(0, 1), (2, 3), (1, 2), (3, 4)], [1e3, 1e3, 0.1, 1], field)
    assert list(failed(temper(model, betas=np.linspace(0.1, 1, 12), copies=1, sweeps=10_000))) == ["mixing"]
    assert temper(model, beta_min=1e-4, beta_max=1, copies=1, sweeps=10_000).passed


def test_a_ferromagnet_that_never_turns_over_has_mixed_enough():
    assert temper(lattice(8, 8), betas=[0.9, 1.0], sweeps=10_000, warmup=10_000).passed


@pytest.mark.long
def test_correlated_time_bins_are_no_drift():
    settings = {"t_min": 0.6, "t_max": 2, "rungs": 8, "adapt": "none", "copies": 2, "swap_every": 10, "warmup": 20_000}
    runs = [
        temper(lattice(4, 4, 4, couplings="pm") | {"seed": 1}, seed, sweeps=20_000, **settings) for seed in range(60)
    ]
    assert [failed(result) for result in runs if not result.passed] == []


@pytest.mark.parametrize("kind", ["spins", long("system")])
def test_extending_a_run_lengthens_a_warmup_that_ended_too_soon(kind, monkeypatch):
    monkeypatch.setattr("hpctherm.methods.tempering.warmup.AFFORDABLE_UPDATES", 1)
    model = lattice(8, 8) if kind == "spins" else system(FREE)
    job, ladder = {"seed": 1, "model": model}, {"betas": np.linspace(0.2, 0.6, 200), "copies": 1}
    short = hpctherm.run(job | {"output": "run.h5", "tempering": ladder | {"sweeps": 256}}, quiet=True)
    extended = hpctherm.run(job | {"output": "run.h5", "tempering": ladder | {"sweeps": 5000}}, quiet=True)
    assert extended["ladder/warmup"] > short["ladder/warmup"] + 256
    assert_identical(extended, hpctherm.run(job | {"tempering": ladder | {"sweeps": 5000}}, quiet=True))
    if kind == "system":
        assert_agrees(extended, "heat_capacity", 0.5 + extended.beta**2 / 2 * (1 - 3 * extended.beta**2 / 8), 1e-2, 5)


@pytest.mark.parametrize("couplings", ["pm", "gaussian"])
def test_a_run_that_is_far_too_short_fails_and_names_its_samples(couplings):
    result = temper(
        lattice(8, 8, 8, couplings=couplings, samples=32), t_min=0.5, t_max=2, rungs=16, copies=2, warmup=0, sweeps=300
    )
    failed = {check.name: check.message for check in result.checks if not check.passed}
    first = np.flatnonzero(result["samples/round_trips"] == 0)[0]
    assert f"of 32 samples ({first}, " in failed["round trips"] and not result["samples/equilibrated"][first]
    assert "average drift" in failed and ("link overlap" in failed) == (couplings == "gaussian")


@pytest.mark.parametrize(
    ("couplings", "samples", "rungs"),
    [("pm", 1, 40), long("pm", 512, 8), long("gaussian", 16, 8), long("gaussian", 128, 16)],
)
def test_a_long_enough_run_passes_whatever_its_size(couplings, samples, rungs):
    settings = {
        "beta_min": 0.2,
        "beta_max": 3,
        "rungs": rungs,
        "copies": 2,
        "swap_every": 2,
        "warmup": 4000,
        "sweeps": 8000,
    }
    runs = [temper(lattice(4, 4, couplings=couplings, samples=samples), seed, **settings) for seed in range(20)]
    assert sum(result.passed for result in runs) >= 19, [
        check for result in runs for check in result.checks if not check.passed
    ]


def test_copies_stuck_in_different_directions_fail_their_check():
    result = temper(lattice(24, 24, field=1e-5), 2, t_min=1.5, t_max=1.9, sweeps=10_000)
    assert [check.name for check in result.checks if not check.passed] == ["mixing", "copies"]
