"""Finite-size scaling: the transition and its exponents, from the curves of three or more sizes.

At beta_c each ratio is the same for all large sizes L. Where a ratio has that value, its slope grows as L^(1 / nu),
and the power as L^(2 - eta). Taking those at a fixed ratio, and not at a fixed beta, keeps the error of beta_c out.
"""

from typing import NamedTuple

import numpy as np

from hpctherm.analysis.scaling_curves import SizeCurves, Smoothing, smooth
from hpctherm.analysis.scaling_limit import FEWEST_SIZES, Correction, Limit, Point, extrapolate

# From the cubic ferromagnet's omega of 0.83 and the glass's of 1, to the square lattice's of 1.75 and 2.
ON_LATTICES = Correction((0.8, 1.2, 1.6, 2.0), small_side=8)
# Open boundaries add a correction in 1 / L that is several times as large.
WITH_SURFACES = Correction((0.8, 1.0), small_side=40)
# Random fields have an omega of 0.5 in three dimensions, and small sizes still resemble the pure model.
IN_RANDOM_FIELDS = Correction((0.5, 0.8, 1.2), small_side=40)
# Where the size is the number of sites, omega is 1/3 for a mean-field glass, and 1/2 for a ferromagnet.
BY_SITES = Correction((0.3, 0.5), small_side=128)
TYPICAL_IN_RATIO = 0.02  # At the small side. Those of xi / L in the square and cubic ferromagnets and the glass are so.
TYPICAL_IN_LOGARITHM = 0.08  # Likewise, of a slope or a power.
SMOOTHINGS = Smoothing(0.3, 3), Smoothing(0.45, 4), Smoothing(0.6, 5)
MOST_STEPS = 8  # Of the search for beta_c.
SETTLED = 0.05  # Errors. A shorter step ends that search.


class Fitted(NamedTuple):
    value: float
    noise: float  # The statistical error.
    drift: float  # The error from the form of the correction to scaling.
    smoothing: float  # The error from the window and the order of the polynomials.
    misfit: float  # Chi-squared for each degree of freedom.

    @property
    def error(self) -> float:
        return float(np.linalg.norm([self.noise, self.drift, self.smoothing]))


def combined(limits: list[Limit]) -> Fitted:
    """Average the limits of all smoothings."""
    values, drift, misfit = np.array([(each.value, each.drift, each.misfit) for each in limits]).T
    noise = np.linalg.norm(np.mean([each.response for each in limits], axis=0))
    return Fitted(*map(float, (values.mean(), noise, drift.mean(), values.std(), misfit.mean())))


def shared_range(sizes: list[SizeCurves]) -> tuple[float, float]:
    return max(size.betas[0] for size in sizes), min(size.betas[-1] for size in sizes)


def transition(sizes: list[SizeCurves], start: float, correction: Correction) -> tuple[Fitted, np.ndarray]:
    """Return beta_c, and each ratio's value there for large sizes. The search begins at the beta `start`."""
    limits = [transition_with(sizes, start, correction, smoothing) for smoothing in SMOOTHINGS]
    return combined(limits), np.mean([limit.constants for limit in limits], axis=0)


def transition_with(sizes: list[SizeCurves], start: float, correction: Correction, smoothing: Smoothing) -> Limit:
    """Near beta_c, ratio(beta) = constant - (beta_c - beta) slope + correction, which is linear in beta_c."""
    beta = start
    for _ in range(MOST_STEPS):
        points = []
        for size in sizes:
            curves = [smooth(size, ratio, beta, smoothing) for ratio in size.ratios]
            slopes = np.array([curve.slope(beta)[0] for curve in curves])
            points.append(Point(size.side, np.array([curve.value(beta) for curve in curves]), -slopes))
        step = extrapolate(points, correction, TYPICAL_IN_RATIO)
        found = step._replace(value=beta + step.value)
        previous, beta = beta, float(np.clip(found.value, *shared_range(sizes)))
        if abs(beta - previous) < SETTLED * np.linalg.norm(step.response):
            break
    return found


def exponents(
    sizes: list[SizeCurves], beta_c: float, level: float, correction: Correction
) -> tuple[Fitted | None, Fitted | None]:
    """Return 1 / nu and 2 - eta, taken where the first ratio is at `level`. Either is None if the data cannot tell."""
    level = min([level, *(size.ratios[0, 0].max() for size in sizes)])  # A small size may not rise so far.
    slopes, powers = zip(*(growth(sizes, beta_c, level, each) for each in SMOOTHINGS), strict=True)

    def exponent(choices: tuple[list[Point], ...]) -> Fitted | None:
        noisy = {point.side for points in choices for point in points if not np.isfinite(point.replicates).all()}
        usable = [[point for point in points if point.side not in noisy] for points in choices]
        if len(usable[0]) < FEWEST_SIZES:
            return None
        return combined([extrapolate(points, correction, TYPICAL_IN_LOGARITHM) for points in usable])

    return exponent(slopes), exponent(powers)


@np.errstate(invalid="ignore", divide="ignore")  # Noise can turn a slope over.
def growth(
    sizes: list[SizeCurves], beta_c: float, level: float, smoothing: Smoothing
) -> tuple[list[Point], list[Point]]:
    """Return ln of the ratios' slopes, and of the power, where the first ratio of each size is at `level`."""
    slopes, powers = [], []
    for size in sizes:
        near = smooth(size, size.ratios[0], beta_c, smoothing).reaches(level)[0]
        centre = float(np.clip(np.nan_to_num(near, nan=beta_c), size.betas[0], size.betas[-1]))
        curves = [smooth(size, ratio, centre, smoothing) for ratio in size.ratios]
        betas, ln_side = curves[0].reaches(level), np.log(size.side)
        ln_slopes = np.log([curve.slope(betas) for curve in curves])
        slopes.append(Point(size.side, ln_slopes, np.full(len(curves), ln_side)))
        if size.ln_power is not None:
            ln_power = smooth(size, size.ln_power, centre, smoothing).value(betas)
            powers.append(Point(size.side, ln_power[None], np.array([ln_side])))
    return slopes, powers
