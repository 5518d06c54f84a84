"""The pyrochlore lattice: tetrahedra that share their corners. A cell holds one."""

from hpctherm.graphs.cells import Cell
from hpctherm.graphs.geometries.fcc import VECTORS


def cell(axes: int) -> Cell:
    return Cell(VECTORS, basis=[[0, 0, 0], [1 / 2, 0, 0], [0, 1 / 2, 0], [0, 0, 1 / 2]])
