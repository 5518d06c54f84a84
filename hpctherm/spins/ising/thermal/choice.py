"""Choosing the kernel for an Ising model: how its fields are summed, in which type, and how its thresholds are made."""

import math
from collections.abc import Callable

import numpy as np

from hpctherm.spins.ising.family import SpinFamily
from hpctherm.spins.ising.lane_type import LaneType
from hpctherm.spins.ising.thermal.bits import MAX_DEGREE

TABLE_SIZES = 3, 6, 10  # Past ten levels, computing a threshold is quicker than counting.
BIT_KERNEL_SAMPLES = 16  # With fewer, most of its 64 bits would be idle.
DENSE_DEGREE, DENSE_SHARE = 125, 0.35  # Past this degree plus this share of the sites, keeping fields beats summing.
# How far a tracked energy may drift, as a share of the sum of all terms' sizes.
SINGLE_DRIFT, DOUBLE_DRIFT, ROUNDED_DRIFT = 1e-3, 1e-9, 1e-5
SINGLE_RANGE = 1e12  # Beta times the unit of the couplings must lie within this factor of one, for float32.


class KernelChoice:
    def __init__(
        self, spins: SpinFamily, is_single_enough: Callable[[float], bool], coldest: float, may_share: bool = False
    ) -> None:
        """`is_single_enough` says whether float32 will do for bond fields of a given size, down to beta `coldest`.

        `may_share` says whether samples may share their random numbers.
        """
        self.spins = spins
        model, traits, degrees = spins.model, spins.traits, spins.graph.degrees
        strongest = traits.strongest
        single = is_single_enough(strongest)
        self.lane = LaneType.choose(traits.values, strongest, single)
        drift = SINGLE_DRIFT if self.lane.dtype is np.float32 else DOUBLE_DRIFT

        self.is_dense = bool(not model.shape and degrees.mean() >= DENSE_DEGREE + DENSE_SHARE * model.size)
        if self.is_dense and not self.lane.is_integer:
            # Kept fields must be integers. Rounding each coupling errs like a random walk over the neighbours.
            self.is_dense = is_single_enough(strongest * math.sqrt(degrees.max()) / 2**7)
            if self.is_dense:
                self.lane = LaneType(np.int32, strongest / 2**30, 2**30)
                drift = max(drift, ROUNDED_DRIFT)
        self.tolerance = drift * sum(spins.summed_terms)

        is_whole = self.lane.is_integer and not spins.has_field
        if spins.has_field:
            single = single and 1 / SINGLE_RANGE < coldest * self.lane.unit < SINGLE_RANGE
        self.precision = np.float32 if single or is_whole else np.float64
        are_many = may_share and model.samples >= BIT_KERNEL_SAMPLES and traits.shares_bonds
        self.uses_bits = bool(are_many and is_whole and degrees.max() <= MAX_DEGREE and np.all(abs(self.units) == 1))
        self.levels, self.step = self.table_levels()

    @property
    def units(self) -> np.ndarray:
        """The values that a coupling can take, if the lanes hold whole numbers."""
        return self.lane.in_units(self.spins.traits.values)

    def describe(self) -> str:
        if self.uses_bits:
            return "a bit a spin"
        return f"{np.dtype(self.lane.dtype).name} {'local fields' if self.is_dense else 'lanes'}"

    def table_levels(self) -> tuple[np.ndarray, int]:
        """Return the positive values of the bond field, if they are few, and the step between them."""
        if self.lane.dtype is np.int8 and not self.spins.has_field:
            parities = self.parities()
            step = 2 if len(parities) == 1 else 1
            for count in TABLE_SIZES:
                levels = (1 if parities.any() else 2) + step * np.arange(count)
                if levels[-1] >= self.lane.reach:
                    return levels, step
        return np.zeros(0), 1

    def parities(self) -> np.ndarray:
        """Return the remainders that a bond field can leave when it is halved."""
        model, traits = self.spins.model, self.spins.traits
        is_like_first = (traits.shares_bonds or traits.degree) and not traits.has_gaps and np.all(self.units % 2)
        if model.samples > 1 and not is_like_first:
            return np.arange(2)
        return np.unique(self.lane.in_units(model.strengths()) % 2)
