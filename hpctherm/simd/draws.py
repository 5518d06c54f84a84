"""Random numbers for a chunk of sites, in vector lanes.

A lane's 32-bit word serves two sites, with a draw of 16 bits each. Below a draw stand 32 more bits, which the lane
draws once for the whole chunk, so each draw by itself is uniform to 48 bits. Sharing them gives the outcomes at two
sites a covariance of at most 2^-34, which even summed over a chunk is far below the rounding of float32.
"""

from typing import NamedTuple

import numpy as np

from hpctherm.simd.jit import inline
from hpctherm.simd.random import load_streams, put_streams, sfc32
from hpctherm.simd.vector import HAS_MASKS, Vector, aligned, at_most, convert, load, put, reinterpret, width

CHUNK = 64  # Sites that are drawn for together; their thresholds stay in the first-level cache.
GROUP = 64 if HAS_MASKS else 16  # Lanes whose generators fit in registers.
VALUES = 2**16  # How many values a draw can take.
MOST_LANES = 64


class Draws(NamedTuple):
    streams: np.ndarray
    words: np.ndarray  # [pair of sites, then the shared bits][lane]


def make_draws(streams: np.ndarray) -> Draws:
    return Draws(streams, aligned((CHUNK // 2 + 1) * MOST_LANES, np.uint32))


@inline
def fill_draws(draws: Draws, count: int, first: int, lanes: Vector) -> tuple[Vector, Vector]:
    """Draw for `count` sites in the slots from `first`.

    Return the shared bits as a float32 inside (0, 1), and one less that, each to its own precision.
    """
    group = at_most(lanes, GROUP)
    pairs = (count + 1) // 2
    for lane in range(0, width(lanes), width(group)):
        state = load_streams(draws.streams, first + lane, group)
        for pair in range(pairs + 1):
            word, state = sfc32(state)
            put(draws.words, pair * width(lanes) + lane, word)
        put_streams(draws.streams, first + lane, state)
    odd = reinterpret((load(draws.words, pairs * width(lanes), lanes) >> 1) | 1, np.int32)
    return convert(odd, np.float32) * 2.0**-31, convert(odd ^ 0x7FFFFFFE, np.float32) * 2.0**-31


@inline
def draw_at(draws: Draws, step: int, lanes: Vector) -> Vector:
    """Return a site's draws, as whole numbers in float32."""
    word = load(draws.words, (step >> 1) * width(lanes), lanes)
    return convert(reinterpret((word >> 16 * (step & 1)) & (VALUES - 1), np.int32), np.float32)
