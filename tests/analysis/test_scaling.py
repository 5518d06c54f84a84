"""The scaling fit, on curves whose transition, exponents and corrections are known."""

import numpy as np
import pytest
from helpers import rms

from hpctherm.analysis import scaling
from hpctherm.analysis.jackknife import from_replicates, replicates
from hpctherm.analysis.scaling_curves import SizeCurves
from hpctherm.analysis.scaling_noise import deviations, with_deviations

BETA_C, INVERSE_NU, GROWTH = 0.5, 1.2, 1.8
BETAS = np.linspace(0.44, 0.56, 15)


def curves(side, rng, noise, correction):
    """Most of the noise is shared by all rungs, as it is if they have the same samples."""
    small = correction * (side / 8) ** -1.2
    x = (BETAS - BETA_C) * side**INVERSE_NU * (1 + 4 * small) / 4

    def measured(exact):
        return replicates(exact + noise * 32**0.5 * (rng.normal(size=(32, 1)) + rng.normal(size=(32, 15)) / 2), 1)

    ratio = measured(0.6 + 0.4 * np.tanh(x) + small)
    return SizeCurves(side, BETAS, ratio[None], measured(GROWTH * np.log(side) + np.tanh(x) + 4 * small))


def fitted(seed, noise, correction):
    rng = np.random.default_rng(seed)
    sizes = [curves(side, rng, noise, correction) for side in (6, 8, 12, 16, 24)]
    beta, (level,) = scaling.transition(sizes, 0.49, scaling.ON_LATTICES)
    found = beta, *scaling.exponents(sizes, beta.value, level, scaling.ON_LATTICES)
    return [(each.value - exact, each.error) for each, exact in zip(found, (BETA_C, INVERSE_NU, GROWTH), strict=True)]


def test_the_errors_match_the_scatter_when_rungs_are_correlated():
    misses, errors = np.transpose([fitted(seed, 0.003, 0.02) for seed in range(20)], (2, 1, 0))
    for scores in misses / errors:
        assert 0.4 < rms(scores) < 1.4 and abs(scores.mean()) < 0.7


@pytest.mark.parametrize("correction", [-0.06, 0.06])
def test_a_drift_far_beyond_the_noise_is_taken_out(correction):
    """Here the two largest sizes cross about 0.006 from beta_c. What is left of the error is from omega."""
    (miss, error), *exponents = fitted(1, 1e-4, correction)
    assert abs(miss) < 3 * error < 0.004
    assert all(abs(miss) < 3 * error < 0.15 for miss, error in exponents)


def test_deviations_keep_the_jackknifes_error():
    found = replicates(np.random.default_rng(0).normal(size=(9, 3)), 1)
    np.testing.assert_allclose(np.linalg.norm(deviations(found), axis=0), from_replicates(found).error)
    np.testing.assert_allclose(with_deviations(found[0], deviations(found)), found)
