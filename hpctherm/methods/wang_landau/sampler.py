"""The Wang-Landau method: scout the whole range, share it among windows, flatten, then refine by 1/t."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from hpctherm.core.block import audit
from hpctherm.core.entries import Check, Entries
from hpctherm.core.exchange import FIELD
from hpctherm.core.method import Plan, Progress
from hpctherm.core.patch import portion
from hpctherm.core.state import Arrays, Counters
from hpctherm.core.team import Team
from hpctherm.core.trace import next_moment
from hpctherm.errors import InputError, require_memory
from hpctherm.job.methods import WangLandau
from hpctherm.methods.wang_landau import books, costs, regrid
from hpctherm.methods.wang_landau.bins import Bins, unreachable
from hpctherm.methods.wang_landau.block import WindowBlock
from hpctherm.methods.wang_landau.books import UNSEEN
from hpctherm.methods.wang_landau.family import FlatFamily
from hpctherm.methods.wang_landau.history import History
from hpctherm.methods.wang_landau.layout import Layout, shown_range, size_windows
from hpctherm.methods.wang_landau.scouting import harvest, has_scouted
from hpctherm.simd.random import Purpose, keys
from hpctherm.spins.ising.flat.family import FlatSpinFamily
from hpctherm.systems.flat.family import FlatSystem

REVIEW_RATIO = 1.25
LEVELS_A_WINDOW = 8  # The fewest, when the number of windows comes from the number of ranks.
ENTRY_PATIENCE = 8


@dataclass
class Clock(Counters):
    round: int = 0
    steps: int = 0
    next_review: int = 2
    layout: int = 0  # Counts changes of bins or windows; each brings fresh streams.
    scouting: int = 1
    windows: int = 1  # As many as there are to be.


def upgraded(state: Arrays, layout: Layout) -> Arrays:
    """Add what a state of format 1 lacks. Within a bin, its energies are taken to be spread normally."""
    if "powers" in state:
        return state
    trials, unit = state["trials"], layout.bins.axis.unit
    mean = state["sums"][..., 0] / np.maximum(trials, 1) / unit
    square = state["sums"][..., 1] / np.maximum(trials, 1) / unit**2
    powers = np.stack([3 * mean * square - 2 * mean**3, 3 * square**2 - 2 * mean**4], axis=-1) * trials[..., None]
    return state | {"powers": powers[..., :0] if layout.bins.discrete else powers, "strays": np.zeros(len(trials))}


class WangLandauSampler:
    name = "wang_landau"

    def __init__(self, family: FlatFamily, settings: WangLandau, seed: int, team: Team) -> None:
        self.family, self.settings, self.seed, self.team = family, settings, seed, team
        self.clock, self.history = Clock(), History(settings)
        self.blocks: list[WindowBlock] = []
        self.phase = books.SCOUTING

    def plan(self) -> Plan:
        family, settings = self.family, self.settings
        assert isinstance(family, FlatSystem | FlatSpinFamily)
        windows = settings.windows or self.team.size
        costs.require_short_rounds(family, settings, -(-windows // self.team.size))
        what = f"{windows:,} windows of {settings.walkers:,} walkers on this model"
        memory = costs.walker_memory(family, windows * settings.walkers)
        require_memory(memory, what)  # Before any survey.
        bins = family.bins
        if isinstance(family, FlatSystem) and self.team.rank == 0:  # Which holds the whole state.
            bins = family.expected_bins(self.survey_seed)
        if bins is not None and len(bins):
            memory += costs.bin_memory(family, self.whole(bins), windows, self.overlap(windows))
            require_memory(memory, f"{what}, in {len(bins):,} bins,")
        most = max(len(family.bins) // LEVELS_A_WINDOW, 1) if family.bins is not None else self.team.size
        return Plan(family.kernel, memory, settings.windows or min(most, 4096), family.notes)

    @property
    def survey_seed(self) -> int:
        return int(keys(self.seed, Purpose.PILOT)[0])

    def overlap(self, windows: int) -> float:
        """With few windows, a wide overlap samples the middle twice at the expense of the ends."""
        return self.settings.overlap or min(0.05 * windows, 0.5)

    def whole(self, bins: Bins) -> Layout:
        return Layout.whole(bins, self.family.longest_jump(bins), self.settings.walkers)

    @property
    def steps_a_round(self) -> int:
        return len(self.layout.bounds) * self.settings.walkers * (self.settings.swap_every or self.family.swap_every)

    @property
    def done(self) -> bool:
        return self.clock.steps >= (self.settings.steps or math.inf) or self.history.is_over(self.clock.steps)

    def make_block(self, layout: Layout, held: range, purpose: Purpose = Purpose.START) -> WindowBlock:
        seed = int(keys(self.seed, purpose, self.clock.layout)[0])
        return WindowBlock(self.family, self.settings, layout, held, seed, self.team)

    def lay_out(self, layout: Layout) -> None:
        self.layout, self.blocks = layout, []
        held = portion(len(layout.bounds), self.team.size, self.team.rank)
        self.blocks = self.team.everywhere(lambda: [self.make_block(layout, held)] if held else [])

    def start(self) -> None:
        self.clock, self.history = Clock(windows=self.settings.windows or self.team.size), History(self.settings)
        bins, packed, known, self.family.length = self.team.at_root(self.enter)
        self.lay_out(self.whole(bins))
        for scout in self.blocks:
            scout.store.write(np.arange(len(packed)), packed)
            scout.store.refresh()
            index = bins.locate(np.append(known, scout.energies()))
            scout.windows.ln_g[index[index >= 0]] = 0
            scout.windows.tracks[books.LAST_BIN, : len(packed)] = index[len(known) :]
            regrid.recount(self.layout, scout.windows.ln_g, scout.windows.schedule)

    def enter(self) -> tuple[Bins, np.ndarray, np.ndarray, float]:
        """Return the bins, a configuration inside them for each walker, energies known to occur, and a length."""
        family, settings = self.family, self.settings
        if isinstance(family, FlatSystem):
            return family.survey(self.survey_seed)
        assert isinstance(family, FlatSpinFamily)
        scout = self.make_block(self.whole(family.whole_range), range(1), Purpose.PILOT)
        target = family.wanted if len(family.wanted) else family.whole_range
        (packed,) = harvest(scout, 0, target, np.array([[0, len(family.wanted)]]), ENTRY_PATIENCE)
        if packed is None:
            reached = family.whole_range.centres[scout.windows.ln_g != UNSEEN]
            if not family.whole_range.discrete:
                reached = np.append(reached[1:], scout.windows.best_energy.min())
            raise unreachable(settings.energy_min, settings.energy_max, reached)
        return family.bins, packed, np.zeros(0), 0.0

    def advance(self, rounds: int) -> int:
        clock, per_round = self.clock, self.steps_a_round
        # Snapshots that are no more frequent than reviews wait for one, which saves gathering twice.
        own_schedule = self.settings.snapshot_every or self.settings.snapshot_ratio < REVIEW_RATIO
        snapshot = self.history.next_snapshot if own_schedule else 2**63
        due = min(self.settings.steps or 2**63, snapshot)
        rounds = min(rounds, clock.next_review - clock.round, max(-(-(due - clock.steps) // per_round), 1))
        moment = next_moment(clock.round)
        rounds = min(rounds, moment - clock.round)
        for block in self.blocks:
            block.advance(clock.round, rounds)
            if clock.round + rounds == moment:
                block.take_moment(moment)
        clock.round += rounds
        clock.steps += rounds * per_round
        reviewing = clock.round == clock.next_review
        if reviewing or clock.steps >= snapshot:
            state = self.snapshot(light=True)
            self.history = self.team.at_root(lambda: self.history.extended(self.family, self.layout, state, reviewing))
            if reviewing:
                # A review takes about a step's time for each number in the books, so early ones must not crowd.
                numbers = self.layout.offsets[-1] * self.layout.groups * (2 * self.layout.band + 6)
                clock.next_review = max(math.ceil(REVIEW_RATIO * clock.round), clock.round + int(numbers // per_round))
                self.review(state)
        own = [block.windows.schedule[:, books.PHASE].min() for block in self.blocks]
        self.phase = -int(self.team.highest([-min(own, default=books.HALVING)])[0])
        return rounds

    def review(self, state: Arrays) -> None:
        """Let rank 0 change the bins or end the scouting, and move everything to any new layout."""
        layout, scouted = self.team.at_root(lambda: self.next_layout(state))
        if layout is None:
            return
        old, before = self.layout, self.snapshot()
        starts: list[Any] = []
        if scouted:
            self.team.at_root(lambda: starts.extend(self.lead_in(layout)))
            self.clock.scouting, self.clock.windows = 0, len(layout.bounds)
        self.clock.layout += 1
        self.history.move(old.bins.unsplit(), layout.bins.unsplit())
        self.lay_out(layout)
        if state := self.snapshot():
            before["ln_g"] += regrid.trap_depths(old, before)
            state |= regrid.carried_cells(old, before, layout)
            for name in "best", "best_energies", "schedule":
                state[name][:] = before[name]
            if scouted:
                state["configurations"][:, 0] = starts
                state["schedule"][..., [books.PHASE, books.NEXT_CHECK]] = books.FLATTENING, 0
            else:
                state["configurations"], state["cargo"] = before["configurations"], before["cargo"]
                state["cargo"][..., FIELD + 2 :] = 0
                energies = state["cargo"][..., : FIELD + 1].sum(axis=-1)
                state["tracks"][..., books.LAST_BIN] = layout.bins.locate(energies)
                if len(layout.bins.levels) != len(old.bins.levels):
                    regrid.reopen(state["schedule"][:, 0])
            regrid.recount(layout, state["ln_g"], state["schedule"][:, 0])
        self.load(state)
        for block in self.blocks if scouted else []:
            block.store.refresh()

    def next_layout(self, state: Arrays) -> tuple[Layout | None, bool]:
        old, settings, schedule = self.layout, self.settings, state["schedule"][:, 0]
        bins = regrid.grow(old.bins, schedule, settings) if self.family.grows else old.bins
        if bins is old.bins:
            bins = regrid.split(old, state) if bins.parts > 1 else regrid.add_levels(old, state, settings)
        if bins is not old.bins:
            return Layout.of(
                bins, regrid.moved_bounds(old, bins), self.family.longest_jump(bins), settings.walkers
            ), False
        if not self.clock.scouting and regrid.trap_depths(old, state).any():
            return old, False  # The statistics start again.
        seen = state["ln_g"] != UNSEEN
        if not (self.clock.scouting and has_scouted(schedule[0]) and state["histogram"][seen].all()):
            return None, False
        low, high = shown_range(self.family, settings, bins)
        levels = bins.centres[seen & (bins.centres > low) & (bins.centres < high)]
        count = settings.windows or max(min(self.clock.windows, len(levels) // LEVELS_A_WINDOW), 1)
        if count > max(len(levels) - 1, 1):
            raise InputError(
                f"wang_landau.windows = {count} is too many: neighbours must share a level, and the range holds "
                f"{len(levels)}; the energies reached run from {levels[0]:g} to {levels[-1]:g}"
            )
        narrowest = self.family.narrowest_window(bins)
        bounds = size_windows(seen, state["travel"], state["histogram"], count, self.overlap(count), narrowest)
        return Layout(bins, bounds, old.band, old.groups), True

    def lead_in(self, layout: Layout) -> list[Any]:
        starts = harvest(self.blocks[0], self.clock.round, layout.bins, layout.bounds, 4 * ENTRY_PATIENCE)
        for (first, stop), packed in zip(layout.bounds, starts, strict=True):
            if packed is None:
                low, high = layout.bins.edges[[first, stop]]
                raise InputError(
                    f"no walker got back to the window from {low:g} to {high:g}; use fewer wang_landau.windows"
                )
        return starts

    def snapshot(self, light: bool = False) -> Arrays:
        """A light snapshot leaves the configurations out."""
        layout = self.layout
        pieces = [(block.patch.index, block.views() if light else block.export()) for block in self.blocks]
        state = self.team.collect((len(layout.bounds), 1), pieces)
        state |= self.team.collect((layout.offsets[-1],), [(block.cells, block.cell_views()) for block in self.blocks])
        if state:
            state |= layout.bins.to_state() | self.history.to_state()
            state |= {"bounds": layout.bounds, "band": np.array(layout.band), "length": np.array(self.family.length)}
            state |= self.clock.to_state()
        return state

    def load(self, state: Arrays) -> None:
        by_slot, by_cell = self.team.at_root(
            lambda: ([*self.blocks[0].views(), "configurations", "best"], [*self.blocks[0].cell_views()])
        )
        slots = self.team.deal(
            {name: state[name] for name in by_slot if name in state}, [b.patch.index for b in self.blocks]
        )
        cells = self.team.deal({name: state[name] for name in by_cell if name in state}, [b.cells for b in self.blocks])
        for block, slot_piece, cell_piece in zip(self.blocks, slots, cells, strict=True):
            block.load(slot_piece)
            views = block.cell_views()
            for name, values in cell_piece.items():  # An older format lacks some, which start empty.
                views[name][...] = values

    def restore(self, state: Arrays) -> None:
        def headings() -> tuple[Clock, History, Layout, float, int]:
            clock = Clock.from_state(state)
            layout = Layout(Bins.from_state(state), state["bounds"], int(state["band"]), state["visits"].shape[1])
            phase = int(state["schedule"][..., books.PHASE].min())
            return clock, History.from_state(self.settings, state), layout, float(state["length"]), phase

        self.clock, self.history, layout, self.family.length, self.phase = self.team.at_root(headings)
        self.lay_out(layout)
        self.load(upgraded(state, layout) if state else state)

    def audit(self, state: Arrays) -> list[str]:
        return audit(self.blocks, state)

    def choices(self) -> dict[str, Any]:
        return {"windows": self.clock.windows}

    def take_configurations(self) -> list[Arrays]:
        return []

    def progress(self) -> Progress:
        return Progress(books.PHASES[self.phase], self.clock.steps, self.settings.steps, "steps", self.history.remark())

    def summarise(self, state: Arrays) -> tuple[Entries, list[Check]]:
        from hpctherm.methods.wang_landau.results import summarise

        return summarise(self.family, self.settings, self.layout, state, self.history)
