"""The chain, the square lattice, the cubic lattice and so on: a bond along each axis."""

import numpy as np


def refusal(shape: tuple[int, ...]) -> str | None:
    return None


def steps(shape: tuple[int, ...]) -> list[list[int]]:
    return np.eye(len(shape), dtype=int).tolist()
