"""The body-centred cubic lattice, in its primitive cell."""

from hpctherm.graphs.cells import Cell


def cell(axes: int) -> Cell:
    return Cell([[-1, 1, 1], [1, -1, 1], [1, 1, -1]])
