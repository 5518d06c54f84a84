"""The limit of large sizes, from a fit that allows for the leading correction to scaling.

Some quantities are known for each size L, and each follows

    value(L) = constant + limit * basis(L) + amplitude * L^-omega.

`limit` is shared, and is what is wanted. The rest belongs to each quantity. Data seldom fix omega, or say from which
size on this form holds, so every choice is fitted, and the fits are averaged with the weights of Akaike's criterion.
"""

import itertools
from typing import NamedTuple

import numpy as np

from hpctherm.analysis.scaling_noise import deviations

FEWEST_SIZES = 3  # Two sizes fit any limit with some amplitude.
TRUSTED_CORRELATION = 0.9  # Of the measured one. In full, it would magnify what the form leaves out.
SLACK = 2  # Typical amplitudes. Held more tightly, the fit falls short of the square lattice's drift.
WIDTH_STEPS = 4  # Fits in which the bound on an amplitude settles.


class Correction(NamedTuple):
    """What is assumed of the leading correction."""

    omegas: tuple[float, ...]  # Each is taken to be as likely as the others.
    small_side: float  # The size at which corrections have their typical amplitudes.


class Point(NamedTuple):
    """The quantities of one size."""

    side: float
    replicates: np.ndarray  # [quantity][replicate]
    basis: np.ndarray  # [quantity]


class Limit(NamedTuple):
    value: float
    response: np.ndarray  # [size][replicate], joined: how the limit moves with each independent source of noise.
    drift: float  # The error from what the data leave open of the correction.
    constants: np.ndarray  # [quantity]
    misfit: float  # Chi-squared for each degree of freedom, averaged over the fits.


class Fit(NamedTuple):
    parameters: np.ndarray  # The limit, each constant, and each amplitude.
    response: np.ndarray
    leeway: np.ndarray  # [quantity]: how the limit moves with each amplitude that the data do not fix.
    chi_squared: float
    freedom: int


class Whitened(NamedTuple):
    """One size's quantities, and the matrix that makes their errors independent and of unit size."""

    point: Point
    matrix: np.ndarray
    noise: np.ndarray  # [quantity][source], after that matrix.


def whitened(point: Point) -> Whitened:
    noise, identity = deviations(point.replicates.T).T, np.eye(len(point.basis))
    covariance = noise @ noise.T * (identity + TRUSTED_CORRELATION * (1 - identity))
    matrix = np.linalg.inv(np.linalg.cholesky(covariance))
    return Whitened(point, matrix, matrix @ noise)


def fit(sizes: list[Whitened], dropped: int, omegas: np.ndarray, small_side: float, typical: float) -> Fit:
    """Fit without the `dropped` smallest sizes, by generalised least squares.

    Each amplitude also counts as measured to be 0 +- SLACK * typical. That matters only if the data cannot fix it,
    and it gives way where they show a larger one.
    """
    count = len(omegas)
    identity = np.eye(count)
    kept = sizes[dropped:]
    rows = [
        matrix @ np.column_stack([point.basis, identity, np.diag((point.side / small_side) ** -omegas)])
        for point, matrix, _ in kept
    ]
    measured = np.concatenate([*(matrix @ point.replicates[:, 0] for point, matrix, _ in kept), np.zeros(count)])
    widths = np.full(count, 2 * SLACK * typical)
    for _ in range(WIDTH_STEPS):
        design = np.vstack([*rows, np.column_stack([np.zeros((count, count + 1)), identity / widths])])
        units = np.linalg.norm(design, axis=0)
        solver = np.linalg.pinv(design / units) / units[:, None]
        parameters = solver @ measured
        widths = np.maximum(np.abs(parameters[-count:]), SLACK * typical)
    shares = np.vstack([np.zeros((dropped, count)), solver[0].reshape(-1, count)])
    response = np.concatenate([share @ size.noise for share, size in zip(shares[:-1], sizes, strict=True)])
    chi_squared = float(np.sum((design @ parameters - measured) ** 2))
    return Fit(parameters, response, shares[-1] / SLACK, chi_squared, count * (len(kept) - 1) - 1)


def extrapolate(points: list[Point], correction: Correction, typical: float) -> Limit:
    """Take sizes from small to large, and the typical amplitude of a correction to these quantities."""
    count = len(points[0].basis)
    sizes = [whitened(point) for point in points]
    fits, penalties = [], []
    for dropped in range(len(points) - FEWEST_SIZES + 1):
        for omegas in itertools.product(correction.omegas, repeat=count):
            fits.append(fit(sizes, dropped, np.array(omegas), correction.small_side, typical))
            penalties.append(fits[-1].chi_squared / 2 + count * dropped)  # A dropped value costs as a parameter does.
    weights = np.exp(min(penalties) - np.array(penalties))
    weights /= weights.sum()
    parameters, responses, leeways, chi_squared, freedom = map(np.array, zip(*fits, strict=True))
    mean, response, misfit = weights @ parameters, weights @ responses, weights @ (chi_squared / freedom)
    spread = weights @ (parameters[:, 0] - mean[0]) ** 2
    # Where even the best form fits badly, the data stray from it by more than their errors, and so may the limit.
    drift = np.sqrt(spread + np.sum((weights @ leeways) ** 2) + np.sum(response**2) * max(misfit - 1, 0))
    return Limit(float(mean[0]), response, float(drift), mean[1 : count + 1], float(misfit))
