"""A store of Ising replicas at fixed temperatures, laid out for the kernel that its job chose."""

from typing import TYPE_CHECKING, Any

import numpy as np

from hpctherm.core.patch import Patch, round_up, to_words
from hpctherm.core.state import Arrays
from hpctherm.simd.binding import Bound, empty_argument
from hpctherm.simd.draws import CHUNK, make_draws
from hpctherm.simd.random import Purpose, keys
from hpctherm.simd.vector import aligned
from hpctherm.spins.ising.family import SpinStore, make_streams
from hpctherm.spins.ising.graph import Graph
from hpctherm.spins.ising.thermal.bits import WORDS, Bits
from hpctherm.spins.ising.thermal.clusters import Clusters
from hpctherm.spins.ising.thermal.dense import Dense
from hpctherm.spins.ising.thermal.probes import Probes, Replicon
from hpctherm.spins.ising.thermal.sweep import Spins, Sweeper, bind_sweep
from hpctherm.spins.ising.thresholds import Logistic, Table
from hpctherm.spins.ising.words import STRETCH, pack_spins

if TYPE_CHECKING:
    from hpctherm.spins.ising.thermal.family import ThermalSpins

CLUSTER_SWEEPS = 8


class ThermalSpinStore(SpinStore):
    def __init__(self, family: "ThermalSpins", patch: Patch, terms: np.ndarray, seed: int) -> None:
        self.family, graph, couplings = family, family.graph, family.couplings(patch)
        if family.uses_bits:
            negative = to_words(couplings < 0).ravel()
            model: Any = bit_model(graph, negative)
            super().__init__(graph, patch, terms, lambda: signs(negative), family.tolerance, seed)
            rung, copy, sample = patch.locate(64 * np.arange(round_up(patch.slots // 64, WORDS)))
            rule_streams = make_streams(keys(seed, Purpose.SWEEP, rung, copy, sample))
        else:
            model = dense_model(family, patch) if family.is_dense else graph.lanes(couplings, family.lane, patch.slots)
            super().__init__(graph, patch, terms, lambda: couplings, family.tolerance, seed)
            rule_streams = self.streams
        self.sweeper = Sweeper(
            patch.slots,
            *self.terms,
            self.words,
            graph.bonds,
            couplings=np.zeros(0) if family.uses_bits else couplings,
            fields=self.fields,
            model=model,
            rule=self.make_rule(rule_streams),
            clusters=None if family.clusters == "none" else self.make_clusters(seed),
        )
        room = empty_argument()
        self.data = Spins(
            patch.slots,
            *self.terms,
            self.words,
            self.best,
            masks=np.zeros(len(self.words), np.uint64),
            sweep=Bound(bind_sweep(self.sweeper, room), room),
            model=model if family.is_dense else None,
            probes=self.make_probes(),
        )
        self.refresh()

    def make_rule(self, streams: np.ndarray) -> Any:
        family, count = self.family, streams.shape[1]
        if levels := len(family.levels):
            chances, limits = aligned((levels, count), np.uint32), aligned((levels, 64, 2), np.int16)
            return Table(streams, (0,) * levels, family.step, chances, limits)
        fields = None
        if family.has_field:
            fields = np.append(self.graph.fields / family.lane.unit, 0).astype(family.precision)
        spread, pull = aligned((2, count), family.precision)
        return Logistic(make_draws(streams), spread, pull, fields)

    def make_probes(self) -> Probes:
        patch, planes = self.patch, self.family.planes
        rung, copy, _ = patch.coordinates
        angles = 2 * np.pi * np.arange(planes.shape[1]) / max(planes.shape[1], 1)
        replicon = None
        if self.family.has_field:
            leads = to_words((copy < patch.copies - 3) & (rung < patch.rungs.stop))
            replicon = Replicon(leads, aligned((2, self.graph.padded), np.uint64))
        return Probes(
            self.graph.sites,
            self.graph.bonds,
            paired=to_words((copy < patch.copies - 1) & (rung < patch.rungs.stop)),
            copy_offset=patch.width,
            planes=planes,
            phases=np.stack([np.cos(angles), np.sin(angles)], axis=1).astype(np.float32),
            wave_of_spins=self.family.is_ferro,
            differ=aligned(self.graph.padded, np.uint64),
            gathered=aligned(max(STRETCH, planes.shape[2]), np.uint64),
            spare=aligned(24, np.uint64),
            replicon=replicon,
        )

    def make_clusters(self, seed: int) -> Clusters:
        patch, graph, wolff = self.patch, self.graph, self.family.clusters == "wolff"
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
            antiferro=np.uint64(0 if self.family.is_ferro else 2**64 - 1),
            open_bonds=np.zeros(len(graph.bonds), np.uint64),
            differ=aligned(graph.padded, np.uint64),
            member=aligned(graph.padded, np.uint64),
            queue=np.zeros(2 ** (graph.sites + 1).bit_length(), np.uint32),
            queued=np.zeros(graph.sites, np.bool_),
        )

    def heat(self, betas: np.ndarray, scales: np.ndarray, tuning: bool) -> None:
        rule, unit = self.sweeper.rule, self.family.lane.unit
        slope = 2 * betas * scales * unit
        if self.sweeper.clusters:
            self.sweeper.clusters.refusal[:] = np.exp(-slope)
        if self.family.uses_bits:
            slope = betas = np.resize(slope[::64], rule.streams.shape[1])
        if isinstance(rule, Table):
            rarity = np.exp(-np.outer(self.family.levels, slope))
            rule.chances[:] = np.rint(2.0**32 * rarity / (1 + rarity))
        else:
            # Held inside the range of the type, so that beta = 0 gives a huge threshold and never a NaN.
            limit = float(np.finfo(self.family.precision).max) ** 0.6
            rule.spread[:] = 1 / np.clip(slope, 1 / limit, limit)
            rule.pull[:] = -np.minimum(2 * betas * unit, limit)

    def scatter(self, ladder: np.ndarray) -> None:
        """Each replica has started from its own random spins."""

    def features(self) -> np.ndarray:
        """Return a bit for each watched pair of sites."""
        (first, second), size = self.family.watched.T, self.family.trace_bytes
        products = np.zeros((len(self.words), 8 * size), np.uint64)
        products[:, : len(first)] = self.words[:, first] ^ np.where(
            first == second, np.uint64(0), self.words[:, second]
        )
        packed = np.empty((self.patch.slots, size), np.uint8)
        pack_spins(products, np.arange(self.patch.slots), packed.ravel())
        return packed

    def views(self) -> Arrays:
        if not self.family.uses_bits:
            return super().views()
        # A word's one stream stands in the state once for each of its samples.
        patch, streams = self.patch, self.sweeper.rule.streams
        shape, step = (len(patch.rungs), len(patch.samples), patch.copies, 4), streams.itemsize
        return {"streams": np.ndarray(shape, np.uint32, streams, 0, (patch.copies * step, 0, step, streams.strides[0]))}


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


def dense_model(family: "ThermalSpins", patch: Patch) -> Dense:
    units, dtype, padded = family.lane.in_units(family.model.couplings), family.lane.dtype, family.matrix.shape[1]
    fields = aligned((patch.padded, padded), dtype)
    fields[:] = family.lane.cast(-sum(np.bincount(ends, units, padded) for ends in family.graph.bonds.T))
    return Dense(
        family.matrix,
        family.lane.unit,
        fields,
        row_of=np.arange(patch.padded),
        known=aligned((patch.padded // 64, family.graph.padded), np.uint64),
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
