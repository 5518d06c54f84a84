"""Wang-Landau sampling of spins against exact answers."""

import numpy as np
import pytest
from helpers import assert_agrees, lattice, long, model_of, rms, scores, temper, walk
from internals import lose_downward_flips

import hpctherm
from hpctherm import InputError, Ising
from hpctherm.graphs.exact import enumerate_states, square_ln_g, square_thermodynamics


def fielded_glass(couplings):
    base, rng = model_of(lattice(4, 5, couplings=couplings)), np.random.default_rng(2)
    fields = rng.choice([-1.0, 1.0], 20) if couplings == "pm" else rng.normal(0, 0.5, 20)
    return Ising.from_edges(base.bonds, base.couplings, fields)


def all_energies(model):
    return enumerate_states(model).boltzmann(0.0)[0]


def normalised(ln_g):
    return ln_g - np.logaddexp.reduce(ln_g)


@pytest.mark.parametrize(("side", "error", "windows"), [(8, 0.003, 1), (16, 0.01, 3), long(32, 0.04, 4)])
def test_the_square_ferromagnet_is_exact_within_errors(side, error, windows):
    result = walk(lattice(side, side), seed=side, target_error=error, windows=windows)
    levels, ln_g = square_ln_g(side)
    assert result.passed and result["summary/rms_error"] <= error
    np.testing.assert_array_equal(result.energy, levels)
    assert_agrees(result, "ln_g", ln_g)
    assert_agrees(result, "ln_g_wang_landau", ln_g)
    assert_agrees(result, "summary/ground_state_degeneracy", 2)
    assert result["best/energy"] == result["summary/ground_state_energy"] == -2 * side**2
    assert result.magnetization_abs[[0, 1, -1]].tolist() == pytest.approx([side**2, side**2 - 2, 0])
    temperatures = np.array([1.5, 2.269, 4])
    found, exact = result.thermodynamics(temperatures), [square_thermodynamics(side, 1 / t) for t in temperatures]
    for name, values in zip(["energy", "heat_capacity"], np.transpose(exact), strict=True):
        assert np.all(np.abs(found[name].value - values) < 4 * found[name].error)


@pytest.mark.parametrize("model", [model_of(lattice(8)), model_of(lattice(3, 3)), fielded_glass("pm")])
def test_levels_agree_with_enumeration(model):
    """A fixed order of sites could cut the ring and the small torus into pieces that never meet."""
    levels, counts = np.unique(all_energies(model), return_counts=True)
    result = walk(model, steps=3e7)
    assert result.passed
    np.testing.assert_array_equal(result.energy, levels)
    assert_agrees(result, "ln_g", np.log(counts), floor=1e-9)


@pytest.mark.parametrize("settings", [{}, {"bin_width": 1.5, "energy_min": -20.2, "energy_max": 9, "windows": 2}])
def test_binned_energies_agree_with_enumeration(settings):
    model = fielded_glass("gaussian")
    result, energies = walk(model, steps=2e8, **settings), all_energies(model)
    counts = np.histogram(energies, result.bin_edges)[0]
    assert result.passed and result["density/absolute"] == (not settings)
    assert_agrees(result, "ln_g", normalised(np.log(counts[counts > 0])) + 20 * np.log(2) * (not settings))
    assert_agrees(
        result,
        "mean_energy",
        np.histogram(energies, result.bin_edges, weights=energies)[0][counts > 0] / counts[counts > 0],
        1e-9,
    )
    if settings:
        assert result.bin_edges[[0, -1]] == pytest.approx([-20.2, 9.8])
    else:
        energy, p, ln_z = enumerate_states(model).boltzmann(1.0)
        found = result.thermodynamics([1.0, 0.01])
        assert abs(found["ln_z"].value[0] - ln_z) < 4 * found["ln_z"].error[0]
        assert abs(found["energy"].value[0] - p @ energy) < 4 * found["energy"].error[0]
        assert np.isnan(found["energy"].value[1])  # The bins are far wider than this temperature.


@pytest.mark.long
@pytest.mark.parametrize("windows", [1, 3])
def test_errors_are_honest_over_many_seeds(windows):
    exact, runs = square_ln_g(8)[1], [walk(lattice(8, 8), seed, steps=3e7, windows=windows) for seed in range(40)]
    found = {name: rms([scores(result, name, exact) for result in runs]) for name in ("ln_g", "ln_g_wang_landau")}
    print(found)
    assert all(0.7 < value < 1.4 for value in found.values()), found
    assert sum(result.passed for result in runs) >= 38


@pytest.mark.long
def test_the_error_falls_as_the_root_of_the_steps():
    exact, steps = square_ln_g(8)[1], [3e6, 3e7, 3e8]
    errors = [rms([walk(lattice(8, 8), seed, steps=count).ln_g - exact for seed in range(12)]) for count in steps]
    slope = np.polyfit(np.log(steps), np.log(errors), 1)[0]
    print(errors, slope)
    assert -0.62 < slope < -0.4


def test_an_exchange_after_every_step_is_still_right():
    result = walk(lattice(8, 8), steps=1e8, windows=4, swap_every=1, overlap=0.75)
    assert result.passed and np.all(result["windows/swap_rate"][:-1] > 0.05)
    assert_agrees(result, "ln_g", square_ln_g(8)[1])


def test_miscounted_flips_are_caught_by_the_exact_answer_and_by_the_run_itself(monkeypatch):
    lose_downward_flips(monkeypatch)
    result = walk(lattice(8, 8), steps=1e8)
    assert np.abs(scores(result, "ln_g", square_ln_g(8)[1])).max() > 8
    assert [check.name for check in result.checks if not check.passed] == ["estimates"]


@pytest.mark.parametrize("windows", [1, 3])
def test_a_range_cut_above_the_ground_state_is_right_and_claims_no_more(windows):
    result = walk(lattice(8, 8), steps=1e8, energy_min=-100, energy_max=40, windows=windows, temperatures=[1.0, 10.0])
    levels, ln_g = square_ln_g(8)
    inside = (levels >= -100) & (levels <= 40)
    np.testing.assert_array_equal(result.energy, levels[inside])
    assert_agrees(result, "ln_g", normalised(ln_g[inside]))
    assert_agrees(result, "ln_g_wang_landau", normalised(ln_g[inside]))
    assert "summary/ground_state_energy" not in result
    assert np.isnan(result["thermodynamics/energy"][0])


@pytest.mark.long
def test_tempering_and_wang_landau_give_the_same_energy_curve():
    glass = lattice(6, 6, 6, couplings="pm")
    rungs = temper(glass, beta_min=0.2, beta_max=1.5, rungs=14, sweeps=200_000)
    result = walk(glass, target_error=0.03, energy_max=0, windows=2)
    value, error = result.thermodynamics(1 / rungs.beta[1:])["energy"]
    assert rungs.passed and result.passed and result["best/energy"] == rungs["best/energy"]
    assert np.all(np.abs(value - rungs.energy[1:]) < 4 * np.hypot(error, rungs.energy_error[1:]))


@pytest.mark.long
def test_halving_alone_leaves_its_weights_with_a_lasting_error():
    exact, results = (
        square_ln_g(8)[1],
        {name: walk(lattice(8, 8), steps=5e8, schedule=name) for name in ("halving", "1/t")},
    )
    errors = {name: rms(result.ln_g_wang_landau - exact) for name, result in results.items()}
    assert results["halving"]["windows/increment"][0] < 1e-30
    assert errors["halving"] > 3 * errors["1/t"]


def test_a_run_that_is_too_short_fails_its_checks():
    result = walk(lattice(32, 32), steps=1e8)
    assert {"schedule", "crossings"} <= {check.name for check in result.checks if not check.passed}


def test_a_run_that_has_measured_nothing_claims_no_error():
    result = walk(lattice(16, 16), steps=1e5, target_error=0.5)
    assert np.isfinite(result.ln_g).all() and np.isnan(result.ln_g_transition_matrix_error).all()
    assert {"target", "estimates"} <= {check.name for check in result.checks if not check.passed}


def test_diagnostics_are_consistent_and_bounded():
    result = walk(lattice(8, 8), steps=1e8, snapshot_every=200_000)
    proposed, accepted = result["transitions/proposed"], result["transitions/accepted"]
    assert proposed[0].tolist() == [0, 0, 0, 0, 1]  # Every flip of the ground state breaks four bonds.
    np.testing.assert_allclose(accepted.sum(axis=1), 1)
    assert 32 <= len(result["snapshots/steps"]) < 64 and result["snapshots/steps"][-1] > 9e7
    assert result["summary/climb_steps"] == pytest.approx(result["summary/descent_steps"], rel=0.1)  # By symmetry.


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        (lattice(8, 8), {"energy_min": -900, "energy_max": -800}, "nearest energy reached is -128"),
        (lattice(8, 8), {"energy_min": 1, "energy_max": 3}, "nearest energy reached is [04]"),
        (lattice(8, 8), {"energy_min": -125, "energy_max": -123}, "nearest energy reached is -12[08]"),
        (lattice(4, 4, couplings="pm"), {"energy_max": -30}, "nearest energy reached is -2"),
        (lattice(4, 4, couplings="gaussian"), {"energy_min": 900}, "nearest energy reached is"),
        (lattice(8, 8), {"energy_min": 3, "energy_max": 1}, "range is empty"),
        (lattice(4, 4), {"windows": 40}, "windows = 40 is too many.* holds 15"),
        (lattice(4, 4, couplings="gaussian"), {"bin_width": 1e-9}, "raise wang_landau.bin_width"),
    ],
)
def test_an_impossible_range_is_an_error_that_leaves_no_output(model, settings, message, tmp_path):
    with pytest.raises(InputError, match=message):
        hpctherm.run({"seed": 1, "output": "out.h5", "model": model, "wang_landau": {"target_error": 0.01} | settings})
    assert not (tmp_path / "out.h5").exists()


@pytest.mark.parametrize(
    ("spec", "settings"),
    [
        (lattice(4, 4, couplings="pm", field=0.5), {"energy_max": -18}),
        (lattice(4, 4, field=0.5), {"energy_max": -16}),
        (lattice(4, 4, field=0.1), {"windows": 8}),
    ],
    ids=["valleys", "a metastable state", "narrow windows"],
)
def test_ranges_that_single_flips_do_not_connect_are_still_right(spec, settings):
    energies = all_energies(model_of(spec)).round(9)
    levels, counts = np.unique(energies[energies <= settings.get("energy_max", 99)], return_counts=True)
    result = walk(spec, target_error=0.01, **settings)
    assert result.passed
    np.testing.assert_allclose(result.energy, levels, atol=1e-9)
    assert_agrees(result, "ln_g", normalised(np.log(counts)) + result["density/absolute"] * 16 * np.log(2))


def test_a_run_that_makes_no_progress_gives_up(monkeypatch):
    """No histogram is ever this flat."""
    monkeypatch.setattr("hpctherm.methods.wang_landau.history.HOPELESS", 50)
    result = walk(lattice(8, 8), target_error=0.01, flatness=1 - 1e-12)
    assert result.status == "finished" and not result.passed
