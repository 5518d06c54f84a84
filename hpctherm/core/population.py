"""All the slots of a job, of which this rank holds some blocks."""

from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar

import numpy as np

from hpctherm.core.block import Block, Replicas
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

    def collect(self, read: Callable[[AnyBlock], Arrays]) -> Arrays:
        """Assemble what each block gives as [rung][sample][...]."""
        return self.team.collect(self.shape, ((block.patch.index, read(block)) for block in self.blocks))

    def deal(self, arrays: Arrays, names: Iterable[str], indices: list[Any]) -> Iterable[tuple[AnyBlock, Arrays]]:
        """Give each block its piece of the named arrays. Any that an older file lacks stay as the block made them."""
        present = {name: arrays[name] for name in names if name in arrays}
        return zip(self.blocks, self.team.deal(present, indices), strict=True)

    def gather(self, light: bool = False) -> Arrays:
        """Return the whole state. A light one leaves the configurations out."""
        return self.collect(lambda block: block.views() if light else block.views() | block.packed().arrays())

    def load(self, arrays: Arrays) -> None:
        names = [*self.blocks[0].views(), *self.blocks[0].packed_names()] if arrays else []
        for block, piece in self.deal(arrays, names, [block.patch.index for block in self.blocks]):
            block.load(piece)

    def audit(self, arrays: Arrays) -> list[str]:
        """Say what is wrong with this rank's blocks, or with the whole state."""
        faults = [fault for block in self.blocks for fault in block.audit()]
        if arrays:
            labels = np.sort(Replicas.of(arrays).label, axis=0)
            if not np.all(np.arange(len(labels)) == labels.T):
                faults.append("its replica labels are not a permutation")
        return faults
