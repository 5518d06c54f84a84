"""A rank's windows with their walkers, and the population of all such blocks."""

from collections.abc import Iterable

import numpy as np

from hpctherm.core.block import Block, energy_terms, make_exchange
from hpctherm.core.dropped import warn_of_dropped_rows
from hpctherm.core.exchange import DEPARTURE
from hpctherm.core.patch import Patch
from hpctherm.core.population import Population
from hpctherm.core.state import Arrays, State, fill, merged
from hpctherm.core.team import Team
from hpctherm.job.methods import WangLandau
from hpctherm.methods.wang_landau.books import ENERGY_ROWS, FAR, UNSEEN, Phase, Windows
from hpctherm.methods.wang_landau.family import Cells, FlatFamily, FlatStore
from hpctherm.methods.wang_landau.layout import Layout
from hpctherm.methods.wang_landau.rounds import flatten
from hpctherm.methods.wang_landau.state import BestEnergies, Books, Rows, Schedules, Tracks, columns, records

NEVER = 2**62  # Rounds.


def row_names(family: FlatFamily) -> list[str]:
    return [*ENERGY_ROWS, *(observable.name for observable in family.bin_observables)]


def make_windows(family: FlatFamily, settings: WangLandau, layout: Layout, patch: Patch, places: int) -> Windows:
    """Return the empty books of the windows of a patch."""
    held = np.array(patch.rungs)
    span = layout.cells(patch.rungs)
    cells = span.stop - span.start
    by_group = layout.groups, cells
    bounds = layout.bounds[held]
    shifts = layout.offsets[held] - span.start - bounds[:, 0]
    table = records(Schedules, len(held))
    schedule = Schedules.of(columns(table))
    schedule.increment[:] = settings.first_increment
    schedule.bottom[:] = schedule.lowest_offer[:] = FAR
    schedule.top[:] = schedule.highest_offer[:] = -FAR
    return Windows(
        layout.bins.axis,
        settings.walkers,
        settings.swap_every or family.swap_every,
        settings.flatness,
        settings.check_every or family.check_every,
        last_phase=int(Phase.ONE_OVER_T if settings.schedule == "1/t" else Phase.HALVING),
        bounds=np.column_stack([bounds, shifts]),
        is_end=np.stack([held == 0, held == layout.windows - 1], axis=1),
        schedule=table,
        tracks=records(Tracks, patch.padded),
        best_energies=np.full(patch.padded, np.inf),
        ln_g=np.full(cells, UNSEEN),
        ln_g_at_start=np.zeros(cells),
        histogram=np.zeros(cells),
        travel=np.zeros(cells),
        visits=np.zeros(by_group),
        trials=np.zeros(by_group),
        early_trials=np.zeros(by_group),
        sums=np.zeros((*by_group, len(row_names(family)))),
        powers=np.zeros((*by_group, 0 if layout.bins.discrete else 2)),
        flows=np.zeros((*by_group, layout.jumps)),
        gains=np.zeros((1, places)),
    )


class WindowBlock(Block[FlatStore]):
    def __init__(
        self,
        family: FlatFamily,
        settings: WangLandau,
        layout: Layout,
        held: range,
        length: float,
        seed: int,
        team: Team,
    ) -> None:
        """`held` is the windows that it holds, and `length` is that of the run's opening."""
        patch = Patch(held, settings.walkers)
        pairings = [(1, np.arange(layout.windows - 1) % 2 == parity) for parity in (0, 1)]
        exchange = make_exchange(patch, pairings, DEPARTURE + 1, family.packed_size, seed, team)
        self.layout = layout
        self.stretch = family.stretch
        self.held = slice(held.start, held.stop)
        self.cells = layout.cells(held)
        self.windows = make_windows(family, settings, layout, patch, exchange.cargo.shape[1])
        cells = Cells(layout.bins, len(self.windows.ln_g), layout.offsets[-1], layout.band, layout.groups, length)
        super().__init__(patch, exchange, family.store(patch, energy_terms(exchange), seed, cells))
        self.schedule = Schedules.of(columns(self.windows.schedule))
        self.tracks = Tracks.of({name: patch.view(column) for name, column in columns(self.windows.tracks).items()})
        steps = self.store.refresh_every
        self.refresh_rounds = -(-steps // self.windows.swap_every) if steps else NEVER

    def advance(self, first: int, rounds: int) -> None:
        stop = first + rounds
        while first < stop:
            count = min(stop - first, self.refresh_rounds - first % self.refresh_rounds)
            with self.store.blame():
                flatten(self.store.data, self.windows, self.exchange, first, count)
            first += count
            if first % self.refresh_rounds == 0:
                self.store.refresh()

    def energies(self) -> np.ndarray:
        return energy_terms(self.exchange)[:, : self.patch.slots].sum(axis=0)

    def by_slot(self) -> list[State]:
        return [*super().by_slot(), self.tracks, BestEnergies(self.patch.view(self.windows.best_energies))]

    def by_cell(self) -> list[State]:
        windows = self.windows
        books = Books(
            windows.ln_g,
            windows.ln_g_at_start,
            windows.histogram,
            windows.travel,
            visits=windows.visits.T,
            trials=windows.trials.T,
            early_trials=windows.early_trials.T,
            sums=windows.sums.swapaxes(0, 1),
            powers=windows.powers.swapaxes(0, 1),
            flows=windows.flows.swapaxes(0, 1),
        )
        return [books, *self.store.by_cell()]

    def audit(self) -> list[str]:
        broken = [name for state in [self.schedule, *self.by_cell()] for name in state.not_finite()]
        return super().audit() + [f"its weights or sums ({name}) are not finite" for name in broken]


class WindowPopulation(Population[WindowBlock]):
    """Beside the arrays by slot, it has some by window and some by cell."""

    def __init__(self, family: FlatFamily, layout: Layout, blocks: list[WindowBlock], team: Team) -> None:
        super().__init__((layout.windows, 1), blocks, team)
        self.layout = layout
        names = row_names(family)
        self.rows = Rows(np.array(names), late_rows=np.zeros(len(names), bool))

    def common(self) -> Arrays:
        by_window = [(block.held, block.schedule.arrays()) for block in self.blocks]
        by_cell = [(block.cells, merged(block.by_cell())) for block in self.blocks]
        arrays = self.team.collect((self.layout.windows,), by_window)
        arrays |= self.team.collect((self.layout.offsets[-1],), by_cell)
        return arrays | self.rows.arrays() if arrays else {}

    def load_common(self, arrays: Arrays) -> None:
        window_names: list[str] = []
        cell_names: list[str] = []
        if arrays:
            arrays = arrays | self.match_rows(Books.of(arrays), Rows.of(arrays)).arrays()
            window_names = list(self.blocks[0].schedule.arrays())
            cell_names = list(merged(self.blocks[0].by_cell()))
        for block, piece in self.deal(arrays, window_names, [block.held for block in self.blocks]):
            fill(block.schedule.arrays(), piece)
        for block, piece in self.deal(arrays, cell_names, [block.cells for block in self.blocks]):
            fill(merged(block.by_cell()), piece)

    def deal(self, arrays: Arrays, names: list[str], indices: list[slice]) -> Iterable[tuple[WindowBlock, Arrays]]:
        """Give each block its part of the named arrays. Any that an older file lacks stay as the block made them."""
        present = {name: arrays[name] for name in names if name in arrays}
        return zip(self.blocks, self.team.deal(present, indices), strict=True)

    def match_rows(self, books: Books, saved: Rows) -> Books:
        """Put saved sums in the order of today's rows, and note which of those are late."""
        if books.trials.any():
            warn_of_dropped_rows(saved.rows, self.rows.rows)
        position = {name: row for row, name in enumerate(saved.rows)}
        sources = np.array([position.get(name, -1) for name in self.rows.rows])
        is_new = sources < 0
        self.rows.late_rows = is_new | saved.late_rows[sources]
        books.sums = books.sums[..., sources]
        if is_new.any():  # All late rows have one count of trials, so they all start again.
            books.sums[..., self.rows.late_rows] = 0
            books.early_trials = books.trials
        return books
