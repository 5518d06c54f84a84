"""Each kind of sweep against exact answers."""

import dataclasses

import numpy as np
import pytest
from helpers import assert_agrees, exact_rungs, lattice, long, random_graph, temper
from scipy import special

from hpctherm import Ising
from hpctherm.graphs.exact import square_thermodynamics


def test_couplings_over_nine_decades_agree_with_enumeration():
    graph = random_graph(10, seed=5)
    sizes = np.random.default_rng(0).permutation(np.geomspace(1e-3, 1e6, len(graph.bonds)))
    model = dataclasses.replace(graph, couplings=np.sign(graph.couplings) * sizes)
    result = temper(model, seed=2, beta_min=1e-7, beta_max=2e3, sweeps=200_000)
    exact = exact_rungs(model, result)
    assert result.passed and result.attributes["kernel"].startswith("float64")
    assert_agrees(result, "energy", exact["energy"], floor=2e-4 / result.beta)
    assert_agrees(result, "heat_capacity", exact["heat_capacity"], floor=4e-3)


@pytest.mark.parametrize("clusters", ["none", "wolff"])
def test_32_by_32_agrees_with_kaufman(clusters):
    result = temper(lattice(32, 32), beta_min=0.2, beta_max=0.7, sweeps=50_000, clusters=clusters)
    energy, heat_capacity = np.transpose([square_thermodynamics(32, beta) for beta in result.beta])
    assert result.passed
    assert_agrees(result, "energy", energy)
    assert_agrees(result, "heat_capacity", heat_capacity)


def test_rare_flips_have_their_exact_probability():
    """Below 2^-16, only the bits that a chunk shares can break a bond."""
    pairs = Ising.from_edges(np.arange(4096).reshape(-1, 2))
    result = temper(pairs, betas=[6.0, 7.0], copies=32, warmup=10, sweeps=10_000)
    assert_agrees(result, "energy", -2048 * np.tanh(result.beta))
    assert np.all(result.energy + 2048 > 10 * result.energy_error)


@pytest.mark.parametrize("spread", [long(0.0), 1e-6])
def test_dense_models_agree_with_the_mean_field_ferromagnet(spread):
    """A gauge transformation hides the ferromagnet, and a trace of noise makes its couplings real numbers."""
    size, rng = 300, np.random.default_rng(1)
    gauge = rng.choice([-1.0, 1.0], size)
    couplings = np.triu(np.outer(gauge, gauge) * (1 + spread * rng.normal(size=(size, size))), 1) / size
    result = temper(Ising.from_matrix(couplings, 0.02 * gauge), beta_min=0.5, beta_max=1.5, rungs=17, sweeps=20_000)
    up = np.arange(size + 1)
    energy = -((2 * up - size) ** 2 - size) / (2 * size) - 0.02 * (2 * up - size)
    weights = special.softmax(np.log(special.comb(size, up)) - np.outer(result.beta, energy), axis=1)
    assert result.passed and result.attributes["kernel"] == ("int32" if spread else "int16") + " local fields"
    assert_agrees(result, "energy", weights @ energy)
    assert_agrees(result, "heat_capacity", result.beta**2 * (weights @ energy**2 - (weights @ energy) ** 2))


def test_free_spins_in_si_units():
    result = temper(Ising.from_edges([], [], np.full(6, 9e-24)), betas=[1e22, 6e22, 2e23], sweeps=20_000)
    assert_agrees(result, "energy", -6 * 9e-24 * np.tanh(9e-24 * result.beta))
