"""The formulas that turn moments into thermodynamic quantities, and into ratios that locate a transition."""

import numpy as np

CANCELLATION = 1e-13  # The rounding of a long sum of M^4, relative to it. Taking the mean out leaves that behind.


def variance(mean: np.ndarray, square: np.ndarray) -> np.ndarray:
    """Rounding may not take it below zero. An imaginary part, which carries a derivative, is left as it is."""
    excess = square - mean**2
    return excess - np.minimum(np.real(excess), 0)


def heat_capacity(beta: np.ndarray | float, energy: np.ndarray, square: np.ndarray) -> np.ndarray:
    """Take <E> and <E^2>. The energy may be counted from any origin."""
    return beta**2 * variance(energy, square)


def susceptibility(beta: np.ndarray | float, magnetization: np.ndarray, square: np.ndarray) -> np.ndarray:
    """Take <M> or <|M|>, and <M^2>."""
    return beta * variance(magnetization, square)


def connected_binder(m1: np.ndarray, m2: np.ndarray, m3: np.ndarray, m4: np.ndarray) -> np.ndarray:
    """Take the first four moments, and return the ratio of those about the mean."""
    return binder(m2 - m1**2, m4 - 4 * m3 * m1 + 6 * m2 * m1**2 - 3 * m1**4)


def binder(m2: np.ndarray, m4: np.ndarray) -> np.ndarray:
    """The ratio of Binder (1981): 0 for a Gaussian, and 2/3 for two sharp peaks."""
    return 1 - m4 / (3 * m2**2)


def overlap_binder(q2: np.ndarray, q4: np.ndarray) -> np.ndarray:
    """The same ratio, scaled to run from 0 to 1 as by Bhatt and Young (1985)."""
    return (3 - q4 / q2**2) / 2


def correlation_length(at_zero: np.ndarray, at_wave: np.ndarray, side: int) -> np.ndarray:
    """Take the power at k = 0 and at k = 2 pi / side (Cooper, Freedman and Preston, 1982)."""
    return np.sqrt(np.maximum(at_zero / at_wave - 1, 0)) / (2 * np.sin(np.pi / side))


def relative_weights(logs: np.ndarray, axis: int | tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Return exp(logs - peak), which cannot overflow, and the peak along the axes, which ln of their sum lacks."""
    peak = logs.max(axis=axis, keepdims=True)
    return np.exp(logs - peak), peak.squeeze(axis)
