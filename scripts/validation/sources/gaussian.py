"""A rotated, shifted and stretched Gaussian: E = offset + unit |y|^2 / 2, with y = matrix (x - centre)."""

import numpy as np

matrix = np.eye(2)
centre = np.zeros(2)
first = np.ones(2)  # Where the walk starts.
offset = 0.0
unit = 1.0
share = 0.0  # If positive, the energy is a pair, whose first term has this share of unit |y|^2 / 2.
reach = 0.0  # If positive, the domain is |y|^2 / 2 < reach.
warmth = 0.0  # If positive, the base density is exp(-|y|^2 / (2 warmth)).
walls = 0  # The energy is infinite if one of the first `walls` components of y is negative.
ln_mass = 0.0
has_gradient = False


def component(x, row):
    total = 0.0
    for column in range(len(x)):
        total += matrix[row, column] * (x[column] - centre[column])
    return total


def height(x):
    total = 0.0
    for row in range(len(x)):
        total += component(x, row) ** 2
    return total / 2


def is_excluded(x):
    lowest = 0.0
    for row in range(walls):
        lowest = min(lowest, component(x, row))
    return lowest < 0


def start():
    return first.copy()


def observables(x):
    return component(x, 0) ** 2, component(x, len(x) - 1)


if share:

    def energy(x):
        rise = unit * height(x)
        return share * rise, offset + (1 - share) * rise

else:

    def energy(x):
        return np.inf if is_excluded(x) else offset + unit * height(x)


if has_gradient:

    def gradient(x):
        slopes = np.zeros(len(x))
        for row in range(len(x)):
            along = unit * component(x, row)
            for column in range(len(x)):
                slopes[column] += along * matrix[row, column]
        return slopes


if reach:

    def in_domain(x):
        return height(x) < reach


if warmth:

    def log_density(x):
        return -height(x) / warmth


if reach or warmth:

    def log_volume():
        return ln_mass
