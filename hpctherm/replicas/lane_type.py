"""The number type in which a lane sums its couplings."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from hpctherm.kernels.vector import HAS_MASKS, aligned
from hpctherm.replicas.place import round_up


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
        if slots <= 16:
            return np.uint16(0)
        has_registers = np.dtype(self.dtype).itemsize <= (4 if HAS_MASKS else 2)
        return np.uint64(0) if has_registers and round_up(slots, 64) <= 1.25 * round_up(slots, 32) else np.uint32(0)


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
