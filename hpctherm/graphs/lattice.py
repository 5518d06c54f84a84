"""The bonds of a lattice of unit cells."""

import math
from collections.abc import Sequence

import numpy as np

from hpctherm.graphs.cells import Cell, Step
from hpctherm.graphs.distributions import Distribution
from hpctherm.graphs.wiring import Group, Wiring, require_room


def lattice(
    cell: Cell, shape: tuple[int, ...], periodic: Sequence[bool], couplings: list[tuple[Step, Distribution]]
) -> Wiring:
    """Repeat each bond of the cell, unless its coupling is zero. A periodic side of 2 joins its pairs twice."""
    couplings = [(step, distribution) for step, distribution in couplings if distribution.reach]
    per_cell = len(cell.basis)
    size = math.prod(shape) * per_cell
    require_room(size, max(len(couplings) / per_cell, 1), "shape", list(shape))
    sites = np.arange(size, dtype=np.uint32).reshape(*shape, per_cell)
    bonds = [repeated(step, sites, periodic) for step, _ in couplings]
    groups = [Group(distribution, len(pairs)) for (_, distribution), pairs in zip(couplings, bonds, strict=True)]
    basis = cell.basis if cell.basis.any() else None
    return Wiring(size, np.concatenate([np.zeros((0, 2), np.uint32), *bonds]), merged(groups), shape, basis)


def repeated(step: Step, sites: np.ndarray, periodic: Sequence[bool]) -> np.ndarray:
    """Return the pairs that one bond of the cell joins. A site's bond to itself is a constant, and is left out."""
    ahead = sites[..., step.target]
    for axis in np.flatnonzero(step.offset).tolist():
        ahead = np.roll(ahead, -step.offset[axis], axis)
    inside = tuple(
        slice(None) if wraps else staying_inside(along) for along, wraps in zip(step.offset, periodic, strict=True)
    )
    pairs = np.stack([sites[..., step.source][inside], ahead[inside]], axis=-1).reshape(-1, 2)
    # If one site is joined to itself, all are.
    return pairs[:0] if np.any(pairs[:1, 0] == pairs[:1, 1]) else pairs


def staying_inside(along: int) -> slice:
    """Return the positions on an open side from which a step of this length does not leave it."""
    return slice(None, -along) if along > 0 else slice(-along, None)


def merged(groups: list[Group]) -> list[Group]:
    """Join neighbouring groups of one distribution, which are then drawn at once."""
    joined: list[Group] = []
    for couplings, bonds in groups:
        if joined and joined[-1].couplings is couplings:
            bonds += joined.pop().bonds
        joined.append(Group(couplings, bonds))
    return joined
