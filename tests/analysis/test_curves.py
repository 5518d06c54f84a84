"""Every estimate of a tempering run has a curve, which meets the rungs and is right between them."""

import numpy as np
import pytest
from helpers import TESTS, lattice, model_of, temper

import hpctherm
from hpctherm.graphs.exact import enumerate_states

SIDE = 4
GLASS = lattice(SIDE, SIDE, couplings="pm")


def exact_overlaps(spec, betas):
    states = enumerate_states(model_of(spec), 0)
    spins = states.spins.astype(float)
    waves = np.exp(2j * np.pi / SIDE * np.indices((SIDE, SIDE)).reshape(2, -1))
    squared = np.array([((spins.T * states.boltzmann(beta, 1.0)[1]) @ spins) ** 2 for beta in betas]) / SIDE**4
    uniform, wave = squared.sum(axis=(1, 2)), np.mean([(squared @ each @ each.conj()).real for each in waves], axis=0)
    length = np.sqrt(uniform / wave - 1) / (2 * np.sin(np.pi / SIDE))
    return {"overlap2": uniform, "wave_power": wave, "correlation_length": length}


def test_overlaps_and_the_length_are_right_where_a_straight_line_is_far_off():
    result = temper(GLASS, betas=[0.2, 0.55, 1.0, 2.0], sweeps=400_000)
    middles = (result.beta[1:] + result.beta[:-1]) / 2
    curves = result.thermodynamics(1 / middles)
    for name, exact in exact_overlaps(GLASS, middles).items():
        value, error = curves[name]
        assert np.all(np.abs(value - exact) < 4 * error), name
        assert np.max(np.abs(np.interp(middles, result.beta, result[name]) - exact) / error) > 10, name


@pytest.mark.parametrize("more", [{}, {"samples": 20}, {"field": 0.4}])
def test_every_curve_runs_into_the_value_and_the_error_of_each_rung(more):
    result = temper(GLASS | more, betas=[0.3, 0.45, 0.6], sweeps=40_000)
    curves = result.thermodynamics(1 / np.array([0.45, 0.45 - 1e-9, 0.45 + 1e-9, 0.29, 0.61]))
    assert {f"{name}_error" for name in curves} == {name for name in result.group("results") if "_error" in name}
    for name, found in curves.items():
        for curve, rungs in zip(found, (result[name], result[f"{name}_error"]), strict=True):
            np.testing.assert_array_equal(curve[0], rungs[1], err_msg=name)
            np.testing.assert_allclose(curve[1:3], rungs[1], rtol=1e-5, err_msg=name)
            assert np.isnan(curve[3:]).all()


@pytest.mark.parametrize("field", [0, 0.3])
def test_an_order_of_equal_weights_has_the_errors_of_the_magnetisation_down_to_frozen_rungs(field):
    job = {"seed": 1, "model": lattice(SIDE, SIDE, field=field), "measure": {"order": {"weights": [8] * SIDE**2}}}
    result = hpctherm.run(job | {"tempering": {"betas": [0.1, 0.3, 0.5, 0.8, 1.3, 2.5], "sweeps": 5000}}, quiet=True)
    curves = result.thermodynamics(1 / np.append(result.beta, np.geomspace(0.2, 2.4, 12)))
    twins = {"abs": ("magnetization_abs", 8), "susceptibility": ("susceptibility", 64), "binder": ("binder", 1)}
    for name, (twin, factor) in twins.items():
        np.testing.assert_allclose(curves[f"order_{name}"], factor * np.array(curves[twin]), 1e-4, err_msg=name)


def test_a_gap_that_cannot_be_bridged_is_nan():
    result = temper(lattice(16, 16), betas=[0.1, 0.12, 0.7], sweeps=5000)
    assert np.isfinite(result.thermodynamics([1 / 0.11, 1 / 0.42])["energy"].value).tolist() == [True, False]


def test_a_file_of_format_1_has_the_curves_of_its_series_and_says_which_it_lacks(caplog):
    result = hpctherm.load(TESTS / "fixtures" / "format-1-study-4x4.h5")
    curves = result.thermodynamics([2 / (result.beta[0] + result.beta[1])])
    for name in "ln_z", "energy", "heat_capacity", "magnetization_abs", "susceptibility", "binder":
        assert np.isfinite(curves[name]).all(), name
    assert np.isnan(curves["overlap2"]).all() and "overlap2" in caplog.text
