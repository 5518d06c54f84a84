"""The number type in which a lane sums its couplings."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from hpctherm.analysis.units import common_unit
from hpctherm.core.patch import round_up
from hpctherm.simd.vector import HAS_MASKS, aligned


@dataclass(frozen=True)
class LaneType:
    dtype: Any
    unit: float
    reach: float  # The largest |field|, in units.

    @classmethod
    def choose(cls, values: np.ndarray | None, strongest: float, single_precision: bool) -> "LaneType":
        """Pick the narrowest type for sums of these values, or of any, that reach `strongest`."""
        if values is not None and (unit := common_unit(values)):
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
