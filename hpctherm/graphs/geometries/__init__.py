"""The geometries of a lattice. Each module here is one, and a job names it by the name of its file.

A module defines two functions of the shape:
`steps` gives the vectors from a site to half of its neighbours, so that each bond is listed once, and
`refusal` says why the geometry cannot have that shape, or gives None.
"""

import importlib
import pkgutil
from types import ModuleType

NAMES = tuple(sorted(module.name for module in pkgutil.iter_modules(__path__)))


def named(name: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{name}")
