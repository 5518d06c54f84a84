"""The share of a system's volume that has a finite energy, from the counts of `excursions.py`."""

import numpy as np

LOOSEST = 0.1  # With a larger error, a few long excursions make the sum, and longer ones may have been missed.
UNCOUNTED = (
    "not absolute: log_volume includes states of infinite energy, whose share could not be measured; run longer, "
    "or leave them out of both in_domain and log_volume"
)


def log_allowed_share(started: np.ndarray, steps: np.ndarray) -> np.ndarray:
    return -np.log1p(steps / started)


def is_counted(lost: np.ndarray, error: np.ndarray) -> bool:
    return bool(not np.any(lost) and np.all(error < LOOSEST))
