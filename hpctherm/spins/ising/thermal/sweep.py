"""A heat-bath sweep of a block of Ising replicas, by whichever kernel the job chose."""

from typing import Any, NamedTuple

import numpy as np

from hpctherm.core.replicas import REFRESH, is_due
from hpctherm.simd import binding
from hpctherm.simd.jit import generic, inline
from hpctherm.simd.vector import put
from hpctherm.spins.ising.lanes import sweep_lanes
from hpctherm.spins.ising.storage import follow_swap, register_storage, sum_bonds, sum_fields
from hpctherm.spins.ising.thermal.bits import Bits, sweep_bits
from hpctherm.spins.ising.thermal.clusters import Clusters, flip_clusters
from hpctherm.spins.ising.thermal.dense import Dense, swap_fields, sweep_dense
from hpctherm.spins.ising.thermal.transposed import BySample, sum_transposed, sweep_transposed


class Spins(NamedTuple):
    """The replicas, as the rounds see them."""

    slots: int
    bond_energy: np.ndarray
    field_energy: np.ndarray
    words: np.ndarray
    best: np.ndarray
    masks: np.ndarray
    model: Dense | None  # Only a dense sweep remembers anything of the slots.


register_storage(Spins)
follow_swap.register(Dense)(swap_fields)


class Sweeper(NamedTuple):
    """What a sweep needs. Its type differs from job to job, so the rounds reach it through a `Bound`."""

    slots: int
    bond_energy: np.ndarray
    field_energy: np.ndarray
    words: np.ndarray
    bonds: np.ndarray
    couplings: np.ndarray  # float64: [bond], or [bond][64] where lanes hold different samples.
    fields: np.ndarray  # Likewise; empty if there are none.
    model: Any  # Lanes, Bits, Dense or BySample.
    rule: Any  # Logistic or Table.
    clusters: Clusters | None


@generic
def sweep_with(model: Any, spins: Sweeper, sweeps: int) -> None:
    sweep_lanes(model, spins.rule, spins.words, spins.bond_energy, spins.slots, sweeps, (0, 0))


@sweep_with.register(Bits)
def sweep_with_bits(model: Bits, spins: Sweeper, sweeps: int) -> None:
    sweep_bits(model, spins.rule, spins.words, spins.bond_energy, sweeps)


@sweep_with.register(Dense)
def sweep_with_fields(model: Dense, spins: Sweeper, sweeps: int) -> None:
    sweep_dense(model, spins.rule, spins.words, spins.bond_energy, spins.slots, sweeps)


@sweep_with.register(BySample)
def sweep_by_sample(model: BySample, spins: Sweeper, sweeps: int) -> None:
    sweep_transposed(model.transposed, model.lanes, spins.rule, spins.words, sweeps)


@generic
def refresh_with(model: Any, spins: Sweeper) -> None:
    """Sum the bond terms afresh."""
    for word in range(len(spins.words)):
        put(spins.bond_energy, 64 * word, sum_bonds(spins.words[word], spins.bonds, spins.couplings))


@refresh_with.register(Bits)
def refresh_bits(model: Bits, spins: Sweeper) -> None:
    """Its sweep has just counted them."""


@refresh_with.register(BySample)
def refresh_by_sample(model: BySample, spins: Sweeper) -> None:
    sum_transposed(model.transposed, spins.words, model.transposed.bond_energy)


@inline
def move_clusters(moves: Clusters | None, words: np.ndarray, sweeps: int, done: int) -> bool:
    if moves is None:
        return False
    due = is_due(moves.every, sweeps, done)
    if due:
        flip_clusters(moves, words, done)
    return due


@binding.run.register(Sweeper)
def sweep(spins: Sweeper, sweeps: int, done: int) -> None:
    moved = move_clusters(spins.clusters, spins.words, sweeps, done)
    sweep_with(spins.model, spins, sweeps)
    if moved or is_due(REFRESH, sweeps, done):
        refresh_with(spins.model, spins)
    if len(spins.fields):
        for word in range(len(spins.words)):
            put(spins.field_energy, 64 * word, sum_fields(spins.words[word], spins.fields))
