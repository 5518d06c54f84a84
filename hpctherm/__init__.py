"""Parallel tempering and Wang-Landau sampling under MPI."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hpctherm.errors import HpcthermError as HpcthermError
    from hpctherm.errors import InputError as InputError
    from hpctherm.job import Checkpoint as Checkpoint
    from hpctherm.job import InstanceFile as InstanceFile
    from hpctherm.job import Job as Job
    from hpctherm.job import Lattice as Lattice
    from hpctherm.job import LennardJones as LennardJones
    from hpctherm.job import Potts as Potts
    from hpctherm.job import PythonFile as PythonFile
    from hpctherm.job import Tempering as Tempering
    from hpctherm.job import WangLandau as WangLandau
    from hpctherm.job import Well as Well
    from hpctherm.models.ising import Ising as Ising
    from hpctherm.report.figures import figures as figures
    from hpctherm.report.study import crossings as crossings
    from hpctherm.report.study import merge as merge
    from hpctherm.runtime.run import model as model
    from hpctherm.runtime.run import run as run
    from hpctherm.runtime.solve import Solution as Solution
    from hpctherm.runtime.solve import solve as solve
    from hpctherm.storage.result import Result as Result
    from hpctherm.storage.result import load as load

# Imported on first use, so that the command line answers, and catches signals, before numba has loaded.
HOMES = {
    "errors": ["HpcthermError", "InputError"],
    "job": [
        *("Checkpoint", "Job", "Tempering", "WangLandau"),
        *("InstanceFile", "Lattice", "LennardJones", "Potts", "PythonFile", "Well"),
    ],
    "models.ising": ["Ising"],
    "report.figures": ["figures"],
    "report.study": ["crossings", "merge"],
    "runtime.run": ["model", "run"],
    "runtime.solve": ["Solution", "solve"],
    "storage.result": ["Result", "load"],
}
__all__ = [name for names in HOMES.values() for name in names]


def __getattr__(name: str) -> Any:
    for module, names in HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"hpctherm.{module}"), name)
    raise AttributeError(f"module 'hpctherm' has no attribute {name!r}")
