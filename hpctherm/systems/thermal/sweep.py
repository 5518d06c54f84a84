"""A sweep of a block of a general system's replicas."""

from typing import NamedTuple

import numpy as np

from hpctherm.core.replicas import REFRESH, is_due
from hpctherm.simd import binding
from hpctherm.systems.walkers import Walkers, hop, register_storage, thermalise


class Points(NamedTuple):
    """The replicas, as the rounds see them. Their type does not depend on the system's functions or moves."""

    slots: int
    bond_energy: np.ndarray
    field_energy: np.ndarray
    states: np.ndarray
    best: np.ndarray


register_storage(Points)


@binding.run.register(Walkers)
def sweep(walkers: Walkers, sweeps: int, done: int) -> None:
    thermalise(walkers, sweeps * walkers.states.shape[1], is_due(REFRESH, sweeps, done))
    hop(walkers, done // sweeps)
