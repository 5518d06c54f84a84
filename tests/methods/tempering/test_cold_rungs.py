"""Far past freezing, where scatter says little and exponents are huge."""

import numpy as np
import pytest
from helpers import assert_agrees, exact_rungs, lattice, model_of, scores, temper

from hpctherm import InputError


def test_ln_z_across_a_very_wide_last_gap():
    for seed in range(1, 9):
        result = temper(lattice(8, 8), seed, t_min=0.01, t_max=5, sweeps=20_000)
        assert result.passed and abs(result.ln_z[-1] - (12800 + np.log(2))) < 4 * result.ln_z_error[-1] < 0.2


@pytest.mark.parametrize(("couplings", "beta_max"), [("pm", 100), ("gaussian", 1000), ("pm", 1e9)])
def test_a_frozen_glass_has_its_exact_values_on_the_rungs_and_between_them(couplings, beta_max):
    spec = lattice(4, 4, couplings=couplings)
    result = temper(spec, beta_min=0, beta_max=beta_max, sweeps=20_000)
    assert result.passed
    exact = exact_rungs(model_of(spec), result)
    for name in "ln_z", "energy", "heat_capacity", "overlap2":
        assert_agrees(result, name, exact[name], floor=1e-15 * np.abs(exact[name]) + 1e-12)
    middles = (result.beta[1:] + result.beta[:-1]) / 2
    between = exact_rungs(model_of(spec), type("Rungs", (), {"beta": middles, "scale": np.ones(len(middles))}))
    for name in "ln_z", "energy", "heat_capacity":
        value, error = result.thermodynamics(1 / middles)[name]
        assert np.all(np.abs(value - between[name]) < 4 * error), name


def test_an_automatic_ladder_spans_thirty_decades():
    result = temper(lattice(4, 4), beta_min=0, beta_max=1e30, sweeps=5000)
    assert result.passed and np.all(np.diff(result.beta) > 0)
    assert result.energy[-1] == -32 and result.ln_z[-1] == pytest.approx(32e30)


def test_a_bridge_that_overflows_is_nan_and_says_why():
    """Without a warm-up, the energies that the sums count from are those of random spins."""
    result = temper(lattice(4, 4), betas=[0, 0.2, 0.4, 0.7, 1000], warmup=0, sweeps=5000)
    assert np.isfinite(result.ln_z[:-1]).all() and np.isnan(result.ln_z[-1])
    assert "raise warmup" in result["reasons/ln_z"]


def test_errors_cover_a_rare_reversal_of_all_spins():
    """On the coldest rungs the reversed state is expected a few times in a run, and makes most of the variance."""
    spec, betas = lattice(4, 4, field=0.2), [0.2, 0.35, 0.5, 0.8, 1.1, 1.3, 1.5, 1.7]
    runs = [temper(spec, seed, betas=betas, sweeps=20_000) for seed in range(20)]
    exact = exact_rungs(model_of(spec), runs[0])["susceptibility"]
    assert np.abs([scores(result, "susceptibility", exact) for result in runs]).max() < 4.5


def test_a_round_that_could_not_be_stopped_is_refused():
    with pytest.raises(InputError, match=r"tempering\.swap_every must be at most [\d,]+ for this job"):
        temper(lattice(4, 4), betas=[1, 2], swap_every=10**9)
