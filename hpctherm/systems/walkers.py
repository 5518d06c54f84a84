"""The store of replicas of a general system, and its walk under each method."""

import math
from typing import Any, NamedTuple

import numpy as np

from hpctherm.core import replicas
from hpctherm.simd.jit import inline, kernel
from hpctherm.systems.contract import Functions
from hpctherm.systems.ensembles import Canonical, admit
from hpctherm.systems.excursions import Excursions, is_time_for, make_excursion
from hpctherm.systems.hooks import call, lend
from hpctherm.systems.moves.step import AT_X, Position, Undefined, Walker, copy_into, step


class Thermostat(NamedTuple):
    betas: np.ndarray
    scales: np.ndarray
    tuning: np.ndarray  # One flag.
    hops: np.ndarray  # Whether each slot makes excursions.
    floor: float
    ceiling: float


class Walkers(NamedTuple):
    slots: int
    bond_energy: np.ndarray
    field_energy: np.ndarray
    states: np.ndarray  # [slot][coordinate]
    best: np.ndarray
    streams: np.ndarray  # [slot][4]
    functions: Functions
    move: Any
    has_slow_check: bool
    has_density: bool
    controls: np.ndarray
    checks: np.ndarray  # [slot][made, failed]
    proposal: np.ndarray
    gradients: np.ndarray
    fresh: np.ndarray
    observed: np.ndarray
    method: Any  # A Thermostat or a Ledger.
    excursions: Excursions | None
    excursion_counts: np.ndarray  # [slot][1][count] of the last round, or under Wang-Landau [group][cell][count].


@inline
def take_up(walkers: Walkers, slot: int) -> Walker:
    walkers.fresh[AT_X] = False
    x, y, stream = lend(walkers.states[slot]), lend(walkers.proposal), lend(walkers.streams[slot])
    controls, gradients = lend(walkers.controls), lend(walkers.gradients)
    return Walker(walkers.functions, x, y, stream, controls, gradients, walkers.fresh, walkers.checks[slot])


@inline
def position_of(walkers: Walkers, slot: int, ensemble: Any, cell: int, refreshing: bool) -> Position:
    x, terms = walkers.states[slot], (walkers.bond_energy[slot], walkers.field_energy[slot])
    if refreshing:
        summed = call(walkers.functions.energy, x)
        terms = summed if admit(ensemble, summed) == cell else terms
    return Position(terms, call(walkers.functions.log_density, x), cell)


@inline
def take_observables(functions: Functions, x: np.ndarray, observed: np.ndarray, culprit: np.ndarray) -> None:
    """Fill `observed`. If a value is not finite, `culprit` takes the state, for the error to show."""
    call(functions.observables, x, lend(observed))
    for value in observed:
        if not math.isfinite(value):
            copy_into(culprit, x)
            raise Undefined("observables")


@kernel
def sum_energies(functions: Functions, states: np.ndarray, out: np.ndarray) -> None:
    for slot in range(len(states)):
        out[0, slot], out[1, slot] = call(functions.energy, states[slot])


@kernel
def thermalise(walkers: Walkers, steps: int, refreshing: bool) -> None:
    heat = walkers.method
    for slot in range(walkers.slots):
        ensemble = Canonical(slot, heat.betas[slot], heat.scales[slot], heat.floor, heat.ceiling)
        walker, here = take_up(walkers, slot), position_of(walkers, slot, ensemble, slot, refreshing)
        for _ in range(steps):
            here, _ = step(walkers.move, walker, ensemble, here, heat.tuning[0], walkers.has_slow_check)
        walkers.bond_energy[slot], walkers.field_energy[slot] = here.terms


@kernel
def hop(walkers: Walkers, offer: int) -> None:
    """Offer an excursion to the slots that make them. Their counts are of this offer alone."""
    heat = walkers.method
    for slot in range(len(walkers.excursion_counts)):
        counts = walkers.excursion_counts[slot, 0]
        counts[:] = 0
        if heat.hops[slot] and is_time_for(walkers.excursions, offer):
            ensemble = Canonical(slot, heat.betas[slot], heat.scales[slot], heat.floor, heat.ceiling)
            here = position_of(walkers, slot, ensemble, slot, False)
            here, _ = make_excursion(walkers.excursions, take_up(walkers, slot), ensemble, here, counts)
            walkers.bond_energy[slot], walkers.field_energy[slot] = here.terms


def register_storage(store_class: type) -> None:
    """Give a store that has `states` and `best` the operations that only move configurations."""

    @replicas.keep.register(store_class)
    def keep(walkers: Any, slots: np.ndarray) -> None:
        for slot in slots:
            copy_into(walkers.best[slot], walkers.states[slot])

    @replicas.swap.register(store_class)
    def swap(walkers: Any, slots: np.ndarray, offset: int) -> None:
        for slot in slots:
            lower, upper = walkers.states[slot], walkers.states[slot + offset]
            for index in range(len(lower)):
                lower[index], upper[index] = upper[index], lower[index]

    @replicas.pack.register(store_class)
    def pack(walkers: Any, slots: np.ndarray, packed: np.ndarray) -> None:
        for index in range(len(slots)):
            state = walkers.states[slots[index]].view(np.uint8)
            copy_into(packed[index * len(state) : (index + 1) * len(state)], state)

    @replicas.unpack.register(store_class)
    def unpack(walkers: Any, slots: np.ndarray, packed: np.ndarray) -> None:
        for index in range(len(slots)):
            state = walkers.states[slots[index]].view(np.uint8)
            copy_into(state, packed[index * len(state) :])


register_storage(Walkers)
