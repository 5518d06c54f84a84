"""A unit cell, and its bonds: shell by shell, and within a shell direction by direction."""

import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from hpctherm.errors import InputError

# The next two are in units of the shortest distance. Numbers that were typed with three digits, such as 0.866 and
# 0.333, stay within the first. Between the two, a rounding cannot be told from a distortion that was meant.
SAME_DISTANCE = 0.003
DISTINCT_DISTANCE = 0.02
SAME_DIRECTION = 0.005  # In each component of a direction whose largest is 1.
COINCIDENT = 1e-6  # In fractions of the cell.
FLATTEST = 1e-6  # The volume of a cell whose vectors are scaled to a length of 1.
GROWTH = 1.2  # Of the radius of the search. In 16 dimensions, that is 18 times the volume.
MAX_CANDIDATES = 3 * 10**7  # Coordinates that the search may hold.
MAX_STEPS = 20_000  # Bonds of one cell.


class Step(NamedTuple):
    """A bond from a site of each cell to a site of the cell that lies `offset` further on."""

    source: int
    target: int
    offset: Sequence[int]


class Direction(NamedTuple):
    """The bonds of one shell that are parallel."""

    along: np.ndarray  # In units of the lattice vectors.
    steps: list[Step]

    def __str__(self) -> str:
        return f"({', '.join(f'{each:.3g}' for each in self.along)})"


class Cell:
    def __init__(
        self,
        vectors: Iterable[Iterable[float]],
        basis: Iterable[Iterable[float]] | None = None,
        bonds: Sequence[Sequence[Step]] | None = None,
    ) -> None:
        """Take Cartesian vectors, and sites in fractions of them. Without `bonds` [shell][bond], distances decide."""
        rows = [list(vector) for vector in vectors]
        self.axes = len(rows)
        sites = [[0.0] * self.axes] if basis is None else [list(site) for site in basis]
        for name, points in ("lattice vector", rows), ("site of the basis", sites):
            for point in points:
                if len(point) != self.axes:
                    raise InputError(
                        f"a cell with {self.axes} vectors needs {self.axes} numbers for each {name}, not {point}"
                    )
        self.vectors, self.basis, self.bonds = np.array(rows, float), np.array(sites, float), bonds
        self.refuse_degenerate()
        self.refuse_bad_bonds()
        self.shells = functools.cache(self.find_shells)

    def refuse_degenerate(self) -> None:
        lengths = np.linalg.norm(self.vectors, axis=1, keepdims=True)
        if not lengths.all() or abs(np.linalg.det(self.vectors / lengths)) < FLATTEST:
            raise InputError("the cell has no volume: its vectors are not linearly independent")
        for site, position in enumerate(self.basis):
            apart = self.basis[:site] - position
            for other in np.flatnonzero(np.abs(apart - np.round(apart)).max(axis=1) < COINCIDENT):
                raise InputError(f"sites {other} and {site} of the basis coincide, or do so a whole cell apart")

    def refuse_bad_bonds(self) -> None:
        seen = set()
        for source, target, offset in (step for shell in self.bonds or [] for step in shell):
            bond = f"the bond of sites [{source}, {target}] with the offset {list(offset)}"
            if max(source, target) >= len(self.basis):
                raise InputError(f"{bond} names a site that the basis lacks; they run from 0 to {len(self.basis) - 1}")
            if len(offset) != self.axes:
                raise InputError(f"{bond} needs an offset of {self.axes} numbers, one for each lattice vector")
            if source == target and not any(offset):
                raise InputError(f"{bond} joins a site to itself")
            if (source, target, *offset) in seen:
                raise InputError(f"{bond} is listed twice; give each bond once, from either end")
            seen |= {(source, target, *offset), (target, source, *(-along for along in offset))}

    def find_shells(self, count: int) -> list[list[Direction]]:
        """Return the directions of the first shells. A cell with bonds of its own gives all that it has."""
        return [self.directions(shell) for shell in self.bonds or self.nearest(count)]

    def nearest(self, count: int) -> list[list[Step]]:
        """Widen a search until it holds these shells, and shows that a gap follows the last."""
        radius = np.linalg.norm(self.vectors, axis=1).min() / len(self.basis)
        while True:
            radius *= GROWTH
            steps, distances = self.within(radius)
            if not len(steps):
                continue
            gaps = np.diff(distances, append=radius) / distances[0]
            ends = np.flatnonzero(gaps > SAME_DISTANCE)[:count]
            if len(ends) == count and radius - distances[ends[-1]] > DISTINCT_DISTANCE * distances[0]:
                break
        for end in ends[gaps[ends] < DISTINCT_DISTANCE]:
            raise InputError(
                f"neighbours lie at distances of {distances[end]:.5g} and {distances[end + 1]:.5g}, which may or may "
                "not be meant as one shell; give the cell with more digits, or list its bonds"
            )
        if ends[-1] >= MAX_STEPS:
            raise InputError(f"these shells give a cell {ends[-1] + 1:,} bonds; the limit is {MAX_STEPS:,}")
        shells = [shell.tolist() for shell in np.split(steps, ends + 1)[:count]]
        return [self.in_order([Step(source, target, offset) for source, target, *offset in shell]) for shell in shells]

    def within(self, radius: float) -> tuple[np.ndarray, np.ndarray]:
        """Return each bond up to a length once, as rows of (source, target, *offset), and the lengths, which ascend.

        This is the enumeration of Fincke and Pohst. In axes that make the vectors a triangular matrix, the offsets
        can be chosen from the last to the first, and each choice limits the next.
        """
        triangle = np.linalg.qr(self.vectors.T).R
        ends = np.stack(np.triu_indices(len(self.basis)), axis=1)
        apart = self.basis[ends[:, 1]] - self.basis[ends[:, 0]]
        for axis in reversed(range(self.axes)):
            used = np.sum((apart @ triangle[axis + 1 :].T) ** 2, axis=1)
            centre = -(apart @ triangle[axis]) / triangle[axis, axis]
            room = np.sqrt(np.maximum(radius**2 - used, 0)) / abs(triangle[axis, axis])
            lowest = np.ceil(centre - room)
            choices = np.floor(centre + room) - lowest + 1
            if choices.sum() * self.axes > MAX_CANDIDATES:
                raise InputError("there are too many neighbours to search; ask for fewer shells, or list the bonds")
            parent = np.repeat(np.arange(len(ends)), choices.astype(int))
            ends, apart = ends[parent], apart[parent]
            apart[:, axis] += lowest[parent] + np.arange(len(parent)) - np.searchsorted(parent, parent)
        offsets = np.round(apart - self.basis[ends[:, 1]] + self.basis[ends[:, 0]]).astype(int)
        # A site and its own image are found from both ends, and a site is found beside itself.
        once = (ends[:, 0] != ends[:, 1]) | (leading(offsets) > 0)
        distances = np.linalg.norm(apart[once] @ self.vectors, axis=1)
        order = np.argsort(distances)
        return np.hstack([ends, offsets])[once][order], distances[order]

    def along(self, steps: Sequence[Step]) -> np.ndarray:
        """Return the direction of each bond, with a largest component of +-1 and a first one that is positive."""
        apart = np.array([self.basis[target] - self.basis[source] + offset for source, target, offset in steps])
        apart /= np.abs(apart).max(axis=1, keepdims=True)
        apart[np.abs(apart) < SAME_DIRECTION] = 0
        return apart * np.sign(leading(apart))[:, None] + 0.0

    def in_order(self, steps: list[Step]) -> list[Step]:
        """Put the axes first, and then the diagonals. This order decides which random coupling a bond gets."""
        along = np.round(self.along(steps), 2)
        keys = [(np.count_nonzero(each), (each == 0).tolist(), (-each).tolist()) for each in along]
        return [step for _, step in sorted(zip(keys, steps, strict=True))]

    def directions(self, steps: Sequence[Step]) -> list[Direction]:
        along, found = self.along(steps), []
        waiting = np.arange(len(steps))
        while len(waiting):
            is_parallel = np.abs(along[waiting] - along[waiting[0]]).max(axis=1) < SAME_DIRECTION
            found.append(Direction(along[waiting[0]], [steps[each] for each in waiting[is_parallel]]))
            waiting = waiting[~is_parallel]
        return found


def leading(rows: np.ndarray) -> np.ndarray:
    """Return the first entry of each row that is not zero, or zero if there is none."""
    return rows[np.arange(len(rows)), np.argmax(rows != 0, axis=1)]
