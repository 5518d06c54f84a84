"""Where the curves of two sizes cross."""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

from hpctherm.analysis.jackknife import from_replicates


class Curve(NamedTuple):
    betas: np.ndarray
    replicates: np.ndarray  # [all data, then each part left out][rung]


def crossing(small: Curve, large: Curve) -> tuple[float, float] | None:
    """Return the beta, with its error, beyond which the larger size lies above the smaller; None if there is none."""
    low, high = max(small.betas[0], large.betas[0]), min(small.betas[-1], large.betas[-1])
    if low >= high or not all(np.isfinite(curve.replicates).all() for curve in (small, large)):
        return None
    betas = np.linspace(low, high, 2001)
    below, above = (CubicSpline(curve.betas, curve.replicates, axis=1)(betas) for curve in (small, large))
    gap, noise = above[0] - below[0], np.hypot(from_replicates(below).error, from_replicates(above).error)
    # Noise makes the curves cross again and again where they meet. This is where the evidence turns.
    at = int(np.argmin(np.cumsum(gap / (noise + 1e-3 * noise.max()))))
    if not (at < len(betas) - 1 and gap[at] <= 0 < gap[at + 1]):
        return None
    slope = (gap[at + 1] - gap[at]) / (betas[1] - betas[0])
    return float(betas[at] - gap[at] / slope), float(noise[at] / slope)
