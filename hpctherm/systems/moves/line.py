"""The no-overstep move, with or without a cone. Both ideas are those of Chevallier and Cazals (2020).

Along a random line, a parabola models the energy. The move aims at the present bin or a neighbour, so that thin
bins are not jumped over. In high dimension nearly every line misses the bin below, so the cone draws half its
directions near the gradient. A poor model costs speed, never correctness.
"""

import math
from typing import NamedTuple

import numpy as np

from hpctherm.simd.generator import below, generator, uniform
from hpctherm.simd.jit import inline
from hpctherm.simd.normal import fill_normal
from hpctherm.systems.ensembles import Flat
from hpctherm.systems.hooks import call
from hpctherm.systems.moves.recipe import Recipe, built_in
from hpctherm.systems.moves.step import AT_X, AT_Y, Position, Walker, adapt, next_gain, propose, reverse

AIMED_REACH = 0.4  # The share of the cone's lines that should reach the bin below. A narrower cone is seldom accepted.
CONE_CHANCE = 0.5  # The other lines are uniform, so that every step can be reversed.
NARROWEST_CONE = -5.0  # The lowest ln sin(half-angle), for bins from which no line reaches the one below.
PROBE = 1e-4  # The parabola's curvature is measured over this fraction of the length.
MOST_MARKS = 10  # The line's two ends, and two crossings of each of the four edges of three bins.
STEP, FROM_CONE, REACHED = range(3)  # The entries of `Line.memo`.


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
    memo: np.ndarray  # What `propose` leaves for `reverse` and `adapt`.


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
    cosine2 = dot(gradient, move.direction) ** 2 / norm
    log_sine = walker.controls[cell, move.column + 1]
    if 1 - cosine2 > math.exp(2 * log_sine):
        return math.log(1 - move.cone_chance)
    in_cone = move.log_cone_factor - (len(gradient) - 1) * log_sine
    return in_cone + math.log(move.cone_chance * math.sqrt(cosine2) + (1 - move.cone_chance) * math.exp(-in_cone))


@inline
def bend_into_cone(move: Line, walker: Walker, cell: int) -> bool:
    """Turn a uniform direction into one of the cone. Return False if there is no gradient to turn towards."""
    gradient = walker.gradients[AT_X]
    direction = move.direction
    rng = generator(walker.stream)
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
    """Keep the first `count` marks in order, and return their new count. A mark beyond the ends is dropped."""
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
    energy = at.terms[0] + at.terms[1]
    slope = dot(walker.gradients[which], move.direction)
    distance = PROBE * move.length
    along(move.probe, x, distance, move.direction)
    curvature = 2 * (energy_at(walker, move.probe) - energy - distance * slope) / distance**2
    curvature = curvature if math.isfinite(curvature) else 0.0
    first, stop, shift = ensemble.windows.bounds[ensemble.window]
    edges = ensemble.windows.axis.edges
    own = at.cell - shift
    marks = move.marks
    lowest, highest = max(own - 1, first), min(own + 2, stop)
    marks[0], marks[1] = -move.length, move.length
    count = 2
    for edge in range(lowest, highest + 1):
        excess = energy - edges[edge]
        discriminant = slope**2 - 2 * curvature * excess
        if discriminant > 0:
            # This form of the two roots loses no digits where the curvature is small.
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
    """Return how many of the three bins the line passes through."""
    return (move.lengths[0] > 0) + (move.lengths[1] > 0) + (move.lengths[2] > 0)


@propose.register(Line)
def propose_on_line(move: Line, walker: Walker, ensemble: Flat, here: Position) -> float:
    rng = generator(walker.stream)
    memo = move.memo
    need_gradient(walker, AT_X, walker.x)
    draw_direction(walker, move.direction)
    coned = uniform(rng) < move.cone_chance and bend_into_cone(move, walker, here.cell)
    pieces = cut_line(move, walker, ensemble, AT_X, walker.x, here)
    first, _, shift = ensemble.windows.bounds[ensemble.window]
    memo[FROM_CONE] = coned and here.cell - shift > first  # The lowest bin has none below to tune by.
    memo[REACHED] = move.lengths[0] > 0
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
    return log_direction_weight(move, walker, AT_X, here.cell) - math.log(choices(move) * move.lengths[target])


@reverse.register(Line)
def reverse_on_line(move: Line, walker: Walker, ensemble: Flat, here: Position, there: Position) -> float:
    need_gradient(walker, AT_Y, walker.y)
    for piece in range(cut_line(move, walker, ensemble, AT_Y, walker.y, there)):
        if move.marks[piece] <= -move.memo[STEP] < move.marks[piece + 1] and move.pieces[piece] >= 0:
            spread = choices(move) * move.lengths[move.pieces[piece]]
            return log_direction_weight(move, walker, AT_Y, there.cell) - math.log(spread)
    return -math.inf


@adapt.register(Line)
def adapt_cone(move: Line, controls: np.ndarray, stayed: bool, accepted: bool) -> None:
    if move.memo[FROM_CONE]:
        change = next_gain(controls, move.column) * (move.memo[REACHED] - AIMED_REACH) / (len(move.direction) - 1)
        controls[move.column + 1] = min(max(controls[move.column + 1] + change, NARROWEST_CONE), 0.0)


@built_in
class NoOverstepRecipe(Recipe):
    name = "no-overstep"
    needs = ("gradient",)
    cone_chance = 0.0

    def refusal(self) -> str | None:
        return None if self.has_bins else "aims at bins, so it is for Wang-Landau only"

    def first_controls(self, length: float) -> list[float]:
        return [0.0]  # The cone starts fully open.

    def build(self, column: int, length: float) -> Line:
        dimension = self.dimension
        return Line(
            column,
            length,
            self.cone_chance,
            log_cone_factor=0.5 * math.log(math.pi) + math.lgamma((dimension + 1) / 2) - math.lgamma(dimension / 2),
            direction=np.zeros(dimension),
            probe=np.zeros(dimension),
            marks=np.zeros(MOST_MARKS),
            pieces=np.zeros(MOST_MARKS - 1, int),
            lengths=np.zeros(3),
            memo=np.zeros(3),
        )


@built_in
class ConeRecipe(NoOverstepRecipe):
    name = "cone"
    cone_chance = CONE_CHANCE

    def refusal(self) -> str | None:
        return super().refusal() or ("needs two or more dimensions" if self.dimension < 2 else None)
