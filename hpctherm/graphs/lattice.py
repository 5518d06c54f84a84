"""Hypercubic and triangular lattices."""

import math

import numpy as np

from hpctherm.errors import InputError, require_memory
from hpctherm.graphs.ising import MAX_SPINS, Disorder, Ising

BYTES_PER_BOND = 100  # At the peak, while neighbour lists are built.


def lattice_bonds(shape: tuple[int, ...], periodic: bool = True, triangular: bool = False) -> np.ndarray:
    """Return the bonds, direction by direction. A periodic side of 2 joins its pairs twice."""
    size, steps = math.prod(shape), np.eye(len(shape), dtype=int).tolist() + [[1, 1]] * triangular
    require_memory(float(min(size, 10**99)) * len(steps) * BYTES_PER_BOND, f"model.shape = {list(shape)}")
    if size > MAX_SPINS:
        raise InputError(f"model.shape gives {size:,} sites; the limit is {MAX_SPINS:,}")
    sites, bonds = np.arange(size, dtype=np.uint32).reshape(shape), []
    for step in steps:
        inside = tuple(slice(None, -1 if along and not periodic else None) for along in step)
        ahead = np.roll(sites, np.negative(step), tuple(range(len(shape))))
        bonds.append(np.stack([sites[inside].ravel(), ahead[inside].ravel()], axis=1))
    pairs = np.concatenate(bonds)
    return pairs[pairs[:, 0] != pairs[:, 1]]


def lattice_model(bonds: np.ndarray, shape: tuple[int, ...], field: float, disorder: Disorder | None) -> Ising:
    couplings = disorder.draw(0, len(bonds)) if disorder else np.ones(len(bonds))
    return Ising(bonds, couplings, np.full(math.prod(shape), field + 0.0), shape=shape, disorder=disorder)
