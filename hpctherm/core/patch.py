"""Which slots a rank holds, and how they lie in its arrays."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hpctherm.core.pieces import Region


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def portion(count: int, parts: int, part: int) -> range:
    """Return one of `parts` contiguous, nearly equal shares of range(count). Any empty shares come last."""
    size, extra = divmod(count, parts)
    return range(part * size + min(part, extra), (part + 1) * size + min(part + 1, extra))


@dataclass(frozen=True)
class Patch:
    """A block of slots, laid out [rung][copy][sample]. Wang-Landau reads that as [window][walker]."""

    rungs: range
    copies: int
    samples: tuple[int, ...] = (0,)  # Their numbers, in rising order.
    width: int = 1  # Lanes given to samples: a power of two, at least len(samples).

    @property
    def slots(self) -> int:
        return len(self.rungs) * self.copies * self.width

    @property
    def padded(self) -> int:
        return round_up(self.slots, 64)

    @cached_property
    def region(self) -> Region:
        return Region(self.rungs, np.array(self.samples))

    def locate(self, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the (rung, copy, sample) of slots, which may lie beyond the block."""
        chain, lane = np.divmod(slots, self.width)
        samples = np.append(self.samples, self.samples[-1] + 1 + np.arange(self.width - len(self.samples)))
        return self.rungs.start + chain // self.copies, chain % self.copies, samples[lane]

    @cached_property
    def coordinates(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.locate(np.arange(self.padded))

    def spread(self, by_rung: Any) -> np.ndarray:
        """Give each slot its rung's value. Padding takes the last rung's."""
        return np.asarray(by_rung)[np.minimum(self.coordinates[0], self.rungs.stop - 1)]

    def view(self, table: np.ndarray) -> np.ndarray:
        """See a [...][slot] table as [rung][sample][copy][...], without copying."""
        split = table[..., : self.slots].reshape(*table.shape[:-1], len(self.rungs), self.copies, self.width)
        # Small jobs take hundreds of views, and this is several times as quick as np.moveaxis.
        return split[..., : len(self.samples)].transpose(-3, -1, -2, *range(table.ndim - 1))

    @cached_property
    def slot_numbers(self) -> np.ndarray:
        return np.ascontiguousarray(self.view(np.arange(self.slots)))


def to_words(flags: np.ndarray) -> np.ndarray:
    """Pack the last axis, a multiple of 64 long, into words."""
    return np.packbits(np.ascontiguousarray(flags), axis=-1, bitorder="little").view(np.uint64)
