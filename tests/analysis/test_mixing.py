"""The check on mixing sees slow coordinates even in a few replicas, and leaves quick ones alone."""

import numpy as np
import pytest
from helpers import lattice, temper

from hpctherm.analysis.mixing import slow_numbers, stuck_bits


def traces(rng, memory):
    values = rng.standard_normal((4, 12, 4))
    for moment in range(1, 12):
        values[:, moment] = memory * values[:, moment - 1] + np.sqrt(1 - memory**2) * values[:, moment]
    return values


def test_four_slow_replicas_are_flagged():
    rng = np.random.default_rng(1)
    assert np.mean([slow_numbers(traces(rng, 0.9)) for _ in range(200)]) > 0.95


def test_independent_constant_and_seldom_changing_features_are_not():
    rng = np.random.default_rng(2)
    assert sum(slow_numbers(traces(rng, 0.0)).any() for _ in range(500)) <= 1
    values = np.zeros((4, 12, 2))
    values[0, 3:6, 1] = 1
    assert not slow_numbers(values).any()


@pytest.mark.parametrize(("beta_min", "mixes"), [(20, False), (0.2, True)])
def test_frozen_copies_that_trade_clusters_do_not_pass_for_mixing(beta_min, mixes):
    model = lattice(4, periodic=False, field=-0.0441)
    result = temper(model, beta_min=beta_min, beta_max=40, copies=3, clusters="houdayer")
    assert next(check.passed for check in result.checks if check.name == "mixing") == mixes


def test_thousands_of_samples_raise_no_false_alarm_and_a_stuck_one_is_still_seen():
    bits = np.random.default_rng(1).integers(256, size=(16_384, 16, 8, 8), dtype=np.uint8)
    assert stuck_bits(bits).any()
    bits[77] = bits[77, :, :1]
    assert np.flatnonzero(stuck_bits(bits, bits=64 * len(bits)).any(axis=-1)).tolist() == [77]
