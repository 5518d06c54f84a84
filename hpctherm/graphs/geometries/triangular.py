"""The triangular lattice. Its vectors are 120 degrees apart, so the third direction of its bonds is their sum."""

from hpctherm.graphs.cells import Cell

VECTORS = [[1.0, 0.0], [-1 / 2, 3**0.5 / 2]]


def cell(axes: int) -> Cell:
    return Cell(VECTORS)
