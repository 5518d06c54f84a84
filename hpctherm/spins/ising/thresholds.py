"""The heat-bath rule: a spin points up when its bond field exceeds a random threshold.

Thresholds do not depend on the spins, so a chunk of them is drawn ahead of each stretch of a sweep.
Heat bath, unlike Metropolis in a fixed order, is ergodic at every temperature.
"""

from typing import Any, NamedTuple

import numpy as np

from hpctherm.simd.draws import GROUP, VALUES, Draws, draw_at, fill_draws
from hpctherm.simd.elementary import log_ratio
from hpctherm.simd.jit import generic, inline
from hpctherm.simd.random import load_streams, put_streams, sfc32
from hpctherm.simd.vector import (
    Vector,
    at_most,
    convert,
    full,
    halves,
    load,
    multiply_add,
    put,
    round_down,
    unzip,
    where,
    width,
    zip_lanes,
)
from hpctherm.spins.ising.words import coefficient


class Logistic(NamedTuple):
    """Computes thresholds."""

    draws: Draws
    spread: np.ndarray  # 1 / (2 beta scale unit), for each slot.
    pull: np.ndarray  # -2 beta.
    fields: np.ndarray | None  # [site], or [site][64] where samples differ in them; with a spare site at the end.


class Table(NamedTuple):
    """For bond fields that take few values, counts those that the threshold passes. A draw has a sign and 15 bits."""

    streams: np.ndarray
    levels: tuple[int, ...]  # One entry for each positive value of the field, so that loops unroll.
    step: int  # Between those values.
    chances: np.ndarray  # [level][slot]: 2^31 times the chance that |threshold| passes the level.
    limits: np.ndarray  # [level][lane][site of a pair]: the same for one chunk, in whole draws less 2^15.


@inline
def with_field(x: Vector, pull: Vector, fields: np.ndarray | None, site: int, first: int) -> Vector:
    if fields is None:
        return x
    return multiply_add(pull, coefficient(fields, site, first, pull), x)


@generic
def draw_thresholds(rule: Any, out: np.ndarray, start: int, count: int, first: int, lanes: Vector) -> None:
    """Fill `count` rows of `out`, rounded up to even, for the sites from `start` and the slots from `first`."""
    above, below = fill_draws(rule.draws, count, first, lanes)
    spread, pull = load(rule.spread, first, lanes), load(rule.pull, first, lanes)
    for pair in range((count + 1) >> 1):
        for half in range(2):  # Unrolled, so that taking a half of the word is one instruction.
            row = 2 * pair + half
            draw = draw_at(rule.draws, row, lanes)
            logit = log_ratio(draw + above, (VALUES - 1 - draw) + below)
            threshold = with_field(convert(logit, spread), pull, rule.fields, start + row, first) * spread
            put(out, row * width(lanes), round_down(threshold, out))


@inline
def set_limits(rule: Table, shared: Vector, first: int) -> None:
    """Round each chance up or down to whole draws, as the bits that the chunk shares decide."""
    for level in range(len(rule.levels)):
        whole = (load(rule.chances, level * rule.chances.shape[1] + first, shared) + (shared >> 16)) >> 16
        limit = convert(whole - VALUES // 2, np.int16)
        put(rule.limits, level * 2 * width(shared), zip_lanes(limit, limit))


@draw_thresholds.register(Table)
def draw_by_table(rule: Table, out: np.ndarray, start: int, count: int, first: int, lanes: Vector) -> None:
    """Counting is so little work that the words are best used at once, both halves together."""
    group = at_most(lanes, GROUP)
    for lane in range(0, width(lanes), width(group)):
        shared, state = sfc32(load_streams(rule.streams, first + lane, group))
        set_limits(rule, shared, first + lane)
        for row in range(0, count, 2):
            word, state = sfc32(state)
            draws = halves(word)
            passed = full(0, np.int16, draws)
            for level in range(len(rule.levels)):
                limits = load(rule.limits, level * width(draws), draws)
                passed = where((draws | -VALUES // 2) < limits, passed + rule.step, passed)
            even, odd = unzip(passed ^ (draws >> 15))
            put(out, row * width(lanes) + lane, convert(even, out))
            put(out, (row + 1) * width(lanes) + lane, convert(odd, out))
        put_streams(rule.streams, first + lane, state)
