import numpy as np
import pytest
from helpers import lattice, long, temper
from hypothesis import given
from hypothesis import strategies as st

from hpctherm.methods.tempering import ladder


@given(
    st.lists(st.floats(0, 1), min_size=1, max_size=30),
    st.sampled_from(["length", "inverse-rate", "none"]),
    st.sampled_from([0.0, 1e-6, 0.3]),
    st.booleans(),
)
def test_respacing_keeps_the_ends_and_the_order(rates, rule, hottest, resize):
    betas = ladder.geometric(hottest, 5.0, len(rates) + 1)
    new = ladder.adapt(rule, betas, np.array(rates)[:, None], -100 * betas[:, None], resize)
    assert (new[0], new[-1]) == (hottest, 5.0)
    assert np.all(np.diff(new) > 0)
    assert resize or len(new) == len(betas)


@pytest.mark.parametrize("rule", ["length", "inverse-rate"])
def test_an_even_ladder_stays_put(rule):
    betas = np.array([0.1, 0.15, 0.5, 0.6, 2.0])
    np.testing.assert_allclose(ladder.adapt(rule, betas, np.full((4, 1), 0.3), np.zeros((5, 1)), False), betas)


@pytest.mark.parametrize("seed", [0, long(1), long(2)])
def test_the_default_rule_revives_the_worst_pair(seed):
    result = temper(lattice(32, 32), seed, beta_min=0.02, beta_max=6, rungs=24, warmup=5000, sweeps=4000)
    assert result["ladder/epoch_swap_rate"][0].min() < 0.001
    assert result["ladder/swap_rate"].min() >= 0.15
    np.testing.assert_array_equal(result["ladder/epoch_beta"][-1], result.beta)


def test_inverse_rate_evens_the_rates():
    settings = {"beta_min": 0.02, "beta_max": 6, "rungs": 8, "adapt": "inverse-rate", "epochs": 6, "epoch_rounds": 200}
    runs = [temper(lattice(12, 12), seed, swap_every=4, warmup=4800, sweeps=64, **settings) for seed in range(20)]
    spread = np.array([result["ladder/epoch_spread"] for result in runs])
    print(np.median(spread / spread[:, :1], axis=0))
    assert all(np.all(result["ladder/epoch_beta"][:, [0, -1]] == [0.02, 6]) for result in runs)
    assert np.median(spread[:, 5]) <= 0.75 * np.median(spread[:, 0])


def test_a_ladder_with_too_few_rungs_is_dead_and_its_advice_works():
    glass, settings = lattice(12, 12, couplings="pm"), {"beta_min": 0.02, "beta_max": 8, "sweeps": 20_000}
    result = temper(glass, rungs=4, **settings)
    needed = int(result["ladder/rungs_needed"])
    assert not result.passed
    assert "dead pair" in result.checks[0].message and f"about {needed} rungs" in result.checks[0].message
    assert temper(glass, rungs=needed, **settings)["ladder/swap_rate"].min() > 0.25


@pytest.mark.parametrize("adapt", ["length", "none"])
def test_automatic_rungs_swap_at_about_four_tenths(adapt):
    result = temper(lattice(6, 6, 6, couplings="gaussian"), beta_min=0.05, beta_max=1.5, adapt=adapt, sweeps=5000)
    assert 0.3 < result["ladder/swap_rate"].min() < 0.5


def test_a_listed_ladder_is_kept():
    result = temper(lattice(4, 4), temperatures=[1, 2, 8], sweeps=100)
    assert result.beta.tolist() == [0.125, 0.5, 1]


def test_round_trips_are_counted_exactly_when_every_swap_is_taken():
    """With no energy to speak of, a replica goes up and down R rungs in 2 R rounds."""
    result = temper(lattice(1), betas=[1, 2, 3, 4, 5], copies=3, warmup=100, sweeps=1000)
    assert result["ladder/round_trips"] == 3 * 5 * 1000 // 10
