"""The store of Ising replicas."""

from typing import Any, NamedTuple

import numpy as np

from hpctherm.core import replicas
from hpctherm.core.replicas import REFRESH, is_due
from hpctherm.simd.binding import Bound, bind, call_address
from hpctherm.simd.jit import generic, inline, kernel
from hpctherm.simd.vector import put
from hpctherm.spins.ising.lanes import sweep_lanes
from hpctherm.spins.ising.thermal.bits import Bits, sweep_bits
from hpctherm.spins.ising.thermal.clusters import Clusters, flip_clusters
from hpctherm.spins.ising.thermal.dense import Dense, swap_fields, sweep_dense
from hpctherm.spins.ising.thermal.probes import Probes, observe_spins, sum_bonds, sum_fields
from hpctherm.spins.ising.words import copy_spins, pack_spins, swap_spins, unpack_spins


class Sweeper(NamedTuple):
    """What a sweep needs. Its type differs from job to job, so the rounds reach it through a `Bound`."""

    slots: int
    bond_energy: np.ndarray
    field_energy: np.ndarray
    words: np.ndarray
    bonds: np.ndarray
    couplings: np.ndarray  # float64: [bond], or [bond][64] where lanes hold different samples.
    fields: np.ndarray  # float64; empty if there are none.
    model: Any  # Lanes, Bits or Dense.
    rule: Any  # Logistic or Table.
    clusters: Clusters | None


class Spins(NamedTuple):
    slots: int
    bond_energy: np.ndarray
    field_energy: np.ndarray
    words: np.ndarray
    best: np.ndarray
    masks: np.ndarray
    sweep: Bound
    model: Dense | None  # Only a dense sweep remembers anything of the slots.
    probes: Probes


@generic
def sweep_with(model: Any, spins: Sweeper, sweeps: int) -> None:
    sweep_lanes(model, spins.rule, spins.words, spins.bond_energy, spins.slots, sweeps)


@sweep_with.register(Bits)
def sweep_with_bits(model: Bits, spins: Sweeper, sweeps: int) -> None:
    sweep_bits(model, spins.rule, spins.words, spins.bond_energy, sweeps)


@sweep_with.register(Dense)
def sweep_with_fields(model: Dense, spins: Sweeper, sweeps: int) -> None:
    sweep_dense(model, spins.rule, spins.words, spins.bond_energy, spins.slots, sweeps)


@generic
def follow_swap(model: Any, masks: np.ndarray, slots: np.ndarray, offset: int) -> None:
    """Move whatever a sweep remembers of the slots."""


follow_swap.register(Dense)(swap_fields)


@kernel
def sum_energies(
    words: np.ndarray, bonds: np.ndarray, couplings: np.ndarray, fields: np.ndarray, out: np.ndarray
) -> None:
    """Write the bond and field terms of every slot into the two rows of `out`."""
    for word in range(len(words)):
        put(out[0], 64 * word, sum_bonds(words[word], bonds, couplings))
        put(out[1], 64 * word, sum_fields(words[word], fields))


@inline
def move_clusters(moves: Clusters | None, words: np.ndarray, sweeps: int, done: int) -> bool:
    if moves is None:
        return False
    due = is_due(moves.every, sweeps, done)
    if due:
        flip_clusters(moves, words, done)
    return due


@inline
def sweep(spins: Sweeper, sweeps: int, done: int) -> None:
    moved = move_clusters(spins.clusters, spins.words, sweeps, done)
    sweep_with(spins.model, spins, sweeps)
    stale = len(spins.couplings) > 0 and (moved or is_due(REFRESH, sweeps, done))
    for word in range(len(spins.words)):
        if stale:
            put(spins.bond_energy, 64 * word, sum_bonds(spins.words[word], spins.bonds, spins.couplings))
        if len(spins.fields):
            put(spins.field_energy, 64 * word, sum_fields(spins.words[word], spins.fields))


@kernel
def bind_sweep(sweeper: Sweeper, room: np.ndarray) -> int:
    return bind(sweep, sweeper, room)


@replicas.sweep.register(Spins)
def call_sweep(spins: Spins, sweeps: int, done: int) -> None:
    call_address(spins.sweep.address, spins.sweep.argument.ctypes.data, sweeps, done)


@replicas.observe.register(Spins)
def observe(spins: Spins, values: np.ndarray, thorough: bool) -> None:
    observe_spins(spins.probes, spins.words, values, thorough)


def register_storage(store_class: type) -> None:
    """Give a store that has `words`, `best` and `masks` the operations that only move configurations."""

    @replicas.keep.register(store_class)
    def keep(spins: Any, slots: np.ndarray) -> None:
        copy_spins(spins.best, spins.words, spins.masks, slots)

    @replicas.swap.register(store_class)
    def swap(spins: Any, slots: np.ndarray, offset: int) -> None:
        swap_spins(spins.words, spins.masks, slots, offset)
        follow_swap(spins.model, spins.masks, slots, offset)

    @replicas.pack.register(store_class)
    def pack(spins: Any, slots: np.ndarray, packed: np.ndarray) -> None:
        pack_spins(spins.words, slots, packed)

    @replicas.unpack.register(store_class)
    def unpack(spins: Any, slots: np.ndarray, packed: np.ndarray) -> None:
        unpack_spins(spins.words, slots, packed)


register_storage(Spins)
