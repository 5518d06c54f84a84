"""Lattices, from the Cartesian positions of their sites and the distances between them."""

import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

TRIANGLE = [[1, 0], [-1 / 2, math.sqrt(3) / 2]]
FACES = [[0, 1, 1], [1, 0, 1], [1, 1, 0]]
# The manual's cells: Cartesian vectors, and the basis in fractions of them.
CELLS = {
    "triangular": (TRIANGLE, [[0, 0]]),
    "honeycomb": (TRIANGLE, [[0, 0], [2 / 3, 1 / 3]]),
    "kagome": (TRIANGLE, [[0, 0], [1 / 2, 0], [1 / 2, 1 / 2]]),
    "bcc": ([[-1, 1, 1], [1, -1, 1], [1, 1, -1]], [[0, 0, 0]]),
    "fcc": (FACES, [[0, 0, 0]]),
    "diamond": (FACES, [[0, 0, 0], [1 / 4, 1 / 4, 1 / 4]]),
    "pyrochlore": (FACES, [[0, 0, 0], [1 / 2, 0, 0], [0, 1 / 2, 0], [0, 0, 1 / 2]]),
}
REACH = 3  # Cells. It is enough for the first few shells, unless the cell is very oblique.


class Step(NamedTuple):
    """A bond from a site of each cell to a site of the cell that lies `offset` further on."""

    source: int
    target: int
    offset: tuple

    @property
    def is_forward(self):
        """It holds for one of the two ends from which a bond can be seen."""
        return self < Step(self.target, self.source, tuple(-along for along in self.offset))


@dataclass
class Cell:
    vectors: np.ndarray
    basis: np.ndarray

    @classmethod
    def named(cls, geometry, axes):
        if geometry == "hypercubic":
            return cls(np.eye(axes), np.zeros((1, axes)))
        return cls(*(np.array(points, float) for points in CELLS[geometry]))

    def steps(self, reach):
        sites, offsets = range(len(self.basis)), itertools.product(range(-reach, reach + 1), repeat=len(self.vectors))
        return [step for step in itertools.starmap(Step, itertools.product(sites, sites, offsets)) if step.is_forward]

    def apart(self, step):
        """Return the bond's vector, in units of the lattice vectors."""
        return self.basis[step.target] - self.basis[step.source] + step.offset

    def shells(self, count):
        """Return the nearest distances, and the steps that have each."""
        steps = self.steps(REACH)
        distances = np.linalg.norm([self.apart(step) for step in steps] @ self.vectors, axis=1).round(9)
        nearest = np.unique(distances)[:count]
        return nearest, [[steps[each] for each in np.flatnonzero(distances == distance)] for distance in nearest]

    def positions(self, shape):
        """Sites are numbered by cell, in C order, and then within it."""
        return np.array([cell + site for cell in np.ndindex(*shape) for site in self.basis])

    def pairs(self, steps, shape, periodic):
        """Return the sites that these steps join. A short periodic side joins a pair twice, but no site to itself."""
        numbers = np.arange(math.prod(shape) * len(self.basis)).reshape(*shape, -1)
        found = []
        for cell, step in itertools.product(np.ndindex(*shape), steps):
            ahead = np.add(cell, step.offset)
            if np.all(periodic | (ahead % shape == ahead)):
                found.append(sorted([int(numbers[*cell, step.source]), int(numbers[*ahead % shape, step.target])]))
        return sorted((first, second) for first, second in found if first != second)


def hypercubic(shape, periodic=True):
    """Return the bonds of nearest neighbours, and the positions."""
    cell = Cell.named("hypercubic", len(shape))
    _, (steps,) = cell.shells(1)
    return np.array(cell.pairs(steps, shape, periodic)), cell.positions(shape)
