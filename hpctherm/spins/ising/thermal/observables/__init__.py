"""What is measured of Ising replicas. Each module here has an `observable(spins, copies)`, which may return None."""

import importlib
import pkgutil

from hpctherm.methods.tempering.family import Observable
from hpctherm.spins.ising.family import SpinFamily


def observables_of(spins: SpinFamily, copies: int) -> list[Observable]:
    modules = [importlib.import_module(found.name) for found in pkgutil.iter_modules(__path__, f"{__name__}.")]
    offered = [module.observable(spins, copies) for module in modules]
    return sorted(filter(None, offered), key=lambda observable: observable.rows[0].is_costly)
