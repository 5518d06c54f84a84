"""An Ising model as the kernels see it: sites reordered, neighbours listed, couplings in a lane type."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba.core.registry import cpu_target

from hpctherm.kernels.adjacency import NEIGHBOURHOOD, colour_sites, list_neighbours
from hpctherm.kernels.lanes import Adjacency, Lanes
from hpctherm.kernels.thresholds import CHUNK
from hpctherm.kernels.vector import aligned
from hpctherm.models.ising import Ising
from hpctherm.replicas.place import round_up

UNROLLED_DEGREES = 4, 6, 8
WIDER = {np.int8: np.int16, np.int16: np.int32, np.int32: np.float64, np.float32: np.float32, np.float64: np.float64}


def list_edges(bonds: np.ndarray, degrees: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    offsets = np.concatenate([[0], np.cumsum(degrees)])
    neighbours, bond_of = np.empty((2, bonds.size), np.uint32)
    list_neighbours(bonds, offsets.copy(), neighbours, bond_of)
    return offsets, neighbours, bond_of


class Graph:
    def __init__(self, model: Ising) -> None:
        self.sites, self.padded = model.size, round_up(model.size, 64)
        degrees = np.bincount(model.bonds.ravel(), minlength=model.size)
        colours = np.zeros(model.size, np.int64)
        colour_sites(*list_edges(model.bonds, degrees)[:2], colours, np.zeros(NEIGHBOURHOOD + 1, np.int64))
        # Equal degrees side by side make the length of the neighbour loop predictable.
        order = np.lexsort((degrees, colours, np.arange(model.size) // NEIGHBOURHOOD))
        self.position = np.argsort(order).astype(np.uint32)  # Of each of the model's sites.
        self.bonds, self.fields, self.degrees = self.position[model.bonds], model.fields[order], degrees[order]
        offsets, neighbours, self.bond_of = list_edges(self.bonds, self.degrees)
        unrolled = degrees.min() == degrees.max() and degrees[0] in UNROLLED_DEGREES
        self.adjacency = Adjacency(offsets, neighbours, (0,) * int(degrees[0] * unrolled))

    def spins(self, packed: np.ndarray) -> np.ndarray:
        """Turn packed configurations into +-1, in the model's own order."""
        return 2 * np.unpackbits(packed, axis=-1, bitorder="little")[..., self.position].view(np.int8) - 1

    def lanes(self, couplings: np.ndarray, kind: "LaneType", slots: int, fields: Any = 0.0) -> Lanes:
        """Lay out [bond] or [bond][64] couplings. Any `fields` become part of each site's bond field."""
        units = kind.in_units(couplings)[self.bond_of]
        all_down = np.zeros((self.sites, *couplings.shape[1:]))
        if np.any(joined := self.degrees > 0):
            all_down[joined] = -np.add.reduceat(units, self.adjacency.offsets[:-1][joined])
        all_down += kind.in_units(fields)
        return Lanes(
            self.adjacency,
            kind.cast(2 * units),
            kind.cast(all_down),
            kind.unit,
            wide=np.zeros(0, WIDER[kind.dtype]),
            block=kind.block(slots),
            thresholds=aligned(CHUNK * 64, kind.dtype),
        )


@dataclass(frozen=True)
class LaneType:
    dtype: Any
    unit: float
    reach: float  # The largest |field|, in units.

    @classmethod
    def choose(
        cls, values: np.ndarray, strongest: float, single_precision: bool, may_be_whole: bool = True
    ) -> "LaneType":
        """Pick the narrowest type for sums of these values that reach `strongest`."""
        if may_be_whole and (unit := common_unit(values)):
            for dtype in np.int8, np.int16, np.int32:
                if (reach := round(strongest / unit)) < np.iinfo(dtype).max - 128 * (dtype is np.int32):
                    return cls(dtype, unit, reach)
        unit = 2.0 ** math.frexp(strongest)[1]  # Keeps float32 in range, and rounds nothing.
        return cls(np.float32 if single_precision else np.float64, unit, strongest / unit)

    @property
    def is_integer(self) -> bool:
        return np.issubdtype(self.dtype, np.integer)

    def in_units(self, values: Any) -> np.ndarray:
        return np.rint(values / self.unit) if self.is_integer else values / self.unit

    def cast(self, values: Any) -> np.ndarray:
        """Integers wrap, which is harmless: every finished sum is in range."""
        result = aligned(values.shape, self.dtype)
        result[...] = values.astype(np.int64) if self.is_integer else values
        return result

    def block(self, slots: int) -> Any:
        """Choose how many lanes to sweep together. It changes the speed, and never the results."""
        size = np.dtype(self.dtype).itemsize
        features = cpu_target.target_context.codegen().magic_tuple()[2]
        widest = 256 // size if "+avx512bw" in features else 64 // min(size, 4)
        if widest >= 64 and round_up(slots, 64) <= 1.25 * round_up(slots, 32):
            return np.uint64(0)
        return np.uint32(0) if widest >= 32 else np.uint16(0)


def common_unit(values: np.ndarray) -> float | None:
    """Return the largest number of which all values are whole multiples, if there is a plain one."""
    sizes = np.abs(values[values != 0])
    if not len(sizes):
        return 1.0
    for step in [1.0, float(sizes.min())] + [10.0**-digits for digits in range(1, 7)]:
        if all(is_whole(part / step) for part in (sizes[:64], sizes)):
            return step * int(np.gcd.reduce(np.rint(sizes / step).astype(np.int64)))
    return None


def is_whole(values: np.ndarray) -> bool:
    return bool(values.max() < 2**52 and np.all(np.abs(values - np.rint(values)) <= 2**-51 * values))
