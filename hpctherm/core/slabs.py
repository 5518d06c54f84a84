"""A large block is saved, moved and loaded a few rungs at a time, so that no whole copy of it is in transit."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from hpctherm.core.block import Block
from hpctherm.core.patch import portion
from hpctherm.core.pieces import Region
from hpctherm.core.state import Arrays

SLAB_BYTES = 2**24  # Of configurations. A block with fewer stays whole.
MOST_SLABS = 16  # Of a block. Every rank hears of each.


class Slab(NamedTuple):
    block: Block
    rows: slice  # Of the block's rungs.

    @property
    def region(self) -> Region:
        rungs, samples = self.block.patch.region
        return Region(rungs[self.rows], samples)

    def arrays(self) -> Arrays:
        return self.block.arrays(self.rows)

    def load(self, arrays: Arrays) -> None:
        self.block.load(arrays, self.rows)


def slabs_of(blocks: Iterable[Block]) -> list[Slab]:
    slabs = []
    for block in blocks:
        rungs, size = len(block.patch.rungs), 2 * block.patch.slots * block.exchange.packed_size
        count = int(np.clip(size // SLAB_BYTES, 1, min(rungs, MOST_SLABS)))
        shares = (portion(rungs, count, number) for number in range(count))
        slabs += [Slab(block, slice(share.start, share.stop)) for share in shares]
    return slabs
