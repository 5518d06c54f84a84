"""y = x + sigma z, with z standard normal.

ln sigma is itself drawn around the cell's own value, and the reverse move is given the same sigma. With one fixed
sigma in each bin, neighbouring bins would have to agree to 1 / sqrt(n) for any crossing to be accepted.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from hpctherm.simd.elementary import quick_exp
from hpctherm.simd.jit import inline
from hpctherm.simd.normal import fill_normal
from hpctherm.systems.moves.recipe import Recipe, built_in
from hpctherm.systems.moves.step import Position, Walker, adapt, next_gain, propose, reverse

JITTER = 0.5  # The standard deviation of ln sigma.
AIMED_STAY = 0.25  # Near the best acceptance in many dimensions, 0.234 (Roberts, Gelman and Gilks, 1997).
FIRST_STEP = 0.1  # The length of the first steps, as a fraction of the system's. Short steps are soon tuned up.
TUNING_RATE = 0.1  # The most that one update changes ln sigma, well below the jitter.
LOWEST_LOG_SIZE = -100.0  # Where every step is refused, sigma must still not reach zero.


class Gaussian(NamedTuple):
    column: int
    drawn: np.ndarray  # This proposal's ln sigma.
    limit: float  # Of ln sigma. Where nothing holds a walker back, as for angles, it would outgrow float64.


@inline
def draw_size(move: Any, walker: Walker, cell: int) -> float:
    fill_normal(walker.stream, move.drawn, None, JITTER)
    move.drawn[0] += walker.controls[cell, move.column + 1]
    return quick_exp(move.drawn[0])


@inline
def log_chance_of_size(move: Any, walker: Walker, cell: int) -> float:
    return (move.drawn[0] - walker.controls[cell, move.column + 1]) ** 2 * (-0.5 / JITTER**2)


@inline
def tune_size(move: Any, controls: np.ndarray, excess: float) -> None:
    """Lengthen the steps if they succeed more often than is aimed at, which a positive `excess` says."""
    size = controls[move.column + 1] + TUNING_RATE * next_gain(controls, move.column) * excess
    controls[move.column + 1] = min(max(size, LOWEST_LOG_SIZE), move.limit)


@propose.register(Gaussian)
def propose_gaussian(move: Gaussian, walker: Walker, ensemble: Any, here: Position) -> float:
    fill_normal(walker.stream, walker.y, walker.x, draw_size(move, walker, here.cell))
    return log_chance_of_size(move, walker, here.cell)


@reverse.register(Gaussian)
def reverse_gaussian(move: Gaussian, walker: Walker, ensemble: Any, here: Position, there: Position) -> float:
    return log_chance_of_size(move, walker, there.cell)


@adapt.register(Gaussian)
def adapt_gaussian(move: Gaussian, controls: np.ndarray, stayed: bool, accepted: bool) -> None:
    tune_size(move, controls, stayed - AIMED_STAY)


@built_in
class GaussianRecipe(Recipe):
    name = "gaussian"

    def first_controls(self, length: float) -> list[float]:
        return [math.log(FIRST_STEP * length / math.sqrt(self.dimension))]

    def build(self, column: int, length: float) -> Gaussian:
        return Gaussian(column, np.zeros(1), self.limit)
