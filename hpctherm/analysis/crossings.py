"""Where the curves of two sizes cross."""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import PchipInterpolator, make_interp_spline

from hpctherm.analysis.jackknife import from_replicates

GRID = 2001  # Betas at which two curves are compared: far closer together than any rungs.
MOST_EVIDENCE = 3  # Errors. One beta counts for no more, so that a few precise ones cannot outvote the rest.
LEAST_NOISE = 1e-3  # Relative to the widest gap. Where both curves are frozen, a tiny gap is no evidence.


class Curve(NamedTuple):
    betas: np.ndarray
    replicates: np.ndarray  # [all data, then each part left out][rung]


def interpolate(betas: np.ndarray, values: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Interpolate along the last axis, without overshoot. The gap to a straight line bounds the error of that."""
    curved = PchipInterpolator(betas, values, axis=-1)(targets)
    straight = make_interp_spline(betas, values, k=1, axis=-1)(targets)
    # At an inflection the two agree by accident, so the bending next door counts too.
    bending = np.abs(np.gradient(np.gradient(values, betas, axis=-1), betas, axis=-1))
    upper = np.clip(np.searchsorted(betas, targets), 1, len(betas) - 1)
    span = np.abs((targets - betas[upper - 1]) * (betas[upper] - targets))
    return curved, np.maximum(np.abs(curved - straight), (bending[..., upper - 1] + bending[..., upper]) * span / 4)


def crossing(small: Curve, large: Curve) -> tuple[float, float] | None:
    """Return the beta, with its error, beyond which the larger size lies above the smaller; None if there is none."""
    low, high = max(small.betas[0], large.betas[0]), min(small.betas[-1], large.betas[-1])
    if low >= high or not all(np.isfinite(curve.replicates).all() for curve in (small, large)):
        return None
    betas = np.linspace(low, high, GRID)
    (below, small_doubt), (above, large_doubt) = (interpolate(*curve, betas) for curve in (small, large))
    parts = from_replicates(below).error, from_replicates(above).error, small_doubt[0], large_doubt[0]
    gap = above[0] - below[0]
    noise = np.sqrt(sum(part**2 for part in parts))
    # Noise makes the curves cross again and again where they meet. This is where the evidence turns.
    evidence = gap / (noise + LEAST_NOISE * np.abs(gap).max() + 1e-300)
    at = int(np.argmin(np.cumsum(np.clip(evidence, -MOST_EVIDENCE, MOST_EVIDENCE))))
    if not (at < len(betas) - 1 and gap[at] <= 0 < gap[at + 1]):
        return None
    slope = (gap[at + 1] - gap[at]) / (betas[1] - betas[0])
    return float(betas[at] - gap[at] / slope), float(noise[at] / slope)
