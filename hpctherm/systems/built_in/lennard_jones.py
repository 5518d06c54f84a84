"""A Lennard-Jones cluster, U = 4 sum (r^-12 - r^-6), with every atom within `radius` of the origin."""

import math

import numpy as np

atoms = 13
radius = 2.5

Move = tuple[int, float, float, float]


def start() -> np.ndarray:
    """Take the innermost sites of a face-centred cubic lattice, squeezed if they do not fit."""
    side = math.ceil(atoms ** (1 / 3))
    grid = np.indices((2 * side + 1,) * 3).reshape(3, -1).T - side
    sites = grid[grid.sum(axis=1) % 2 == 0]
    sites = sites[np.argsort(np.sum(sites**2, axis=1), kind="stable")[:atoms]]
    return sites * min(2 ** (1 / 6) / math.sqrt(2), 0.99 * radius / np.linalg.norm(sites[-1]))


def pair(x: np.ndarray, other: int, a: float, b: float, c: float) -> float:
    inverse = 1 / ((x[other, 0] - a) ** 2 + (x[other, 1] - b) ** 2 + (x[other, 2] - c) ** 2)
    sixth = inverse * inverse * inverse
    return 4 * sixth * (sixth - 1)


def energy(x: np.ndarray) -> float:
    total = 0.0
    for atom in range(atoms):
        for other in range(atom):
            total += pair(x, other, x[atom, 0], x[atom, 1], x[atom, 2])
    return total


def propose(x: np.ndarray, rng: np.random.Generator, step: float) -> tuple[Move, float, float]:
    atom, reach = rng.integers(atoms), min(step, radius)
    a = x[atom, 0] + reach * (2 * rng.random() - 1)
    b = x[atom, 1] + reach * (2 * rng.random() - 1)
    c = x[atom, 2] + reach * (2 * rng.random() - 1)
    if a * a + b * b + c * c > radius * radius:
        return (atom, a, b, c), math.inf, 0.0
    change = 0.0
    for other in range(atoms):
        if other != atom:
            change += pair(x, other, a, b, c) - pair(x, other, x[atom, 0], x[atom, 1], x[atom, 2])
    return (atom, a, b, c), change, 0.0


def apply(x: np.ndarray, move: Move) -> None:
    atom = move[0]
    x[atom, 0], x[atom, 1], x[atom, 2] = move[1:]


def log_volume() -> float:
    return atoms * math.log(4 / 3 * math.pi * radius**3)
