"""Telling whether numbers are whole multiples of one unit."""

import numpy as np

MOST_DECIMALS = 6  # Numbers that need more are taken to have no unit.
GLANCE = 64  # So many values are tried first, which rules out most steps at little cost.


def common_unit(values: np.ndarray) -> float | None:
    """Return the largest number of which all values are whole multiples, if there is a plain one."""
    sizes = np.abs(values[values != 0])
    if not len(sizes):
        return 1.0
    for step in [1.0, float(sizes.min())] + [10.0**-digits for digits in range(1, MOST_DECIMALS + 1)]:
        if all(is_whole(part / step) for part in (sizes[:GLANCE], sizes)):
            return step * int(np.gcd.reduce(np.rint(sizes / step).astype(np.int64)))
    return None


def is_whole(values: np.ndarray) -> bool:
    """Allow for two roundings. From 2^52 on, every float64 is whole, so that says nothing."""
    return bool(values.max() < 2**52 and np.all(np.abs(values - np.rint(values)) <= 2**-51 * values))
