"""The chain, the square lattice, the cubic lattice and so on."""

import numpy as np

from hpctherm.graphs.cells import Cell


def cell(axes: int) -> Cell:
    return Cell(np.eye(axes))
