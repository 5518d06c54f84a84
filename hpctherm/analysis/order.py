"""Ratios of moments that locate a transition."""

import numpy as np

CANCELLATION = 1e-13  # The rounding of a long sum of M^4, relative to it. Taking the mean out leaves that behind.


def variance(mean: np.ndarray, square: np.ndarray) -> np.ndarray:
    """Rounding may not take it below zero. An imaginary part, which carries a derivative, is left as it is."""
    excess = square - mean**2
    return excess - np.minimum(np.real(excess), 0)


def connected_binder(m1: np.ndarray, m2: np.ndarray, m3: np.ndarray, m4: np.ndarray) -> np.ndarray:
    """Take the first four moments, and return the ratio of those about the mean."""
    return binder(m2 - m1**2, m4 - 4 * m3 * m1 + 6 * m2 * m1**2 - 3 * m1**4)


def binder(m2: np.ndarray, m4: np.ndarray) -> np.ndarray:
    return 1 - m4 / (3 * m2**2)


def overlap_binder(q2: np.ndarray, q4: np.ndarray) -> np.ndarray:
    return (3 - q4 / q2**2) / 2


def correlation_length(at_zero: np.ndarray, at_wave: np.ndarray, side: int) -> np.ndarray:
    return np.sqrt(np.maximum(at_zero / at_wave - 1, 0)) / (2 * np.sin(np.pi / side))
