"""The geometries of a lattice. Each module here is one, and a job names it by the name of its file.

A module defines `cell(axes)`, which returns its unit cell. `axes` is the number of sides in the job's shape, which
only a geometry that exists in several dimensions needs.
"""

import functools
import importlib
import pkgutil

from hpctherm.graphs.cells import Cell

NAMES = tuple(sorted(module.name for module in pkgutil.iter_modules(__path__)))


@functools.cache
def named(name: str, axes: int) -> Cell:
    return importlib.import_module(f"{__name__}.{name}").cell(axes)
