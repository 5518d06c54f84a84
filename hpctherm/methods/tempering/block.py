"""One block of a ladder: some rungs of some samples, with their counters and measurements."""

from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from hpctherm.core.block import Block, energy_terms, make_exchange, own
from hpctherm.core.exchange import HEADING
from hpctherm.core.patch import Patch
from hpctherm.core.state import Lowest, State
from hpctherm.core.team import Team
from hpctherm.core.trace import Trace, next_moment
from hpctherm.methods.tempering.family import LadderFamily, ThermalStore, rows_of
from hpctherm.methods.tempering.ladder import Grid, bridge_factors
from hpctherm.methods.tempering.rounds import Ladder, temper
from hpctherm.methods.tempering.rows import MOMENTS, Sums, costly_period, in_each_series
from hpctherm.methods.tempering.tally import Tally
from hpctherm.methods.tempering.traffic import Counters
from hpctherm.simd.binding import Binding

HISTOGRAM_CLASSES = 65  # Enough for a figure.
SERIES_POINTS = 2**18  # Of all slots together,
FEWEST_POINTS, MOST_POINTS = 32, 2048  # but within these for each.
SPARSE_VALUES = 2**21  # The sparse series has fewer points if it would hold more numbers than this.


class Sizes(NamedTuple):
    """How much of the past is kept. It depends on the job, and never on its length. By default nothing is."""

    bins: int = 0
    points: int = 0
    rows: int = 0
    series_rows: int = 0
    sparse_points: int = 0
    sparse_rows: int = 0
    histogram_bins: int = 0
    histogram_classes: int = 0

    @classmethod
    def of(cls, family: LadderFamily, rungs: int, copies: int, samples: int) -> "Sizes":
        rows = rows_of(family)
        # The more samples there are, the less their average rests on the error of each.
        bins = 64 if samples < 64 else 32 if samples < 1024 else 16
        slots = rungs * copies * samples
        points = int(np.clip(SERIES_POINTS >> (slots - 1).bit_length(), FEWEST_POINTS, MOST_POINTS))
        dense, sparse = in_each_series(rows)
        affordable = SPARSE_VALUES // (slots * (2 + len(sparse))) // 2 * 2  # Thinning needs an even number.
        return cls(
            bins,
            points,
            rows=len(MOMENTS) + len(rows),
            series_rows=1 + len(dense),
            sparse_points=int(np.clip(affordable, FEWEST_POINTS, points)) if sparse else 0,
            sparse_rows=len(sparse),
            histogram_bins=bins if samples == 1 else 1,
            histogram_classes=min(sum(row.levels for row in rows), HISTOGRAM_CLASSES),
        )


@dataclass
class BestEnergies(State):
    best_energies: Lowest  # That each slot has seen, under the model as given.


class LadderBlock(Block[ThermalStore]):
    """By itself it only sweeps and swaps, as a search wants."""

    def __init__(
        self, family: LadderFamily, patch: Patch, grid: Grid, swap_every: int, sizes: Sizes, seed: int, team: Team
    ) -> None:
        exchange = make_exchange(patch, grid.pairings(), HEADING + 1, family.packed_size, seed, team)
        super().__init__(patch, exchange, family.store(patch, energy_terms(exchange), seed))
        rung, places = patch.coordinates[0][: patch.slots], exchange.cargo.shape[1]
        hot = rung < len(grid.scales)
        cold = (rung >= grid.rungs - len(grid.scales)) & (grid.scale[rung] == 1)
        self.sweep = Binding(self.store.sweeper)
        self.ladder = Ladder(
            self.sweep.bound,
            swap_every,
            scale=patch.spread(grid.scale),
            gaps=np.zeros((len(grid.axes()), 2, places)),
            ends=np.flatnonzero(hot | cold),
            is_hot=hot[hot | cold],
            counters=np.zeros((len(fields(Counters)), places)),
            best_energy=np.where(np.arange(patch.padded) < patch.slots, np.inf, -np.inf),
            goal=-np.inf,
        )
        self.tally = self.make_tally(family, sizes, swap_every)

    def make_tally(self, family: LadderFamily, sizes: Sizes, swap_every: int) -> Tally:
        patch, rows = self.patch, rows_of(family)
        values = np.zeros((len(rows), patch.padded))
        ends = np.cumsum([len(observable.rows) for observable in family.observables], dtype=int)
        self.probes = [
            Binding(observable.probe(self.store, values[end - len(observable.rows) : end]))
            for observable, end in zip(family.observables if sizes.rows else (), ends, strict=False)
        ]
        counted = next((index for index, row in enumerate(rows) if row.levels), None)
        by_rung = len(patch.rungs), patch.width
        dense, sparse = (np.flatnonzero([row.name in names for row in rows]) for names in in_each_series(rows))
        return Tally(
            every=costly_period(family.costly_sweeps, swap_every),
            probes=np.array([probe.bound for probe in self.probes], np.int64).reshape(-1, 2),
            quick_probes=sum(not observable.rows[0].is_costly for observable in family.observables),
            quick_rows=sum(not row.is_costly for row in rows),
            copies=patch.copies,
            width=patch.width,
            scale=self.ladder.scale,
            reference=np.zeros(patch.padded),
            bridges=np.zeros((2, patch.padded)),
            bridge_shifts=np.zeros((2, patch.padded)),
            values=values,
            copies_needed=np.array([row.copies for row in rows], float),
            copies_left=(patch.copies - patch.coordinates[1]).astype(float),
            sums=np.zeros((sizes.rows, patch.padded)),
            bins=np.zeros((sizes.bins, sizes.rows, *by_rung)),
            histogram=np.zeros((sizes.histogram_bins, *by_rung, sizes.histogram_classes), np.uint32),
            histogram_row=counted or 0,
            histogram_copies=0 if counted is None else patch.copies + 1 - rows[counted].copies,
            histogram_levels=1 if counted is None else rows[counted].levels,
            series=np.zeros((sizes.points, sizes.series_rows, patch.padded)),
            series_rows=dense,
            sparse_energies=np.zeros((sizes.sparse_points, 1, patch.padded)),
            sparse_series=np.zeros((sizes.sparse_points, sizes.sparse_rows, patch.padded), np.float32),
            sparse_rows=sparse,
        )

    def heat(self, grid: Grid, tuning: bool) -> None:
        patch = self.patch
        self.store.heat(patch.spread(grid.beta), self.ladder.scale, tuning)
        weights = np.stack([grid.beta * grid.scale, grid.beta])
        rung = patch.locate(np.arange(self.exchange.cargo.shape[1]) - self.exchange.reach)[0]
        for gaps, (step, *_) in zip(self.ladder.gaps, grid.axes(), strict=True):
            gaps[:] = weights.take(rung, axis=1, mode="clip") - weights.take(rung + step, axis=1, mode="clip")

    def advance(self, first: int, rounds: int, measuring_from: int) -> int:
        with self.store.blame():
            return temper(self.store.replicas, self.ladder, self.exchange, self.tally, first, rounds, measuring_from)

    def best_energies(self) -> BestEnergies:
        return BestEnergies(self.patch.view(self.ladder.best_energy))

    def by_slot(self) -> list[State]:
        return [*super().by_slot(), self.best_energies()]


class MeasuringBlock(LadderBlock):
    def __init__(
        self, family: LadderFamily, patch: Patch, grid: Grid, swap_every: int, sizes: Sizes, seed: int, team: Team
    ) -> None:
        super().__init__(family, patch, grid, swap_every, sizes, seed, team)
        self.trace = Trace(patch, self.store.features())

    def heat(self, grid: Grid, tuning: bool) -> None:
        super().heat(grid, tuning)
        for row, factors in zip(self.tally.bridges, bridge_factors(grid.betas), strict=True):
            row[:] = self.patch.spread(np.repeat(factors, len(grid.scales)))

    def first_energies(self) -> np.ndarray:
        """Return the first copy's energy, as [rung][sample]."""
        replicas = self.replicas()
        return (self.patch.view(self.ladder.scale) * replicas.bond_energy + replicas.field_energy)[:, :, 0]

    def begin_stage(self, colder: np.ndarray) -> None:
        """Count energies from the present ones, and the bridge to the next colder rung from that rung's."""
        tally, present = self.tally, self.first_energies()
        self.patch.view(tally.reference)[:] = present[..., None]
        self.patch.view(tally.bridge_shifts[1])[:] = (present - colder)[..., None]
        self.ladder.counters[:] = 0
        if tally.sums.any() or tally.bins[0].any():  # Else the memory of these is best left untouched.
            series = tally.series, tally.sparse_energies, tally.sparse_series
            for table in tally.sums, tally.bins, tally.histogram, *series:
                table[:] = 0
            self.trace.clear()

    def run(self, first: int, stop: int, measuring_from: int) -> None:
        """Advance, and take the moments of the trace on the way."""
        while first < stop:
            moment = measuring_from + next_moment(max(first - measuring_from, 0))
            first += self.advance(first, min(stop, moment) - first, measuring_from)
            if first == moment:
                self.trace.take(first - measuring_from, self.store.features(), self.labels())

    def counters(self) -> Counters:
        return Counters(*map(self.patch.view, own(self.exchange, self.ladder.counters)))

    def sums(self) -> Sums:
        tally, view, samples = self.tally, self.patch.view, len(self.patch.samples)
        return Sums(
            references=view(tally.reference),
            sums=view(tally.sums),
            bins=tally.bins[..., :samples].transpose(2, 3, 0, 1),
            series=view(tally.series),
            histogram=tally.histogram[:, :, :samples].transpose(1, 2, 0, 3),
            bridge_shifts=view(tally.bridge_shifts[1]),
            sparse_energies=view(tally.sparse_energies[:, 0]) if len(tally.sparse_rows) else None,
            sparse_series=view(tally.sparse_series) if len(tally.sparse_rows) else None,
        )

    def by_slot(self) -> list[State]:
        return [*super().by_slot(), self.counters(), self.sums(), self.trace.by_slot()]
