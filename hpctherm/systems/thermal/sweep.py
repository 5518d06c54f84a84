"""A sweep of a block of a general system's replicas."""

from typing import NamedTuple

import numpy as np

from hpctherm.core.replicas import REFRESH, is_due
from hpctherm.simd import binding
from hpctherm.systems.excursions import offer_excursion
from hpctherm.systems.walkers import Walkers, register_storage, take_up, thermalise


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
    for slot in range(len(walkers.excursion_counts)):
        if walkers.method.betas[slot] == 0:  # Only there does a replica follow the base density.
            walkers.excursion_counts[slot, 0] = 0
            offer_excursion(walkers.excursions, take_up(walkers, slot), slot, walkers.excursion_counts[slot, 0])
