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
    from hpctherm.runtime.run import run as run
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
    "runtime.run": ["run"],
    "storage.result": ["Result", "load"],
}
__all__ = [name for names in HOMES.values() for name in names]


def __getattr__(name: str) -> Any:
    for module, names in HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"hpctherm.{module}"), name)
    raise AttributeError(f"module 'hpctherm' has no attribute {name!r}")
