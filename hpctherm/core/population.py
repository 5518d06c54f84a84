"""All the slots of a job, of which this rank holds some."""

from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

import numpy as np

from hpctherm.core.block import CONFIGURATIONS, Block
from hpctherm.core.pieces import Piece, Region, redistributed
from hpctherm.core.slabs import slabs_of
from hpctherm.core.state import Arrays
from hpctherm.core.team import Team

AnyBlock = TypeVar("AnyBlock", bound=Block)


class Population(Generic[AnyBlock]):
    """Whole arrays are on rank 0, which always holds a block. The other ranks pass and get empty ones."""

    def __init__(self, shape: tuple[int, int], blocks: list[AnyBlock], team: Team) -> None:
        """`shape` is the number of rungs or windows, and of samples."""
        self.shape = shape
        self.blocks = blocks
        self.team = team
        self.shelved: list[tuple[Region, Arrays]] = []  # Samples that do not run now need no block.

    def pieces(self, light: bool = False) -> list[Piece]:
        """Return the state of this rank's slots. A light one leaves the configurations out."""
        if light:
            running = [Piece(block.patch.region, block.views) for block in self.blocks]
        else:
            running = [Piece(slab.region, slab.arrays) for slab in slabs_of(self.blocks)]
        resting = [Piece.of(region, without(arrays, CONFIGURATIONS * light)) for region, arrays in self.shelved]
        return running + resting

    def give_up(self) -> Iterator[Piece]:
        """Yield the pieces, and keep nothing of them, so that a new layout can have their memory."""
        while self.blocks:
            yield from (Piece(slab.region, slab.arrays).copied() for slab in slabs_of([self.blocks.pop()]))
        while self.shelved:
            yield Piece.of(*self.shelved.pop())

    def collect(self, names: Iterable[str] | None = None) -> Arrays:
        """Assemble some arrays of all the slots: by default, all but the configurations."""
        light = set(CONFIGURATIONS).isdisjoint(names or ())
        parts = ((piece.region.selection, piece.read()) for piece in self.pieces(light))
        return self.team.collect(self.shape, ((at, {name: part[name] for name in names or part}) for at, part in parts))

    def common(self) -> Arrays:
        """Return whatever of its state is not by slot."""
        return {}

    def load_common(self, arrays: Arrays) -> None:
        """Take that up again."""

    def load(self, pieces: Iterable[Piece]) -> None:
        slabs = slabs_of(self.blocks)
        for slab, arrays in zip(slabs, redistributed(self.team, pieces, [slab.region for slab in slabs]), strict=True):
            slab.load(arrays)

    def state_bytes(self) -> int:
        """Return the size of the state of all the slots."""

        def scaled_up() -> int:
            block = self.blocks[0]
            by_slot = sum(values.nbytes for values in block.views().values()) // np.prod(block.patch.region.shape)
            return int((by_slot + 2 * block.patch.copies * block.exchange.packed_size) * np.prod(self.shape))

        return self.team.at_root(scaled_up)

    def audit(self) -> list[str]:
        """Say what is wrong with this rank's blocks, or with the whole state."""
        faults = [fault for block in self.blocks for fault in block.audit()]
        for labels in self.collect(["label"]).values():
            if not np.all(np.arange(len(labels)) == np.sort(labels, axis=0).T):
                faults.append("its replica labels are not a permutation")
        return faults


def without(arrays: Arrays, names: Iterable[str]) -> Arrays:
    return {name: values for name, values in arrays.items() if name not in names}
