"""A store of Ising replicas at fixed temperatures, laid out for the kernel that its job chose."""

from typing import Any

import numpy as np

from hpctherm.core.patch import Patch, round_up, to_words
from hpctherm.core.state import State
from hpctherm.simd.draws import CHUNK, make_draws
from hpctherm.simd.random import Purpose, keys
from hpctherm.simd.vector import aligned
from hpctherm.spins.ising.family import SpinStore, Streams, make_streams
from hpctherm.spins.ising.graph import Graph
from hpctherm.spins.ising.thermal.bits import WORDS, Bits
from hpctherm.spins.ising.thermal.choice import KernelChoice
from hpctherm.spins.ising.thermal.clusters import Clusters
from hpctherm.spins.ising.thermal.dense import Dense
from hpctherm.spins.ising.thermal.probes import Probe, make_probe
from hpctherm.spins.ising.thermal.sweep import Spins, Sweeper
from hpctherm.spins.ising.thresholds import Logistic, Table
from hpctherm.spins.ising.words import pack_spins

CLUSTER_SWEEPS = 8  # Between cluster moves, each of which costs about as much as that many sweeps.


class ThermalSpinStore(SpinStore):
    def __init__(
        self,
        choice: KernelChoice,
        clusters: str,
        couplings: np.ndarray,
        watched: np.ndarray,
        patch: Patch,
        terms: np.ndarray,
        seed: int,
    ) -> None:
        """`couplings` is [bond], or [bond][64] where lanes hold different samples. `watched` are pairs of sites."""
        self.choice = choice
        self.watched = watched
        graph = choice.spins.graph
        if choice.uses_bits:
            negative = to_words(couplings < 0).ravel()
            model: Any = bit_model(graph, negative)
            super().__init__(graph, patch, terms, lambda: signs(negative), choice.tolerance, seed)
            rung, copy, sample = patch.locate(64 * np.arange(round_up(patch.slots // 64, WORDS)))
            rule_streams = make_streams(keys(seed, Purpose.SWEEP, rung, copy, sample))
        else:
            model = dense_model(choice, patch) if choice.is_dense else graph.lanes(couplings, choice.lane, patch.slots)
            super().__init__(graph, patch, terms, lambda: couplings, choice.tolerance, seed)
            rule_streams = self.streams
        self.sweeper = Sweeper(
            patch.slots,
            *self.terms,
            self.words,
            graph.bonds,
            couplings=np.zeros(0) if choice.uses_bits else couplings,
            fields=self.fields,
            model=model,
            rule=self.make_rule(rule_streams),
            clusters=None if clusters == "none" else self.make_clusters(clusters == "wolff", seed),
        )
        masks = np.zeros(len(self.words), np.uint64)
        self.replicas = Spins(
            patch.slots, *self.terms, self.words, self.best, masks, model if choice.is_dense else None
        )
        self.refresh()

    def make_rule(self, streams: np.ndarray) -> Any:
        choice, count = self.choice, streams.shape[1]
        if levels := len(choice.levels):
            chances, limits = aligned((levels, count), np.uint32), aligned((levels, 64, 2), np.int16)
            return Table(streams, (0,) * levels, choice.step, chances, limits)
        fields = None
        if choice.spins.has_field:
            fields = np.append(self.graph.fields / choice.lane.unit, 0).astype(choice.precision)
        spread, pull = aligned((2, count), choice.precision)
        return Logistic(make_draws(streams), spread, pull, fields)

    def probe(self, values: np.ndarray, copies: int = 1) -> Probe:
        """Lay the spins out for an observable, each of whose values needs so many copies."""
        return make_probe(self.graph, self.patch, self.words, values, copies)

    def make_clusters(self, wolff: bool, seed: int) -> Clusters:
        patch, graph = self.patch, self.graph
        rung, copy, _ = patch.coordinates
        return Clusters(
            graph.adjacency,
            every=CLUSTER_SWEEPS,
            wolff=wolff,
            movers=to_words((rung < patch.rungs.stop) & (wolff | ((copy % 2 == 0) & (copy < patch.copies - 1)))),
            key=keys(seed, Purpose.CLUSTER)[0],
            copy_offset=patch.width,
            bonds=graph.bonds,
            bond_of=graph.bond_of,
            draws=make_draws(self.streams),
            refusal=np.zeros(patch.padded, np.float32),
            antiferro=np.uint64(0 if self.choice.spins.is_ferro else 2**64 - 1),
            open_bonds=np.zeros(len(graph.bonds), np.uint64),
            differ=aligned(graph.padded, np.uint64),
            member=aligned(graph.padded, np.uint64),
            queue=np.zeros(2 ** (graph.sites + 1).bit_length(), np.uint32),
            queued=np.zeros(graph.sites, np.bool_),
        )

    def heat(self, betas: np.ndarray, scales: np.ndarray, tuning: bool) -> None:
        rule, unit = self.sweeper.rule, self.choice.lane.unit
        slope = 2 * betas * scales * unit
        if self.sweeper.clusters:
            self.sweeper.clusters.refusal[:] = np.exp(-slope)
        if self.choice.uses_bits:
            slope = betas = np.resize(slope[::64], rule.streams.shape[1])
        if isinstance(rule, Table):
            rarity = np.exp(-np.outer(self.choice.levels, slope))
            rule.chances[:] = np.rint(2.0**32 * rarity / (1 + rarity))
        else:
            # Held inside the range of the type, so that beta = 0 gives a huge threshold and never a NaN.
            limit = float(np.finfo(self.choice.precision).max) ** 0.6
            rule.spread[:] = 1 / np.clip(slope, 1 / limit, limit)
            rule.pull[:] = -np.minimum(2 * betas * unit, limit)

    def scatter(self, ladder: np.ndarray) -> None:
        """Each replica has started from its own random spins."""

    def features(self) -> np.ndarray:
        """Return a bit for each watched pair of sites."""
        first, second = self.watched.T
        size = round_up(max(len(first), 1), 64) // 8
        products = np.zeros((len(self.words), 8 * size), np.uint64)
        partners = np.where(first == second, np.uint64(0), self.words[:, second])
        products[:, : len(first)] = self.words[:, first] ^ partners
        packed = np.empty((self.patch.slots, size), np.uint8)
        pack_spins(products, np.arange(self.patch.slots), packed.ravel())
        return packed

    def tuned(self) -> list[State]:
        return []

    def by_slot(self) -> list[State]:
        if not self.choice.uses_bits:
            return super().by_slot()
        # A word's one stream stands in the state once for each of its samples.
        patch, streams = self.patch, self.sweeper.rule.streams
        shape = len(patch.rungs), len(patch.samples), patch.copies, 4
        strides = patch.copies * streams.itemsize, 0, streams.itemsize, streams.strides[0]
        return [Streams(np.ndarray(shape, np.uint32, streams, 0, strides))]


def signs(negative: np.ndarray) -> np.ndarray:
    return 1.0 - 2.0 * np.unpackbits(negative.view(np.uint8), bitorder="little").reshape(-1, 64)


def bit_model(graph: Graph, negative: np.ndarray) -> Bits:
    count = len(graph.bonds)
    return Bits(
        graph.adjacency,
        negative[graph.bond_of],
        bonds=np.pad(graph.bonds, [(0, -count % 8), (0, 0)]),
        bond_negative=np.pad(negative, (0, -count % 8)),
        bond_count=count,
        work=aligned((graph.sites, WORDS), np.uint64),
        planes=aligned((max(count.bit_length(), 3), WORDS), np.uint64),
        thresholds=aligned(CHUNK * WORDS, np.int8),
    )


def dense_model(choice: KernelChoice, patch: Patch) -> Dense:
    units = choice.lane.in_units(choice.spins.model.couplings)
    dtype = choice.lane.dtype
    padded = choice.matrix.shape[1]
    fields = aligned((patch.padded, padded), dtype)
    fields[:] = choice.lane.cast(-sum(np.bincount(ends, units, padded) for ends in choice.spins.graph.bonds.T))
    return Dense(
        choice.matrix,
        choice.lane.unit,
        fields,
        row_of=np.arange(patch.padded),
        known=aligned((patch.padded // 64, choice.spins.graph.padded), np.uint64),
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
