"""Keeping a bounded record of a run of any length, by doubling the spacing whenever it is full."""

from hpctherm.simd.jit import inline


@inline
def bin_length(rounds: int, capacity: int) -> int:
    """Return the shortest power of two with which the rounds fill fewer than `capacity` bins."""
    length = 1
    while rounds >= capacity * length:
        length *= 2
    return length
