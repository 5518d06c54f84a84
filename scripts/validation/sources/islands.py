"""Two bowls in a box, with infinite energy between them. The walk starts in the smaller."""

import numpy as np

dimension = 2
side = 6.0  # The box runs from -side to side, and the bowls are centred at -side / 2 and side / 2 on the first axis.
radius = 0.5  # Of the smaller bowl. That of the larger is 1.
lift = 0.0  # The energy of the larger bowl's bottom.


def start():
    x = np.zeros(dimension)
    x[0] = -side / 2
    return x


def in_domain(x):
    return -side < x.min() and x.max() < side


def log_volume():
    return dimension * np.log(2 * side)


def energy(x):
    square = (abs(x[0]) - side / 2) ** 2
    for index in range(1, len(x)):
        square += x[index] ** 2
    height = lift + square if x[0] > 0 else square / radius**2
    return height if height < 1 else np.inf


def observables(x):
    return 1.0 if x[0] > 0 else 0.0
