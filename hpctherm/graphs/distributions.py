"""The distributions from which couplings and fields are drawn."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

GAUSSIAN_REACH = 3.5  # Widths. The couplings of a site rarely average more.


@dataclass(frozen=True)
class Distribution:
    draw: Callable[[np.random.Generator, int], np.ndarray] = field(repr=False)
    mean: float
    square: float  # The mean square.
    reach: float  # The largest size, or a generous one where there is no largest.
    values: tuple[float, ...] | None = None  # None if they are not few.
    gaussian_width: float = 0.0  # Only of a normal distribution with a mean of zero.

    @property
    def is_random(self) -> bool:
        return self.values is None or len(self.values) > 1


def constant(value: float) -> Distribution:
    value += 0.0  # Not -0.
    return Distribution(partial(draw_constant, value), value, value**2, abs(value), (value,))


def plus_minus(p: float, size: float) -> Distribution:
    """`p` is the chance of +size."""
    mean = (2 * p - 1) * size
    if p in (0, 1) or not size:
        return constant(mean)
    return Distribution(partial(draw_plus_minus, p, size), mean, size**2, size, (-size, size))


def gaussian(mean: float, width: float) -> Distribution:
    if not width:
        return constant(mean)
    reach = abs(mean) + GAUSSIAN_REACH * width
    return Distribution(partial(draw_gaussian, mean, width), mean, mean**2 + width**2, reach, None, width * (not mean))


def uniform(low: float, high: float) -> Distribution:
    if low == high:
        return constant(low)
    square = (low**2 + low * high + high**2) / 3
    return Distribution(partial(draw_uniform, low, high), (low + high) / 2, square, max(-low, high))


# These are not closures, so that a model can be pickled. Stored runs depend on just how they use their streams.


def draw_constant(value: float, rng: np.random.Generator, count: int) -> np.ndarray:
    return np.full(count, value)


def draw_plus_minus(p: float, size: float, rng: np.random.Generator, count: int) -> np.ndarray:
    return size - 2 * size * (rng.random(count) < 1 - p)


def draw_gaussian(mean: float, width: float, rng: np.random.Generator, count: int) -> np.ndarray:
    return mean + width * rng.standard_normal(count)


def draw_uniform(low: float, high: float, rng: np.random.Generator, count: int) -> np.ndarray:
    return rng.uniform(low, high, count)
