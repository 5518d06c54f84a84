"""Crossing the states of infinite energy, which no walker stands in, and weighing them against all the others.

From a walker's state, a side walk takes one step under the base density alone. If that lands on infinite energy, the
walk goes on until it is back. By Kac's lemma on return times (1947), the mean number of steps spent outside is the
mass of the excluded states over that of the rest.

A reversible walk that is watched only while it is in a set is still reversible. So where it comes back is a proposal
that needs no Hastings ratio, and it can reach allowed regions that no ordinary step would.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from hpctherm.simd.elementary import quick_exp
from hpctherm.simd.generator import below, generator, uniform
from hpctherm.simd.jit import inline, kernel
from hpctherm.simd.normal import fill_normal
from hpctherm.systems.ensembles import Terms, log_gain
from hpctherm.systems.hooks import call
from hpctherm.systems.moves.step import AT_X, MOVED, Position, Walker, copy_into, draw_bar, enter, require_defined

COUNTS = "excursions", "excursion_steps", "lost_excursions"
STARTED, STEPS, LOST = range(len(COUNTS))
LONGEST_COUNTED, LONGEST_UNCOUNTED = 1_000_000, 10_000  # Steps, after which a side walk is lost.
TRIAL_WALKS, TRIAL_STEPS = 1024, 2**17  # The trial ends after either.
SHORTEST_STEP = math.log(0.01)  # Steps run from this fraction of the domain's reach to all of it.


class Excursions(NamedTuple):
    reach: np.ndarray  # How far the domain extends along each coordinate.
    outside: np.ndarray  # Where the side walk stands.
    is_counted: (
        bool  # Whether they weigh the excluded states. If not, they may stray where the functions are undefined.
    )
    hops: bool = False  # Whether walkers move to where they end.
    every: int = 1  # One is made at every so many offers. To depend on the walker's state or past would bias it.


@inline
def propose_in_domain(excursions: Excursions, walker: Walker) -> None:
    """Move all coordinates or, half the time, one. The proposal is symmetric, and the same in every state."""
    rng = generator(walker.stream)
    x, y = excursions.outside, walker.y
    fill_normal(walker.stream, y, None, quick_exp(SHORTEST_STEP * uniform(rng)))
    only = below(rng, 2 * len(y))
    for index in range(len(y)):
        moves = only >= len(y) or only == index
        y[index] = x[index] + (excursions.reach[index] * y[index] if moves else 0.0)


@inline
def side_walk(excursions: Excursions, walker: Walker, log_density: float) -> tuple[int, Terms, float]:
    """Return the steps at infinite energy, and the energy and log density of `walker.y`, where the walk came back.

    The energy is infinite if it never left, or was lost. A direct jump has not had its slow check yet.
    """
    functions = walker.functions
    steps = 0
    copy_into(excursions.outside, walker.x)
    while steps < longest(excursions):
        bar = draw_bar(walker)
        propose_in_domain(excursions, walker)
        is_outside = steps > 0
        if call(functions.in_domain, walker.y):
            offered = call(functions.log_density, walker.y)
            if offered - log_density > bar:
                terms = call(functions.energy, walker.y)
                energy = terms[0] + terms[1]
                if excursions.is_counted:
                    require_defined(energy, offered)
                if math.isfinite(energy + offered):
                    if not is_outside or call(functions.slow_check, walker.y):
                        return steps, terms, offered
                elif energy == math.inf and call(functions.slow_check, walker.y):
                    copy_into(excursions.outside, walker.y)
                    log_density = offered
                    is_outside = True
        if not is_outside:
            break
        steps += 1
    return steps, (math.inf, 0.0), 0.0


@inline
def longest(excursions: Excursions) -> int:
    return LONGEST_COUNTED if excursions.is_counted else LONGEST_UNCOUNTED


@inline
def make_excursion(
    excursions: Excursions | None, walker: Walker, ensemble: Any, here: Position, counts: np.ndarray
) -> tuple[Position, int]:
    """Make one, and add it to `counts`. Like a step, return where the walker is and the proposal's cell, or -1."""
    if excursions is None:
        return here, -1
    steps, terms, log_density = side_walk(excursions, walker, here.log_density)
    counts[STARTED] += 1
    counts[STEPS] += steps
    counts[LOST] += steps == longest(excursions)
    cell = enter(walker, ensemble, here, terms) if excursions.hops else -1
    if cell < 0 or not log_gain(ensemble, here.cell, here.terms, cell, terms) > draw_bar(walker):
        return here, cell
    if not (steps or call(walker.functions.slow_check, walker.y)):
        return here, cell
    copy_into(walker.x, walker.y)
    walker.fresh[AT_X] = False
    walker.fresh[MOVED] = True
    return Position(terms, log_density, cell), cell


@inline
def is_time_for(excursions: Excursions | None, offer: int) -> bool:
    if excursions is None:
        return False
    return offer % excursions.every == 0


@inline
def replaces_step(excursions: Excursions | None) -> bool:
    if excursions is None:
        return False
    return excursions.hops


@kernel
def mean_length(excursions: Excursions, walker: Walker) -> float:
    """Try side walks from the walker's state, which stays as it is."""
    log_density = call(walker.functions.log_density, walker.x)
    walks = steps = 0
    while walks < TRIAL_WALKS and steps < TRIAL_STEPS:
        steps += side_walk(excursions, walker, log_density)[0]
        walks += 1
    return steps / walks
