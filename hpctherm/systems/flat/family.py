"""Replicas of a general system as Wang-Landau walkers."""

from typing import NamedTuple

import numpy as np

from hpctherm.analysis.mixing import pace_of, stuck_numbers
from hpctherm.analysis.units import common_unit
from hpctherm.core.patch import Patch, round_up
from hpctherm.core.state import Arrays
from hpctherm.core.trace import by_replica
from hpctherm.errors import InputError
from hpctherm.job.methods import WangLandau
from hpctherm.methods.wang_landau.bins import (
    FRESH_ROUNDING,
    SUMMED_ROUNDING,
    Bins,
    distinct,
    require_few_bins,
    round_width,
)
from hpctherm.methods.wang_landau.books import FAR
from hpctherm.methods.wang_landau.family import Cells
from hpctherm.systems.family import SystemFamily, SystemStore
from hpctherm.systems.flat.outskirts import with_outskirts
from hpctherm.systems.flat.survey import Surveyor
from hpctherm.systems.system import System
from hpctherm.systems.walkers import Ledger

PARTS = 16  # A bin may be split down to this fraction of its width.
LONGEST_JUMP = 32
LONGEST_LEVEL_JUMP = 8
KEPT_BYTES = 1 << 22
MAX_LEVELS = 100_000
SPARSE = 4  # Levels are listed if their unit would make this many times as many bins,
FEW_BINS = 64  # and more than these.


class Opening(NamedTuple):
    bins: Bins
    packed: np.ndarray  # A state inside them for each walker.
    known: np.ndarray  # Energies whose bins must be sampled.
    length: float


def gap_between(levels: np.ndarray) -> float | None:
    """Return the unit of which all differences are whole multiples, if there is one."""
    rises = levels[1:] - levels[0]
    if not len(rises):
        return abs(levels[0]) or 1.0
    steps = rises / np.diff(levels).min()
    if np.all(np.abs(steps - np.rint(steps)) < 1e-6):
        return rises[-1] / np.rint(steps[-1])
    decade = 1.0 if 1e-3 < rises[-1] < 1e5 else 10.0 ** np.floor(np.log10(rises[-1]))
    unit = common_unit(np.round(rises / decade, 9))
    return unit and unit * decade


def open_ends(ends: tuple[float, float], settings: WangLandau) -> np.ndarray:
    return np.array([-FAR if settings.energy_min is None else ends[0], FAR if settings.energy_max is None else ends[1]])


class FlatSystem(SystemFamily):
    grows = True
    check_every = 100
    shown = -np.inf, np.inf
    bins = None  # Not known before the survey.
    length = 1.0
    opening: Opening | None = None

    def __init__(self, system: System, settings: WangLandau) -> None:
        super().__init__(system, settings.move, has_bins=True)
        self.settings, functions = settings, system.functions
        self.block_steps = settings.slow_check_every if "slow_check" in functions else 1
        if (settings.swap_every or 0) % self.block_steps:
            raise InputError("wang_landau.swap_every must be a multiple of slow_check_every")
        self.swap_every = round_up(128, self.block_steps)
        self.observables += ("inverse_density",) * ("log_density" in functions)
        # With nothing else to bound it, a finite log_volume can only mean the states below energy_max.
        self.cut_is_domain = not (system.has_own_move or {"in_domain", "log_density"} & set(functions))
        if settings.bin_width and settings.energy_min is not None and settings.energy_max is not None:
            require_few_bins(settings.energy_min, settings.energy_max, settings.bin_width)

    @property
    def free_energies(self) -> tuple[float, float]:
        """The energies whose volume is finite, as far as can be told. Walkers may go there, beyond any cut."""
        system, ceiling = self.model, self.settings.energy_max
        if system.log_volume is None and system.start.dtype.kind == "f":
            return np.inf, -np.inf
        return -np.inf, ceiling if self.cut_is_domain and ceiling is not None else np.inf

    def survey(self, seed: int) -> Opening:
        if self.opening is None:
            found = Surveyor(self, self.settings, seed, self.free_energies).survey()
            bins = self.levels_of(found.energies) or self.grid_for(found.energies)
            known = np.unique(found.energies)
            if not bins.discrete and self.model.start.dtype.kind == "f":
                # A bin that holds only a sliver of the range may be out of any walker's reach.
                known = known[(known >= known[0] + bins.width / 2) & (known <= known[-1] - bins.width / 2)]
            bins = with_outskirts(bins, found, self.model.has_own_move, self.log_volume is not None)
            self.opening = Opening(bins, found.packed, known, found.length)
        return self.opening

    def limits(self, energies: np.ndarray) -> tuple[float, float]:
        low, high = self.settings.energy_min, self.settings.energy_max
        return energies.min() if low is None else low, energies.max() if high is None else high

    def levels_of(self, energies: np.ndarray) -> Bins | None:
        """Return a bin for each level, if the energies have a common unit."""
        if self.settings.bin_width or not self.model.has_own_move:
            return None
        levels = distinct(energies, 100 * SUMMED_ROUNDING * np.abs(energies).max())
        gap, span = gap_between(levels), levels[-1] - levels[0]
        if not gap or (span / gap >= MAX_LEVELS and len(levels) > FEW_BINS):
            return None
        low, high = self.limits(energies)
        if (high - low) / gap < max(SPARSE * len(levels), FEW_BINS):
            return Bins.of_levels(low, high, gap, levels[0])
        # The ends are half a gap from any level. Where there is no limit they are open to levels yet to be found.
        lowest = levels[0] + gap * (np.ceil((low - levels[0]) / gap - 1e-6) - 0.5)
        highest = levels[0] + gap * (np.floor((high - levels[0]) / gap + 1e-6) + 0.5)
        ends = open_ends((lowest, highest), self.settings)
        return Bins.of_levels(levels[0], levels[0], gap, levels[0]).listing(levels, ends)

    def grid_for(self, energies: np.ndarray) -> Bins:
        settings, is_own = self.settings, self.model.has_own_move
        low, high, width = settings.energy_min, settings.energy_max, settings.bin_width
        bottom, top = self.limits(energies)
        width = width or (round_width((top - bottom) / (50 if is_own else 10) * 1.001) if top > bottom else 1.0)
        anchor = low if low is not None else high or 0.0
        parts = PARTS if settings.split_bins and self.model.start.dtype.kind == "f" else 1
        exact_top = high is not None and bool(settings.bin_width or not is_own or energies.max() < high)
        rounding = SUMMED_ROUNDING if is_own else FRESH_ROUNDING
        return Bins.covering((bottom, top), width, anchor, np.abs(energies).max(), rounding, parts, exact_top)

    def expected_bins(self, seed: int) -> Bins:
        """Return about the bins that a run will have. It takes the survey only if there may be many."""
        settings = self.settings
        if settings.bin_width and settings.energy_min is not None and settings.energy_max is not None:
            return self.grid_for(np.array([settings.energy_min, settings.energy_max]))
        if (settings.bin_width or self.model.has_own_move) and not self.adapter.interpreted:
            return self.survey(seed).bins
        return Bins.covering((0, FEW_BINS), 1.0, 0.0, FEW_BINS, FRESH_ROUNDING)

    @property
    def step_seconds(self) -> float:
        """About what a step takes."""
        return 2e-5 if self.adapter.interpreted else 3e-8 + (0 if self.model.has_own_move else 5e-9 * self.size)

    def stuck(self, state: Arrays) -> int | None:
        """Return a coordinate that walkers forget far more slowly than their energy, if there is one.

        Each group of walkers is independent, so the errors allow for the time that it takes to cross the range.
        """
        (trace,) = by_replica(state)
        if trace.shape[1] < 2:
            return None
        return self.confined(trace, stuck_numbers(trace[..., :-1], pace_of(trace[..., -1])))

    def kept_states(self, cells: int, groups: int) -> int:
        return int(np.clip(KEPT_BYTES / (cells * groups * self.packed_size), 0, 16))

    def narrowest_window(self, bins: Bins) -> int:
        return LONGEST_LEVEL_JUMP * bins.discrete

    def longest_jump(self, bins: Bins) -> int:
        return LONGEST_LEVEL_JUMP if bins.discrete and not bins.is_listed else LONGEST_JUMP

    def store(self, patch: Patch, terms: np.ndarray, seed: int, cells: Cells) -> "FlatSystemStore":
        start, columns = self.model.start, 2 * cells.band + 1
        kept = self.kept_states(cells.total, cells.groups)
        ledger = Ledger(
            self.block_steps,
            proposed=np.zeros((cells.held, columns + 1)),
            accepted=np.zeros((cells.held, columns)),
            halves=np.zeros((cells.held, 2)),
            strays=np.zeros(cells.held),
            reference=np.zeros(cells.held),
            kept=np.zeros((cells.groups, cells.held, kept, start.size), start.dtype),
            saved=start.ravel().copy(),
        )
        move, controls = self.moves.build(self.length)
        controls = np.tile(controls, (cells.held, 1))
        return FlatSystemStore(self, patch, terms, seed, move, controls, ledger, (cells.groups, cells.held))


class FlatSystemStore(SystemStore):
    def cell_views(self) -> Arrays:
        ledger = self.data.method
        excursions = {"excursions": np.swapaxes(self.data.excursion_counts, 0, 1)} if self.data.excursions else {}
        return excursions | {
            "controls": self.data.controls,
            "proposed": ledger.proposed,
            "accepted": ledger.accepted,
            "halves": ledger.halves,
            "strays": ledger.strays,
            "density_reference": ledger.reference,
            "kept_states": np.swapaxes(ledger.kept, 0, 1),
        }
