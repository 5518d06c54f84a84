"""The curves of one size, and smooth stand-ins for them near a transition."""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import polynomial

from hpctherm.analysis.crossings import Curve
from hpctherm.analysis.scaling_noise import deviations

FEWEST_RUNGS = 4  # Fewer cannot show how much a curve bends.
NEWTON_STEPS = 8  # The curves are nearly straight, so this many reach the rounding.


class Smoothing(NamedTuple):
    """How the rungs near the transition become a polynomial."""

    window: float  # To either side, in units of the step in beta over which the steepest curve changes by a factor e.
    order: int


class SizeCurves(NamedTuple):
    """All that scaling needs of one size. Every curve leaves out the same part of the data in the same replicate."""

    side: float
    betas: np.ndarray
    ratios: np.ndarray  # [ratio][replicate][beta]: each rises with beta, and is the same for all sizes at T_c.
    ln_power: np.ndarray | None  # [replicate][beta]: ln of what grows as side^(2 - eta) at T_c.

    def steepness(self, beta: float) -> float:
        """Return the largest slope of any curve's logarithm, between the rungs on either side."""
        upper = int(np.clip(np.searchsorted(self.betas, beta), 1, len(self.betas) - 1))
        pair = [upper - 1, upper]
        ends = self.ratios[:, 0, pair]
        changes = list(np.diff(ends)[:, 0] / np.abs(ends).mean(axis=1))
        if self.ln_power is not None:
            changes.append(np.diff(self.ln_power[0, pair])[0])
        return float(np.nanmax(np.abs(changes)) / np.diff(self.betas[pair])[0])


class Smooth(NamedTuple):
    """A polynomial for each replicate. Its methods take one beta, or one for each replicate."""

    centre: float
    width: float
    coefficients: np.ndarray  # [power of (beta - centre) / width][replicate]

    def value(self, beta: np.ndarray | float) -> np.ndarray:
        return polynomial.polyval((beta - self.centre) / self.width, self.coefficients, tensor=False)

    def slope(self, beta: np.ndarray | float) -> np.ndarray:
        return self._replace(coefficients=polynomial.polyder(self.coefficients)).value(beta) / self.width

    def reaches(self, level: float) -> np.ndarray:
        """Return the beta, near the centre, at which each replicate has this value."""
        beta = np.full(self.coefficients.shape[1], self.centre)
        for _ in range(NEWTON_STEPS):
            beta -= np.clip((self.value(beta) - level) / self.slope(beta), -self.width / 2, self.width / 2)
        return beta


def smooth(size: SizeCurves, replicates: np.ndarray, centre: float, smoothing: Smoothing) -> Smooth:
    """Fit one of a size's curves around a beta. A window that holds too few rungs is widened."""
    curve = Curve(size.betas, replicates)
    distance = np.abs(curve.betas - centre)
    inside = np.count_nonzero(distance * size.steepness(centre) <= smoothing.window)
    rungs = np.argsort(distance)[: max(inside, smoothing.order + 1)]
    width = distance[rungs].max()
    errors = np.linalg.norm(deviations(curve.replicates[:, rungs]), axis=0)
    # A frozen rung has next to no error, and must not outweigh the rest.
    weights = 1 / np.maximum(errors, np.median(errors) / 2 + 1e-300)
    order = min(smoothing.order, len(rungs) - 1)
    steps = (curve.betas[rungs] - centre) / width
    coefficients = polynomial.polyfit(steps, curve.replicates[:, rungs].T, order, w=weights / weights.max())
    return Smooth(centre, width, coefficients)
