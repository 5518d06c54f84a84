"""The ladders of all samples and copies, cut into blocks and shared among the ranks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from hpctherm.core.patch import Patch, portion
from hpctherm.core.population import Population
from hpctherm.core.state import Arrays, State
from hpctherm.core.team import Team
from hpctherm.methods.tempering.block import BestEnergies, LadderBlock, MeasuringBlock
from hpctherm.methods.tempering.family import LadderFamily, rows_of
from hpctherm.methods.tempering.ladder import Grid
from hpctherm.methods.tempering.rows import RowNames, Sums, rearranged

AnyBlock = TypeVar("AnyBlock", bound=LadderBlock)


def patches_of(family: LadderFamily, grid: Grid, copies: int, rank: int, ranks: int) -> list[Patch]:
    """Deal samples out first, as they need no messages; then split each ladder over its crew of ranks."""
    groups = -(-family.samples // family.sample_group)
    crews = min(ranks, groups)
    crew = next(crew for crew in range(crews) if rank in portion(ranks, crews, crew))
    members = portion(ranks, crews, crew)
    parts = min(len(members), len(grid.betas))
    if rank - members.start >= parts:
        return []
    rungs = portion(grid.rungs, parts, rank - members.start)
    held = portion(groups, crews, crew)
    first = held.start * family.sample_group
    stop = min(held.stop * family.sample_group, family.samples)
    patches = []
    for width in family.widths(stop - first, grid.rungs * copies):
        patches.append(Patch(rungs, copies, range(first, min(first + width, stop)), width))
        first += width
    return patches


@dataclass
class Best(State):
    best: np.ndarray  # [sample][copy]: the packed configuration with the lowest energy that any rung has seen.


class Ladders(Population[AnyBlock]):
    def __init__(
        self, family: LadderFamily, grid: Grid, copies: int, team: Team, make_block: Callable[[Patch], AnyBlock]
    ) -> None:
        patches = patches_of(family, grid, copies, team.rank, team.size)
        blocks = team.everywhere(lambda: [make_block(patch) for patch in patches])
        super().__init__((grid.rungs, family.samples), blocks, team)
        self.copies = copies

    def heat(self, grid: Grid, tuning: bool) -> None:
        for block in self.blocks:
            block.heat(grid, tuning)

    def winners(self, arrays: Arrays) -> list[Any]:
        """Say, for each block, which slots hold the best configuration of their sample and copy."""
        rungs = self.team.at_root(lambda: BestEnergies.of(arrays).best_energies.argmin(axis=0))
        return [block.holding(rungs) for block in self.blocks]

    def gather_best(self) -> Arrays:
        winners = self.winners(self.collect(lambda block: block.best_energies().arrays()))
        pieces = [
            (index, Best(block.store.read(slots, best=True)).arrays())
            for block, (index, slots) in zip(self.blocks, winners, strict=True)
        ]
        return self.team.collect((self.shape[1], self.copies), pieces)

    def gather(self, light: bool = False) -> Arrays:
        return super().gather(light) | self.gather_best()

    def load(self, arrays: Arrays) -> None:
        super().load(arrays)
        winners = self.winners(arrays)
        dealt = self.deal(arrays, ["best"], [index for index, _ in winners])
        for (block, piece), (_, slots) in zip(dealt, winners, strict=True):
            block.store.write(slots, Best.of(piece).best, best=True)


class MeasuringLadders(Ladders[MeasuringBlock]):
    """They also keep the names of their rows, and take up a file that has other rows."""

    def __init__(
        self, family: LadderFamily, grid: Grid, copies: int, team: Team, make_block: Callable[[Patch], MeasuringBlock]
    ) -> None:
        super().__init__(family, grid, copies, team, make_block)
        self.rows = rows_of(family)
        self.names = RowNames.fresh(self.rows)

    def gather(self, light: bool = False) -> Arrays:
        arrays = super().gather(light)
        return arrays | self.names.arrays() if arrays else {}

    def load(self, arrays: Arrays) -> None:
        if arrays:
            sparse_points = len(self.blocks[0].tally.sparse_series)
            sums, self.names = rearranged(Sums.of(arrays), RowNames.of(arrays), self.rows, sparse_points)
            arrays = {name: arrays[name] for name in arrays.keys() - Sums.of(arrays).arrays().keys()} | sums.arrays()
        super().load(arrays)

    def forget_measurements(self) -> None:
        self.names = RowNames.fresh(self.rows)
        for block in self.blocks:
            block.forget_measurements()

    def fix_references(self, scales: int) -> None:
        """Let each rung count from its present energy, and tell it that of the next colder rung."""
        whole = self.collect(lambda block: {"colder": block.first_energies()})
        for energies in whole.values():
            energies[:-scales] = energies[scales:].copy()
        for block, piece in self.deal(whole, whole, [block.patch.index for block in self.blocks]):
            block.fix_references(piece["colder"])
