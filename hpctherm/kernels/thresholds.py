"""The heat-bath rule: a spin points up when its bond field exceeds a random threshold.

Thresholds do not depend on the spins, so a chunk of them is drawn ahead of each stretch of a sweep.
Heat bath, unlike Metropolis in a fixed order, is ergodic at every temperature.
"""

from typing import Any, NamedTuple

import numpy as np

from hpctherm.kernels.elementary import log_ratio
from hpctherm.kernels.jit import generic, inline
from hpctherm.kernels.random import draw_where, fill_draws, fill_halves
from hpctherm.kernels.vector import (
    Vector,
    convert,
    full,
    load,
    multiply_add,
    reinterpret,
    round_down,
    store,
    to_word,
    where,
    width,
)

CHUNK = 64  # Sites whose thresholds are drawn together; they stay in the first-level cache.


class Logistic(NamedTuple):
    """Computes thresholds from 31 random bits."""

    streams: np.ndarray
    draws: np.ndarray
    spread: np.ndarray  # 1 / (2 beta scale unit), for each slot.
    pull: np.ndarray  # -2 beta.
    fields: np.ndarray | None


class Table(NamedTuple):
    """For bond fields that take few values, counts those that the threshold passes.

    A draw has a sign and 15 bits, and 32 more settle a tie, so probabilities are resolved to 2^-48.
    """

    streams: np.ndarray
    draws: np.ndarray
    levels: tuple[int, ...]  # One entry for each positive value of the field, so that loops unroll.
    step: int  # Between those values.
    leading: np.ndarray  # [level][slot]: the first 15 bits of the chance that |threshold| passes the level.
    trailing: np.ndarray  # The next 32 bits.


@inline
def with_field(x: Vector, pull: Vector, fields: np.ndarray | None, site: int) -> Vector:
    if fields is None:
        return x
    return multiply_add(pull, fields[np.uint64(site)], x)


@generic
def draw_thresholds(rule: Any, out: np.ndarray, start: int, count: int, first: int, lanes: Vector) -> None:
    """Fill `count` rows of `out` for the sites from `start` and the slots from `first`."""
    fill_draws(rule.draws, count, rule.streams, first, lanes)
    spread, pull = load(rule.spread, first, lanes), load(rule.pull, first, lanes)
    for row in range(count):
        # Odd, so that neither side of the ratio is zero and an impossible flip stays impossible.
        odd = reinterpret((load(rule.draws, row * width(lanes), lanes) >> 1) | 1, np.int32)
        logit = log_ratio(convert(odd, np.float32), convert(odd ^ 0x7FFFFFFE, np.float32))
        threshold = with_field(convert(logit, spread), pull, rule.fields, start + row) * spread
        store(out, row * width(lanes), round_down(threshold, out))


@inline
def settle_ties(rule: Table, size: Vector, tied: Vector, first: int) -> Vector:
    extra = draw_where(rule.streams, first, tied)
    passed = full(0, np.int16, size)
    for at in range(first, rule.leading.size, rule.leading.shape[1]):
        below = (size == load(rule.leading, at, size)) & (extra < load(rule.trailing, at, size))
        passed = where(below, passed - 1, passed)
    return passed


@draw_thresholds.register(Table)
def draw_by_table(rule: Table, out: np.ndarray, start: int, count: int, first: int, lanes: Vector) -> None:
    fill_halves(rule.draws, count, rule.streams, first, lanes)
    for row in range(count):
        draw = load(rule.draws, row * width(lanes), lanes)
        size = draw & 0x7FFF
        passed, nearest = full(0, np.int16, lanes), full(0xFFFF, np.uint16, lanes)  # `passed` counts down.
        for level in range(len(rule.levels)):
            gap = size - load(rule.leading, level * rule.leading.shape[1] + first, lanes)
            passed += reinterpret(gap, np.int16) >> 15
            nearest = where(gap < nearest, gap, nearest)
        if to_word(nearest == 0):
            passed += settle_ties(rule, size, nearest == 0, first)
        threshold = (passed * -rule.step) ^ (reinterpret(draw, np.int16) >> 15)
        store(out, row * width(lanes), convert(threshold, out))
