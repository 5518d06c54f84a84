"""T_c, nu and eta of whole studies, against exact and published values, and what is said when there are none."""

import json
import math

import numpy as np
import pytest
from helpers import invoke, lattice, rms, temper
from scipy.optimize import brentq

import hpctherm
from hpctherm import InputError
from hpctherm.report import page, tables

SQUARE = {"t_c": 2 / math.log(1 + math.sqrt(2)), "nu": 1, "eta": 0.25}
TRIANGULAR = SQUARE | {"t_c": 4 / math.log(3)}
NEAR_T_C = {"t_min": 2.15, "t_max": 2.45, "rungs": 16, "copies": 4, "sweeps": 20_000}


def squares(sides=(6, 10, 16), seed=1, model=(), **settings):
    return [temper(lattice(side, side, **dict(model)), seed, **NEAR_T_C | settings) for side in sides]


def scores(fit, exact):
    return np.array([(fit[name] - value) / fit[f"{name}_error"] for name, value in exact.items()])


def assert_undetermined(results, why):
    fit = hpctherm.scaling(results)
    assert np.isnan([fit.t_c, fit.t_c_error, fit.nu, fit.eta]).all() and why in fit.reasons["t_c"]
    assert why in tables.all_as_text(results) and why in page.as_html(results)
    assert json.loads(tables.as_json(results))["scaling"]["t_c"] is None
    return fit


@pytest.mark.parametrize("couplings", [1, -1])
def test_a_study_gives_the_transition_and_the_exponents_in_every_form(couplings):
    results = squares(model={"couplings": couplings})
    fit = hpctherm.scaling(results)
    assert np.abs(scores(fit, SQUARE)).max() < 3 and fit.t_c_error < 0.02 and fit.nu_error < 0.15
    assert fit.passed and not fit.reasons and len(fit.crossings) == 6 and fit["nu"] == fit.nu
    assert json.loads(tables.as_json(results))["scaling"]["eta_error"] == fit.eta_error
    assert tables.with_error(fit.t_c, fit.t_c_error) in tables.all_as_text(results)
    assert list(hpctherm.figures(*results))[:4] == ["Crossings", "Collapse", "Drift of the crossings", "Equilibration"]


def test_the_size_of_a_complete_graph_is_its_number_of_sites():
    """These are Curie and Weiss's ferromagnets. Slopes and chi both grow as the root of N."""
    models = [{"kind": "complete", "sites": sites, "couplings": sites**-0.5} for sites in (16, 32, 64, 128)]
    results = [temper(model, t_min=0.7, t_max=1.4, rungs=16, copies=4, sweeps=20_000) for model in models]
    fit = hpctherm.scaling(results)
    assert fit.sides == [16, 32, 64, 128] and fit.t_c_error < 0.03 and "models differ" in fit.remarks[0]
    assert np.abs(scores(fit, {"t_c": 1, "nu": 2, "eta": 1.5})).max() < 3


@pytest.mark.long
def test_random_fields_on_a_complete_graph_have_the_transition_of_mean_field_theory():
    """It is where T is the mean of sech^2(h / T)."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(80)
    t_c = brentq(lambda t: np.average(np.cosh(0.4 * nodes / t) ** -2, weights=weights) - t, 0.5, 1)
    model = {"kind": "complete", "field": {"kind": "gaussian", "width": 0.4}, "samples": 256}
    models = [model | {"sites": sites, "couplings": sites**-0.5} for sites in (16, 32, 64, 128)]
    fit = hpctherm.scaling(temper(each, t_min=0.5, t_max=1.3, rungs=8, copies=2, sweeps=1000) for each in models)
    print(fit)
    assert abs(fit.t_c - t_c) < 3 * fit.t_c_error < 0.12


@pytest.mark.long
def test_ratios_about_a_pinned_mean_are_not_taken_for_a_transition():
    assert not assert_undetermined(squares((4, 6, 8), model={"field": 0.1}, sweeps=1000), "field pins").crossings
    in_random_fields = squares((4, 8), model={"field": {"kind": "gaussian"}, "samples": 8}, rungs=4, sweeps=500)
    fit = hpctherm.scaling(in_random_fields)
    assert [each.quantity for each in fit.crossings + fit.not_crossing] == ["moment_ratio"]


def test_reweighting_bridges_a_coarse_ladder():
    fit = hpctherm.scaling(squares((8, 12, 20), t_min=1.7, t_max=3.4, rungs=8, sweeps=100_000))
    assert np.abs(scores(fit, SQUARE)).max() < 3 and fit.t_c_error < 0.02


def test_runs_of_one_size_are_pooled_into_smaller_errors():
    runs = [run for seed in (1, 2, 3, 4) for run in squares(seed=seed, sweeps=5000)]
    pooled, alone = hpctherm.scaling(runs), hpctherm.scaling(runs[:3])
    assert rms([each.error for each in pooled.crossings]) < 0.75 * rms([each.error for each in alone.crossings])
    assert hpctherm.scaling(hpctherm.merge(runs)).t_c == pytest.approx(pooled.t_c, abs=pooled.t_c_error / 2)


def test_two_sizes_give_a_crossing_but_no_limit():
    assert len(assert_undetermined(squares((6, 16)), "it takes 3 sizes").crossings) == 2


def test_sizes_that_do_not_cross_are_named():
    results = squares(t_min=2.6, t_max=3.5, sweeps=4000)
    fit = assert_undetermined(results, "no two sizes cross")
    assert (6, 16) in [each.sides for each in fit.not_crossing] and "do not cross" in tables.all_as_text(results)


def test_a_glass_of_one_copy_has_no_ratio():
    assert_undetermined(squares((4, 6, 8), model={"couplings": "pm", "samples": 8}, copies=1, sweeps=100), "two copies")


def test_runs_that_are_not_one_study_are_told_apart():
    first, second = squares((4, 6), sweeps=100), squares((4, 6), model={"couplings": 2}, sweeps=100)
    assert "several sizes" in hpctherm.scaling(first[0]).reasons["nu"]
    with pytest.raises(InputError, match="2 studies"):
        hpctherm.scaling(first + second)
    assert len(json.loads(tables.as_json(first + second))["studies"]) == 2


@pytest.mark.long
@pytest.mark.parametrize(
    ("exact", "sides", "settings"),
    [
        (SQUARE, (8, 12, 16, 24, 32), {}),
        (TRIANGULAR, (6, 12, 18, 30), {"model": {"geometry": "triangular"}, "t_min": 3, "t_max": 4.5}),
    ],
)
def test_twenty_seeds_scatter_about_the_exact_values_as_their_errors_say(exact, sides, settings):
    fits = [hpctherm.scaling(squares(sides, seed, **settings)) for seed in range(101, 121)]
    for name, found in zip(exact, np.transpose([scores(fit, exact) for fit in fits]), strict=True):
        error = np.mean([fit[f"{name}_error"] for fit in fits])
        print(f"{name}: mean error {error:.2g}, mean z {found.mean():.2f}, RMS z {rms(found):.2f}")
        assert 0.5 < rms(found) < 1.5 and abs(found.mean()) < 0.7


def shipped(name):
    invoke("example", name)
    fit = hpctherm.scaling(hpctherm.run(f"{name}.toml", quiet=True))
    print(fit)
    assert fit.passed
    return fit


@pytest.mark.long
def test_the_shipped_study_of_the_cubic_ferromagnet():
    fit, t_c = shipped("binder-study"), 1 / 0.221654626
    assert max(abs(fit.t_c - t_c), fit.t_c_error) < 0.0005 * t_c and max(abs(fit.nu - 0.63), fit.nu_error) < 0.03 * 0.63


@pytest.mark.long
@pytest.mark.timeout(1800)
def test_the_shipped_study_of_the_cubic_glass():
    fit = shipped("glass-study")
    assert abs(fit.t_c - 1.102) < 2 * fit.t_c_error < 0.12
