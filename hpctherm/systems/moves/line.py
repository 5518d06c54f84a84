"""The no-overstep move, with or without a cone.

Along a random line, a parabola models the energy. The move aims at the present bin or a neighbour, so that thin
bins are not jumped over. In high dimension nearly every line misses the bin below, so the cone draws half its
directions near the gradient. A poor model costs speed, never correctness.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from hpctherm.simd.generator import below, generator, uniform
from hpctherm.simd.jit import inline
from hpctherm.simd.normal import fill_normal
from hpctherm.systems.ensembles import Flat
from hpctherm.systems.hooks import call
from hpctherm.systems.moves.step import Position, Walker, adapt, next_gain, propose, reverse

AIMED_REACH = 0.4
PROBE = 1e-4  # Of the length, for the parabola's curvature.
STEP, FROM_CONE, REACHED = range(3)


class Line(NamedTuple):
    column: int  # Its control is ln sin(half-angle of the cone).
    length: float  # No step is longer.
    cone_chance: float
    log_cone_factor: float  # ln C_n, which normalises a cosine-weighted cone.
    direction: np.ndarray
    probe: np.ndarray
    marks: np.ndarray  # Where the parabola crosses an edge.
    pieces: np.ndarray  # The bin between each two marks: 0 below, 1 own, 2 above, -1 none.
    lengths: np.ndarray  # Of each of those three.
    memo: np.ndarray


@inline
def dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for index in range(len(a)):
        total += a[index] * b[index]
    return total


@inline
def draw_direction(walker: Walker, direction: np.ndarray) -> None:
    fill_normal(walker.stream, direction, None, 1.0)
    scale = 1 / math.sqrt(dot(direction, direction))
    for index in range(len(direction)):
        direction[index] *= scale


@inline
def along(out: np.ndarray, start: np.ndarray, distance: float, direction: np.ndarray) -> None:
    for index in range(len(out)):
        out[index] = start[index] + distance * direction[index]


@inline
def energy_at(walker: Walker, x: np.ndarray) -> float:
    """Return NaN outside the domain, where a user's energy need not be defined."""
    if not call(walker.functions.in_domain, x):
        return math.nan
    terms = call(walker.functions.energy, x)
    return terms[0] + terms[1]


@inline
def need_gradient(walker: Walker, which: int, x: np.ndarray) -> None:
    if not walker.fresh[which]:
        call(walker.functions.gradient, x, walker.gradients[which])
        walker.fresh[which] = True


@inline
def log_direction_weight(move: Line, walker: Walker, which: int, cell: int) -> float:
    """Return the density of the direction relative to uniform. Both ways use the whole mixture."""
    gradient = walker.gradients[which]
    norm = dot(gradient, gradient) if move.cone_chance else 0.0
    if not 0 < norm < math.inf:
        return 0.0
    cosine2, log_sine = dot(gradient, move.direction) ** 2 / norm, walker.controls[cell, move.column + 1]
    if 1 - cosine2 > math.exp(2 * log_sine):
        return math.log(1 - move.cone_chance)
    in_cone = move.log_cone_factor - (len(gradient) - 1) * log_sine
    return in_cone + math.log(move.cone_chance * math.sqrt(cosine2) + (1 - move.cone_chance) * math.exp(-in_cone))


@inline
def bend_into_cone(move: Line, walker: Walker, cell: int) -> bool:
    gradient, direction, rng = walker.gradients[0], move.direction, generator(walker.stream)
    norm = math.sqrt(dot(gradient, gradient))
    if not 0 < norm < math.inf:
        return False
    cosine = dot(direction, gradient) / norm
    sine = math.exp(walker.controls[cell, move.column + 1]) * uniform(rng) ** (1 / (len(direction) - 1))
    across = sine / math.sqrt(1 - cosine**2)
    towards = (math.copysign(math.sqrt(1 - sine**2), cosine) - across * cosine) / norm
    for index in range(len(direction)):
        direction[index] = across * direction[index] + towards * gradient[index]
    return True


@inline
def insert_mark(marks: np.ndarray, count: int, mark: float) -> int:
    if not marks[0] < mark < marks[count - 1]:
        return count
    at = count
    while marks[at - 1] > mark:
        marks[at] = marks[at - 1]
        at -= 1
    marks[at] = mark
    return count + 1


@inline
def cut_line(move: Line, walker: Walker, ensemble: Flat, which: int, x: np.ndarray, at: Position) -> int:
    """Find where the parabola at x lies in each of three bins. Return the number of pieces."""
    energy, slope = at.terms[0] + at.terms[1], dot(walker.gradients[which], move.direction)
    distance = PROBE * move.length
    along(move.probe, x, distance, move.direction)
    curvature = 2 * (energy_at(walker, move.probe) - energy - distance * slope) / distance**2
    curvature = curvature if math.isfinite(curvature) else 0.0
    first, stop, shift = ensemble.windows.bounds[ensemble.window]
    edges, own, marks = ensemble.windows.axis.edges, at.cell - shift, move.marks
    lowest, highest = max(own - 1, first), min(own + 2, stop)
    marks[0], marks[1], count = -move.length, move.length, 2
    for edge in range(lowest, highest + 1):
        excess = energy - edges[edge]
        discriminant = slope**2 - 2 * curvature * excess
        if discriminant > 0:
            stable = -(slope + math.copysign(math.sqrt(discriminant), slope))
            count = insert_mark(marks, insert_mark(marks, count, stable / curvature), 2 * excess / stable)
    move.lengths[:] = 0
    for piece in range(count - 1):
        middle = (marks[piece] + marks[piece + 1]) / 2
        modelled = energy + middle * (slope + middle * curvature / 2)
        move.pieces[piece] = -1
        if edges[lowest] <= modelled < edges[highest]:
            move.pieces[piece] = (modelled >= edges[own]) + (modelled >= edges[own + 1])
            move.lengths[move.pieces[piece]] += marks[piece + 1] - marks[piece]
    return count - 1


@inline
def choices(move: Line) -> int:
    return (move.lengths[0] > 0) + (move.lengths[1] > 0) + (move.lengths[2] > 0)


@propose.register(Line)
def propose_on_line(move: Line, walker: Walker, ensemble: Flat, here: Position) -> float:
    rng, memo = generator(walker.stream), move.memo
    need_gradient(walker, 0, walker.x)
    draw_direction(walker, move.direction)
    coned = uniform(rng) < move.cone_chance and bend_into_cone(move, walker, here.cell)
    pieces = cut_line(move, walker, ensemble, 0, walker.x, here)
    first, _, shift = ensemble.windows.bounds[ensemble.window]
    memo[FROM_CONE], memo[REACHED] = coned and here.cell - shift > first, move.lengths[0] > 0
    if not choices(move):
        return math.nan
    target = below(rng, 3)
    while not move.lengths[target] > 0:
        target = below(rng, 3)
    left = uniform(rng) * move.lengths[target]
    for piece in range(pieces):
        if move.pieces[piece] == target and left >= 0:
            memo[STEP] = move.marks[piece] + left
            left -= move.marks[piece + 1] - move.marks[piece]
    along(walker.y, walker.x, memo[STEP], move.direction)
    return log_direction_weight(move, walker, 0, here.cell) - math.log(choices(move) * move.lengths[target])


@reverse.register(Line)
def reverse_on_line(move: Line, walker: Walker, ensemble: Flat, here: Position, there: Position) -> float:
    need_gradient(walker, 1, walker.y)
    for piece in range(cut_line(move, walker, ensemble, 1, walker.y, there)):
        if move.marks[piece] <= -move.memo[STEP] < move.marks[piece + 1] and move.pieces[piece] >= 0:
            spread = choices(move) * move.lengths[move.pieces[piece]]
            return log_direction_weight(move, walker, 1, there.cell) - math.log(spread)
    return -math.inf


@adapt.register(Line)
def adapt_cone(move: Line, controls: np.ndarray, stayed: bool, accepted: bool) -> None:
    if move.memo[FROM_CONE]:
        change = next_gain(controls, move.column) * (move.memo[REACHED] - AIMED_REACH) / (len(move.direction) - 1)
        controls[move.column + 1] = min(max(controls[move.column + 1] + change, -5.0), 0.0)


def make_line(column: int, dimension: int, length: float, cone: bool) -> Any:
    factor = 0.5 * math.log(math.pi) + math.lgamma((dimension + 1) / 2) - math.lgamma(dimension / 2)
    vectors = np.zeros(dimension), np.zeros(dimension)
    return Line(column, length, 0.5 * cone, factor, *vectors, np.zeros(10), np.zeros(9, int), np.zeros(3), np.zeros(3))
