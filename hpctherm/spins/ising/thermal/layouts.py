"""Laying a patch's couplings out for each of the kernels."""

import numpy as np

from hpctherm.core.patch import Patch, round_up
from hpctherm.simd.draws import CHUNK
from hpctherm.simd.vector import aligned
from hpctherm.spins.ising.graph import Graph
from hpctherm.spins.ising.lane_type import LaneType
from hpctherm.spins.ising.lanes import Adjacency
from hpctherm.spins.ising.thermal.bits import WORDS, Bits
from hpctherm.spins.ising.thermal.counting import make_planes, padded_bonds
from hpctherm.spins.ising.thermal.dense import SPAN, Dense
from hpctherm.spins.ising.thermal.quenched import Quenched, lanes_of
from hpctherm.spins.ising.thermal.transposed import BySample, Transposed


def bit_model(quenched: Quenched, unit: float) -> Bits:
    graph, present = quenched.graph, quenched.present
    negative = quenched.as_words([sample.couplings < 0 for sample in quenched.samples])
    edge_negative, edge_present, half = negative[graph.bond_of], None, None
    if present is not None:
        edge_present, offsets = present[graph.bond_of], graph.adjacency.offsets
        is_odd = np.bitwise_xor.accumulate(np.append(np.uint64(0), ~edge_present))  # The gaps before each edge.
        edge_negative |= ~edge_present & (is_odd[:-1] ^ np.repeat(is_odd[offsets[:-1]], graph.degrees))
        half = is_odd[offsets[1:]] ^ is_odd[offsets[:-1]]
    return Bits(
        graph.adjacency,
        edge_negative,
        edge_present,
        half,
        bonds=padded_bonds(graph.bonds, present, negative),
        bond_counts=quenched.bond_counts.astype(np.int32),
        unit=unit,
        work=aligned((graph.sites, WORDS), np.uint64),
        planes=make_planes(WORDS),
        thresholds=aligned(CHUNK * WORDS, np.int8),
    )


def couplings_in(model: Bits) -> np.ndarray:
    """Return them as [bond][64]. They take 512 times the room of the bits, so they are not kept."""
    assert model.bonds.negative is not None
    couplings = np.where(lanes_of(model.bonds.negative), -model.unit, model.unit)
    return couplings if model.bonds.present is None else couplings * lanes_of(model.bonds.present)


def dense_model(graph: Graph, couplings: np.ndarray, lane: LaneType, patch: Patch) -> Dense:
    units, dtype = lane.in_units(couplings), lane.dtype
    # One more cache line keeps the rows of a tile from competing for a few sets of the cache.
    padded = round_up(graph.sites, SPAN) + 64 // np.dtype(dtype).itemsize
    matrix = aligned((graph.sites, padded), dtype)
    i, j = graph.bonds.T
    matrix[i, j] = matrix[j, i] = lane.cast(2 * units)
    fields = aligned((patch.padded, padded), dtype)
    fields[:] = lane.cast(-sum(np.bincount(ends, units, padded) for ends in (i, j)))
    return Dense(
        matrix,
        lane.unit,
        fields,
        row_of=np.arange(patch.padded),
        known=aligned((patch.padded // 64, graph.padded), np.uint64),
        thresholds=aligned((CHUNK, 64), dtype),
        by_lane=aligned((64, CHUNK), dtype),
        near=aligned((64, CHUNK), dtype),
        spins=np.zeros(64, np.uint64),
        wanting=np.zeros(64, np.uint64),
        busy=np.zeros(64, np.uint8),
        flips=np.zeros((64, CHUNK), np.int64),
        negations=np.zeros((64, CHUNK), dtype),
        counts=np.zeros(64, np.int64),
    )


def transposed_model(quenched: Quenched, lane: LaneType, patch: Patch, bond_energy: np.ndarray) -> BySample:
    """The samples are laid out together, as the parts of one large graph, which is then cut into rows."""
    bonds, couplings = quenched.edge_lists()
    samples, sites, chains = len(bonds), quenched.graph.sites, patch.slots // 64
    firsts = sites * np.arange(samples, dtype=np.uint32)
    whole = Graph((bonds + firsts[:, None, None]).reshape(-1, 2), np.zeros(samples * sites), keeps_order=True)
    lanes = whole.lanes(couplings.ravel(), lane, chains)
    offsets = whole.adjacency.offsets[firsts[:, None] + np.arange(sites + 1)]
    neighbours = whole.adjacency.neighbours.reshape(samples, -1) - firsts[:, None]
    lanes = lanes._replace(
        adjacency=Adjacency(offsets - offsets[:, :1], neighbours, whole.adjacency.degree),
        doubled=lanes.doubled.reshape(samples, -1),
        all_down=lanes.all_down.reshape(samples, -1),
    )
    words = aligned((64, round_up(chains, 64) // 64, quenched.graph.padded), np.uint64)
    energy = aligned((64, round_up(chains, 64)), np.float64)
    return BySample(Transposed(bonds, couplings, words, energy, bond_energy[: patch.slots].reshape(chains, 64)), lanes)
