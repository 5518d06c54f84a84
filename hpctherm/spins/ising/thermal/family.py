"""Ising replicas on a ladder of temperatures."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from hpctherm.analysis.jackknife import Estimate
from hpctherm.analysis.mixing import stuck_bits
from hpctherm.analysis.unseen import Excitations
from hpctherm.core.patch import Patch, round_up
from hpctherm.core.trace import Traces
from hpctherm.errors import InputError
from hpctherm.graphs.ensemble import Sample
from hpctherm.graphs.ising import Ising
from hpctherm.job.measure import Measure
from hpctherm.job.methods import Tempering
from hpctherm.methods.tempering.estimates.record import Record
from hpctherm.methods.tempering.family import Observable
from hpctherm.methods.tempering.rows import COSTLY_SWEEPS
from hpctherm.spins.ising.family import SpinFamily
from hpctherm.spins.ising.order import natural_order
from hpctherm.spins.ising.thermal.bits import WORDS
from hpctherm.spins.ising.thermal.choice import KernelChoice
from hpctherm.spins.ising.thermal.observables import observables_of
from hpctherm.spins.ising.thermal.quenched import Quenched
from hpctherm.spins.ising.thermal.store import BitStore, ThermalSpinStore, TransposedStore

CACHED_COUPLINGS = 1 << 20  # Bytes of per-lane couplings that a second-level cache holds.
MOST_PADDING = 1.2  # Lanes for each slot, when large samples do not share vectors.
MOST_TRANSPOSED_PADDING = 1.34  # The same, when they are transposed, which takes far less memory.
FEWEST_TRANSPOSED = 8  # Samples. With fewer, the empty lanes would cost more than a block for each sample does.
FEWEST_IN_A_WORD = 8  # Samples. So few are quicker in lanes than in a word that is nearly empty.
PYTHON_SWEEPS = 100  # Between costly measurements, if one is a call to Python for each slot.
BIT_UPDATE_COST, USUAL_DEGREE = 0.2, 20  # Beside an update in lanes, whose cost grows with the degree past this.
FREEZING = 1.6  # Beta times the RMS local field, where a cubic glass has lost half the spread of its energy.
WATCHED_IN_ONE, WATCHED_IN_MANY = 512, 64  # Products of spins that are traced, in each sample.
TRACES_AT_ONCE = 2**16  # It bounds the memory of the check on mixing.
FROZEN_CLUSTER = 6  # Spins that one unseen event may turn over, where no hotter rung has shown the usual ones.
EXPONENT_ERROR = 1e-5  # What rounding may do to the log of an acceptance ratio.
# Cluster moves save more time than they cost only on planar lattices; see the clusters benchmark.
WOLFF_SIDE, CRITICAL_BETAS = 48, (0.27, 0.5)  # The range holds the triangular and the square ferromagnet's.
HOUDAYER_SIDE, HOUDAYER_BETA = 20, 1.5


class LadderSpins(SpinFamily):
    """What tempering and the search have in common. Each of them sets the first three attributes."""

    choice: KernelChoice
    clusters: str
    samples: int
    observables: Sequence[Observable] = ()
    costly_sweeps = COSTLY_SWEEPS
    trace_bytes = 0

    @property
    def kernel(self) -> str:
        summing = self.choice.describe()
        if not (self.traits.shares_bonds or self.choice.is_dense):
            summing += " on each sample's own graph"
        return summing if self.clusters == "none" else f"{summing}, with {self.clusters.title()} clusters"

    @property
    def sample_group(self) -> int:
        return 64 if self.choice.uses_bits else 1

    @property
    def slots_per_rank(self) -> int:
        return 64 * WORDS if self.choice.uses_bits else 64

    @property
    def update_cost(self) -> float:
        return BIT_UPDATE_COST if self.choice.uses_bits else max(1, self.graph.degrees.mean() / USUAL_DEGREE)

    def memory(self, slots: float, blocks: int) -> float:
        bonds = len(self.graph.bonds)
        a_block = 0.0
        if self.model.samples > 1:
            lanes = 1 if self.choice.uses_bits or self.choice.is_dense else 64
            a_block = bonds * (24.0 * lanes + 80 * (not self.traits.shares_bonds)) + 80.0 * self.size
        tables = 180.0 * self.size + 90.0 * bonds + a_block * blocks
        bits_a_spin = 34.0 if self.choice.is_dense else 2.0  # The present and the best, and perhaps a kept field.
        return tables + bits_a_spin * slots * self.packed_size


class ThermalSpins(LadderSpins):
    why_relative = "ln_z is relative to the hottest rung, which is too far from beta = 0; lower beta_min"

    def __init__(self, model: Ising, settings: Tempering, measure: Measure | None = None) -> None:
        if settings.move:
            raise InputError("tempering.move is for continuous systems; an Ising model flips spins")
        super().__init__(model)
        self.settings = settings
        self.measure = measure = measure or self.measure
        if measure.order == "overlap" and settings.copies < 2:
            raise InputError('measure.order = "overlap" needs tempering.copies of 2 or more')
        self.costly_sweeps = measure.every or (PYTHON_SWEEPS if measure.function else COSTLY_SWEEPS)
        self.samples = model.samples
        self.known_good: set[int] = set()  # The samples that have been checked against their ensemble.
        # Wolff's move draws for each slot by itself, and the bit kernel has a stream only for each word.
        self.choice = KernelChoice(self, self.is_single_enough, settings.points[-1], settings.clusters != "wolff")
        self.clusters = self.choose_clusters()
        self.copy_group = 2 if self.clusters == "houdayer" else 1
        self.observables = observables_of(self, settings.copies)
        self.trace_bytes = (WATCHED_IN_ONE if self.samples == 1 else WATCHED_IN_MANY) // 8

    def is_single_enough(self, strongest: float) -> bool:
        field = max(self.settings.scales) * strongest + self.traits.strongest_field
        return bool(2 * self.settings.points[-1] * field * 2.0**-24 < EXPONENT_ERROR)

    def choose_clusters(self) -> str:
        wanted, values, model = self.settings.clusters, self.traits.values, self.model
        are_equal = values is not None and len(values) > 0 and np.all(values == values[0]) and not self.has_field
        if wanted == "wolff" and not are_equal:
            raise InputError('tempering.clusters = "wolff" needs equal couplings and no field')
        if wanted != "auto":
            return wanted
        side = min(model.shape) if len(model.shape) == 2 else 0
        if side < HOUDAYER_SIDE or self.choice.uses_bits:
            return "none"
        is_glass = natural_order(model, self.declared).kind == "overlap"
        coupling = math.sqrt(self.declared.squares.mean() / self.declared.presence)
        hottest, *_, coldest = (coupling * beta for beta in self.settings.points)
        if are_equal and not (is_glass or model.ensemble) and side >= WOLFF_SIDE:
            return "wolff" if coldest > CRITICAL_BETAS[0] and hottest < CRITICAL_BETAS[1] else "none"
        is_cold_glass = is_glass and model.ensemble is not None and coldest >= HOUDAYER_BETA
        return "houdayer" if is_cold_glass and self.settings.copies > 1 else "none"

    @property
    def has_large_samples(self) -> bool:
        """Whether couplings for each lane would not fit in the cache."""
        return 128 * len(self.graph.bonds) * np.dtype(self.choice.lane.dtype).itemsize > CACHED_COUPLINGS

    def transposes(self, chains: int) -> bool:
        """Whether a patch of many samples is swept one sample at a time. It changes the speed, never the results."""
        if self.choice.uses_bits or self.choice.is_dense or self.clusters != "none":
            return False
        fills_lanes = round_up(chains, 32) <= MOST_TRANSPOSED_PADDING * chains
        return not self.traits.shares_bonds or (self.has_large_samples and fills_lanes)

    def widths(self, samples: int, slots_a_sample: int) -> list[int]:
        """Small samples share vectors; large ones only as far as fills the lanes."""
        if self.choice.uses_bits:
            full, rest = divmod(samples, 64)
            return [64] * full + [1 << (rest - 1).bit_length() if rest <= FEWEST_IN_A_WORD else 64] * (rest > 0)
        if self.transposes(slots_a_sample):
            full, rest = divmod(samples, 64)
            return [64] * full + ([64] if rest >= FEWEST_TRANSPOSED else [1] * rest)
        if self.choice.is_dense or not self.traits.shares_bonds:
            return [1] * samples
        widest = 64
        if self.has_large_samples:
            slots = [slots_a_sample * 2**k for k in range(7)]
            widest = next(2**k for k, count in enumerate(slots) if round_up(count, 64) <= MOST_PADDING * count)
        return [widest] * (samples // widest) + [2**k for k in range(6) if samples % widest >> k & 1]

    def checked(self, number: int) -> Sample:
        sample = self.model.terms(number)
        if self.samples > 1 and number not in self.known_good:
            self.traits.check(sample, self.model.terms(), number)
            self.known_good.add(number)
        return sample

    def store(self, patch: Patch, terms: np.ndarray, seed: int) -> ThermalSpinStore:
        kind = BitStore if self.choice.uses_bits and patch.width == 64 else ThermalSpinStore
        if patch.width == 64 and self.transposes(patch.slots // 64):
            kind = TransposedStore
        quenched = Quenched(self, [self.checked(number) for number in patch.samples], patch.width)
        return kind(self.choice, self.clusters, quenched, self.watched, patch, terms, seed)

    def thermal_length(self, hottest: float, coldest: float) -> float:
        """The spread of the energy is exact at beta = 0, and falls about as 1 / (1 + (beta / freezing)^2)."""
        freezing = FREEZING / self.typical_field
        return self.spread_at_zero(1) * freezing * (math.atan(coldest / freezing) - math.atan(hottest / freezing)) / 2

    def spread_at_zero(self, scale: float) -> float:
        of_couplings, of_fields = self.squared_terms
        return math.sqrt(scale**2 * of_couplings + of_fields)

    @functools.cached_property
    def squares_by_sample(self) -> np.ndarray:
        return np.array([self.model.terms(number).squares() for number in range(self.samples)]).T

    def variances_at_zero(self, scales: np.ndarray) -> np.ndarray:
        of_couplings, of_fields = self.squares_by_sample
        return np.outer(scales**2, of_couplings) + of_fields

    def log_allowed_share(self, record: Record) -> Estimate:
        """Every state has a finite energy, but a vacant site has only one state."""
        return Estimate((self.model.site_counts[record.numbers] - self.size) * math.log(2), np.zeros(()))

    def excitations(self, record: Record) -> Excitations:
        scale, (of_couplings, of_fields) = record.grid.scales[-1], self.summed_terms
        dearest = 2 * (scale * self.traits.strongest + self.traits.strongest_field)
        is_all_cold = record.grid.betas[0] * dearest > np.log(record.count("energy")) / 2
        flipped = min(FROZEN_CLUSTER, self.size) if is_all_cold else 1
        return Excitations(dearest, flipped, self.size, 1e-15 * (scale * of_couplings + of_fields))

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

    def stuck(self, traces: Traces, company: int) -> tuple[np.ndarray, str]:
        samples = traces.trace.shape[1]
        at_once = max(TRACES_AT_ONCE // traces.trace_labels[:, 0, :, 0].size, 1)
        parts = (traces.by_replica(slice(first, first + at_once)) for first in range(0, samples, at_once))
        bits = 8 * self.trace_bytes * company
        return np.concatenate([stuck_bits(part, bits=bits).any(axis=-1) for part in parts]), "spins"
