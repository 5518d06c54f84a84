"""Telling whether numbers are whole multiples of one unit."""

import numpy as np


def common_unit(values: np.ndarray) -> float | None:
    """Return the largest number of which all values are whole multiples, if there is a plain one."""
    sizes = np.abs(values[values != 0])
    if not len(sizes):
        return 1.0
    for step in [1.0, float(sizes.min())] + [10.0**-digits for digits in range(1, 7)]:
        if all(is_whole(part / step) for part in (sizes[:64], sizes)):
            return step * int(np.gcd.reduce(np.rint(sizes / step).astype(np.int64)))
    return None


def is_whole(values: np.ndarray) -> bool:
    return bool(values.max() < 2**52 and np.all(np.abs(values - np.rint(values)) <= 2**-51 * values))
