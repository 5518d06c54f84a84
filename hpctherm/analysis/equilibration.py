"""Tests of equilibrium whose false-alarm rate does not grow with the number of rungs or samples."""

import numpy as np
from scipy import special

from hpctherm.analysis.jackknife import neighbour_correlation

FALSE_ALARMS = 0.001  # For each test, over everything that it looks at.
LONGEST_LAG = 0.5  # Bins that are more strongly correlated than this are themselves a drift.
MOST_FREEDOM = 30  # However many samples there are, the tails of their average are not taken to be quite normal.


def limit(freedom: float, comparisons: float) -> float:
    """Return how many errors a difference may reach, by Student's t with Bonferroni's correction."""
    return float(-special.stdtrit(freedom, FALSE_ALARMS / 2 / comparisons))


def bin_variance(means: np.ndarray) -> tuple[np.ndarray, float]:
    """Return what one time bin adds to the variance of a mean over many, and its degrees of freedom.

    Successive differences are not inflated by a drift, and do include rare events. But they miss the correlation of
    neighbouring bins, which the last half shows with the least trace of the start.
    """
    from_steps = np.mean(np.diff(means, axis=0) ** 2, axis=0) / 2
    late = means[len(means) // 2 :]
    with np.errstate(invalid="ignore"):
        lag = np.clip(np.nan_to_num(neighbour_correlation(late - late.mean(axis=0))), 0, LONGEST_LAG)
    variance = np.maximum(from_steps / (1 - lag), late.var(axis=0, ddof=1))
    freedom = 2 * (len(means) - 1) / 3  # Successive differences overlap, so each is worth less than one.
    return variance * (1 + lag) / (1 - lag), freedom


def logarithmic_gaps(means: np.ndarray) -> list[tuple[np.ndarray, float]]:
    """Compare the last half of the bins with the quarter before it, and the eighth before that.

    Return each difference, with its variance in units of one bin's.
    """
    count = len(means)
    late = means[count // 2 :]
    earlier = means[count // 4 : count // 2], means[count // 8 : count // 4]
    return [(early.mean(axis=0) - late.mean(axis=0), 1 / len(early) + 1 / len(late)) for early in earlier]


def drifting(means: np.ndarray, negligible: np.ndarray | float, repeats: float = 1) -> np.ndarray:
    """Flag the entries of [bin][...] whose last three logarithmic bins disagree. A run makes `repeats` such tests."""
    variance, freedom = bin_variance(means[len(means) // 8 :])
    allowed = limit(freedom, 2 * variance.size * repeats)
    gaps = logarithmic_gaps(means)
    return np.any([np.abs(gap) > allowed * np.sqrt(variance * weight) + negligible for gap, weight in gaps], axis=0)


def off_zero(values: np.ndarray, negligible: np.ndarray | float) -> np.ndarray:
    """Flag the rungs of [rung][sample] whose average over samples is not zero."""
    count = values.shape[1]
    error = values.std(axis=1, ddof=1) / np.sqrt(count)
    # Half the degrees of freedom allow for the skew of disorder distributions.
    return np.abs(values.mean(axis=1)) > limit(min(count / 2, MOST_FREEDOM), 2 * len(values)) * error + negligible


def disagreeing(
    copies: np.ndarray, means: np.ndarray, negligible: np.ndarray | float, repeats: float = 1
) -> np.ndarray:
    """Flag the entries of [...][copy] that scatter more than their [bin][...] average does in time."""
    count = copies.shape[-1]
    variance, freedom = bin_variance(means)
    allowed = special.fdtri(count - 1, freedom, 1 - FALSE_ALARMS / (variance.size * repeats))
    return copies.std(axis=-1, ddof=1) > np.sqrt(allowed * variance * count / len(means)) + negligible
