"""Random numbers for a chunk of sites, in vector lanes. A rule turns each draw into what it wants.

A draw has 16 bits. Below them stand 32 more, which a lane draws once for the whole chunk, so each draw by itself is
uniform to 48 bits. Sharing them gives the outcomes at two sites a covariance of at most 2^-34, which even summed over
a chunk is far below the rounding of float32.
"""

from typing import Any, NamedTuple

import numpy as np

from hpctherm.kernels.jit import generic, inline
from hpctherm.kernels.random import sfc32
from hpctherm.kernels.vector import (
    HAS_MASKS,
    Vector,
    aligned,
    at_most,
    convert,
    halves,
    load,
    reinterpret,
    store,
    unzip,
    width,
    zip_lanes,
)

CHUNK = 64  # Sites that are drawn for together; their thresholds stay in the first-level cache.
GROUP = 64 if HAS_MASKS else 16  # Lanes whose generators fit in registers.


@generic
def prepare(rule: Any, shared: Vector, first: int) -> Any:
    """Return what `convert_draw` needs for one chunk, in the slots from `first`."""
    raise NotImplementedError


@generic
def convert_draw(rule: Any, prepared: Any, draw: Vector, out: np.ndarray) -> Vector:
    """Return the value for one site, in the type of `out`."""
    raise NotImplementedError


@inline
def draw_chunk(rule: Any, out: np.ndarray, count: int, first: int, lanes: Vector, group: Vector) -> None:
    """Fill `count` rows of `out`, and one more if that is odd, for the slots from `first`.

    `rule.streams` is [4][slot]. The lanes are drawn for a `group` at a time.
    """
    streams, stride = rule.streams, rule.streams.shape[1]
    for lane in range(0, width(lanes), width(group)):
        at = first + lane
        # Even and odd lanes run in vectors of their own, so that a word's halves fall into two rows without shuffles.
        a, b = unzip(load(streams, at, group)), unzip(load(streams, at + stride, group))
        c, counter = unzip(load(streams, at + 2 * stride, group)), unzip(load(streams, at + 3 * stride, group))
        low, even = sfc32((a[0], b[0], c[0], counter[0]))
        high, odd = sfc32((a[1], b[1], c[1], counter[1]))
        prepared = prepare(rule, zip_lanes(low, high), at)
        for row in range(0, count, 2):
            low, even = sfc32(even)
            high, odd = sfc32(odd)
            one, two = halves((low & 0xFFFF) | (high << 16)), halves((low >> 16) | (high & 0xFFFF0000))
            store(out, row * width(lanes) + lane, convert_draw(rule, prepared, one, out))
            store(out, (row + 1) * width(lanes) + lane, convert_draw(rule, prepared, two, out))
        for part in range(4):
            store(streams, at + part * stride, zip_lanes(even[part], odd[part]))


@inline
def whole_draws(chance: Vector, shared: Vector) -> Vector:
    """Return how many values of a draw lie below `chance`, which is given in 2^-16 of a value."""
    return (chance >> 16) + (((chance & 0xFFFF) + (shared >> 16)) >> 16)


class Plain(NamedTuple):
    """Keeps the draws as they are. A logarithm is quicker in a loop of its own."""

    streams: np.ndarray
    draws: np.ndarray
    shared: np.ndarray  # [slot % 64]


@prepare.register(Plain)
def keep_shared(rule: Plain, shared: Vector, first: int) -> None:
    store(rule.shared, first & 63, shared)


@convert_draw.register(Plain)
def keep_draw(rule: Plain, prepared: None, draw: Vector, out: np.ndarray) -> Vector:
    return draw


@inline
def draw_plainly(rule: Plain, count: int, first: int, lanes: Vector) -> tuple[Vector, Vector]:
    """Return the shared bits as a float32 inside (0, 1), and one less that, each to its own precision."""
    draw_chunk(rule, rule.draws, count, first, lanes, at_most(lanes, GROUP))
    odd = reinterpret((load(rule.shared, first & 63, lanes) >> 1) | 1, np.int32)
    return convert(odd, np.float32) * 2.0**-31, convert(odd ^ 0x7FFFFFFE, np.float32) * 2.0**-31


@inline
def plain_draw(rule: Plain, row: int, lanes: Vector) -> Vector:
    return convert(convert(load(rule.draws, row * width(lanes), lanes), np.int32), np.float32)


def make_plain(streams: np.ndarray) -> Plain:
    return Plain(streams, aligned(CHUNK * 64, np.uint16), aligned(64, np.uint32))
