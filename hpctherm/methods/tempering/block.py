"""One block of a rank's slots: some rungs of some samples, with their counters and measurements."""

import math
from typing import NamedTuple

import numpy as np

from hpctherm.core import trace
from hpctherm.core.block import Block, energy_terms, make_exchange, own
from hpctherm.core.exchange import BOND, FIELD, HEADING, LABEL
from hpctherm.core.patch import Patch, portion
from hpctherm.core.state import Arrays
from hpctherm.core.team import Team
from hpctherm.methods.tempering.family import ThermalFamily, ThermalStore
from hpctherm.methods.tempering.ladder import Grid
from hpctherm.methods.tempering.rounds import COUNTERS, Ladder, temper
from hpctherm.methods.tempering.tally import MOMENTS, Tally

THOROUGH_SWEEPS = 10  # Overlaps cost about a sweep, and change more slowly than that.
OVERLAP_CLASSES = 65
RARE_STATE_BYTES = 150  # For each point of the series that is searched for rare states.
SAVING_COPIES = 2.5  # Of the state: gathered, in the file that is built in memory, and in parts by the analysis.


class Sizes(NamedTuple):
    """How much of the past is kept. It depends on the job, and never on its length."""

    bins: int
    overlap_bins: int
    overlap_classes: int
    points: int
    rows: int
    series_rows: int
    trace_bytes: int

    @classmethod
    def of(cls, family: ThermalFamily, rungs: int, copies: int) -> "Sizes":
        samples = family.samples
        bins = 64 if samples < 64 else 32 if samples < 1024 else 16
        points = int(np.clip(2 ** (18 - (rungs * copies * samples - 1).bit_length()), 32, 2048))
        classes = min(family.overlap_levels, OVERLAP_CLASSES)
        rows = len(MOMENTS) + len(family.observables)
        traced = trace.MOMENTS * (family.trace_bytes + 4)
        return cls(bins, bins if samples == 1 else 1, classes, points, rows, 1 + family.in_series, traced)

    def bytes_per_slot(self, copies: int) -> float:
        by_rung = 8 * self.bins * self.rows + 4 * self.overlap_bins * self.overlap_classes
        return by_rung / copies + 8 * self.points * self.series_rows + 16 * self.rows + self.trace_bytes + 300


def peak_memory(family: ThermalFamily, rungs: int, copies: int, share: float) -> float:
    """Return the bytes that rank 0 needs while it saves, if it holds this share of the slots."""
    slots, sizes = rungs * copies * family.samples, Sizes.of(family, rungs, copies)
    per_slot = sizes.bytes_per_slot(copies)
    blocks = len(family.widths(math.ceil(family.samples * share), rungs * copies))
    saving = SAVING_COPIES * slots * (family.packed_size + per_slot)
    return (
        family.memory(slots * share, blocks)
        + slots * share * per_slot
        + saving
        + RARE_STATE_BYTES * min(slots * sizes.points, 2**19)
    )


def patches_of(family: ThermalFamily, grid: Grid, copies: int, rank: int, ranks: int) -> list[Patch]:
    """Share samples out first, as they need no messages; then split each ladder over its group of ranks."""
    units = -(-family.samples // family.sample_unit)
    groups = min(ranks, units)
    group, members = next((g, share) for g in range(groups) if rank in (share := portion(ranks, groups, g)))
    rungs = portion(grid.rungs, parts := min(len(members), len(grid.betas)), rank - members.start)
    if rank - members.start >= parts:
        return []
    held = portion(units, groups, group)
    first, stop = held.start * family.sample_unit, min(held.stop * family.sample_unit, family.samples)
    patches = []
    for width in family.widths(stop - first, grid.rungs * copies):
        patches.append(Patch(rungs, copies, range(first, min(first + width, stop)), width))
        first += width
    return patches


class LadderBlock(Block[ThermalStore]):
    def __init__(self, family: ThermalFamily, patch: Patch, grid: Grid, swap_every: int, seed: int, team: Team) -> None:
        exchange = make_exchange(patch, grid.pairings(), HEADING + 1, family.packed_size, seed, team)
        super().__init__(patch, exchange, family.store(patch, energy_terms(exchange), seed))
        rung, length = patch.coordinates[0][: patch.slots], exchange.cargo.shape[1]
        hot = rung < len(grid.scales)
        cold = (rung >= grid.rungs - len(grid.scales)) & (grid.scale[rung] == 1)
        self.ladder = Ladder(
            swap_every,
            gaps=np.zeros((len(grid.axes()), 2, length)),
            ends=np.flatnonzero(hot | cold),
            is_hot=hot[hot | cold],
            counters=np.zeros((len(COUNTERS), length)),
            best_energy=np.where(np.arange(patch.padded) < patch.slots, np.inf, -np.inf),
            goal=-np.inf,
        )
        sizes, cells = Sizes.of(family, grid.rungs, patch.copies), (len(patch.rungs), patch.width)
        self.tally = Tally(
            every=thorough_period(swap_every),
            quick=family.quick,
            copies=patch.copies,
            width=patch.width,
            scale=patch.spread(grid.scale),
            reference=np.zeros(patch.padded),
            bridges=np.zeros((2, patch.padded)),
            bridge_shifts=np.zeros((2, patch.padded)),
            values=np.zeros((len(family.observables), patch.padded)),
            sums=np.zeros((sizes.rows, patch.padded)),
            bins=np.zeros((sizes.bins, sizes.rows, *cells)),
            overlaps=np.zeros((sizes.overlap_bins, *cells, sizes.overlap_classes), np.uint32),
            overlap_levels=family.overlap_levels,
            series=np.zeros((sizes.points, sizes.series_rows, patch.padded)),
        )
        self.trace = trace.Trace(patch, self.store.features())

    def heat(self, grid: Grid, tuning: bool) -> None:
        patch = self.patch
        self.store.heat(patch.spread(grid.beta), self.tally.scale, tuning)
        weights = np.stack([grid.beta * grid.scale, grid.beta])
        rung = patch.locate(np.arange(self.exchange.cargo.shape[1]) - self.exchange.reach)[0]
        for gaps, (step, *_) in zip(self.ladder.gaps, grid.axes(), strict=True):
            gaps[:] = weights.take(rung, axis=1, mode="clip") - weights.take(rung + step, axis=1, mode="clip")
        for row, factors in zip(self.tally.bridges, bridge_factors(grid.betas), strict=True):
            row[:] = patch.spread(np.repeat(factors, len(grid.scales)))

    def first_energies(self) -> np.ndarray:
        """Return the first copy's energy, as [rung][sample]."""
        cargo, view = own(self.exchange, self.exchange.cargo), self.patch.view
        return (view(self.tally.scale) * view(cargo[BOND]) + view(cargo[FIELD]))[:, :, 0]

    def fix_references(self, colder: np.ndarray) -> None:
        """Count energies from the present ones, and the bridge to the next colder rung from that rung's."""
        present = self.first_energies()
        self.patch.view(self.tally.reference)[:] = present[..., None]
        self.patch.view(self.tally.bridge_shifts[1])[:] = (present - colder)[..., None]

    def take_moment(self, measured: int) -> None:
        self.trace.take(measured, self.store.features(), own(self.exchange, self.exchange.cargo[LABEL]))

    def forget_measurements(self) -> None:
        for table in self.tally.sums, self.tally.bins, self.tally.overlaps, self.tally.series:
            table[:] = 0
        self.trace.clear()

    def advance(self, first: int, rounds: int, measuring_from: int) -> int:
        with self.store.blame():
            return temper(self.store.data, self.ladder, self.exchange, self.tally, first, rounds, measuring_from)

    def counters(self) -> np.ndarray:
        return self.patch.view(own(self.exchange, self.ladder.counters))

    def views(self) -> Arrays:
        tally, view, count = self.tally, self.patch.view, len(self.patch.samples)
        return super().views() | {
            **self.trace.views(),
            "counters": self.counters(),
            "best_energies": view(self.ladder.best_energy),
            "references": view(tally.reference),
            "bridge_shifts": view(tally.bridge_shifts[1]),
            "sums": view(tally.sums),
            "series": view(tally.series),
            "bins": tally.bins[..., :count].transpose(2, 3, 0, 1),
            "overlaps": tally.overlaps[:, :, :count].transpose(1, 2, 0, 3),
        }

    def holding(self, rungs: np.ndarray) -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray]:
        """Given a rung for each [sample][copy], return the (samples, copies) whose rung is here, and their slots."""
        patch = self.patch
        rung = rungs[patch.index[1]] - patch.rungs.start
        sample, copy = np.nonzero((rung >= 0) & (rung < len(patch.rungs)))
        return (sample + patch.samples.start, copy), patch.slot_numbers[rung[sample, copy], sample, copy]


def thorough_period(swap_every: int) -> int:
    return -(-THOROUGH_SWEEPS // swap_every)


def bridge_factors(betas: np.ndarray) -> np.ndarray:
    """Each beta reweights halfway to its two neighbours, and the hottest all the way to beta = 0."""
    half_gaps = np.diff(betas) / 2
    return np.stack([np.append(betas[0], half_gaps), np.append(-half_gaps, 0)])
