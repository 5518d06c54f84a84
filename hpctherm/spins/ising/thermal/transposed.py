"""The sweep for many samples that are large, or have graphs of their own.

A word holds 64 samples at one chain, which is a (rung, copy). For the sweep the words are transposed, so that each
holds 64 chains of one sample. Each sample is then swept as if it were alone, and its couplings are stored only once.
"""

from typing import Any, NamedTuple

import numpy as np

from hpctherm.simd.bits import ALL
from hpctherm.simd.jit import inline, kernel
from hpctherm.simd.vector import load, put
from hpctherm.spins.ising.lanes import Adjacency, Lanes, sweep_lanes
from hpctherm.spins.ising.storage import sum_bonds
from hpctherm.spins.ising.words import trade_bits, transpose


class Transposed(NamedTuple):
    bonds: np.ndarray  # [sample][bond][2]
    couplings: np.ndarray  # [sample][bond], in float64.
    words: np.ndarray  # [64 samples][64 chains][site]
    energy: np.ndarray  # [64 samples][chain]
    bond_energy: np.ndarray  # The slots' own, seen as [chain][sample].


class BySample(NamedTuple):
    transposed: Transposed
    lanes: Lanes


@inline
def transpose_bits(words: np.ndarray, group: int) -> None:
    """Exchange bit j of words[k, group] with bit k of words[j, group], by swapping ever smaller squares."""
    shift, mask = 32, ALL >> np.uint64(32)
    while shift:
        for row in range(64):
            if not row & shift:
                trade_bits(words[row + shift, group], words[row, group], mask, shift)
        shift >>= 1
        mask ^= mask << np.uint64(shift)


@inline
def copy_row(target: np.ndarray, source: np.ndarray) -> None:
    for site in range(0, len(source), 16):
        put(target, site, load(source, site, 16))


@inline
def take_in(model: Transposed, words: np.ndarray) -> None:
    for chain in range(len(words)):
        copy_row(model.words[chain & 63, chain >> 6], words[chain])
    for group in range(model.words.shape[1]):
        transpose_bits(model.words, group)


@inline
def give_back(model: Transposed, words: np.ndarray) -> None:
    for group in range(model.words.shape[1]):
        transpose_bits(model.words, group)
    for chain in range(len(words)):
        copy_row(words[chain], model.words[chain & 63, chain >> 6])


@inline
def lanes_of(every: Lanes, sample: int) -> Lanes:
    edges = every.adjacency
    own = Adjacency(edges.offsets[sample], edges.neighbours[sample], edges.degree)
    doubled, all_down = every.doubled[sample], every.all_down[sample]
    return Lanes(own, doubled, all_down, every.unit, every.run, every.wide, every.block, every.thresholds)


@inline
def sweep_transposed(model: Transposed, every: Lanes, rule: Any, words: np.ndarray, sweeps: int) -> None:
    """`every` holds the tables of all samples, one to a row. The rule's tables hold one sample after another."""
    chains, sites = len(words), every.adjacency.offsets.shape[1] - 1
    take_in(model, words)
    transpose(model.bond_energy, model.energy, chains, 64)
    for sample in range(len(model.bonds)):
        origin = sample * sites, sample * model.energy.shape[1]
        lanes = lanes_of(every, sample)
        sweep_lanes(lanes, rule, model.words[sample], model.energy[sample], chains, sweeps, origin)
    transpose(model.energy, model.bond_energy, 64, chains)
    give_back(model, words)


@inline
def sum_transposed(model: Transposed, words: np.ndarray, energy: np.ndarray) -> None:
    """Sum the bond term of every slot afresh."""
    take_in(model, words)
    for sample in range(len(model.bonds)):
        for group in range(model.words.shape[1]):
            total = sum_bonds(model.words[sample, group], model.bonds[sample], model.couplings[sample])
            put(model.energy[sample], 64 * group, total)
    transpose(model.energy, energy, 64, len(words))


@kernel
def sum_bond_terms(model: Transposed, words: np.ndarray, energy: np.ndarray) -> None:
    sum_transposed(model, words, energy)
