"""Replicas of a general system as Wang-Landau walkers."""

import numpy as np

from hpctherm.analysis.mixing import pace_of, stuck_numbers
from hpctherm.analysis.thermodynamics import Spectrum
from hpctherm.core.entries import Check, Entries
from hpctherm.core.patch import Patch, round_up
from hpctherm.core.state import State
from hpctherm.core.trace import MOMENTS, Trace, Traces
from hpctherm.errors import InputError
from hpctherm.job.methods import WangLandau
from hpctherm.methods.wang_landau.bins import FRESH_ROUNDING, Bins, require_few_bins
from hpctherm.methods.wang_landau.estimates.density import STATES_BEYOND, Density, Total
from hpctherm.methods.wang_landau.estimates.verdict import listed
from hpctherm.methods.wang_landau.family import Cells, Observable, Opening, Search, Transitions
from hpctherm.methods.wang_landau.state import Gathered
from hpctherm.systems.family import SystemFamily, SystemStore
from hpctherm.systems.flat import regrid, results
from hpctherm.systems.flat.creeping import creeping
from hpctherm.systems.flat.opening import FEW_BINS, grid_for, levels_of, refined
from hpctherm.systems.flat.outskirts import with_outskirts
from hpctherm.systems.flat.state import CellState
from hpctherm.systems.flat.survey import Surveyor
from hpctherm.systems.flat.walk import EXCURSION_ALLOWANCE, FLOW_POWER, Ledger
from hpctherm.systems.system import System

SWAP_EVERY = 128  # Steps in a round, beside which a swap costs little.
LONGEST_JUMP = 32  # Bins. Longer jumps are too rare to be worth their memory.
LONGEST_LEVEL_JUMP = 8  # The same for evenly spaced levels, of which a local move passes few.
KEPT_BYTES = 1 << 22  # For the configurations that are kept as samples of the bins, in all.
MOST_KEPT = 16  # For each group of a cell.
# About what a step takes, in seconds.
INTERPRETED_STEP = 2e-5
COMPILED_STEP = 3e-8
COORDINATE_STEP = 5e-9  # More for each coordinate that a built-in move changes.


class FlatSystem(SystemFamily):
    check_every = 100
    shown = -np.inf, np.inf  # Its bins themselves say where the range ends.
    flow_power = FLOW_POWER
    model_bytes = 0.0
    bins = None  # They are not known before the survey.
    opening: Opening | None = None

    def __init__(self, system: System, settings: WangLandau) -> None:
        super().__init__(system, settings.move, has_bins=True)
        self.settings = settings
        functions = system.functions
        self.stretch = settings.slow_check_every if "slow_check" in functions else 1
        if (settings.swap_every or 0) % self.stretch:
            raise InputError("wang_landau.swap_every must be a multiple of slow_check_every")
        self.swap_every = round_up(SWAP_EVERY, self.stretch)
        self.bin_observables: list[Observable] = [results.RangeMean(name) for name in self.observed_names]
        if "log_density" in functions:
            self.bin_observables.append(results.InverseDensity())
        # With nothing else to bound it, a finite log_volume can only mean the states below energy_max.
        self.cut_is_domain = not (system.has_own_move or {"in_domain", "log_density"} & set(functions))
        if settings.bin_width and settings.energy_min is not None and settings.energy_max is not None:
            require_few_bins(settings.energy_min, settings.energy_max, settings.bin_width)

    @property
    def free_energies(self) -> tuple[float, float]:
        """The energies whose volume is finite, as far as can be told. Walkers may go there, beyond any cut."""
        if self.model.log_volume is None and self.model.start.dtype.kind == "f":
            return np.inf, -np.inf
        ceiling = self.settings.energy_max
        return -np.inf, ceiling if self.cut_is_domain and ceiling is not None else np.inf

    def survey(self, seed: int) -> Opening:
        if self.opening is None:
            system, settings = self.model, self.settings
            found = Surveyor(self, settings, seed, self.free_energies).survey()
            bins = levels_of(found.energies, system, settings) or grid_for(found.energies, system, settings)
            bins = refined(bins, found.energies, system, settings)
            known = np.unique(found.energies)
            if not bins.discrete and system.start.dtype.kind == "f":
                # A bin that holds only a sliver of the range may be out of any walker's reach.
                known = known[(known >= known[0] + bins.width / 2) & (known <= known[-1] - bins.width / 2)]
            bins = with_outskirts(bins, found, system.has_own_move, self.log_volume is not None)
            self.opening = Opening(bins, found.packed, known, found.length)
        return self.opening

    def enter(self, seed: int, search: Search) -> Opening:
        """A Wang-Landau search needs bins, which only the survey can give, so that leads the walkers in too."""
        return self.survey(seed)

    def expected_bins(self, seed: int) -> Bins:
        """It takes the survey only if there may be many bins."""
        settings = self.settings
        if settings.bin_width and settings.energy_min is not None and settings.energy_max is not None:
            return grid_for(np.array([settings.energy_min, settings.energy_max]), self.model, settings)
        if (settings.bin_width or self.model.has_own_move) and not self.adapter.interpreted:
            return self.survey(seed).bins
        return Bins.covering((0, FEW_BINS), 1.0, 0.0, FEW_BINS, FRESH_ROUNDING)

    @property
    def step_seconds(self) -> float:
        if self.adapter.interpreted:
            return INTERPRETED_STEP
        return COMPILED_STEP + (0 if self.model.has_own_move else COORDINATE_STEP * self.size)

    @property
    def walker_bytes(self) -> float:
        return MOMENTS * self.trace_bytes

    def cell_bytes(self, cells: int, jumps: int, groups: int) -> float:
        """Count the proposed and the accepted jumps, and the configurations that are kept."""
        return 2 * 8 * jumps + groups * self.kept_states(cells, groups) * self.packed_size

    def kept_states(self, cells: int, groups: int) -> int:
        return int(np.clip(KEPT_BYTES / (cells * groups * self.packed_size), 0, MOST_KEPT))

    def narrowest_window(self, bins: Bins) -> int:
        return LONGEST_LEVEL_JUMP if bins.discrete else 0

    def longest_jump(self, bins: Bins) -> int:
        return LONGEST_LEVEL_JUMP if bins.discrete and not bins.is_listed else LONGEST_JUMP

    def store(self, patch: Patch, terms: np.ndarray, seed: int, cells: Cells) -> "FlatSystemStore":
        return FlatSystemStore(self, patch, terms, seed, cells)

    def revised_bins(self, state: Gathered) -> Bins | None:
        return regrid.revised_bins(state, self.settings)

    def trap_depths(self, state: Gathered) -> np.ndarray:
        return regrid.trap_depths(state)

    def carry_over(self, before: Gathered, after: Gathered, sources: np.ndarray) -> None:
        regrid.carry_over(before, after, sources)

    def total(self, density: Density) -> Total:
        if self.log_volume is None:
            return Total(why_unknown="the masses sum to 1, since the system has no log_volume")
        if density.open_below or (density.open_above and not self.cut_is_domain):
            return Total(why_unknown=STATES_BEYOND)
        return results.allowed_total(density, self.log_volume)

    def transitions(self, density: Density) -> Transitions:
        return results.counted_transitions(density)

    def entries(self, density: Density, spectrum: Spectrum) -> Entries:
        return (
            results.range_entries(density, spectrum.ln_g, "energy", spectrum.energy)
            | results.slow_check_entries(density)
            | results.kept_entries(density, self.model.start.shape)
        )

    def checks(self, density: Density) -> list[Check]:
        checks = []
        if len(energies := regrid.unlisted_energies(density.state)):
            found = f"energies such as {listed(energies)} are none of the levels so far"
            remedy = "raise steps, or give bin_width if they are continuous"
            checks.append(Check("discrete levels", False, f"{found}; {remedy}"))
        if self.watched:
            checks.append(self.judge_mixing(Traces.of(density.state.arrays)))
        return checks

    def judge_mixing(self, traces: Traces) -> Check:
        if (index := self.stuck(traces)) is None:
            return Check("mixing", True, "walkers forget every coordinate within the run")
        remedy = "raise steps, or give the coordinates units in which they vary alike"
        return Check("mixing", False, f"walkers keep their coordinate {index} for much of the run; {remedy}")

    def stuck(self, traces: Traces) -> int | None:
        """Return a coordinate that walkers forget far more slowly than their energy, or that creeps, if there is one.

        Each group of walkers is independent, so the errors allow for the time that it takes to cross the range.
        """
        (trace,) = traces.by_replica()
        if trace.shape[1] < 2:
            return None
        coordinates, energies = trace[..., :-1], trace[..., -1]
        flags = stuck_numbers(coordinates, pace_of(energies))
        with self.model.blame(), np.errstate(all="ignore"):
            flags |= creeping(self.model, coordinates, energies.std())
        return self.confined(trace, flags)


class FlatSystemStore(SystemStore):
    refresh_every: int | None = None  # Its walk sums the energies afresh by itself.

    def __init__(self, family: FlatSystem, patch: Patch, terms: np.ndarray, seed: int, cells: Cells) -> None:
        start = family.model.start
        jumps = 2 * cells.band + 1
        kept = family.kept_states(cells.total, cells.groups)
        ledger = Ledger(
            family.stretch,
            proposed=np.zeros((cells.held, jumps + 1)),
            accepted=np.zeros((cells.held, jumps)),
            halves=np.zeros((cells.held, 2)),
            strays=np.zeros(cells.held),
            density_reference=np.zeros(cells.held),
            kept_states=np.zeros((cells.groups, cells.held, kept, start.size), start.dtype),
            saved=start.ravel().copy(),
        )
        move, controls = family.moves.build(cells.length)
        controls = np.tile(controls, (cells.held, 1))
        side_walks = family.side_walks(family.may_exclude, EXCURSION_ALLOWANCE)
        super().__init__(family, patch, terms, seed, move, controls, ledger, side_walks, (cells.groups, cells.held))
        self.trace = Trace(patch, self.features()) if family.watched else None

    def take_moment(self, rounds: int, labels: np.ndarray) -> None:
        if self.trace:
            self.trace.take(rounds, self.features(), labels)

    def by_slot(self) -> list[State]:
        states = super().by_slot()
        return [*states, self.trace.by_slot()] if self.trace else states

    def by_cell(self) -> list[State]:
        ledger = self.data.method
        own = CellState(
            controls=self.data.controls,
            proposed=ledger.proposed,
            accepted=ledger.accepted,
            halves=ledger.halves,
            strays=ledger.strays,
            density_reference=ledger.density_reference,
            kept_states=ledger.kept_states.swapaxes(0, 1),
            excursions=self.data.excursion_counts.swapaxes(0, 1) if self.family.may_exclude else None,
        )
        return [own]
