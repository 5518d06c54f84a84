"""Single bits of 64-bit words."""

import numpy as np

from hpctherm.simd.jit import inline

ONE = np.uint64(1)
ALL = np.uint64(2**64 - 1)


@inline
def bit_of(index: int) -> np.uint64:
    return ONE << np.uint64(index & 63)
