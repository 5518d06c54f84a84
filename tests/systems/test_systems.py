"""General systems against closed forms."""

import itertools
import math
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_agrees, long, rms, scores, temper, walk
from scipy import integrate, special

RANGE = {"energy_min": 0, "energy_max": 1, "bin_width": 0.1}
EDGES = np.linspace(0, 1, 11)
LJ13 = {"kind": "lennard-jones", "atoms": 13, "radius": 2.5}


def well(dimension, form="single", **more):
    return {"kind": "well", "dimension": dimension, "form": form, **more}


def ball(dimension):
    return math.pi ** (dimension / 2) / math.gamma(dimension / 2 + 1)


def volumes(dimension, edges=EDGES):
    return ball(dimension) * np.diff(np.maximum(edges, 0) ** (dimension / 2))


@pytest.mark.long
@pytest.mark.parametrize("dimension", [10, 25, 50])
def test_the_single_well_with_default_settings(dimension):
    result = walk(well(dimension), target_error=0.02)
    assert result.passed
    np.testing.assert_allclose(result.bin_edges, EDGES, atol=1e-12)
    assert_agrees(result, "ln_g", np.log(volumes(dimension)))
    assert_agrees(result, "summary/integral_energy", ball(dimension) * dimension / (dimension + 2))


@pytest.mark.long
def test_the_microcanonical_error_covers_that_of_taking_differences():
    result = walk(well(3), steps=1e7, **RANGE)
    assert_agrees(result, "beta", 0.5 / result.energy, limit=3)
    assert result.beta_error[-3] < 0.1 * result.beta[-3]


@pytest.mark.long
def test_errors_are_honest_over_many_seeds():
    runs = [walk(well(10), seed, steps=1e6, windows=1 + seed % 2, **RANGE) for seed in range(40)]
    found = {
        name: rms([scores(result, name, exact) for result in runs])
        for name, exact in [("ln_g", np.log(volumes(10))), ("summary/integral_energy", ball(10) * 10 / 12)]
    }
    print(found)
    assert all(0.7 < value < 1.4 for value in found.values()), found
    assert sum(result.passed for result in runs) >= 38


def test_bins_are_split_alike_in_all_windows_where_a_gaussian_move_needs_it():
    result = walk(well(25), steps=3e7, move="gaussian", windows=2, **RANGE)
    assert result.passed and len(result["transitions/bin"]) > len(result.ln_g) == 10
    assert_agrees(result, "ln_g", np.log(volumes(25)))


@pytest.mark.long
def test_separate_wells_with_darting_share_each_bin_rightly():
    first = volumes(10)
    second = volumes(10, EDGES - 0.05) / np.sqrt(np.linspace(0.5, 1.2, 10).prod())
    result = walk(well(10, "separate"), target_error=0.01, move="darting", **RANGE)
    assert result.passed
    assert_agrees(result, "ln_g", np.log(first + second))
    assert_agrees(result, "observable_0", second / (first + second))
    energy = ball(10) * 10 / 12 + second.sum() * (0.05 + 0.95 * 10 / 12)
    assert_agrees(result, "summary/integral_energy", energy)


@pytest.mark.parametrize("temperature", [long(0.01), long(0.05), 0.1, long(1e5)])
@pytest.mark.long
def test_the_boltzmann_well_is_taken_back_to_volume(temperature):
    width = min(2 * temperature, 0.1)
    result = walk(well(20, temperature=temperature), target_error=0.03, energy_min=0, energy_max=1, bin_width=width)
    edges = result.bin_edges
    lower, upper = (
        np.diff(special.gammainc(10, edges / temperature)),
        -np.diff(special.gammaincc(10, edges / temperature)),
    )
    masses = (math.pi * temperature) ** 10 * np.where(edges[1:] < 10 * temperature, lower, upper)
    assert result.passed and edges[[0, -1]] == pytest.approx([0, 1])
    assert_agrees(result, "ln_g", np.log(masses))
    assert_agrees(result, "ln_volume", np.log(volumes(20, edges)))
    value, error = result.change_measure(lambda x: x @ x / temperature)
    assert np.all(np.abs(value - np.log(volumes(20, edges))) < 4.5 * error + 1e-6) and error.max() < 0.2


SLICED = """
import numpy as np
def start(): return np.zeros(3)
def energy(x): return x[0] ** 2 + x[1] ** 2 + x[2] ** 2
def slow_check(x): return x[0] <= 0.3
"""


@pytest.mark.parametrize("every", [long(1), 10])
@pytest.mark.long
def test_a_slow_constraint_is_rolled_back_without_bias(every):
    Path("sliced.py").write_text(SLICED)
    result = walk({"kind": "python", "path": "sliced.py"}, steps=1e7, slow_check_every=every, **RANGE)
    radius = np.sqrt(EDGES)
    cap = np.maximum(radius - 0.3, 0)
    exact = np.diff(4 / 3 * radius**3 - cap**2 * (3 * radius - cap) / 3)
    assert result.passed and 0.02 < result["summary/rolled_back"] < 0.5
    assert_agrees(result, "ln_g", np.log(exact / exact.sum()))


def test_a_small_potts_model_matches_enumeration():
    colours = np.array(list(itertools.product(range(3), repeat=9))).reshape(-1, 3, 3)
    energies = -sum(np.sum(colours == np.roll(colours, 1, axis), axis=(1, 2)) for axis in (1, 2))
    levels, counts = np.unique(energies, return_counts=True)
    model = {"kind": "potts", "shape": [3, 3], "states": 3}
    result, rungs = walk(model, steps=1e7, windows=2), temper(model, betas=[0, 0.5, 1, 1.5], sweeps=20_000)
    np.testing.assert_allclose(result.energy, levels)
    assert_agrees(result, "ln_g", np.log(counts))
    weights = counts * np.exp(-np.outer(rungs.beta, levels))
    assert_agrees(rungs, "energy", weights @ levels / weights.sum(axis=1))
    assert_agrees(rungs, "ln_z", np.log(weights.sum(axis=1)), floor=1e-9)


@pytest.mark.long
def test_the_ten_state_potts_model_has_two_peaks_near_its_transition():
    result = walk({"kind": "potts", "shape": [10, 10], "states": 10}, steps=3e8, windows=2)
    ordered, disordered = (
        (result.energy > -185) & (result.energy < -150),
        (result.energy > -110) & (result.energy < -70),
    )
    temperatures = np.linspace(0.69, 0.74, 501)
    logs = result.ln_g - result.energy / temperatures[:, None]
    level = np.abs(logs[:, ordered].max(axis=1) - logs[:, disordered].max(axis=1)).argmin()
    between = logs[level, (result.energy > -140) & (result.energy < -120)]
    print(temperatures[level], logs[level].max() - between.mean())
    assert 0.701232 < temperatures[level] < 0.701232 * 1.03  # The shift of a side of 10.
    assert between.max() < logs[level, disordered].max() - 0.7


@pytest.mark.long
def test_lj13_finds_its_minimum_and_both_methods_agree():
    cold = temper(LJ13, t_min=1e-5, t_max=0.4, copies=1, warmup=20_000, sweeps=2000)
    assert cold["best/energy"] == pytest.approx(-44.326801, abs=2e-4)
    rungs = temper(LJ13, t_min=0.15, t_max=0.33, rungs=8, copies=2, warmup=10_000, sweeps=100_000)
    result = walk(LJ13, energy_min=-44, energy_max=-4, bin_width=0.125, steps=2e8, windows=2)
    value, error = result.thermodynamics(1 / rungs.beta)["heat_capacity"]
    print(cold["best/energy"], value, error, rungs.heat_capacity, rungs.heat_capacity_error)
    assert np.all(np.abs(value - rungs.heat_capacity) < 4 * np.hypot(error, rungs.heat_capacity_error))
    assert np.all(error < 0.1 * value)


TWO_TERMS = """
import numpy as np
def start(): return np.zeros(2)
def energy(x): return x[0] ** 4 + x[1] ** 2, 0.5 * x[0] ** 2
def observables(x): return x[1] ** 2
"""


def test_tempering_scales_only_the_first_of_two_terms():
    Path("terms.py").write_text(TWO_TERMS)
    result = temper({"kind": "python", "path": "terms.py"}, betas=[0.01, 0.1, 1, 10], scales=[0.3, 1], sweeps=100_000)

    def mean_energy(beta, scale):
        def moment(power):
            return integrate.quad(lambda x: (u := scale * x**4 + x * x / 2) ** power * np.exp(-beta * u), 0, 30)[0]

        return moment(1) / moment(0) + 0.5 / beta

    assert result.passed
    assert_agrees(result, "energy", list(map(mean_energy, result.beta, result.scale)))
    assert_agrees(result, "observable_0", 0.5 / (result.beta * result.scale))
