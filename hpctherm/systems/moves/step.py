"""One step of Metropolis et al. (1953) and Hastings (1970), for any move under any ensemble.

A move is a named tuple. One that is tuned has a `column`, where its count of updates and then its controls stand.
It registers `propose`, `reverse` and, if it has a controller, `adapt`. Its `Recipe` says how it is built.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from hpctherm.simd.bits import ONE
from hpctherm.simd.elementary import log_ratio
from hpctherm.simd.generator import generator, next_word, uniform
from hpctherm.simd.jit import generic, inline
from hpctherm.simd.vector import first_lane, full
from hpctherm.systems.contract import Functions
from hpctherm.systems.ensembles import Terms, admit, has_stayed, is_new, log_gain
from hpctherm.systems.hooks import call

AT_X, AT_Y, MOVED = range(3)  # The entries of `Walker.fresh`. The first two also index `Walker.gradients`.
CHECKS_MADE, CHECKS_FAILED = range(2)  # The entries of `Walker.checks`.
# A controller's gain stays near 1 for so many updates, and then falls by this power. Any power above 1/2 and up to 1
# lets the controls settle (Robbins and Monro, 1951), and a low one forgets a bad start soonest.
GAIN_DELAY = 100
GAIN_POWER = -0.6


class Undefined(ArithmeticError):
    """A user's function gave NaN, or a state an infinite weight. `Walker.y` holds the state."""


class Walker(NamedTuple):
    functions: Functions
    x: np.ndarray
    y: np.ndarray  # The proposal.
    stream: np.ndarray
    controls: np.ndarray  # [cell][column]
    gradients: np.ndarray  # [at x, at y][coordinate]
    fresh: np.ndarray  # Whether each of those has been computed, and whether x has MOVED.
    checks: np.ndarray  # [slow checks made, failed]


class Position(NamedTuple):
    terms: Terms
    log_density: float
    cell: int


class Mix(NamedTuple):
    """Takes `first` with a fixed probability. Each component is accepted by its own ratio."""

    chance: float
    first: Any
    rest: Any


@generic
def propose(move: Any, walker: Walker, ensemble: Any, here: Position) -> float:
    """Write the proposal into `walker.y`. Return ln q(x, y), or NaN if there is none."""
    raise NotImplementedError


@generic
def reverse(move: Any, walker: Walker, ensemble: Any, here: Position, there: Position) -> float:
    """Return ln q(y, x), with the controls of y's cell. Factors common to both ways may be left out of both."""
    raise NotImplementedError


@generic
def adapt(move: Any, controls: np.ndarray, stayed: bool, accepted: bool) -> None:
    """Update one cell's controls."""


@inline
def next_gain(controls: np.ndarray, column: int) -> float:
    """Count one update of a controller, and return how strongly it should act."""
    controls[column] += 1
    return (1 + controls[column] / GAIN_DELAY) ** GAIN_POWER


@inline
def copy_into(target: np.ndarray, source: np.ndarray) -> None:
    for index in range(len(target)):
        target[index] = source[index]


@inline
def draw_bar(walker: Walker) -> float:
    """Return ln u, which a log ratio must exceed. Drawn before the proposal, it costs no waiting."""
    odd = np.float32(np.int64(next_word(generator(walker.stream)) >> ONE) | 1)
    return first_lane(log_ratio(full(odd, np.float32, 4), full(2.0**63, np.float32, 4)))


@inline
def require_defined(energy: float, log_density: float) -> None:
    """Zero weight is a refusal. Taking NaN for one too would put up a wall that the user never asked for."""
    if not energy > -math.inf:
        raise Undefined("energy")
    if not log_density < math.inf:
        raise Undefined("log_density")


@inline
def passes_slow_check(walker: Walker, x: np.ndarray) -> bool:
    passed = call(walker.functions.slow_check, x)
    walker.checks[CHECKS_MADE] += 1
    walker.checks[CHECKS_FAILED] += not passed
    return passed


@inline
def enter(walker: Walker, ensemble: Any, here: Position, terms: Terms) -> int:
    """Return a valid proposal's cell. A bin that is new starts from the controls of the one before."""
    cell = admit(ensemble, terms)
    if cell >= 0 and is_new(ensemble, cell):
        copy_into(walker.controls[cell], walker.controls[here.cell])
    return cell


@generic
def step(
    move: Any, walker: Walker, ensemble: Any, here: Position, tuning: bool, checking: bool
) -> tuple[Position, int]:
    """Return where the walker is after one proposal, and the proposal's cell, or -1."""
    functions = walker.functions
    cell = -1
    accepted = False
    there = here
    walker.fresh[AT_Y] = False
    bar = draw_bar(walker)
    forward = propose(move, walker, ensemble, here)
    if not math.isnan(forward) and call(functions.in_domain, walker.y):
        terms = call(functions.energy, walker.y)
        cell = enter(walker, ensemble, here, terms)
        if cell >= 0:
            there = Position(terms, call(functions.log_density, walker.y), cell)
            gain = log_gain(ensemble, here.cell, here.terms, cell, terms) + (there.log_density - here.log_density)
            accepted = gain + (reverse(move, walker, ensemble, here, there) - forward) > bar
            accepted = accepted and (not checking or passes_slow_check(walker, walker.y))
        require_defined(terms[0] + terms[1], there.log_density)
    if tuning:
        adapt(move, walker.controls[here.cell], has_stayed(ensemble, here.cell, cell, accepted), accepted)
    if not accepted:
        return here, cell
    copy_into(walker.x, walker.y)
    walker.fresh[AT_X] = walker.fresh[AT_Y]
    walker.fresh[MOVED] = True
    if walker.fresh[AT_Y]:
        copy_into(walker.gradients[AT_X], walker.gradients[AT_Y])
    return there, cell


@step.register(Mix)
def step_with_either(move: Mix, walker: Walker, ensemble: Any, here: Position, tuning: bool, checking: bool) -> Any:
    if uniform(generator(walker.stream)) < move.chance:
        return step(move.first, walker, ensemble, here, tuning, checking)
    return step(move.rest, walker, ensemble, here, tuning, checking)
