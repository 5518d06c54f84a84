"""The kagome lattice: triangles that share their corners. A cell holds one that points up."""

from hpctherm.graphs.cells import Cell
from hpctherm.graphs.geometries.triangular import VECTORS


def cell(axes: int) -> Cell:
    return Cell(VECTORS, basis=[[0, 0], [1 / 2, 0], [1 / 2, 1 / 2]])
