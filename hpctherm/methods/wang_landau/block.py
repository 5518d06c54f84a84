"""A rank's windows, with their walkers."""

import numpy as np

from hpctherm.core.block import Block, energy_terms, is_finite, make_exchange, own
from hpctherm.core.exchange import DEPARTURE, LABEL
from hpctherm.core.patch import Patch
from hpctherm.core.state import Arrays
from hpctherm.core.team import Team
from hpctherm.core.trace import Trace
from hpctherm.job.methods import WangLandau
from hpctherm.methods.wang_landau import books
from hpctherm.methods.wang_landau.books import FAR, UNSEEN, Windows
from hpctherm.methods.wang_landau.family import Cells, FlatFamily, FlatStore
from hpctherm.methods.wang_landau.layout import Layout
from hpctherm.methods.wang_landau.rounds import flatten
from hpctherm.spins.ising.flat.family import FlatSpinFamily
from hpctherm.systems.family import SystemStore

REFRESH_STEPS = 1 << 16  # Of a spin walker between bins, before rounding can have carried it over an edge.
REFRESH_SWEEPS = 1024  # A refresh costs about ten.


class WindowBlock(Block[FlatStore]):
    def __init__(
        self, family: FlatFamily, settings: WangLandau, layout: Layout, held: range, seed: int, team: Team
    ) -> None:
        patch, count = Patch(held, settings.walkers), len(layout.bounds)
        pairings = [(1, np.arange(count - 1) % 2 == parity) for parity in (0, 1)]
        exchange = make_exchange(patch, pairings, DEPARTURE + 1, family.packed_size, seed, team)
        self.layout, self.cells = layout, layout.cells(held)
        cells, groups, numbers = self.cells.stop - self.cells.start, layout.groups, np.array(held)
        sizes = Cells(layout.bins, cells, layout.offsets[-1], layout.band, groups)
        super().__init__(patch, exchange, family.store(patch, energy_terms(exchange), seed, sizes))
        self.trace = None
        if isinstance(self.store, SystemStore) and self.store.family.watched:
            self.trace = Trace(patch, self.store.features())
        bounds = layout.bounds[numbers]
        schedule = np.zeros((len(held), books.SCHEDULE_COLUMNS))
        schedule[:, books.INCREMENT] = settings.first_increment
        schedule[:, [books.BOTTOM, books.LOWEST_OFFER]], schedule[:, [books.TOP, books.HIGHEST_OFFER]] = FAR, -FAR
        self.windows = Windows(
            layout.bins.axis,
            settings.walkers,
            settings.swap_every or family.swap_every,
            settings.flatness,
            settings.check_every or family.check_every,
            last_phase=books.ONE_OVER_T if settings.schedule == "1/t" else books.HALVING,
            bounds=np.column_stack([bounds, layout.offsets[numbers] - self.cells.start - bounds[:, 0]]),
            is_end=np.stack([numbers == 0, numbers == count - 1], axis=1),
            schedule=schedule,
            ln_g=np.full(cells, UNSEEN),
            ln_g_at_start=np.zeros(cells),
            histogram=np.zeros(cells),
            travel=np.zeros(cells),
            visits=np.zeros((groups, cells)),
            trials=np.zeros((groups, cells)),
            sums=np.zeros((groups, cells, 2 + len(family.observables))),
            powers=np.zeros((groups, cells, 0 if layout.bins.discrete else 2)),
            flows=np.zeros((groups, cells, 2 * layout.band + 1)),
            tracks=np.zeros((books.TRACK_ROWS, patch.padded)),
            best_energy=np.full(patch.padded, np.inf),
            gains=np.zeros((1, exchange.cargo.shape[1])),
        )
        self.refresh_every = 2**62  # Rounds. Levels are exact, and general systems refresh themselves.
        if isinstance(family, FlatSpinFamily) and not layout.bins.discrete:
            self.refresh_every = -(-max(REFRESH_STEPS, REFRESH_SWEEPS * family.size) // self.windows.swap_every)

    def advance(self, first: int, rounds: int) -> None:
        stop = first + rounds
        while first < stop:
            count = min(stop - first, self.refresh_every - first % self.refresh_every)
            with self.store.blame():
                flatten(self.store.data, self.windows, self.exchange, first, count)
            first += count
            if first % self.refresh_every == 0:
                self.store.refresh()

    def take_moment(self, rounds: int) -> None:
        if self.trace and isinstance(self.store, SystemStore):
            self.trace.take(rounds, self.store.features(), own(self.exchange, self.exchange.cargo[LABEL]))

    def energies(self) -> np.ndarray:
        return energy_terms(self.exchange)[:, : self.patch.slots].sum(axis=0)

    def views(self) -> Arrays:
        windows, view = self.windows, self.patch.view
        return super().views() | {
            **(self.trace.views() if self.trace else {}),
            "tracks": view(windows.tracks),
            "best_energies": view(windows.best_energy),
            "schedule": windows.schedule[:, None],
        }

    def cell_views(self) -> Arrays:
        """Arrays whose first axis is the cell."""
        windows = self.windows._asdict()
        shared = {name: windows[name] for name in ("ln_g", "ln_g_at_start", "histogram", "travel")}
        names = "visits", "trials", "sums", "powers", "flows"
        by_group = {name: np.swapaxes(windows[name], 0, 1) for name in names}
        return shared | by_group | self.store.cell_views()

    def export(self) -> Arrays:
        return super().export() | {"best": self.packed(best=True)}

    def load(self, piece: Arrays) -> None:
        super().load(piece)
        self.store.write(self.patch.slot_numbers.ravel(), piece["best"], best=True)

    def audit(self) -> list[str]:
        broken = [name for name, view in self.cell_views().items() if not is_finite(name, view)]
        return super().audit() + [f"its weights or sums ({name}) are not finite" for name in broken]
