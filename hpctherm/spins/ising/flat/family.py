"""Ising replicas as Wang-Landau walkers."""

import math
from dataclasses import replace

import numpy as np

from hpctherm.core.patch import Patch, round_up
from hpctherm.core.state import Arrays
from hpctherm.errors import InputError
from hpctherm.graphs.ising import Ising
from hpctherm.job.methods import WangLandau
from hpctherm.methods.wang_landau.bins import MAX_BINS, SUMMED_ROUNDING, Bins, round_width
from hpctherm.methods.wang_landau.family import Cells
from hpctherm.simd.draws import CHUNK, make_draws
from hpctherm.simd.vector import aligned
from hpctherm.spins.ising.family import SpinFamily, SpinStore
from hpctherm.spins.ising.flat.walk import LANES, FlatSpins
from hpctherm.spins.ising.lane_type import LaneType

MAX_JUMP = 126  # Bins. It is counted in a byte.
MAX_LEVEL_JUMP = 512  # Levels are binned if one flip can pass more of them than this.
SLIGHT = 1e-10  # Of the largest energy. Rounding may blur the effect of so weak a coupling.
LEAST_SLACK = 1e-13  # Of the same: what rounding adds up to between two refreshes.
ODD_FRACTION = 0.382


class FlatSpinFamily(SpinFamily):
    observables: tuple[str, ...] = ("magnetization_abs",)
    cut_is_domain = grows = False
    length = 0.0

    def __init__(self, model: Ising, settings: WangLandau) -> None:
        if model.samples > 1:
            raise InputError("model.samples: Wang-Landau takes one sample; run a job for each model.seed")
        if settings.walkers % LANES:
            raise InputError(f"wang_landau.walkers must be a multiple of {LANES} for an Ising model")
        if settings.move:
            raise InputError("wang_landau.move is for continuous systems; an Ising model flips spins")
        super().__init__(model)
        strengths = model.strengths() + np.abs(model.fields)
        self.strongest = float(strengths.max())
        self.bound = float(np.abs(model.couplings).sum() + np.abs(model.fields).sum())
        self.lane = LaneType.choose(np.concatenate([model.couplings, model.fields]), self.strongest, False)
        self.kernel = f"{np.dtype(self.lane.dtype).name} lanes"
        # A small model would otherwise spend most of a short run waiting for its next test of flatness.
        self.swap_every, self.check_every = (4096, 100) if model.size >= 256 else (512, 16)
        self.gap = None  # Between levels.
        if self.lane.is_integer:
            gap = self.lane.unit * (2 if np.any(self.lane.in_units(strengths) % 2) else 4)
            if 2 * self.strongest / gap <= MAX_LEVEL_JUMP and 2 * self.bound / gap < MAX_BINS:
                self.gap = gap
        self.whole_range = self.bins_between(None, None, None)
        self.wanted = self.bins = self.bins_between(settings.energy_min, settings.energy_max, settings.bin_width)
        if len(self.wanted):
            # A cut range may fall into valleys that no flip joins. So the walk always goes on to a flip beyond the
            # middle of the spectrum, where everything meets, and only the results are cut.
            self.shown, middle = (self.wanted.edges[0], self.wanted.edges[-1]), min(2 * self.strongest, self.bound)
            missing = np.maximum([self.shown[0] + middle, middle - self.shown[1]], 0) / self.wanted.width
            if len(self.wanted) + missing.sum() > MAX_BINS:
                raise InputError(
                    f"a cut range is walked on to the middle of the spectrum, which makes over {MAX_BINS:,} bins of "
                    f"width {self.wanted.width:g}; raise wang_landau.bin_width"
                )
            self.bins = self.wanted.grown(*np.ceil(missing).astype(int))

    def bins_between(self, low: float | None, high: float | None, width: float | None) -> Bins:
        bottom, top = -self.bound if low is None else low, self.bound if high is None else high
        bottom, top = max(bottom, -self.bound), min(top, self.bound)
        if self.gap and not width:
            return Bins.of_levels(bottom, top, self.gap, self.model.energy(np.ones(self.size, np.int8)))
        is_free = not width and low is None and high is None
        if not width:
            typical = math.sqrt((2 * np.sum(self.model.couplings**2) + np.sum(self.model.fields**2)) / self.size)
            width = round_width(min(typical / 2, max(top - bottom, typical / 10) / 50))
        anchor = low if low is not None else high or 0.0
        sizes = np.abs(np.append(self.model.couplings, self.model.fields))
        weakest = sizes[sizes > 0].min(initial=np.inf)
        if is_free and weakest < SLIGHT * self.bound:  # Round edges would cut through clusters of nearly equal levels.
            anchor = ODD_FRACTION * width
        exact_top = high is not None and high <= self.bound
        bins = Bins.covering((bottom, top), width, anchor, self.bound, SUMMED_ROUNDING, exact_top=exact_top)
        slack = min(bins.slack, max(weakest / 4, LEAST_SLACK * self.bound))  # It must not take in the next level.
        return replace(bins, count=len(bins), slack=slack)  # The last bin is made whole.

    @property
    def step_seconds(self) -> float:
        """About what a step of one walker takes."""
        return 5e-10 * (1 + len(self.model.couplings) / (4 * self.size))

    def narrowest_window(self, bins: Bins) -> int:
        """A window that is hardly wider than one flip falls into pieces."""
        return 3 * self.longest_jump(bins)

    def longest_jump(self, bins: Bins) -> int:
        return min(math.ceil(2 * self.strongest / bins.width - 1e-9), MAX_JUMP)

    def store(self, patch: Patch, terms: np.ndarray, seed: int, cells: Cells) -> "FlatSpinStore":
        return FlatSpinStore(self, patch, terms, seed, cells)


class FlatSpinStore(SpinStore):
    def __init__(self, family: FlatSpinFamily, patch: Patch, terms: np.ndarray, seed: int, cells: Cells) -> None:
        band = cells.band
        graph, couplings = family.graph, family.model.couplings
        super().__init__(graph, patch, terms, lambda: couplings, 1e-7 * family.bound, seed)
        precision = np.float32 if cells.bins.discrete else np.float64
        tally_every = CHUNK if graph.sites >= 256 else CHUNK // 4
        self.data = FlatSpins(
            patch.slots,
            *self.terms,
            self.words,
            self.best,
            masks=np.zeros(len(self.words), np.uint64),
            model=graph.lanes(couplings, family.lane, LANES, graph.fields),
            draws=make_draws(self.streams),
            tally_every=tally_every,
            count_every=round_up(max(graph.sites * (1 + band // 32), 4 * band), tally_every),
            positions=aligned(LANES, precision),
            allowances=aligned(CHUNK * LANES, np.float32),
            jumps=aligned(CHUNK * LANES, np.int8),
            counts=aligned((2 * band + 1, LANES), np.int32),
            extremes=aligned((2, LANES), precision),
            magnetizations=aligned(64, np.int32),
            spare=aligned(24, np.uint64),
        )
        self.refresh()

    def recompute_energies(self) -> tuple[np.ndarray, float]:
        terms, tolerance = super().recompute_energies()
        return np.stack([terms.sum(axis=0), np.zeros(terms.shape[1])]), tolerance

    def cell_views(self) -> Arrays:
        return {}
