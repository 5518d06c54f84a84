"""Choosing the kernel for an Ising model: how its fields are summed, in which type, and how its thresholds are made."""

import functools
import math
from collections.abc import Callable

import numpy as np

from hpctherm.core.patch import round_up
from hpctherm.simd.vector import aligned
from hpctherm.spins.ising.family import SpinFamily
from hpctherm.spins.ising.lane_type import LaneType
from hpctherm.spins.ising.thermal.bits import MAX_DEGREE
from hpctherm.spins.ising.thermal.dense import SPAN

TABLE_SIZES = 3, 6, 10  # Past ten levels, computing a threshold is quicker than counting.
BIT_KERNEL_SAMPLES = 16  # With fewer, most of its 64 bits would be idle.
DENSE_DEGREE, DENSE_SHARE = 125, 0.35  # Past this degree plus this share of the sites, keeping fields beats summing.
LARGE_GAUSSIAN = 3.5  # A generous mean size for the couplings of a site, in samples that are yet to be drawn.
# How far a tracked energy may drift, as a share of the sum of all terms' sizes.
SINGLE_DRIFT, DOUBLE_DRIFT, ROUNDED_DRIFT = 1e-3, 1e-9, 1e-5
SINGLE_RANGE = 1e12  # Beta times the unit of the couplings must lie within this factor of one, for float32.


class KernelChoice:
    def __init__(self, spins: SpinFamily, is_single_enough: Callable[[float], bool], coldest: float) -> None:
        """`is_single_enough` says whether float32 will do for bond fields of a given size, down to beta `coldest`."""
        self.spins = spins
        model, degrees = spins.model, spins.graph.degrees
        is_undrawn = spins.is_gaussian and model.samples > 1
        strongest = float(LARGE_GAUSSIAN * degrees.max() if is_undrawn else model.strengths().max())
        single = is_single_enough(strongest)
        self.lane = LaneType.choose(model.couplings, strongest, single, may_be_whole=not spins.is_gaussian)
        drift = SINGLE_DRIFT if self.lane.dtype is np.float32 else DOUBLE_DRIFT

        self.is_dense = bool(not model.shape and degrees.mean() >= DENSE_DEGREE + DENSE_SHARE * model.size)
        if self.is_dense and not self.lane.is_integer:
            # Kept fields must be integers. Rounding each coupling errs like a random walk over the neighbours.
            self.is_dense = is_single_enough(strongest * math.sqrt(degrees.max()) / 2**7)
            if self.is_dense:
                self.lane = LaneType(np.int32, strongest / 2**30, 2**30)
                drift = max(drift, ROUNDED_DRIFT)
        self.tolerance = drift * (np.abs(model.couplings).sum() + np.abs(model.fields).sum())

        is_whole = self.lane.is_integer and not spins.has_field
        if spins.has_field:
            single = single and 1 / SINGLE_RANGE < coldest * self.lane.unit < SINGLE_RANGE
        self.precision = np.float32 if single or is_whole else np.float64
        self.uses_bits = bool(model.samples >= BIT_KERNEL_SAMPLES and is_whole and degrees.max() <= MAX_DEGREE)
        self.levels, self.step = self.table_levels()

    def describe(self) -> str:
        if self.uses_bits:
            return "a bit a spin"
        return f"{np.dtype(self.lane.dtype).name} {'local fields' if self.is_dense else 'lanes'}"

    def table_levels(self) -> tuple[np.ndarray, int]:
        """Return the positive values of the bond field, if they are few, and the step between them."""
        if self.lane.dtype is np.int8 and not self.spins.has_field:
            parities = np.unique(self.lane.in_units(self.spins.model.strengths()) % 2)
            step = 2 if len(parities) == 1 else 1
            for count in TABLE_SIZES:
                levels = (1 if parities.any() else 2) + step * np.arange(count)
                if levels[-1] >= self.lane.reach:
                    return levels, step
        return np.zeros(0), 1

    @functools.cached_property
    def matrix(self) -> np.ndarray:
        """2 J, in the lane type."""
        # One more cache line keeps the rows of a tile from competing for a few sets of the cache.
        padded = round_up(self.spins.size, SPAN) + 64 // np.dtype(self.lane.dtype).itemsize
        matrix = aligned((self.spins.size, padded), self.lane.dtype)
        i, j = self.spins.graph.bonds.T
        matrix[i, j] = matrix[j, i] = self.lane.cast(2 * self.lane.in_units(self.spins.model.couplings))
        return matrix
