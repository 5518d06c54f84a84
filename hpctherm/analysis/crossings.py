"""Where the curves of two sizes cross."""

from typing import NamedTuple

import numpy as np

from hpctherm.analysis.jackknife import from_replicates

GRID = 2001  # Betas at which two curves are compared: far closer together than any rungs.
MOST_EVIDENCE = 3  # Errors. One beta counts for no more, so that a few precise ones cannot outvote the rest.
LEAST_NOISE = 1e-3  # Relative to the widest gap. Where both curves are frozen, a tiny gap is no evidence.
CLEAR = 3  # Errors. A gap so wide is not noise.


class Curve(NamedTuple):
    betas: np.ndarray
    replicates: np.ndarray  # [all data, then each part left out][rung]


def interpolate(betas: np.ndarray, values: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Interpolate along the last axis, without overshoot. The gap to a straight line bounds the error of that."""
    from scipy.interpolate import PchipInterpolator, make_interp_spline  # It is slow to load, and one run needs none.

    curved = PchipInterpolator(betas, values, axis=-1)(targets)
    straight = make_interp_spline(betas, values, k=1, axis=-1)(targets)
    # At an inflection the two agree by accident, so the bending next door counts too.
    bending = np.abs(np.gradient(np.gradient(values, betas, axis=-1), betas, axis=-1))
    upper = np.clip(np.searchsorted(betas, targets), 1, len(betas) - 1)
    span = np.abs((targets - betas[upper - 1]) * (betas[upper] - targets))
    return curved, np.maximum(np.abs(curved - straight), (bending[..., upper - 1] + bending[..., upper]) * span / 4)


class Gap(NamedTuple):
    """How far the larger size lies above the smaller, over the betas that both reach."""

    betas: np.ndarray
    height: np.ndarray
    noise: np.ndarray

    @property
    def evidence(self) -> np.ndarray:
        return self.height / (self.noise + LEAST_NOISE * np.abs(self.height).max() + 1e-300)

    @property
    def turn(self) -> int:
        """Noise makes the curves cross again and again where they meet. This is where the evidence turns."""
        return int(np.argmin(np.cumsum(np.clip(self.evidence, -MOST_EVIDENCE, MOST_EVIDENCE))))


def gap_between(small: Curve, large: Curve) -> Gap | None:
    low, high = max(small.betas[0], large.betas[0]), min(small.betas[-1], large.betas[-1])
    if low >= high or not all(np.isfinite(curve.replicates).all() for curve in (small, large)):
        return None
    betas = np.linspace(low, high, GRID)
    (below, small_doubt), (above, large_doubt) = (interpolate(*curve, betas) for curve in (small, large))
    parts = from_replicates(below).error, from_replicates(above).error, small_doubt[0], large_doubt[0]
    return Gap(betas, above[0] - below[0], np.sqrt(sum(part**2 for part in parts)))


def crossing(small: Curve, large: Curve) -> tuple[float, float] | None:
    """Return the beta, with its error, beyond which the larger size lies above the smaller; None if there is none."""
    if not (gap := gap_between(small, large)):
        return None
    (betas, height, noise), at = gap, gap.turn
    if not (at < len(betas) - 1 and height[at] <= 0 < height[at + 1]):
        return None
    slope = (height[at + 1] - height[at]) / (betas[1] - betas[0])
    return float(betas[at] - height[at] / slope), float(noise[at] / slope)


def swap_places(small: Curve, large: Curve) -> bool:
    """Say whether the larger size is clearly below the smaller on the hot side, and clearly above on the cold."""
    if not (gap := gap_between(small, large)):
        return False
    hot, cold = np.split(gap.evidence, [gap.turn])
    return bool(hot.min(initial=0) < -CLEAR and cold.max() > CLEAR)
