"""Ratios of moments that locate a transition."""

import numpy as np


def binder(m2: np.ndarray, m4: np.ndarray) -> np.ndarray:
    return 1 - m4 / (3 * m2**2)


def overlap_binder(q2: np.ndarray, q4: np.ndarray) -> np.ndarray:
    return (3 - q4 / q2**2) / 2


def correlation_length(at_zero: np.ndarray, at_wave: np.ndarray, side: int) -> np.ndarray:
    return np.sqrt(np.maximum(at_zero / at_wave - 1, 0)) / (2 * np.sin(np.pi / side))
