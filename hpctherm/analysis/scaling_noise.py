"""Jackknife replicates as independent sources of noise, which can be scaled, pooled and carried through a fit."""

import numpy as np


def deviations(replicates: np.ndarray) -> np.ndarray:
    """Return [source][...], whose products, summed over the sources, are the covariances."""
    left_out = replicates[1:]
    return (left_out - left_out.mean(axis=0)) * np.sqrt((len(left_out) - 1) / len(left_out))


def with_deviations(value: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """Return the replicates that have these deviations, which must sum to zero over the sources."""
    return np.concatenate([value[None], value + sources * np.sqrt(len(sources) / max(len(sources) - 1, 1))])
