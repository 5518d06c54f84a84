"""The honeycomb lattice: two triangular lattices, each at the centres of triangles of the other."""

from hpctherm.graphs.cells import Cell
from hpctherm.graphs.geometries.triangular import VECTORS


def cell(axes: int) -> Cell:
    return Cell(VECTORS, basis=[[0, 0], [2 / 3, 1 / 3]])
