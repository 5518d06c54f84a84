"""Wells with known volumes, on the domain U < 1.

single: U = |x|^2. anisotropic: U = sum i x_i^2. double: U = (x_1^2 - 1/2)^2 + the other squares.
separate: U = min(|x + z|^2, 0.05 + sum a_i (x_i - z_i)^2), with z = (2, 0, ...) and a from 0.5 to 1.2.
"""

import math

import numpy as np
from scipy import integrate, special

dimension = 10
form = "single"
temperature = 0.0  # If positive, the base density is exp(-U / temperature).

DOUBLE, SEPARATE = form == "double", form == "separate"
STIFFNESS = np.arange(1.0, dimension + 1) if form == "anisotropic" else np.ones(dimension)
SECOND_STIFFNESS = np.linspace(0.5, 1.2, dimension)
CENTRE = np.eye(dimension)[0] * (2.0 if SEPARATE else math.sqrt(0.5) if DOUBLE else 0.0)
OFFSET = 0.05


def first_well(x: np.ndarray) -> float:
    total = (x[0] ** 2 - 0.5) ** 2 if DOUBLE else (x[0] + CENTRE[0]) ** 2
    for i in range(1, dimension):
        total += STIFFNESS[i] * x[i] ** 2
    return total


def second_well(x: np.ndarray) -> float:
    total = OFFSET
    for i in range(dimension):
        total += SECOND_STIFFNESS[i] * (x[i] - CENTRE[i]) ** 2
    return total


def start() -> np.ndarray:
    return -CENTRE


def energy(x: np.ndarray) -> float:
    return min(first_well(x), second_well(x)) if SEPARATE else first_well(x)


def gradient(x: np.ndarray) -> np.ndarray:
    if SEPARATE and second_well(x) < first_well(x):
        return 2 * SECOND_STIFFNESS * (x - CENTRE)
    slopes = 2 * STIFFNESS * x
    slopes[0] = 4 * x[0] * (x[0] ** 2 - 0.5) if DOUBLE else 2 * (x[0] + CENTRE[0])
    return slopes


def in_domain(x: np.ndarray) -> bool:
    return energy(x) < 1


def volume(top: float) -> float:
    """Return ln of the volume of U < top."""
    half = dimension / 2
    ball = half * math.log(math.pi) - math.lgamma(half + 1)
    if DOUBLE:
        reach = [math.sqrt(max(0.5 + sign * math.sqrt(top), 0)) for sign in (-1, 1)]
        slab = integrate.quad(lambda s: abs(top - (s * s - 0.5) ** 2) ** (half - 0.5), *reach, epsabs=0)[0]
        return (half - 0.5) * math.log(math.pi) - math.lgamma(half + 0.5) + math.log(2 * slab)
    first = ball + half * math.log(top) - np.log(STIFFNESS).sum() / 2
    if SEPARATE and top > OFFSET:
        return np.logaddexp(first, ball + half * math.log(top - OFFSET) - np.log(SECOND_STIFFNESS).sum() / 2)
    return first


if not temperature:

    def log_volume() -> float:
        return volume(1.0)

else:

    def log_density(x: np.ndarray) -> float:
        return -energy(x) / temperature

    if not (DOUBLE or SEPARATE):

        def log_volume() -> float:
            half, beta = dimension / 2, 1 / temperature
            if beta < 500:  # Kummer's series does not underflow where the incomplete gamma function does.
                return volume(1.0) - beta + math.log(special.hyp1f1(1, half + 1, beta))
            return volume(temperature) + math.lgamma(half + 1) + math.log(special.gammainc(half, beta))


if DOUBLE or SEPARATE:

    def minima() -> np.ndarray:
        return np.stack([-CENTRE, CENTRE])

    def observables(x: np.ndarray) -> bool:
        """Whether x is in the second basin."""
        return x[0] > 0
