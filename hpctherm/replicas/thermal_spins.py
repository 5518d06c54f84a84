"""Ising replicas at fixed temperatures: choosing the kernel for a job, and setting it up for a block."""

import functools
import math
from typing import Any

import numpy as np

from hpctherm.errors import InputError
from hpctherm.job import Tempering
from hpctherm.kernels.bits import MAX_DEGREE, WORDS, Bits
from hpctherm.kernels.clusters import Clusters
from hpctherm.kernels.dense import Dense
from hpctherm.kernels.random import Purpose, keys
from hpctherm.kernels.spin_observables import QUICK, THOROUGH, Probes
from hpctherm.kernels.spins import Spins
from hpctherm.kernels.thresholds import CHUNK, Logistic, Table
from hpctherm.kernels.vector import aligned
from hpctherm.kernels.words import STRETCH
from hpctherm.method import State
from hpctherm.models.ising import Ising
from hpctherm.replicas.graph import Graph, LaneType
from hpctherm.replicas.place import Place, round_up, to_words
from hpctherm.replicas.spins import SpinBlock, make_streams

TABLE_SIZES = 3, 6, 10  # Past ten levels, computing a threshold is quicker than counting.
BIT_KERNEL_SAMPLES = 16
CACHED_COUPLINGS = 1 << 20  # Bytes of per-lane couplings that a second-level cache holds.
DENSE_DEGREE = 160  # Plus 0.4 times the sites: where keeping local fields beats summing them.
CLUSTER_SWEEPS = 8


class ThermalSpins:
    """What the blocks of one job share. Nothing here depends on the ranks."""

    observables, quick = QUICK + THOROUGH, len(QUICK)

    def __init__(self, model: Ising, settings: Tempering) -> None:
        if settings.move:
            raise InputError("tempering.move is for continuous systems; an Ising model flips spins")
        self.model, self.graph, self.copies = model, Graph(model), settings.copies
        self.size, self.samples, self.packed_size = model.size, model.samples, self.graph.padded // 8
        self.has_field = bool(model.fields.any())
        self.overlap_levels = (model.size + 1) * (settings.copies > 1)
        self.log_volume: float | None = model.size * math.log(2)
        self.is_gaussian = model.disorder is not None and model.disorder.kind == "gaussian"
        self.is_ferro = bool(np.all(model.couplings > 0)) and model.disorder is None
        degree = int(self.graph.degrees.max())
        strongest = 3.5 * degree if self.is_gaussian and self.samples > 1 else float(model.strengths().max())
        single = self.is_single_enough(settings, strongest)
        self.lane = LaneType.choose(np.array([1, np.pi]) if self.is_gaussian else model.couplings, strongest, single)
        rounded = LaneType(np.int32, strongest / 2**30 or 1.0, 2**30)
        # Rounding each coupling to that unit errs like a random walk over the neighbours.
        fine_enough = self.lane.is_integer or self.is_single_enough(settings, strongest * math.sqrt(degree) / 2**7)
        self.is_dense = not model.shape and self.graph.degrees.mean() >= DENSE_DEGREE + 0.4 * model.size and fine_enough
        drift = 1e-3 if self.lane.dtype is np.float32 else 1e-9 if self.lane.is_integer or not self.is_dense else 1e-5
        self.lane = rounded if self.is_dense and not self.lane.is_integer else self.lane
        narrow = self.lane.dtype is np.float32 or (self.lane.is_integer and (single or not self.has_field))
        narrow = narrow and (not self.has_field or 1e-12 < settings.points[-1] * self.lane.unit < 1e12)
        self.precision = np.float32 if narrow else np.float64
        total = np.abs(model.couplings).sum() + np.abs(model.fields).sum()
        self.tolerance = total * drift
        self.uses_bits = (
            self.samples >= BIT_KERNEL_SAMPLES and self.lane.is_integer and not self.has_field and degree <= MAX_DEGREE
        )
        self.sample_unit = 64 if self.uses_bits else 1
        self.levels, self.step = self.table_levels()
        self.clusters = self.choose_clusters(settings)
        self.kernel = (
            "a bit a spin"
            if self.uses_bits
            else f"{np.dtype(self.lane.dtype).name} {'local fields' if self.is_dense else 'lanes'}"
        )
        self.kernel += f", with {self.clusters.title()} clusters" * (self.clusters != "none")
        self.notes: list[str] = []
        self.update_cost = 0.2 if self.uses_bits else max(1, self.graph.degrees.mean() / 20)
        self.slots_per_rank = 64 * WORDS if self.uses_bits else 64

    def is_single_enough(self, settings: Tempering, strongest: float) -> bool:
        """Return whether float32 leaves every exponent right to 1e-5."""
        exponent = 2 * settings.points[-1] * (max(settings.scales) * strongest + np.abs(self.model.fields).max())
        return bool(exponent * 2.0**-24 < 1e-5)

    def table_levels(self) -> tuple[np.ndarray, int]:
        """Return the positive values of the bond field, if they are few, and the step between them."""
        if self.lane.dtype is np.int8 and not self.has_field:
            parities = np.unique(self.lane.in_units(self.model.strengths()) % 2)
            step = 2 if len(parities) == 1 else 1
            for count in TABLE_SIZES:
                levels = (1 if parities.any() else 2) + step * np.arange(count)
                if levels[-1] >= self.lane.reach:
                    return levels, step
        return np.zeros(0), 1

    def choose_clusters(self, settings: Tempering) -> str:
        wanted, couplings = settings.clusters, self.model.couplings
        uniform = len(couplings) and np.all(couplings == couplings[0]) and not (self.has_field or self.model.disorder)
        if wanted == "wolff" and not uniform:
            raise InputError('tempering.clusters = "wolff" needs equal couplings and no field')
        if wanted != "auto":
            return wanted
        # Elsewhere the moves cost more time than they save; see the clusters benchmark.
        shape, (hottest, *_, coldest) = self.model.shape, settings.points
        if len(shape) == 2 and uniform and min(shape) >= 48 and hottest < 0.5 and coldest > 0.27:
            return "wolff"
        is_cold_glass = self.model.disorder is not None and coldest >= 1.5 and not self.uses_bits
        return "houdayer" if len(shape) == 2 and min(shape) >= 20 and is_cold_glass and self.copies > 1 else "none"

    def widths(self, samples: int, chains: int) -> list[int]:
        """Cut samples into blocks. Small samples share vectors; large ones only as far as fills the lanes."""
        if self.uses_bits:
            return [64] * -(-samples // 64)
        widest = 64
        if 128 * len(self.graph.bonds) * np.dtype(self.lane.dtype).itemsize > CACHED_COUPLINGS:
            widest = next(2**k for k in range(7) if round_up(chains * 2**k, 64) <= 1.2 * chains * 2**k)
        return [widest] * (samples // widest) + [2**k for k in range(6) if samples % widest >> k & 1]

    def memory(self, slots: int, blocks: int) -> float:
        per_lane = 0 if self.samples == 1 else 1 if self.uses_bits else 64
        return (
            100.0 * self.size
            + len(self.graph.bonds) * (80.0 + 24 * per_lane * blocks)
            + (2.0 + 32 * self.is_dense) * slots * self.packed_size
        )

    def configuration(self, packed: np.ndarray) -> np.ndarray:
        return self.graph.spins(packed)

    def energy(self, configuration: np.ndarray, sample: int) -> float:
        return self.model.energy(configuration, sample)

    def block(self, place: Place, terms: np.ndarray, seed: int) -> "ThermalBlock":
        return ThermalBlock(self, place, terms, seed)

    def couplings(self, place: Place) -> np.ndarray:
        if place.width == 1:
            return self.model.couplings_of(place.samples.start)
        first = place.samples.start
        columns = [self.model.couplings_of(sample) for sample in range(first, first + place.width)]
        return np.stack(columns * (64 // place.width), axis=1)

    @functools.cached_property
    def matrix(self) -> np.ndarray:
        """2 J, in the lane type."""
        matrix, (i, j) = aligned((self.size, self.graph.padded), self.lane.dtype), self.graph.bonds.T
        matrix[i, j] = matrix[j, i] = self.lane.cast(2 * self.lane.in_units(self.model.couplings))
        return matrix

    def dense_model(self, place: Place) -> Dense:
        units, dtype, sites = self.lane.in_units(self.model.couplings), self.lane.dtype, self.graph.padded
        fields = aligned((place.padded, sites), dtype)
        fields[:] = self.lane.cast(-sum(np.bincount(ends, units, sites) for ends in self.graph.bonds.T))
        known, buffers = (
            aligned((place.padded // 64, sites), np.uint64),
            (aligned(64 * CHUNK, dtype), aligned((64, CHUNK), dtype)),
        )
        return Dense(self.matrix, self.lane.unit, fields, np.arange(place.padded), known, *buffers)

    @functools.cached_property
    def planes(self) -> np.ndarray:
        shape = self.model.shape
        if not shape or max(shape) < 2:
            return np.zeros((0, 0, 0), np.uint32)
        sites, side = self.graph.position.reshape(shape), max(shape)
        axes = [axis for axis, length in enumerate(shape) if length == side]
        return np.ascontiguousarray(np.sort([np.moveaxis(sites, axis, 0).reshape(side, -1) for axis in axes]))


class ThermalBlock(SpinBlock):
    def __init__(self, family: ThermalSpins, place: Place, terms: np.ndarray, seed: int) -> None:
        self.family, graph, couplings = family, family.graph, family.couplings(place)
        if family.uses_bits:
            negative = to_words(couplings < 0).ravel()
            model: Any = bit_model(graph, negative)
            super().__init__(graph, place, terms, lambda: signs(negative), family.tolerance, seed)
            rung, copy, sample = place.locate(64 * np.arange(round_up(place.slots // 64, WORDS)))
            rule_streams = make_streams(keys(seed, Purpose.SWEEP, rung, copy, sample))
        else:
            model = family.dense_model(place) if family.is_dense else graph.lanes(couplings, family.lane, place.slots)
            super().__init__(graph, place, terms, lambda: couplings, family.tolerance, seed)
            rule_streams = self.streams
        self.data = Spins(
            place.slots,
            *self.terms,
            self.words,
            self.best,
            masks=np.zeros(len(self.words), np.uint64),
            couplings=np.zeros(0) if family.uses_bits else couplings,
            fields=self.fields,
            model=model,
            rule=self.make_rule(rule_streams),
            probes=self.make_probes(),
            clusters=None if family.clusters == "none" else self.make_clusters(seed),
        )
        self.refresh()

    def make_rule(self, streams: np.ndarray) -> Any:
        family, count = self.family, streams.shape[1]
        if levels := len(family.levels):
            leading, trailing = aligned((levels, count), np.uint16), aligned((levels, count), np.uint32)
            return Table(streams, aligned(CHUNK * 64, np.uint16), (0,) * levels, family.step, leading, trailing)
        fields = None
        if family.has_field:
            fields = (self.graph.fields / family.lane.unit).astype(family.precision)
        spread, pull = aligned((2, count), family.precision)
        return Logistic(streams, aligned(CHUNK * 64, np.uint32), spread, pull, fields)

    def make_probes(self) -> Probes:
        place, planes = self.place, self.family.planes
        rung, copy, _ = place.coordinates
        angles = 2 * np.pi * np.arange(planes.shape[1]) / max(planes.shape[1], 1)
        return Probes(
            self.graph.sites,
            self.graph.bonds,
            paired=to_words((copy < place.copies - 1) & (rung < place.rungs.stop)),
            copy_offset=place.width,
            planes=planes,
            phases=np.stack([np.cos(angles), np.sin(angles)], axis=1).astype(np.float32),
            wave_of_spins=self.family.is_ferro,
            differ=aligned(self.graph.padded, np.uint64),
            gathered=aligned(max(STRETCH, planes.shape[2]), np.uint64),
            spare=aligned(24, np.uint64),
        )

    def make_clusters(self, seed: int) -> Clusters:
        place, graph, wolff = self.place, self.graph, self.family.clusters == "wolff"
        rung, copy, _ = place.coordinates
        return Clusters(
            graph.adjacency,
            every=CLUSTER_SWEEPS,
            wolff=wolff,
            movers=to_words((rung < place.rungs.stop) & (wolff | ((copy % 2 == 0) & (copy < place.copies - 1)))),
            keys=keys(seed, Purpose.CLUSTER, *place.coordinates),
            copy_offset=place.width,
            bonds=graph.bonds,
            bond_of=graph.bond_of,
            streams=self.streams,
            chance=np.zeros(place.padded, np.uint32),
            antiferro=np.uint64(0 if self.family.is_ferro else 2**64 - 1),
            draws=aligned(CHUNK * 64, np.uint32),
            open_bonds=np.zeros(len(graph.bonds), np.uint64),
            differ=aligned(graph.padded, np.uint64),
            member=aligned(graph.padded, np.uint64),
            queue=np.zeros(2 ** (graph.sites + 1).bit_length(), np.uint32),
            queued=np.zeros(graph.sites, np.bool_),
        )

    def heat(self, betas: np.ndarray, scales: np.ndarray, tuning: bool) -> None:
        """Put each slot at its own beta and scale."""
        rule, unit = self.data.rule, self.family.lane.unit
        slope = 2 * betas * scales * unit
        if self.data.clusters:
            self.data.clusters.chance[:] = np.minimum(-np.expm1(-slope) * 2.0**32, 2**32 - 1)
        if self.family.uses_bits:
            slope = betas = np.resize(slope[::64], rule.streams.shape[1])
        if isinstance(rule, Table):
            rarity = np.exp(-np.outer(self.family.levels, slope))
            fraction, rule.leading[:] = np.modf(2.0**16 * rarity / (1 + rarity))
            rule.trailing[:] = fraction * 2.0**32
        else:
            # Held inside the range of the type, so that beta = 0 gives a huge threshold and never a NaN.
            limit = float(np.finfo(self.family.precision).max) ** 0.6
            rule.spread[:] = 1 / np.clip(slope, 1 / limit, limit)
            rule.pull[:] = -np.minimum(2 * betas * unit, limit)

    def views(self) -> State:
        if not self.family.uses_bits:
            return super().views()
        # A word's one stream stands in the state once for each of its samples.
        place, streams = self.place, self.data.rule.streams
        shape, step = (len(place.rungs), len(place.samples), place.copies, 4), streams.itemsize
        return {"streams": np.ndarray(shape, np.uint32, streams, 0, (place.copies * step, 0, step, streams.strides[0]))}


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
