"""The ladders of all samples and copies. Those that are running are in blocks, and the rest on the shelf."""

from collections.abc import Iterable, Iterator
from dataclasses import fields

import numpy as np

from hpctherm.core.block import CONFIGURATIONS, Replicas
from hpctherm.core.patch import Patch
from hpctherm.core.pieces import Piece, Region, redistributed
from hpctherm.core.population import Population, without
from hpctherm.core.sampler import layout_seed
from hpctherm.core.slabs import Slab, slabs_of
from hpctherm.core.state import Arrays, merged
from hpctherm.core.team import Team
from hpctherm.job.methods import Tempering
from hpctherm.methods.tempering.block import MeasuringBlock, Sizes
from hpctherm.methods.tempering.course import Course
from hpctherm.methods.tempering.family import LadderFamily, rows_of
from hpctherm.methods.tempering.ladder import Grid
from hpctherm.methods.tempering.rows import RowNames, Sums, matched_names, rearranged
from hpctherm.methods.tempering.sharing import crew_of, patches_of

# What a replica takes with it when its sample gets new companions. All else starts afresh, above all the streams.
CARRIED = *(field.name for field in fields(Replicas)), *CONFIGURATIONS, "best_energies"


class Ladders(Population[MeasuringBlock]):
    def __init__(
        self,
        family: LadderFamily,
        settings: Tempering,
        grid: Grid,
        course: Course,
        running: np.ndarray,
        seed: int,
        team: Team,
    ) -> None:
        """`running` marks the samples that get blocks."""
        self.family, self.settings, self.grid, self.course, self.seed = family, settings, grid, course, seed
        self.running = running
        self.sizes = Sizes.of(family, grid.rungs, settings.copies, course.first_samples)
        self.rows = rows_of(family)
        self.names = self.stored_names = RowNames.fresh(self.rows, self.sizes.sparse_points)
        self.faults: list[str] = []  # Of blocks that are no more.
        cohorts = course.roster.cohorts(running)
        self.crew = crew_of(family, grid, cohorts, team)[0]
        self.resting = patches_of(family, grid, settings.copies, course.roster.cohorts(~running), team)
        super().__init__((grid.rungs, family.samples), [], team)
        patches = patches_of(family, grid, settings.copies, cohorts, team)
        self.blocks = team.everywhere(lambda: [self.make_block(patch) for patch in patches])

    def make_block(self, patch: Patch) -> MeasuringBlock:
        seed = layout_seed(self.seed, max(self.course.roster.layouts[patch.samples[0]], 0))
        return MeasuringBlock(self.family, patch, self.grid, self.settings.swap_every, self.sizes, seed, self.team)

    def heat(self, grid: Grid, tuning: bool) -> None:
        self.grid = grid
        for block in self.blocks:
            block.heat(grid, tuning)

    def begin_stage(self, beginning: np.ndarray) -> None:
        """Let these samples count from now: each rung from its present energy, and its bridge from the colder one's."""
        blocks = [block for block in self.blocks if beginning[block.patch.samples[0]]]
        indices, across = [block.patch.region.selection for block in blocks], len(self.grid.scales)
        whole = self.team.collect(
            self.shape, zip(indices, ({"colder": b.first_energies()} for b in blocks), strict=True)
        )
        for energies in whole.values():
            energies[:-across] = energies[across:].copy()
        for block, part in zip(blocks, self.team.deal(whole, indices), strict=True):
            block.begin_stage(part["colder"])

    def audit(self) -> list[str]:
        return self.faults + super().audit()

    def common(self) -> Arrays:
        return self.names.arrays()

    def load_common(self, arrays: Arrays) -> None:
        def match() -> tuple[RowNames, RowNames]:
            stored = RowNames.of(arrays)
            return stored, matched_names(stored, self.rows, self.sizes.sparse_points, bool(self.course.measured.any()))

        self.stored_names, self.names = self.team.at_root(match)

    def load(self, pieces: Iterable[Piece]) -> None:
        """Take up a saved state, whose rows may be others. Resting samples pass through a block, to be checked."""
        slabs = slabs_of(self.blocks)
        arriving = map(self.with_present_rows, self.distributed(pieces, slabs))
        self.shelved = [(patch.region, self.checked(patch, next(arriving))) for patch in self.resting]
        for slab, arrays in zip(slabs, arriving, strict=True):
            slab.load(arrays)

    def checked(self, patch: Patch, arrays: Arrays) -> Arrays:
        """Return the arrays with any that they lack."""
        block = self.make_block(patch)
        block.load(arrays)
        self.faults += block.audit()
        return arrays | {name: np.array(values) for name, values in without(block.views(), arrays).items()}

    def with_present_rows(self, arrays: Arrays) -> Arrays:
        if not arrays:  # The samples are new.
            return arrays
        stored = Sums.of(arrays)
        return (
            without(arrays, stored.arrays())
            | rearranged(stored, self.stored_names, self.rows, self.sizes.sparse_points).arrays()
        )

    def distributed(self, pieces: Iterable[Piece], slabs: list[Slab]) -> Iterator[Arrays]:
        """The resting samples come first, while the blocks have hardly touched their memory."""
        return redistributed(
            self.team, pieces, [patch.region for patch in self.resting] + [slab.region for slab in slabs]
        )

    def regroup(self, pieces: Iterable[Piece], unseeded: np.ndarray) -> None:
        """Take over the samples of an earlier layout of the same ladder."""
        slabs = slabs_of(self.blocks)
        arriving = self.distributed(pieces, slabs)
        self.shelved = [(patch.region, next(arriving)) for patch in self.resting]
        for slab, arrays in zip(slabs, arriving, strict=True):
            is_fresh = unseeded[slab.region.samples[0]]
            slab.load({name: arrays[name] for name in CARRIED if name in arrays} if is_fresh else arrays)

    def inherit(self, pieces: Iterable[Piece], nearest: np.ndarray) -> None:
        """Start each rung from the replicas of a ladder with other betas, of which `nearest` names one for each."""
        across, following = len(self.grid.scales), np.append(nearest[1:], nearest[-1])
        sources = (nearest[:, None] * across + np.arange(across)).ravel()
        # Between them, these spans cover the old ladder, so that no best state is lost.
        firsts, stops = np.repeat(nearest * across, across), np.repeat((following + 1) * across, across)
        slabs = slabs_of(self.blocks)
        wanted = [
            Region(range(firsts[rungs[0]], stops[rungs[-1]]), samples)
            for rungs, samples in (slab.region for slab in slabs)
        ]
        for slab, region, old in zip(slabs, wanted, redistributed(self.team, pieces, wanted), strict=True):
            rungs, offset = slab.region.selection[0], region.rungs.start
            names = "bond_energy", "field_energy", "configurations", *merged(slab.block.store.tuned())
            spans = zip(firsts[rungs] - offset, stops[rungs] - offset, strict=True)
            lowest = np.array([first + old["best_energies"][first:stop].argmin(axis=0) for first, stop in spans])
            winners = lowest, *np.indices(lowest.shape[1:])
            bests = {name: old[name][winners] for name in ("best", "best_energies")}
            slab.load(bests | {name: old[name][sources[rungs] - offset] for name in names})
