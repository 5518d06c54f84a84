"""Wang-Landau where it is easily wrong: at edges, cuts and rare levels, and with few walkers."""

import itertools
import math

import numpy as np
import pytest
from helpers import assert_agrees, lattice, model_of, rms, scores, walk
from internals import configurations_of, count_bins, favour_one_group_at_one_level, sink_the_ground_state, started
from systems_used import system

from hpctherm import InputError, Ising
from hpctherm.graphs.exact import enumerate_states, square_ln_g
from hpctherm.methods.wang_landau.estimates.density import Density
from hpctherm.systems.flat.opening import levels_of

# One system for many tests, since each costs a compilation. Its state is a place on a ring of given energies.
RING = """
import numpy as np
heights = np.zeros(2)
def start(): return np.zeros(1, np.int64)
def energy(x): return heights[x[0]]
def log_volume(): return np.log(len(heights))
def propose(x, rng):
    place = (x[0] + rng.integers(-2, 3)) % len(heights)
    return place, heights[place] - heights[x[0]], 0.0
def apply(x, place): x[0] = place
"""
HEIGHTS = [-3.0001, -1.2, -1.2, 0.0, 4.5, 7.0, 7.0, 4.5, -0.7, -2.5, -0.7, -0.7, 4.5, 7.0, 4.5, 0.0]

VALLEYS = """
import numpy as np
def start(): return np.array([-5.0])
def energy(x): return min((x[0] + 5) ** 2, 0.5 + (x[0] - 5) ** 2)
"""


def failed(result):
    return {check.name for check in result.checks if not check.passed}


def counts_of(model, result):
    counts = np.histogram(enumerate_states(model).boltzmann(0.0)[0], result.bin_edges)[0]
    return counts[counts > 0]


@pytest.mark.parametrize("strong", [1e8, 1e9, 1e12])
def test_states_just_beyond_an_edge_are_counted(strong):
    model = Ising.from_edges([(0, 1), (1, 2), (2, 3)], [strong, -1, 1])
    result = walk(model, steps=2e6)
    assert result.passed and counts_of(model, result).sum() == 16
    assert_agrees(result, "ln_g", np.log(counts_of(model, result)))


def test_bins_far_wider_than_the_spectrum_still_part_it_at_their_edge():
    result = walk(lattice(4, 4), steps=3e6, bin_width=1e12)
    levels, ln_g = square_ln_g(4)
    assert result.passed
    assert_agrees(result, "ln_g", [np.logaddexp.reduce(ln_g[levels < 0]), np.logaddexp.reduce(ln_g[levels >= 0])])


@pytest.mark.parametrize(
    "cut", [{}, {"energy_max": 0}, {"energy_min": -1.2, "energy_max": 0}, {"energy_max": 1, "bin_width": 0.25}]
)
def test_sparse_levels_in_separate_valleys_are_absolute_and_take_few_bins(cut):
    result = walk(system(RING, heights=HEIGHTS), target_error=0.02, **cut)
    levels, counts = np.unique(HEIGHTS, return_counts=True)
    wanted = (levels >= cut.get("energy_min", -9)) & (levels <= cut.get("energy_max", 9))
    assert result.passed and result["density/absolute"] and result["snapshots/ln_g"].shape[1] == wanted.sum()
    np.testing.assert_allclose(result.mean_energy, levels[wanted], atol=1e-9)
    assert_agrees(result, "ln_g", np.log(counts[wanted]))
    assert_agrees(result, "summary/integral_energy", levels[wanted] @ counts[wanted])
    assert count_bins(started({"model": system(RING, heights=HEIGHTS), "wang_landau": {"steps": 1} | cut})) < 40


@pytest.mark.parametrize("missed", [[-2.5], [-3.0001, 7.0]])
def test_levels_that_the_survey_missed_are_added(missed, monkeypatch):
    monkeypatch.setattr(
        "hpctherm.systems.flat.family.levels_of", lambda seen, *rest: levels_of(seen[~np.isin(seen, missed)], *rest)
    )
    result = walk(system(RING, heights=HEIGHTS), target_error=0.02)
    levels, counts = np.unique(HEIGHTS, return_counts=True)
    assert result.passed
    np.testing.assert_allclose(result.energy, levels, atol=1e-9)
    assert_agrees(result, "ln_g", np.log(counts))


def test_valleys_of_an_unknown_volume_fail_a_check_and_walkers_start_apart():
    job = {"model": system(VALLEYS), "wang_landau": {"energy_max": 1, "steps": 1e6}}
    positions = configurations_of(started(job))[:, 0]
    assert len(set(positions)) == 32 and 3 < np.sum(positions > 0) < 29
    result = walk(job["model"], **job["wang_landau"])
    assert "log_volume" in result["reasons/ln_g"]
    assert "crossings" in failed(result)


def test_a_level_with_a_few_long_visits_fails_its_check(monkeypatch):
    favour_one_group_at_one_level(monkeypatch)
    assert "levels" in failed(walk(lattice(8, 8), steps=3e7))


def test_a_level_whose_weight_has_fallen_far_behind_does_not_trap_the_run(monkeypatch):
    sink_the_ground_state(monkeypatch)
    result = walk(system(RING, heights=HEIGHTS), steps=2e6)
    assert result.passed
    assert_agrees(result, "ln_g", np.log(np.unique(HEIGHTS, return_counts=True)[1]))


def test_one_wrong_level_among_many_fails_its_check(monkeypatch):
    weights = Density.wang_landau.func

    def spoil(density):
        ln_g = weights(density)
        ln_g[:, 30] += 0.1 * (density.state.clock.steps >= 1e8)
        return ln_g

    monkeypatch.setattr(Density, "wang_landau", property(spoil))
    monkeypatch.setattr(Density, "mended", property(lambda density: spoil(density)[:1]))
    assert failed(walk(lattice(8, 8), steps=1e8)) == {"estimates"}


@pytest.mark.long
def test_four_walkers_have_honest_errors():
    exact = np.log(np.unique(HEIGHTS, return_counts=True)[1])
    runs = [walk(system(RING, heights=HEIGHTS), seed, steps=2e5, walkers=4) for seed in range(30)]
    found = np.array([scores(result, "ln_g", exact) for result in runs if result.passed])
    assert len(found) >= 28 and 0.75 < rms(found) < 1.25 and np.abs(found).max() < 4.5


def test_thermodynamics_is_right_down_to_the_width_of_a_bin():
    model = model_of(lattice(3, 3, couplings="gaussian"))
    result = walk(model, steps=3e8, bin_width=2.0, temperatures=[1.0, 2.0, 3.0])
    assert result.passed and "bin width" in result["reasons/thermodynamics"]
    for index, temperature in (1, 2.0), (2, 3.0):
        energy, p, ln_z = enumerate_states(model).boltzmann(1 / temperature)
        exact = {"ln_z": ln_z, "energy": p @ energy, "heat_capacity": p @ (energy - p @ energy) ** 2 / temperature**2}
        for name, value in exact.items():
            assert abs(scores(result, f"thermodynamics/{name}", value)[index]) < 4
            assert result[f"thermodynamics/{name}_error"][index] < 0.01


@pytest.mark.long
def test_small_counts_in_many_fine_bins_leave_no_bias():
    model = model_of(lattice(16, couplings="gaussian", periodic=False))
    ln_z = enumerate_states(model).boltzmann(1 / 2)[2]
    runs = [walk(model, seed, target_error=0.09, windows=2, temperatures=[2.0]) for seed in range(8)]
    assert abs(np.mean([scores(result, "thermodynamics/ln_z", ln_z) for result in runs])) < 1.2


def test_a_frozen_system_keeps_its_entropy_and_its_heat_capacity():
    found = walk(lattice(4, 4), steps=3e6).thermodynamics([1e-15, 0.1])
    assert np.all(np.abs(found["entropy"].value - math.log(2)) < 4 * found["entropy"].error)
    assert found["entropy"].error.max() < 0.05
    assert found["heat_capacity"].value[1] == pytest.approx(16 * 80**2 * math.exp(-80), rel=0.05)


def test_deep_states_below_a_cut_make_the_thermodynamics_nan():
    """One strong bond splits the spectrum in two, and the upper half looks whole."""
    bonds = list(itertools.pairwise(range(30)))
    result = walk(Ising.from_edges(bonds, [100] + [1] * 28), steps=3e7, energy_min=0, temperatures=[20.0])
    assert np.isnan(result["thermodynamics/energy"]).all() and "beyond" in result["reasons/thermodynamics"]


def test_the_temperature_is_nan_where_beta_may_be_zero():
    result = walk(lattice(4, 4), steps=3e6)
    assert np.isnan(result.temperature[result.energy == 0]).all() and "zero" in result["reasons/temperature"]
    assert np.isfinite(result.temperature[2])


def test_the_weights_of_the_halving_schedule_own_up_to_their_error():
    result = walk(lattice(8, 8), steps=2e8, schedule="halving")
    assert result.passed
    assert_agrees(result, "ln_g", square_ln_g(8)[1])
    assert_agrees(result, "ln_g_wang_landau", square_ln_g(8)[1])


def test_a_round_that_could_not_be_interrupted_is_refused():
    with pytest.raises(InputError, match=r"swap_every = 1000000000 .* at most \d{9}$"):
        walk(lattice(8, 8), steps=1e6, swap_every=10**9)
