import math

import numpy as np

dimension = 10  # [model.parameters] may replace it.


def start():
    return np.zeros(dimension)


def energy(x):
    return np.sum(x * x)


def gradient(x):
    return 2 * x


def in_domain(x):
    return np.sum(x * x) < 1


def observables(x):
    return x[0] ** 2, math.cos(x[1])


def log_volume():
    return dimension / 2 * math.log(math.pi) - math.lgamma(dimension / 2 + 1)
