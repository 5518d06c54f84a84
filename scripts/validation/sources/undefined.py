"""A bowl whose energy is NaN beyond x[0] = edge."""

import numpy as np

edge = 1.0


def start():
    return np.zeros(2)


def energy(x):
    return (x[0] ** 2 + x[1] ** 2) / 2 + 0 * np.sqrt(edge - x[0])
