"""The bonds of a lattice, in any of the geometries."""

import math

import numpy as np

from hpctherm.errors import InputError, require_memory
from hpctherm.graphs import geometries
from hpctherm.graphs.ising import MAX_SPINS, Disorder, Ising

BYTES_PER_BOND = 100  # At the peak, while neighbour lists are built.
LARGEST_COUNTED = 10**99  # Sites. A far larger number would overflow a float.


def lattice_bonds(shape: tuple[int, ...], periodic: bool = True, geometry: str = "hypercubic") -> np.ndarray:
    """Return the bonds, direction by direction. A periodic side of 2 joins its pairs twice."""
    size = math.prod(shape)
    steps = geometries.named(geometry).steps(shape)
    require_memory(float(min(size, LARGEST_COUNTED)) * len(steps) * BYTES_PER_BOND, f"model.shape = {list(shape)}")
    if size > MAX_SPINS:
        raise InputError(f"model.shape gives {size:,} sites; the limit is {MAX_SPINS:,}")
    sites = np.arange(size, dtype=np.uint32).reshape(shape)
    bonds = []
    for step in steps:
        inside = tuple(slice(None) if periodic else staying_inside(along) for along in step)
        ahead = np.roll(sites, np.negative(step), tuple(range(len(shape))))
        bonds.append(np.stack([sites[inside].ravel(), ahead[inside].ravel()], axis=1))
    pairs = np.concatenate(bonds)
    return pairs[pairs[:, 0] != pairs[:, 1]]


def staying_inside(along: int) -> slice:
    """Return the positions on an open side from which a step of this length does not leave it."""
    return slice(None, -along) if along > 0 else slice(-along, None)


def lattice_model(bonds: np.ndarray, shape: tuple[int, ...], field: float, disorder: Disorder | None) -> Ising:
    couplings = disorder.draw(0, len(bonds)) if disorder else np.ones(len(bonds))
    return Ising(bonds, couplings, np.full(math.prod(shape), field + 0.0), shape=shape, disorder=disorder)
