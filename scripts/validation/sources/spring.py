"""Two springs, whose stiffness only a vectorised helper reads."""

import numba
import numpy as np

stiffness = 1.0


@numba.vectorize
def potential(x):
    return stiffness * x * x / 2


def start():
    return np.zeros(2)


def energy(x):
    return potential(x[0]) + potential(x[1])


def observables(x):
    return x[0] ** 2, x[1]
