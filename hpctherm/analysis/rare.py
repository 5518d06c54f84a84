"""Errors of estimates that hang on a few rare values, where the scatter of the groups says too little."""

import numpy as np

from hpctherm.analysis.jackknife import Estimate, from_replicates

REACH = 4.0  # Standard errors. An error is widened until this many of it reach as far as the lopsided truth may lie.
CHANCE_SKEW = 4.5  # Over the number of groups: twice what normal scatter shows by chance.


def effective_count(weights: np.ndarray) -> np.ndarray:
    """Return how many equal weights would be as good as those on the last axis."""
    return weights.sum(axis=-1) ** 2 / np.maximum(np.sum(weights**2, axis=-1), 1e-300)


def from_skewed_replicates(values: np.ndarray) -> Estimate:
    """A mean that k rare events dominate has a skewness of 1 / sqrt(k), and the interval of a Poisson count."""
    value, error = from_replicates(values)
    with np.errstate(invalid="ignore", divide="ignore"):
        scatter = (values[1:] - values[1:].mean(axis=0)) / error
        skew = np.nan_to_num(np.abs(np.sum(scatter * scatter * scatter, axis=0)), posinf=0)
    shift = REACH / 2 * np.clip(skew - CHANCE_SKEW / (len(values) - 1), 0, 1)
    return Estimate(value, error * (shift + np.sqrt(1 + shift**2)))


def from_curved_replicates(values: np.ndarray) -> Estimate:
    """Where a formula is stationary in its inputs, the scatter vanishes, and the second order is all the error."""
    value, error = from_skewed_replicates(values)
    curvature = (len(values) - 2) * np.mean(values[1:] - value, axis=0)  # The jackknife's estimate of the bias.
    return Estimate(value, np.hypot(error, REACH * curvature))


def exponentiated(value: np.ndarray, error: np.ndarray) -> Estimate:
    """Take an estimate of a logarithm back. The truth may lie farther above than below."""
    return Estimate(np.exp(value), np.exp(value) * np.expm1(REACH * error) / REACH)


def inverted(value: np.ndarray, error: np.ndarray) -> Estimate:
    """Return 1 / value, or NaN where the value may be zero."""
    size = np.where(np.abs(value) > 2 * REACH * error, np.abs(value), np.nan)
    return Estimate(np.sign(value) / size, error / (size * (size - REACH * error)))
