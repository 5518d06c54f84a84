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
from hpctherm.graphs.ising import Ising
from hpctherm.job.methods import Tempering
from hpctherm.methods.tempering.estimates.record import Record
from hpctherm.methods.tempering.family import Observable
from hpctherm.methods.tempering.rows import COSTLY_SWEEPS
from hpctherm.spins.ising.family import SpinFamily
from hpctherm.spins.ising.thermal.bits import WORDS
from hpctherm.spins.ising.thermal.choice import KernelChoice
from hpctherm.spins.ising.thermal.observables import observables_of
from hpctherm.spins.ising.thermal.store import ThermalSpinStore

CACHED_COUPLINGS = 1 << 20  # Bytes of per-lane couplings that a second-level cache holds.
MOST_PADDING = 1.2  # Lanes for each slot, when large samples do not share vectors.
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
        per_lane = 0 if self.model.samples == 1 else 1 if self.choice.uses_bits else 64
        tables = 100.0 * self.size + len(self.graph.bonds) * (80.0 + 24 * per_lane * blocks)
        bits_a_spin = 34.0 if self.choice.is_dense else 2.0  # The present and the best, and perhaps a kept field.
        return tables + bits_a_spin * slots * self.packed_size


class ThermalSpins(LadderSpins):
    why_relative = "ln_z is relative to the hottest rung, which is too far from beta = 0; lower beta_min"

    def __init__(self, model: Ising, settings: Tempering) -> None:
        if settings.move:
            raise InputError("tempering.move is for continuous systems; an Ising model flips spins")
        super().__init__(model)
        self.settings = settings
        self.samples = model.samples
        self.choice = KernelChoice(self, self.is_single_enough, settings.points[-1])
        self.clusters = self.choose_clusters()
        self.copy_group = 2 if self.clusters == "houdayer" else 1
        self.observables = observables_of(self, settings.copies)
        self.trace_bytes = (WATCHED_IN_ONE if self.samples == 1 else WATCHED_IN_MANY) // 8

    def is_single_enough(self, strongest: float) -> bool:
        field = max(self.settings.scales) * strongest + np.abs(self.model.fields).max()
        return bool(2 * self.settings.points[-1] * field * 2.0**-24 < EXPONENT_ERROR)

    def choose_clusters(self) -> str:
        wanted, couplings = self.settings.clusters, self.model.couplings
        uniform = len(couplings) and np.all(couplings == couplings[0]) and not (self.has_field or self.model.ensemble)
        if wanted == "wolff" and not uniform:
            raise InputError('tempering.clusters = "wolff" needs equal couplings and no field')
        if wanted != "auto":
            return wanted
        hottest, *_, coldest = self.settings.points
        side = min(self.model.shape) if len(self.model.shape) == 2 else 0
        if uniform and side >= WOLFF_SIDE and coldest > CRITICAL_BETAS[0] and hottest < CRITICAL_BETAS[1]:
            return "wolff"
        is_cold_glass = self.model.ensemble is not None and coldest >= HOUDAYER_BETA and not self.choice.uses_bits
        return "houdayer" if is_cold_glass and side >= HOUDAYER_SIDE and self.settings.copies > 1 else "none"

    def widths(self, samples: int, slots_a_sample: int) -> list[int]:
        """Small samples share vectors; large ones only as far as fills the lanes."""
        if self.choice.uses_bits:
            return [64] * -(-samples // 64)
        widest = 64
        if 128 * len(self.graph.bonds) * np.dtype(self.choice.lane.dtype).itemsize > CACHED_COUPLINGS:
            slots = [slots_a_sample * 2**k for k in range(7)]
            widest = next(2**k for k, count in enumerate(slots) if round_up(count, 64) <= MOST_PADDING * count)
        return [widest] * (samples // widest) + [2**k for k in range(6) if samples % widest >> k & 1]

    def store(self, patch: Patch, terms: np.ndarray, seed: int) -> ThermalSpinStore:
        columns = [self.model.couplings_of(patch.samples.start + lane) for lane in range(patch.width)]
        couplings = columns[0] if patch.width == 1 else np.stack(columns * (64 // patch.width), axis=1)
        return ThermalSpinStore(self.choice, self.clusters, couplings, self.watched, patch, terms, seed)

    def thermal_length(self, hottest: float, coldest: float) -> float:
        """The spread of the energy is exact at beta = 0, and falls about as 1 / (1 + (beta / freezing)^2)."""
        freezing = FREEZING / self.typical_field
        return self.spread_at_zero(1) * freezing * (math.atan(coldest / freezing) - math.atan(hottest / freezing)) / 2

    def spread_at_zero(self, scale: float) -> float:
        couplings, fields = self.model.couplings, self.model.fields
        return math.sqrt(scale**2 * (couplings @ couplings) + fields @ fields)

    def log_allowed_share(self, record: Record) -> Estimate:
        """Every state has a finite energy."""
        return Estimate(np.zeros(()), np.zeros(()))

    def excitations(self, record: Record) -> Excitations:
        model, scale = self.model, record.grid.scales[-1]
        dearest = 2 * (scale * model.strengths().max() + np.abs(model.fields).max())
        is_all_cold = record.grid.betas[0] * dearest > np.log(record.count("energy")) / 2
        total = scale * np.abs(model.couplings).sum() + np.abs(model.fields).sum()
        return Excitations(dearest, min(FROZEN_CLUSTER, model.size) if is_all_cold else 1, model.size, 1e-15 * total)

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

    def stuck(self, traces: Traces) -> tuple[np.ndarray, str]:
        at_once = max(TRACES_AT_ONCE // traces.trace_labels[:, 0, :, 0].size, 1)
        parts = (traces.by_replica(slice(first, first + at_once)) for first in range(0, self.samples, at_once))
        return np.concatenate([stuck_bits(part).any(axis=-1) for part in parts]), "spins"
