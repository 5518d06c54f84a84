"""The check on mixing sees slow coordinates even in a few replicas, and leaves quick ones alone."""

import numpy as np

from hpctherm.analysis.mixing import slow_numbers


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
