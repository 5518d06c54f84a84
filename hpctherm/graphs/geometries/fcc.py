"""The face-centred cubic lattice, in its primitive cell."""

from hpctherm.graphs.cells import Cell

VECTORS = [[0, 1, 1], [1, 0, 1], [1, 1, 0]]


def cell(axes: int) -> Cell:
    return Cell(VECTORS)
