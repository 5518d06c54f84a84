"""The heat-bath rule: a spin points up when its bond field exceeds a random threshold.

Thresholds do not depend on the spins, so a chunk of them is drawn ahead of each stretch of a sweep.
Heat bath, unlike Metropolis in a fixed order, is ergodic at every temperature.
"""

from typing import Any, NamedTuple

import numpy as np

from hpctherm.kernels.draws import Plain, convert_draw, draw_chunk, draw_plainly, plain_draw, prepare, whole_draws
from hpctherm.kernels.elementary import log_ratio
from hpctherm.kernels.jit import generic, inline
from hpctherm.kernels.vector import (
    Vector,
    at_most,
    convert,
    full,
    load,
    multiply_add,
    reinterpret,
    round_down,
    store,
    where,
    width,
)


class Logistic(NamedTuple):
    """Computes thresholds."""

    plain: Plain
    spread: np.ndarray  # 1 / (2 beta scale unit), for each slot.
    pull: np.ndarray  # -2 beta.
    fields: np.ndarray | None


class Table(NamedTuple):
    """For bond fields that take few values, counts those that the threshold passes. A draw has a sign and 15 bits."""

    streams: np.ndarray
    levels: tuple[int, ...]  # One entry for each positive value of the field, so that loops unroll.
    step: int  # Between those values.
    chances: np.ndarray  # [level][slot]: 2^31 times the chance that |threshold| passes the level.
    limits: np.ndarray  # [level][lane]: the same for one chunk, in whole draws less 2^15.


@inline
def with_field(x: Vector, pull: Vector, fields: np.ndarray | None, site: int) -> Vector:
    if fields is None:
        return x
    return multiply_add(pull, fields[np.uint64(site)], x)


@generic
def draw_thresholds(rule: Any, out: np.ndarray, start: int, count: int, first: int, lanes: Vector) -> None:
    """Fill `count` rows of `out`, for the sites from `start` and the slots from `first`."""
    draw_chunk(rule, out, count, first, lanes, at_most(lanes, 32))


@draw_thresholds.register(Logistic)
def compute_thresholds(rule: Logistic, out: np.ndarray, start: int, count: int, first: int, lanes: Vector) -> None:
    above, below = draw_plainly(rule.plain, count, first, lanes)
    spread, pull = load(rule.spread, first, lanes), load(rule.pull, first, lanes)
    for row in range(count):
        draw = plain_draw(rule.plain, row, lanes)
        logit = log_ratio(draw + above, (0xFFFF - draw) + below)
        threshold = with_field(convert(logit, spread), pull, rule.fields, start + row) * spread
        store(out, row * width(lanes), round_down(threshold, out))


@prepare.register(Table)
def prepare_table(rule: Table, shared: Vector, first: int) -> None:
    for level in range(len(rule.levels)):
        limit = whole_draws(load(rule.chances, level * rule.chances.shape[1] + first, shared), shared)
        store(rule.limits, level * width(shared), convert(limit - 0x8000, np.int16))


@convert_draw.register(Table)
def count_threshold(rule: Table, prepared: None, draw: Vector, out: np.ndarray) -> Vector:
    signed, passed = reinterpret(draw, np.int16), full(0, np.int16, draw)
    for level in range(len(rule.levels)):
        passed = where((signed | -0x8000) < load(rule.limits, level * width(draw), draw), passed + rule.step, passed)
    return convert(passed ^ (signed >> 15), out)
