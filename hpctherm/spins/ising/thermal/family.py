"""Ising replicas at fixed temperatures: choosing the kernel and the moves for a job."""

import functools
import math

import numpy as np

from hpctherm.analysis.mixing import stuck_bits
from hpctherm.core.patch import Patch, round_up
from hpctherm.core.state import Arrays
from hpctherm.core.trace import by_replica
from hpctherm.errors import InputError
from hpctherm.graphs.ising import Ising
from hpctherm.job.methods import Tempering
from hpctherm.simd.vector import aligned
from hpctherm.spins.ising.family import SpinFamily
from hpctherm.spins.ising.lane_type import LaneType
from hpctherm.spins.ising.thermal.bits import MAX_DEGREE, WORDS
from hpctherm.spins.ising.thermal.dense import SPAN
from hpctherm.spins.ising.thermal.probes import QUICK, QUICK_IN_FIELD, THOROUGH, THOROUGH_IN_FIELD
from hpctherm.spins.ising.thermal.store import ThermalSpinStore

TABLE_SIZES = 3, 6, 10  # Past ten levels, computing a threshold is quicker than counting.
BIT_KERNEL_SAMPLES = 16
CACHED_COUPLINGS = 1 << 20  # Bytes of per-lane couplings that a second-level cache holds.
DENSE_DEGREE = 125  # Plus 0.35 times the sites: where keeping local fields beats summing them.
FREEZING = 1.6  # Beta times the RMS local field, where a cubic glass has lost half the spread of its energy.
WATCHED_IN_ONE, WATCHED_IN_MANY = 512, 64  # Products of spins that are traced, in each sample.


class ThermalSpins(SpinFamily):
    in_series = 1

    def __init__(self, model: Ising, settings: Tempering) -> None:
        if settings.move:
            raise InputError("tempering.move is for continuous systems; an Ising model flips spins")
        super().__init__(model)
        self.samples, self.copies = model.samples, settings.copies
        self.has_field = bool(model.fields.any())
        self.overlap_levels = (model.size + 1) * (settings.copies > 1)
        self.is_gaussian = model.disorder is not None and model.disorder.kind == "gaussian"
        self.is_ferro = bool(np.all(model.couplings > 0)) and model.disorder is None
        self.choose_observables()
        self.trace_bytes = (WATCHED_IN_ONE if self.samples == 1 else WATCHED_IN_MANY) // 8
        self.choose_arithmetic(settings)
        few_neighbours = self.graph.degrees.max() <= MAX_DEGREE
        self.uses_bits = (
            self.samples >= BIT_KERNEL_SAMPLES and self.lane.is_integer and few_neighbours and not self.has_field
        )
        self.sample_unit, self.slots_per_rank = (64, 64 * WORDS) if self.uses_bits else (1, 64)
        self.update_cost = 0.2 if self.uses_bits else max(1, self.graph.degrees.mean() / 20)
        self.levels, self.step = self.table_levels()
        self.clusters = self.choose_clusters(settings)

    def choose_observables(self) -> None:
        quick: tuple[str, ...] = QUICK + QUICK_IN_FIELD if self.has_field else QUICK
        thorough: tuple[str, ...] = THOROUGH + THOROUGH_IN_FIELD if self.has_field else THOROUGH
        self.observables, self.quick = quick + thorough, len(quick)
        self.copies_needed = dict.fromkeys(THOROUGH, 2) | dict.fromkeys(("wave_real", "wave_imaginary"), 1)
        self.copies_needed |= {"wave": 1 if self.is_ferro else 2, "replicon": 4, "replicon_wave": 4}

    @functools.cached_property
    def watched(self) -> np.ndarray:
        """Return the pairs of sites whose product is traced. A site that is paired with itself stands for its spin.

        The strongest bonds are the first to freeze. Pairs from all over the model show parts that keep their relative
        direction. Without a field, single spins are left out: turning all of them over changes no result.
        """
        count, bonds = 8 * self.trace_bytes, self.graph.bonds
        strongest = np.argpartition(-np.abs(self.model.couplings), min(count // 4, len(bonds)) - 1)[: count // 4]
        sites = np.unique(
            np.linspace(0, self.size - 1, 3 * count // 8 if self.has_field else 3 * count // 4, dtype=int)
        )
        pairs = [bonds[strongest], np.column_stack([sites[1:], sites[:-1]])]
        if self.has_field:
            pairs.append(np.column_stack([sites, sites]))
        return np.concatenate(pairs)

    def stuck(self, state: Arrays) -> tuple[np.ndarray, str]:
        at_once = max(2**16 // state["trace_labels"][:, 0, :, 0].size, 1)  # Samples; it bounds the memory.
        parts = (by_replica(state, slice(first, first + at_once)) for first in range(0, self.samples, at_once))
        return np.concatenate([stuck_bits(part).any(axis=-1) for part in parts]), "spins"

    def choose_arithmetic(self, settings: Tempering) -> None:
        """Set the type in which fields are summed, whether they are kept, and the precision of thresholds."""
        model, degrees = self.model, self.graph.degrees
        # Samples that are yet to be drawn get a generous bound.
        strongest = float(3.5 * degrees.max() if self.is_gaussian and self.samples > 1 else model.strengths().max())
        single = self.is_single_enough(settings, strongest)
        self.lane = LaneType.choose(model.couplings, strongest, single, may_be_whole=not self.is_gaussian)
        drift = 1e-3 if self.lane.dtype is np.float32 else 1e-9
        self.is_dense = bool(not model.shape and degrees.mean() >= DENSE_DEGREE + 0.35 * model.size)
        if self.is_dense and not self.lane.is_integer:
            # Kept fields must be integers. Rounding each coupling errs like a random walk over the neighbours.
            self.is_dense = self.is_single_enough(settings, strongest * math.sqrt(degrees.max()) / 2**7)
            if self.is_dense:
                self.lane, drift = LaneType(np.int32, strongest / 2**30, 2**30), max(drift, 1e-5)
        self.tolerance = drift * (np.abs(model.couplings).sum() + np.abs(model.fields).sum())
        if self.has_field:
            single = single and 1e-12 < settings.points[-1] * self.lane.unit < 1e12
        self.precision = np.float32 if single or (self.lane.is_integer and not self.has_field) else np.float64

    @property
    def kernel(self) -> str:
        summing = f"{np.dtype(self.lane.dtype).name} {'local fields' if self.is_dense else 'lanes'}"
        moves = f", with {self.clusters.title()} clusters" * (self.clusters != "none")
        return ("a bit a spin" if self.uses_bits else summing) + moves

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
        """Small samples share vectors; large ones only as far as fills the lanes."""
        if self.uses_bits:
            return [64] * -(-samples // 64)
        widest = 64
        if 128 * len(self.graph.bonds) * np.dtype(self.lane.dtype).itemsize > CACHED_COUPLINGS:
            widest = next(2**k for k in range(7) if round_up(chains * 2**k, 64) <= 1.2 * chains * 2**k)
        return [widest] * (samples // widest) + [2**k for k in range(6) if samples % widest >> k & 1]

    def thermal_length(self, hottest: float, coldest: float) -> float:
        """The spread of the energy is exact at beta = 0, and falls about as 1 / (1 + (beta / freezing)^2)."""
        bonds, fields = (float(terms @ terms) for terms in (self.model.couplings, self.model.fields))
        freezing = FREEZING / (math.sqrt((2 * bonds + fields) / self.size) or 1.0)
        return (
            math.sqrt(bonds + fields) * freezing * (math.atan(coldest / freezing) - math.atan(hottest / freezing)) / 2
        )

    def memory(self, slots: float, blocks: int) -> float:
        per_lane = 0 if self.samples == 1 else 1 if self.uses_bits else 64
        return (
            100.0 * self.size
            + len(self.graph.bonds) * (80.0 + 24 * per_lane * blocks)
            + (2.0 + 32 * self.is_dense) * slots * self.packed_size
        )

    def store(self, patch: Patch, terms: np.ndarray, seed: int) -> ThermalSpinStore:
        return ThermalSpinStore(self, patch, terms, seed)

    def couplings(self, patch: Patch) -> np.ndarray:
        if patch.width == 1:
            return self.model.couplings_of(patch.samples.start)
        first = patch.samples.start
        columns = [self.model.couplings_of(sample) for sample in range(first, first + patch.width)]
        return np.stack(columns * (64 // patch.width), axis=1)

    @functools.cached_property
    def matrix(self) -> np.ndarray:
        """2 J, in the lane type."""
        # One more cache line keeps the rows of a tile from competing for a few sets of the cache.
        padded = round_up(self.size, SPAN) + 64 // np.dtype(self.lane.dtype).itemsize
        matrix, (i, j) = aligned((self.size, padded), self.lane.dtype), self.graph.bonds.T
        matrix[i, j] = matrix[j, i] = self.lane.cast(2 * self.lane.in_units(self.model.couplings))
        return matrix

    @functools.cached_property
    def planes(self) -> np.ndarray:
        shape = self.model.shape
        if not shape or max(shape) < 2:
            return np.zeros((0, 0, 0), np.uint32)
        sites, side = self.graph.position.reshape(shape), max(shape)
        axes = [axis for axis, length in enumerate(shape) if length == side]
        return np.ascontiguousarray(np.sort([np.moveaxis(sites, axis, 0).reshape(side, -1) for axis in axes]))
