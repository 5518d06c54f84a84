"""Logarithms and exponentials in vector lanes, good to one part in ten million."""

import numpy as np

from hpctherm.simd.jit import inline
from hpctherm.simd.vector import Vector, convert, first_lane, full, multiply_add, reinterpret, where

LN_2 = np.log(2)
ROUNDER = 1.5 * 2.0**52  # Added to a float64, it leaves the nearest integer in the low bits.


@inline
def log_ratio(a: Vector, b: Vector) -> Vector:
    """Return ln(a / b) for positive float32 lanes."""
    below = reinterpret(b, np.int32)
    # The nearest power of two to a / b, as a difference of exponents. They begin at bit 23.
    octaves = (reinterpret(a, np.int32) - below + 0x400000) & -0x800000
    near = reinterpret(below + octaves, np.float32)
    z = (a - near) / (a + near)  # ln(a / near) = 2 atanh z, with |z| <= 0.2.
    series = multiply_add(multiply_add(z * z, 0.42094287, 0.66623992), z * z, 2.00000216)
    return multiply_add(series, z, convert(octaves, np.float32) * (LN_2 * 2.0**-23))


@inline
def exponential(x: Vector) -> Vector:
    """Return e^x for float64 lanes, held between 2^-500 and 2^500. NaN gives the lower limit."""
    x = x * (1 / LN_2)
    x = where(x > -500.0, x, -500.0)
    x = where(x < 500.0, x, 500.0)
    rounded = x + ROUNDER
    x -= rounded - ROUNDER
    # A polynomial gives 2^x for |x| <= 1/2, and the integer is added to its exponent.
    y = multiply_add(x, 1.3276471e-3, 9.6755413e-3)
    y = multiply_add(multiply_add(y, x, 5.5507133e-2), x, 2.4022120e-1)
    y = multiply_add(multiply_add(y, x, 6.9314697e-1), x, 1.0)
    return reinterpret(reinterpret(y, np.uint64) + (reinterpret(rounded, np.uint64) << 52), np.float64)


@inline
def quick_exp(x: float) -> float:
    """The same for one number. A call to the C library would cost a general walk a quarter of its time."""
    return first_lane(exponential(full(x, np.float64, 2)))
