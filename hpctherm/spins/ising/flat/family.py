"""Ising replicas as Wang-Landau walkers."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hpctherm.analysis.thermodynamics import Spectrum
from hpctherm.core.entries import Check, Entries
from hpctherm.core.patch import Patch, round_up
from hpctherm.core.state import State
from hpctherm.errors import InputError
from hpctherm.graphs.ising import Ising
from hpctherm.job.methods import WangLandau
from hpctherm.methods.wang_landau.bins import MAX_BINS, SUMMED_ROUNDING, Bins, round_width
from hpctherm.methods.wang_landau.estimates.density import STATES_BEYOND, Density, Total
from hpctherm.methods.wang_landau.estimates.results import BinMean
from hpctherm.methods.wang_landau.family import Cells, Opening, Search, Transitions
from hpctherm.methods.wang_landau.state import Gathered
from hpctherm.simd.draws import CHUNK, make_draws
from hpctherm.simd.vector import aligned
from hpctherm.spins.ising.family import SpinFamily, SpinStore
from hpctherm.spins.ising.flat.steepness import MOST_FINE_BINS, Steepness
from hpctherm.spins.ising.flat.walk import LANES, WILLINGNESS, FlatSpins
from hpctherm.spins.ising.lane_type import LaneType

MAX_JUMP = 126  # Bins. It is counted in a byte.
MAX_LEVEL_JUMP = 512  # Levels are binned if one flip can pass more of them than this.
SLIGHT = 1e-10  # Of the largest energy. Rounding may blur the effect of so weak a coupling.
LEAST_SLACK = 1e-13  # Of the same: what rounding adds up to between two refreshes.
ODD_FRACTION = 0.382  # Of a bin. It is far from every simple fraction.
FEWEST_BINS = 50  # By default a narrow range still gets so many.
NARROWEST_WINDOW = 3  # In the longest flips. A window that is hardly wider than one flip falls into pieces.
DRIFT = 1e-7  # Of the largest energy. A tracked energy that is further off is a fault, and not rounding.
REFRESH_STEPS = 1 << 16  # Of a walker between bins, before rounding can have carried it over an edge.
REFRESH_SWEEPS = 1024  # A refresh costs about ten.
JUMPS_A_STEP = 32  # Sorting the flips of a site into so many more jumps costs about another step.
STEPS_A_JUMP = 4  # Adding the counts of one more jump to the books costs about so many.
# Measured costs.
STEP_SECONDS = 5e-10  # Of one walker, with as much again for every BONDS_A_STEP bonds per site.
BONDS_A_STEP = 4
SITE_BYTES = 200  # For a model's bonds, and the tables that are made of them.
BOND_BYTES = 100


class Pace(NamedTuple):
    swap_every: int
    check_every: int
    tally_every: int


LARGE = 256  # Sites. A smaller model would spend most of a short run waiting for its next test of flatness.
LARGE_PACE = Pace(swap_every=4096, check_every=100, tally_every=CHUNK)
SMALL_PACE = Pace(swap_every=512, check_every=16, tally_every=CHUNK // 4)


class FlatSpinFamily(SpinFamily):
    bin_observables = (BinMean("magnetization_abs"),)
    flow_power = 0.0  # The flows count every possible flip, whatever the weights.
    stretch = 1
    walker_bytes = 0.0

    def __init__(self, model: Ising, settings: WangLandau) -> None:
        if model.samples > 1:
            raise InputError("model.samples: Wang-Landau takes one sample; name it by model.sample")
        if settings.walkers % LANES:
            raise InputError(f"wang_landau.walkers must be a multiple of {LANES} for an Ising model")
        if settings.move:
            raise InputError("wang_landau.move is for continuous systems; an Ising model flips spins")
        whole, model = model, model.sample(0)  # The walk leaves vacant sites and missing bonds out.
        super().__init__(model)
        self.model, self.walked = whole, model
        strengths = model.strengths() + np.abs(model.fields)
        self.strongest = float(strengths.max())
        self.bound = float(np.abs(model.couplings).sum() + np.abs(model.fields).sum())
        self.lane = LaneType.choose(np.concatenate([model.couplings, model.fields]), self.strongest, False)
        self.kernel = f"{np.dtype(self.lane.dtype).name} lanes"
        self.swap_every, self.check_every, self.tally_every = LARGE_PACE if model.size >= LARGE else SMALL_PACE
        self.gap = None  # Between levels.
        if self.lane.is_integer:
            gap = self.lane.unit * (2 if np.any(self.lane.in_units(strengths) % 2) else 4)
            if 2 * self.strongest / gap <= MAX_LEVEL_JUMP and 2 * self.bound / gap < MAX_BINS:
                self.gap = gap
        self.steepness = Steepness(model, self.gap)
        self.wanted = self.bins = self.bins_between(settings.energy_min, settings.energy_max, settings.bin_width)
        if len(self.wanted):
            # A cut range may fall into valleys that no flip joins. So the walk always goes on to a flip beyond the
            # middle of the spectrum, where everything meets, and only the results are cut.
            self.shown = self.wanted.edges[0], self.wanted.edges[-1]
            middle = min(2 * self.strongest, self.bound)
            missing = np.maximum([self.shown[0] + middle, middle - self.shown[1]], 0) / self.wanted.width
            if len(self.wanted) + missing.sum() > MAX_BINS:
                raise InputError(
                    f"a cut range is walked on to the middle of the spectrum, which makes over {MAX_BINS:,} bins of "
                    f"width {self.wanted.width:g}; raise wang_landau.bin_width"
                )
            self.bins = self.steepness.refined(self.wanted.grown(*np.ceil(missing).astype(int)))

    def configuration(self, packed: np.ndarray, samples: Any = ...) -> np.ndarray:
        spins = np.zeros((*packed.shape[:-1], self.model.size), np.int8)
        spins[..., slice(None) if self.model.occupied is None else self.model.occupied] = self.graph.spins(packed)
        return spins

    def bins_between(self, low: float | None, high: float | None, width: float | None) -> Bins:
        bottom = -self.bound if low is None else max(low, -self.bound)
        top = self.bound if high is None else min(high, self.bound)
        if self.gap and not width:
            return Bins.of_levels(bottom, top, self.gap, self.walked.energy(np.ones(self.size, np.int8)))
        is_free = not width and low is None and high is None
        if not width:  # Take half the typical local field, so that most flips leave their bin.
            typical = math.sqrt((2 * np.sum(self.walked.couplings**2) + np.sum(self.walked.fields**2)) / self.size)
            width = round_width(min(typical / 2, max(top - bottom, typical / 10) / FEWEST_BINS))
        anchor = low if low is not None else high or 0.0
        sizes = np.abs(np.append(self.walked.couplings, self.walked.fields))
        weakest = sizes[sizes > 0].min(initial=np.inf)
        if is_free and weakest < SLIGHT * self.bound:  # Round edges would cut through clusters of nearly equal levels.
            anchor = ODD_FRACTION * width
        exact_top = high is not None and high <= self.bound
        bins = Bins.covering((bottom, top), width, anchor, self.bound, SUMMED_ROUNDING, exact_top=exact_top)
        slack = min(bins.slack, max(weakest / 4, LEAST_SLACK * self.bound))  # It must not take in the next level.
        return replace(bins, count=len(bins), slack=slack)  # The last bin is made whole.

    def expected_bins(self, seed: int) -> Bins:
        return self.bins

    @property
    def step_seconds(self) -> float:
        return STEP_SECONDS * (1 + len(self.walked.couplings) / (BONDS_A_STEP * self.size))

    @property
    def model_bytes(self) -> float:
        return SITE_BYTES * self.size + BOND_BYTES * len(self.walked.couplings)

    def cell_bytes(self, cells: int, jumps: int, groups: int) -> float:
        return 0.0

    def enter(self, seed: int, search: Search) -> Opening:
        return Opening(self.bins, search(self.search_grids(), self.wanted), known=np.zeros(0))

    def search_grids(self) -> list[Bins]:
        """Cover the spectrum with the default bins. A narrow range may hide within one, so finer ones come next."""
        coarse = self.bins_between(None, None, None)
        if coarse.discrete or not len(self.wanted):
            return [coarse]
        width = max(self.bins.axis.unit, 2 * self.bound / MOST_FINE_BINS)
        if width >= coarse.width:
            return [coarse]
        fine = Bins.covering((-self.bound, self.bound), width, self.shown[0], self.bound, SUMMED_ROUNDING)
        return [coarse, replace(fine, slack=self.wanted.slack)]

    def narrowest_window(self, bins: Bins) -> int:
        return NARROWEST_WINDOW * self.longest_jump(bins)

    def longest_jump(self, bins: Bins) -> int:
        return min(math.ceil(2 * self.strongest / bins.axis.unit - 1e-9), MAX_JUMP)

    def store(self, patch: Patch, terms: np.ndarray, seed: int, cells: Cells) -> "FlatSpinStore":
        return FlatSpinStore(self, patch, terms, seed, cells)

    def revised_bins(self, state: Gathered) -> Bins | None:
        """The couplings bound the spectrum, so the first bins are final."""
        return None

    def trap_depths(self, state: Gathered) -> np.ndarray:
        """Its walk does not count refusals, by which a trap would be known."""
        return np.zeros(len(state.books.ln_g))

    def carry_over(self, before: Gathered, after: Gathered, sources: np.ndarray) -> None:
        """Its cells have nothing but their weights."""

    def total(self, density: Density) -> Total:
        """A cut range is walked only to the middle of the spectrum, so its share of all states is not known."""
        if density.cut_below or density.cut_above:
            return Total(why_unknown=STATES_BEYOND)
        return Total(self.size * math.log(2))

    def transitions(self, density: Density) -> Transitions:
        """Every possible flip is counted, so what the weights would accept is known without sampling it."""
        band = density.layout.band
        tried = density.trials.sum(axis=1) * self.size
        ln_g = np.full(len(density.layout.bins) + 2 * band, np.inf)  # With a margin of a band at each end.
        ln_g[density.bins + band] = density.best[0]
        gain = density.best[0][:, None] - ln_g[density.bins[:, None] + np.arange(density.layout.jumps)]
        proposed = np.where(np.isfinite(gain), density.by_bin(density.books.flows.sum(axis=1)), 0)
        accepted = proposed / tried[:, None] * np.exp(np.minimum(gain, 0)) * WILLINGNESS
        accepted[:, band] += 1 - accepted.sum(axis=1)
        return Transitions(tried, proposed, accepted)

    def entries(self, density: Density, spectrum: Spectrum) -> Entries:
        return {}

    def checks(self, density: Density) -> list[Check]:
        return self.steepness.judge(density, self.shown)


class FlatSpinStore(SpinStore):
    def __init__(self, family: FlatSpinFamily, patch: Patch, terms: np.ndarray, seed: int, cells: Cells) -> None:
        band = cells.band
        graph, couplings = family.graph, family.walked.couplings
        super().__init__(graph, patch, terms, graph.fields, DRIFT * family.bound, seed)
        self.couplings = couplings
        precision = np.float32 if cells.bins.discrete else np.float64
        # Levels are tracked exactly.
        self.refresh_every = None if cells.bins.discrete else max(REFRESH_STEPS, REFRESH_SWEEPS * family.size)
        # Counting the flips then takes about as long as the walk.
        count_steps = max(graph.sites * (1 + band // JUMPS_A_STEP), STEPS_A_JUMP * band)
        self.data = FlatSpins(
            patch.slots,
            *self.terms,
            self.words,
            self.best,
            masks=np.zeros(len(self.words), np.uint64),
            model=graph.lanes(couplings, family.lane, LANES, graph.fields),
            draws=make_draws(self.streams),
            tally_every=family.tally_every,
            count_every=round_up(count_steps, family.tally_every),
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
        """The walk keeps one energy, so the fields are counted with the bonds."""
        terms, tolerance = super().recompute_energies()
        return np.stack([terms.sum(axis=0), np.zeros(terms.shape[1])]), tolerance

    def by_cell(self) -> list[State]:
        return []

    def take_moment(self, rounds: int, labels: np.ndarray) -> None:
        """None of its checks follows replicas."""
