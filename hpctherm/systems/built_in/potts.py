"""The Potts model on a periodic hypercubic lattice: E = -(the number of bonds between equal colours)."""

import math

import numpy as np

shape = np.array([16, 16])
states = 10

GRID = np.arange(math.prod(shape), dtype=np.int32).reshape(shape)
SITES = GRID.size
AXES = [axis for axis, side in enumerate(shape) if side > 1]
NEIGHBOURS = (
    np.array([np.roll(GRID, step, axis).ravel() for axis in AXES for step in (1, -1)]).reshape(-1, SITES).T.copy()
)


def start() -> np.ndarray:
    return np.zeros(SITES, np.int8)


def energy(x: np.ndarray) -> float:
    equal = 0
    for site in range(SITES):
        for other in NEIGHBOURS[site]:
            equal += x[site] == x[other]
    return -equal / 2


def propose(x: np.ndarray, rng: np.random.Generator) -> tuple[tuple[int, int], int, float]:
    # The present colour may be drawn too: with two colours, always changing would make the walk periodic.
    site, colour, change = rng.integers(SITES), rng.integers(states), 0
    for index in range(NEIGHBOURS.shape[1]):
        other = x[NEIGHBOURS[site, index]]
        change += int(other == x[site]) - int(other == colour)
    return (site, colour), change, 0.0


def apply(x: np.ndarray, move: tuple[int, int]) -> None:
    x[move[0]] = move[1]


def log_volume() -> float:
    return SITES * math.log(states)
