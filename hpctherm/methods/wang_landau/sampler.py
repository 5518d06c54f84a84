"""The Wang-Landau method: scout the whole range, divide it among windows, flatten, then refine by 1/t."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hpctherm.core.best import gather_bests
from hpctherm.core.entries import Check, Entries, Progress
from hpctherm.core.method import Plan
from hpctherm.core.patch import portion
from hpctherm.core.pieces import as_pieces
from hpctherm.core.sampler import Sampler, layout_seed
from hpctherm.core.state import Arrays, State
from hpctherm.core.team import Team
from hpctherm.core.trace import next_moment
from hpctherm.errors import ImpossibleJob, require_memory
from hpctherm.job.methods import WangLandau
from hpctherm.methods.wang_landau import costs, regrid
from hpctherm.methods.wang_landau.bins import Bins
from hpctherm.methods.wang_landau.block import WindowBlock, WindowPopulation
from hpctherm.methods.wang_landau.books import Phase
from hpctherm.methods.wang_landau.estimates.results import summarise
from hpctherm.methods.wang_landau.family import FlatFamily
from hpctherm.methods.wang_landau.history import MOST_STEPS, History
from hpctherm.methods.wang_landau.layout import Layout, shown_range, size_windows
from hpctherm.methods.wang_landau.scouting import has_scouted, lead_into_range, lead_into_windows
from hpctherm.methods.wang_landau.state import Clock, Gathered
from hpctherm.simd.random import Purpose, keys

REVIEW_RATIO = 1.25  # The run grows by this factor between reviews, so it passes its target by at most a quarter.
REVIEW_NUMBERS = 5  # About what a review reads for each group of a cell, beside the flows.
LEVELS_A_WINDOW = 8  # The fewest, when the number of windows comes from the number of ranks.
MOST_WINDOWS = 4096  # As many as a job may ask for.
OVERLAP_A_WINDOW = 0.05  # With few windows, a wide overlap samples the middle twice at the expense of the ends.
WIDEST_OVERLAP = 0.5


@dataclass
class Common(State):
    clock: Clock
    history: History
    layout: Layout
    length: float  # That of the opening.


class Change(NamedTuple):
    layout: Layout
    ends_scouting: bool = False


class WangLandauSampler(Sampler[Common, WindowPopulation]):
    name = "wang_landau"
    common_type = Common
    family: FlatFamily

    def __init__(self, family: FlatFamily, settings: WangLandau, seed: int, team: Team) -> None:
        super().__init__(seed, team)
        self.family = family
        self.settings = settings
        self.clock = Clock()
        self.history = History.empty(settings)
        self.length = 0.0
        self.phase = Phase.SCOUTING  # The earliest of any window.

    def plan(self) -> Plan:
        family, settings = self.family, self.settings
        windows = settings.windows or self.team.size
        costs.require_short_rounds(family, settings, -(-windows // self.team.size))
        what = f"{windows:,} windows of {settings.walkers:,} walkers on this model"
        memory = costs.walker_memory(family, windows * settings.walkers)
        require_memory(memory, what)  # Before any survey.
        # Only rank 0 surveys, and it is also the one that gathers the statistics of all windows.
        bins = family.expected_bins(self.survey_seed) if self.team.rank == 0 else family.bins
        if bins is not None and len(bins):
            memory += costs.bin_memory(family, self.whole(bins), windows, self.overlap(windows))
            require_memory(memory, f"{what}, in {len(bins):,} bins,")
        most = self.team.size if family.bins is None else max(len(family.bins) // LEVELS_A_WINDOW, 1)
        elsewhere = family.model_bytes + (memory - family.model_bytes) / (costs.COPIES * self.team.size)
        busy_ranks = settings.windows or min(most, MOST_WINDOWS)
        return Plan(family.kernel, memory, elsewhere, busy_ranks, family.notes, "windows")

    @property
    def survey_seed(self) -> int:
        return int(keys(self.seed, Purpose.PILOT)[0])

    def overlap(self, windows: int) -> float:
        return self.settings.overlap or min(OVERLAP_A_WINDOW * windows, WIDEST_OVERLAP)

    def whole(self, bins: Bins) -> Layout:
        return Layout.whole(bins, self.family.longest_jump(bins), self.settings.walkers)

    @property
    def layout(self) -> Layout:
        return self.population.layout

    @property
    def steps_a_round(self) -> int:
        return self.layout.windows * self.settings.walkers * (self.settings.swap_every or self.family.swap_every)

    @property
    def done(self) -> bool:
        steps = self.clock.steps
        return steps >= (self.settings.steps or math.inf) or self.history.is_over(self.settings, steps)

    def make_block(self, layout: Layout, held: range, purpose: Purpose = Purpose.START) -> WindowBlock:
        seed = layout_seed(self.seed, self.clock.layout, purpose)
        return WindowBlock(self.family, self.settings, layout, held, self.length, seed, self.team)

    def lay_out(self, layout: Layout) -> None:
        self.population = WindowPopulation(self.family, layout, [], self.team)  # This frees the old blocks first.
        held = portion(layout.windows, self.team.size, self.team.rank)
        self.population.blocks = self.team.everywhere(lambda: [self.make_block(layout, held)] if held else [])

    def start(self) -> None:
        """Begin with one window over the whole range, on rank 0."""
        self.clock = Clock(windows=self.settings.windows or self.team.size)
        self.history = History.empty(self.settings)
        self.phase = Phase.SCOUTING
        opening = self.team.at_root(lambda: self.family.enter(self.survey_seed, self.search))
        self.length = opening.length
        self.lay_out(self.whole(opening.bins))
        for scout in self.population.blocks:
            scout.store.write(np.arange(len(opening.packed)), opening.packed)
            scout.store.refresh()
            present = opening.bins.locate(scout.energies())
            seen = np.append(opening.bins.locate(opening.known), present)
            scout.windows.ln_g[seen[seen >= 0]] = 0
            scout.tracks.last_bin[:] = present
            regrid.recount(self.layout, scout.windows.ln_g, scout.schedule)

    def search(self, grids: list[Bins], wanted: Bins) -> np.ndarray:
        scouts = (self.make_block(self.whole(grid), range(1), Purpose.PILOT) for grid in grids)
        return lead_into_range(scouts, wanted, self.settings)

    @property
    def next_own_snapshot(self) -> int:
        """Snapshots that are no more frequent than reviews wait for one, which saves gathering twice."""
        is_frequent = self.settings.snapshot_every or self.settings.snapshot_ratio < REVIEW_RATIO
        return self.history.next_snapshot if is_frequent else MOST_STEPS

    def advance(self, rounds: int) -> int:
        clock = self.clock
        moment = next_moment(clock.round)
        steps_left = min(self.settings.steps or MOST_STEPS, self.next_own_snapshot) - clock.steps
        rounds_left = max(-(-steps_left // self.steps_a_round), 1)
        rounds = min(rounds, rounds_left, clock.next_review - clock.round, moment - clock.round)
        for block in self.population.blocks:
            block.advance(clock.round, rounds)
            if clock.round + rounds == moment:
                block.store.take_moment(moment, block.labels())
        clock.round += rounds
        clock.steps += rounds * self.steps_a_round
        reviewing = clock.round == clock.next_review
        if reviewing or clock.steps >= self.next_own_snapshot:
            self.look_back(reviewing)
        self.find_phase()
        return rounds

    def find_phase(self) -> None:
        own = min((block.schedule.phase.min() for block in self.population.blocks), default=max(Phase))
        self.phase = Phase(-int(self.team.highest([-own])[0]))

    def statistics(self) -> Arrays:
        """Return all the state but the configurations, on rank 0."""
        return self.snapshot().common | self.population.collect()

    def look_back(self, reviewing: bool) -> None:
        """Let rank 0 add to the history. At a review it may also change the bins, or end the scouting."""
        arrays = self.statistics()
        self.history = self.team.at_root(
            lambda: self.history.extended(self.family, self.settings, Gathered(arrays, self.layout), reviewing)
        )
        if not reviewing:
            return
        # A review takes about a step's time for each number in the books, so early ones must not crowd.
        numbers = self.layout.offsets[-1] * self.layout.groups * (self.layout.jumps + REVIEW_NUMBERS)
        soonest = self.clock.round + int(numbers // self.steps_a_round)
        self.clock.next_review = max(math.ceil(REVIEW_RATIO * self.clock.round), soonest)
        if change := self.team.at_root(lambda: self.next_layout(Gathered(arrays, self.layout))):
            self.move_to(change)

    def next_layout(self, state: Gathered) -> Change | None:
        old = self.layout
        if (bins := self.family.revised_bins(state)) is not None:
            bounds = regrid.moved_bounds(old, bins)
            return Change(Layout.fitted(bins, bounds, self.family.longest_jump(bins), self.settings.walkers))
        if not self.clock.scouting:
            # Moving to the same layout mends the weights of traps, and starts the statistics again.
            return Change(old) if self.family.trap_depths(state).any() else None
        if has_scouted(state.schedule) and state.books.histogram[state.books.is_seen].all():
            return Change(Layout(old.bins, self.divide_range(state), old.band, old.groups), ends_scouting=True)
        return None

    def divide_range(self, state: Gathered) -> np.ndarray:
        """Return the bounds of the windows, from what the scouting has found."""
        bins, books = self.layout.bins, state.books
        low, high = shown_range(self.family.shown, self.settings, bins)
        levels = bins.centres[books.is_seen & (bins.centres > low) & (bins.centres < high)]
        count = self.settings.windows or max(min(self.clock.windows, len(levels) // LEVELS_A_WINDOW), 1)
        if count > max(len(levels) - 1, 1):
            raise ImpossibleJob(
                f"wang_landau.windows = {count} is too many: neighbours must share a level, and the range holds "
                f"{len(levels)}; the energies reached run from {levels[0]:g} to {levels[-1]:g}"
            )
        narrowest = self.family.narrowest_window(bins)
        return size_windows(books.is_seen, books.travel, books.histogram, count, self.overlap(count), narrowest)

    def move_to(self, change: Change) -> None:
        old, new = self.layout, change.layout
        before = self.statistics()
        packed = [block.packed() for block in self.population.blocks]
        starts: list[np.ndarray] = []  # Only rank 0 needs them.
        if change.ends_scouting:
            now = self.clock.round
            self.team.at_root(lambda: starts.extend(lead_into_windows(self.population.blocks[0], now, new)))
            self.clock.scouting = False
            self.clock.windows = new.windows
        self.clock.layout += 1
        self.history.move(old.bins.unsplit(), new.bins.unsplit())
        self.lay_out(new)
        common, by_slot = self.snapshot().common, self.population.collect()
        if common:
            after = Gathered(common | by_slot, new)
            regrid.carry_over(self.family, Gathered(before, old), after, change.ends_scouting)
        self.population.load_common(common)
        self.population.load(as_pieces(by_slot))
        if change.ends_scouting:
            self.population.load(regrid.first_configurations(starts, packed))
            for block in self.population.blocks:
                block.store.refresh()
        else:  # The same windows are on the same ranks as before.
            for block, configurations in zip(self.population.blocks, packed, strict=True):
                block.load(configurations.arrays())

    def common(self) -> Common:
        return Common(self.clock, self.history, self.layout, self.length)

    def adopt(self, common: Common) -> None:
        self.clock = common.clock
        self.history = common.history
        self.length = common.length
        self.lay_out(common.layout)

    def go_on(self) -> None:
        self.find_phase()

    def choices(self) -> dict[str, Any]:
        return {"windows": self.clock.windows}

    def progress(self) -> Progress:
        return Progress(self.phase.label, self.clock.steps, self.settings.steps, "steps", self.history.remark())

    def summarise(self) -> tuple[Entries, list[Check]] | None:
        arrays, bests = self.statistics(), gather_bests(self.population, self.family)
        return self.team.only_at_root(
            lambda: summarise(self.family, self.settings, Gathered(arrays, self.layout), self.history, bests)
        )
