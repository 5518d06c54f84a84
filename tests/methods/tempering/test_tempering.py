"""Tempering against exact answers."""

import itertools

import numpy as np
import pytest
from helpers import assert_agrees, exact_rungs, lattice, model_of, random_graph, rms, scores, temper
from internals import swap_scales_by_the_rule_for_betas, sweep_at_other_betas

from hpctherm import Ising
from hpctherm.graphs.exact import enumerate_states, square_ln_z

GRID = {"beta_min": 0.1, "beta_max": 2.0, "rungs": 6, "scales": [0.5, 0.75, 1.0], "sweeps": 50_000}


def integer_graph(largest, fields=0.0):
    graph, rng = random_graph(12, seed=3), np.random.default_rng(largest)
    return Ising.from_edges(graph.bonds, rng.integers(-largest, largest + 1, len(graph.bonds)), fields, 12)


CASES = {
    "graph on a grid": (random_graph(), GRID, "float32"),
    "ring": (model_of(lattice(8)), {"beta_min": 0.05, "beta_max": 1.5, "rungs": 5}, "int8"),
    "torus": (model_of(lattice(3, 3)), {"beta_min": 0.0, "beta_max": 0.7, "rungs": 7, "copies": 3}, "int8"),
    "open": (model_of(lattice(3, 4, couplings="pm", periodic=False)), {"betas": [0.1, 0.4, 0.8, 1.2]}, "int8"),
    "triangular": (model_of(lattice(3, 4, couplings="pm", geometry="triangular")), {"betas": [0.1, 0.4, 1]}, "int8"),
    "field": (integer_graph(3, fields=0.37), {"beta_min": 0.02, "beta_max": 0.6, "swap_every": 3}, "int8"),
    "hundreds": (integer_graph(300), {"beta_min": 2e-4, "beta_max": 6e-3}, "int16"),
    "millions": (integer_graph(10**6), {"beta_min": 1e-7, "beta_max": 2e-6}, "int32"),
}


@pytest.mark.parametrize("case", CASES)
def test_every_rung_agrees_with_enumeration(case):
    model, settings, lanes = CASES[case]
    result = temper(model, **settings)
    assert result.passed
    assert result.attributes["kernel"].startswith(lanes)
    for name, exact in exact_rungs(model, result).items():
        assert_agrees(result, name, exact, floor=1e-12, limit=5)  # Of 144 values, one passes 4 in a run in 30.
    assert result["best/energy"] == model.energy(result["best/state"])
    assert result["best/energy"] == pytest.approx(exact_ground_state(model))


def exact_ground_state(model):
    return enumerate_states(model).boltzmann(0.0)[0].min()


@pytest.mark.long
def test_errors_are_honest_over_100_seeds():
    model, found = random_graph(), {}
    runs = [temper(model, seed, betas=[0.1, 0.3, 0.6, 1, 1.5], scales=[0.6, 1], sweeps=6000) for seed in range(100)]
    for name, exact in exact_rungs(model, runs[0]).items():
        found[name] = round(rms([scores(result, name, exact) for result in runs]), 3)
    print(found)
    assert all(0.8 < value < 1.25 for value in found.values()), found
    assert sum(result.passed for result in runs) >= 95


def test_the_usual_swap_rule_on_the_scale_axis_is_caught(monkeypatch):
    swap_scales_by_the_rule_for_betas(monkeypatch)
    result = temper(random_graph(), **GRID)
    assert np.abs(scores(result, "energy", exact_rungs(random_graph(), result)["energy"])).max() > 20


def test_a_temperature_that_is_two_percent_off_is_caught(monkeypatch):
    sweep_at_other_betas(monkeypatch, 1.02)
    model, settings, _ = CASES["torus"]
    result = temper(model, **settings)
    assert np.abs(scores(result, "energy", exact_rungs(model, result)["energy"])).max() > 8


def test_errors_cover_flips_that_are_too_rare_to_be_seen():
    model, betas = model_of(lattice(4, 4)), [0.2, 0.4, 0.7, 1.2, 1.4, 1.5, 1.6, 1.7, 1.9, 3]
    runs = [temper(model, seed, betas=betas, sweeps=10_000) for seed in range(20)]
    for name, exact in exact_rungs(model, runs[0]).items():
        assert np.abs([scores(result, name, exact) for result in runs]).max() < 5, name  # Of 1,600 values.
    assert runs[0].heat_capacity[-1] == 0 and runs[0].heat_capacity_error[-1] < 0.02
    assert np.isnan(runs[0].correlation_length[-1]) and "too seldom" in runs[0]["reasons/correlation_length"]


def test_ln_z_is_bridged_to_beta_zero_when_the_hot_end_is_cold():
    model, settings = model_of(lattice(4, 4, couplings="pm", field=0.3)), {"betas": [0.8, 1.2], "scales": [0.5, 1]}
    runs = [temper(model, seed, sweeps=5000, **settings) for seed in range(30)]
    exact = exact_rungs(model, runs[0])["ln_z"]
    bridged = [result for result in runs if result["ladder/ln_z_absolute"]]  # A bridge has its own checks to pass.
    assert len(bridged) >= 28 and 0.7 < rms([scores(result, "ln_z", exact) for result in bridged]) < 1.3


def test_ln_z_counts_the_high_states_that_a_frustrated_hot_rung_never_sees():
    """Its mean energy is near zero, yet the two aligned states, a sixteenth of all, have a weight of exp(-9.6)."""
    model = Ising.from_edges(2 * list(itertools.combinations(range(5), 2)), -1.0)
    result = temper(model, betas=[0.4, 0.6], sweeps=20_000)
    assert result["ladder/ln_z_absolute"]
    assert_agrees(result, "ln_z", exact_rungs(model, result)["ln_z"])


def test_ln_z_is_labelled_as_differences_when_a_bridge_would_cost_too_much():
    result = temper(lattice(32, 32), beta_min=0.6, beta_max=0.7, rungs=4, copies=32, sweeps=4000)
    exact = np.array([square_ln_z(32, beta) for beta in result.beta])
    assert not result["ladder/ln_z_absolute"]
    assert_agrees(result, "ln_z", exact - exact[0])
