"""An Ising model as the kernels see it: sites reordered, neighbours listed, couplings in a lane type."""

from typing import Any

import numpy as np

from hpctherm.core.patch import round_up
from hpctherm.simd.draws import CHUNK
from hpctherm.simd.vector import aligned, repeated
from hpctherm.spins.ising.adjacency import NEIGHBOURHOOD, colour_sites, list_neighbours, sum_edges
from hpctherm.spins.ising.lane_type import LaneType
from hpctherm.spins.ising.lanes import Adjacency, Lanes

UNROLLED_DEGREES = 4, 6, 8
WIDER = {np.int8: np.int16, np.int16: np.int32, np.int32: np.float64, np.float32: np.float32, np.float64: np.float64}


def list_edges(bonds: np.ndarray, degrees: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    offsets = np.concatenate([[0], np.cumsum(degrees)])
    neighbours, bond_of = np.empty((2, bonds.size), np.uint32)
    list_neighbours(bonds, offsets.copy(), neighbours, bond_of)
    return offsets, neighbours, bond_of


def sweep_order(bonds: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    colours = np.zeros(len(degrees), np.int64)
    colour_sites(*list_edges(bonds, degrees)[:2], colours, np.zeros(NEIGHBOURHOOD + 1, np.int64))
    # Equal degrees side by side make the length of the neighbour loop predictable.
    return np.lexsort((degrees, colours, np.arange(len(degrees)) // NEIGHBOURHOOD))


class Graph:
    def __init__(self, bonds: np.ndarray, fields: np.ndarray, keeps_order: bool = False) -> None:
        """Samples with graphs of their own keep the model's order of sites, which is then common to them all."""
        self.sites, self.padded = len(fields), round_up(len(fields), 64)
        degrees = np.bincount(bonds.ravel(), minlength=self.sites)
        if keeps_order:
            self.order = self.position = np.arange(self.sites, dtype=np.uint32)
            self.bonds = bonds
        else:
            self.order = sweep_order(bonds, degrees).astype(np.uint32)  # The model's site at each position.
            self.position = np.argsort(self.order).astype(np.uint32)  # Of each of the model's sites.
            self.bonds = self.position[bonds]
        self.fields, self.degrees = fields[self.order], degrees[self.order]
        offsets, neighbours, self.bond_of = list_edges(self.bonds, self.degrees)
        unrolled = degrees.min() == degrees.max() and degrees[0] in UNROLLED_DEGREES
        self.adjacency = Adjacency(offsets, neighbours, (0,) * int(degrees[0] * unrolled))

    def spins(self, packed: np.ndarray) -> np.ndarray:
        """Turn packed configurations into +-1, in the model's own order."""
        return 2 * np.unpackbits(packed, axis=-1, bitorder="little")[..., self.position].view(np.int8) - 1

    def lanes(self, couplings: np.ndarray, kind: LaneType, slots: int, fields: Any = 0.0) -> Lanes:
        """Lay out [bond] or [bond][64] couplings. Any `fields` become part of each site's bond field."""
        units = kind.in_units(couplings)[self.bond_of]
        sums = np.zeros((self.sites, *couplings.shape[1:]))
        sum_edges(self.adjacency.offsets, units.reshape(len(units), sums[0].size), sums.reshape(self.sites, -1))
        doubled, all_down = kind.cast(2 * units), kind.cast(kind.in_units(fields) - sums)
        return Lanes(
            self.adjacency,
            doubled if couplings.ndim > 1 else repeated(doubled),
            all_down if couplings.ndim > 1 else repeated(all_down),
            kind.unit,
            run=int(min(np.iinfo(kind.dtype).max / max(kind.reach, 1), CHUNK)) if kind.is_integer else CHUNK,
            wide=np.zeros(0, WIDER[kind.dtype]),
            block=kind.block(slots),
            thresholds=aligned(CHUNK * 64, kind.dtype),
        )
