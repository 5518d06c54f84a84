"""Whether replicas forget where they were. A replica that is stuck looks steady, so no average can tell."""

from statistics import NormalDist
from typing import Literal

import numpy as np

MEMORY = 0.4  # The most that a feature may be correlated with itself a tenth of the run later.
SIGNIFICANCE, USUAL_BITS = 4.5, 512  # So many standard deviations seldom raise a false alarm among so many bits.
RANK_MEMORY = 0.55  # The most for ranks. It makes a Gaussian keep its side of the median about as MEMORY does.
FALSE_ALARMS = 1e-3  # The chance that independent ranks are flagged.
SIDES: tuple[Literal["left"], Literal["right"]] = "left", "right"
CONSERVED, FEWEST_POINTS = 0.05, 16  # So many independent points show so small a share of a variance once in 1e7.
CUTS = 1 / 32, 1 / 8, 1 / 2, 7 / 8, 31 / 32  # Quantiles. The outer ones show a basin that holds few replicas.


def stuck_bits(packed: np.ndarray, pace: float = 1.0, bits: int = 0) -> np.ndarray:
    """Take bits as [...][replica][moment][byte], and flag the [...][bit] that change far less often than by chance.

    `pace` is the share of those changes that can be expected. The limit widens if a run tests many `bits` in all.
    """
    significance = np.sqrt(SIGNIFICANCE**2 + 2 * np.log(max(bits / USUAL_BITS, 1)))
    replicas, moments = packed.shape[-3:-1]

    def count(bits: np.ndarray) -> np.ndarray:
        merged = bits.reshape(*bits.shape[:-3], -1, bits.shape[-1])
        return np.unpackbits(merged, axis=-1, bitorder="little").sum(axis=-2, dtype=np.int32)

    share = count(packed) / (replicas * moments)
    changes = count(packed[..., 1:, :] ^ packed[..., :-1, :])
    by_chance = pace * 2 * share * (1 - share) * replicas * (moments - 1)
    return by_chance - changes > np.maximum(MEMORY * by_chance, significance * np.sqrt(by_chance / 2))


def stuck_numbers(values: np.ndarray, pace: float = 1.0) -> np.ndarray:
    """Take [replica][moment][feature], and flag the features that replicas keep on one side of some quantile."""
    above = values[..., None] > np.quantile(values, CUTS, axis=(0, 1)).T
    flags = stuck_bits(np.packbits(above, axis=-1, bitorder="little")[..., 0], pace)
    return np.packbits(flags) != 0


def slow_numbers(values: np.ndarray) -> np.ndarray:
    """Take [replica][moment][feature], and flag the features whose ranks are much alike from one moment to the next.

    With few replicas, crossings of a quantile are too few to count, and this sees what they miss.
    """
    replicas, moments, features = values.shape
    if moments < 2:
        return np.zeros(features, bool)
    merged = values.reshape(-1, features)
    ordered = np.sort(merged, axis=0)
    # Equal values get the mean of their ranks.
    sides = [[np.searchsorted(*pair, side) for pair in zip(ordered.T, merged.T, strict=True)] for side in SIDES]
    ranks = (np.mean(sides, axis=0).T - len(merged) / 2).reshape(values.shape)
    with np.errstate(invalid="ignore"):
        memory = np.mean(ranks[:, 1:] * ranks[:, :-1], axis=(0, 1)) / np.mean(ranks**2, axis=(0, 1))
    by_chance = NormalDist().inv_cdf(1 - FALSE_ALARMS / features) / np.sqrt(replicas * (moments - 1))
    # A feature that is nearly always the same has too few other values to judge by.
    is_varied = np.mean(ranks**2, axis=(0, 1)) > len(merged) ** 2 / 24
    return is_varied & (memory > max(RANK_MEMORY, by_chance))


def is_conserved(series: np.ndarray) -> np.ndarray:
    """Take [rung][sample][copy][point], and flag the samples whose slots only pass a quantity among themselves.

    In equilibrium the slots are independent, so the variance of their sum is the sum of their variances.
    """
    if series.shape[-1] < FEWEST_POINTS:
        return np.zeros(series.shape[1], bool)
    return series.sum(axis=(0, 2)).var(axis=-1) < CONSERVED * series.var(axis=-1).sum(axis=(0, 2))


def pace_of(values: np.ndarray) -> float:
    """Return how often [replica][moment] values cross their median, relative to independent ones."""
    above = values > np.median(values)
    return min(2 * float(np.mean(above[:, 1:] != above[:, :-1])), 1.0)
