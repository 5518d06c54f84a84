"""The triangular lattice, as a square one with one of its diagonals."""


def refusal(shape: tuple[int, ...]) -> str | None:
    return None if len(shape) == 2 else "a triangular lattice has a shape of two sides"


def steps(shape: tuple[int, ...]) -> list[list[int]]:
    return [[1, 0], [0, 1], [1, 1]]
