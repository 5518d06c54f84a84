"""Statistics on made-up numbers, whose truth is known."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hpctherm.analysis.jackknife import replicates
from hpctherm.analysis.mixing import stuck_numbers
from hpctherm.analysis.rare import from_skewed_replicates


@given(st.integers(0, 1000), st.floats(0.9, 1))
def test_memory_is_found_and_its_absence_is_not(seed, memory):
    noise = np.random.default_rng(seed).standard_normal((32, 12, 20))
    slow = noise.copy()
    for moment in range(1, 12):
        slow[:, moment] = memory * slow[:, moment - 1] + np.sqrt(1 - memory**2) * noise[:, moment]
    assert stuck_numbers(slow).all() and not stuck_numbers(noise).any()


def test_the_error_of_a_mean_of_rare_values_reaches_the_truth():
    counts = np.random.default_rng(1).poisson(8 / 32, (32, 20_000)).astype(float)
    value, error = from_skewed_replicates(replicates(counts[:, counts.any(axis=0)], 1))
    assert np.mean(np.abs(value - 8 / 32) > 4 * error) < 0.002
