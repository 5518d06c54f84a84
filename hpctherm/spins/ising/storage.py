"""What every store of Ising replicas does with its words: summing energies, and moving configurations."""

from typing import Any

import numpy as np

from hpctherm.core import replicas
from hpctherm.simd.jit import generic, inline, kernel
from hpctherm.simd.vector import Vector, full, put, to_mask, where
from hpctherm.spins.ising.words import coefficient, copy_spins, pack_spins, swap_spins, unpack_spins


@inline
def sum_bonds(row: np.ndarray, bonds: np.ndarray, couplings: np.ndarray) -> Vector:
    """Return -sum J s s."""
    total = full(0, np.float64, 64)
    for bond in range(len(bonds)):
        coupling = coefficient(couplings, bond, 0, total)
        total = where(to_mask(row[bonds[bond, 0]] ^ row[bonds[bond, 1]]), total + coupling, total - coupling)
    return total


@inline
def sum_fields(row: np.ndarray, fields: np.ndarray) -> Vector:
    """Return -sum h s."""
    total = full(0, np.float64, 64)
    for site in range(len(fields)):
        field = coefficient(fields, site, 0, total)
        total = where(to_mask(row[site]), total - field, total + field)
    return total


@kernel
def sum_energies(
    words: np.ndarray, bonds: np.ndarray, couplings: np.ndarray, fields: np.ndarray, out: np.ndarray
) -> None:
    """Write the bond and field terms of every slot into the two rows of `out`."""
    for word in range(len(words)):
        put(out[0], 64 * word, sum_bonds(words[word], bonds, couplings))
        put(out[1], 64 * word, sum_fields(words[word], fields))


@generic
def follow_swap(model: Any, masks: np.ndarray, slots: np.ndarray, offset: int) -> None:
    """Move whatever a sweep remembers of the slots."""


def register_storage(store_class: type) -> None:
    """Give a store that has `words`, `best`, `masks` and `model` the operations that only move configurations."""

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
