"""Errors by the jackknife (Quenouille, 1956; Tukey, 1958), over time bins, samples or groups of walkers."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

HIGHEST_LAG = 0.95  # Neighbours are taken to be at most so correlated, since at 1 the error would be infinite.


class Estimate(NamedTuple):
    value: np.ndarray
    error: np.ndarray


def replicates(sums: np.ndarray, counts: np.ndarray | int) -> np.ndarray:
    """Return the mean of all the data, followed by the means that leave out one entry of the first axis."""
    counts = np.broadcast_to(counts, (len(sums), *np.shape(counts)[1:]) if np.ndim(counts) else sums.shape)
    total, count = sums.sum(axis=0, keepdims=True), counts.sum(axis=0, keepdims=True)
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.concatenate([total / count, (total - sums) / (count - counts)])


def neighbour_correlation(scatter: np.ndarray) -> np.ndarray:
    """Take departures from the mean along the first axis. Having taken the mean out lowers it by one over the count."""
    return np.sum(scatter[1:] * scatter[:-1], axis=0) / np.sum(scatter**2, axis=0) + 1 / len(scatter)


def from_replicates(values: np.ndarray, in_time: bool = False) -> Estimate:
    """Take a quantity's value for all the data, then for each part left out.

    Time bins whose neighbours are more correlated than noise would often make them have their error widened to match.
    """
    count = len(values) - 1
    with np.errstate(invalid="ignore", divide="ignore"):
        scatter = values[1:] - values[1:].mean(axis=0)
        squares = np.sum(scatter**2, axis=0)
        variance = squares * ((count - 1) / count if count > 1 else np.nan)
        if in_time:
            lag = np.minimum(neighbour_correlation(scatter), HIGHEST_LAG)
            variance = np.where(lag > 1 / np.sqrt(count), variance * (1 + lag) / (1 - lag), variance)
    return Estimate(values[0], np.sqrt(variance))


def jackknife(
    formula: Callable[..., np.ndarray], *data: tuple[np.ndarray, np.ndarray | int], in_time: bool = False
) -> Estimate:
    """Estimate a formula of means, each given as (sums, counts) along the first axis."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return from_replicates(formula(*(replicates(*each) for each in data)), in_time)


def disorder_variance(values: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Return what disorder adds to the variance of an average over samples, which lie along the last axis.

    The scatter of samples also holds the noise that each has by itself, and a few samples may agree by chance.
    """
    samples = values.shape[-1]
    return np.maximum(values.var(axis=-1, ddof=1) / samples - np.sum(errors**2, axis=-1) / samples**2, 0)
