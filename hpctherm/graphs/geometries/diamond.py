"""The diamond lattice: two face-centred cubic lattices, a quarter of the cube's diagonal apart."""

from hpctherm.graphs.cells import Cell
from hpctherm.graphs.geometries.fcc import VECTORS


def cell(axes: int) -> Cell:
    return Cell(VECTORS, basis=[[0, 0, 0], [1 / 4, 1 / 4, 1 / 4]])
