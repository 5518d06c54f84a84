"""Weighing the states of infinite energy, which no walker stands in, against all the others.

From a walker's state, a side walk takes one step under the base density alone. If that lands on infinite energy, the
walk goes on until it is back. By Kac's lemma on return times (1947), the mean number of steps spent outside is the
mass of the excluded states over that of the rest. The walker itself stays where it was.
"""

import math
from typing import NamedTuple

import numpy as np

from hpctherm.simd.elementary import quick_exp
from hpctherm.simd.generator import below, generator, uniform
from hpctherm.simd.jit import inline
from hpctherm.simd.normal import fill_normal
from hpctherm.systems.hooks import call, lend
from hpctherm.systems.moves.step import Walker, copy_into, draw_bar, require_defined

COUNTS = "excursions", "excursion_steps", "lost_excursions"
STARTED, STEPS, LOST = range(len(COUNTS))
LONGEST = 1_000_000  # Steps, after which a side walk counts as lost.
ALLOWANCE = 32  # Steps that a slot may spend for each offer, on average. It bounds the cost where little is allowed.
SHORTEST_STEP = math.log(0.01)  # Steps run from this fraction of the domain's reach to all of it.


class Excursions(NamedTuple):
    reach: np.ndarray  # How far the domain extends along each coordinate.
    outside: np.ndarray  # Where the side walk stands.
    credit: np.ndarray  # [slot]: the steps that are left of its allowance.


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
def steps_outside(excursions: Excursions, walker: Walker) -> int:
    """Make one side walk, and return how many of its steps were at infinite energy."""
    functions = walker.functions
    steps = 0
    copy_into(excursions.outside, walker.x)
    log_density = call(functions.log_density, lend(excursions.outside))
    while steps < LONGEST:
        bar = draw_bar(walker)
        propose_in_domain(excursions, walker)
        is_outside = steps > 0
        if call(functions.in_domain, walker.y):
            offered = call(functions.log_density, walker.y)
            if offered - log_density > bar:
                terms = call(functions.energy, walker.y)
                require_defined(terms[0] + terms[1], offered)
                lands_outside = terms[0] + terms[1] == math.inf
                if (is_outside or lands_outside) and call(functions.slow_check, walker.y):
                    copy_into(excursions.outside, walker.y)
                    log_density = offered
                    is_outside = lands_outside
        if not is_outside:
            break
        steps += 1
    return steps


@inline
def offer_excursion(excursions: Excursions | None, walker: Walker, slot: int, counts: np.ndarray) -> None:
    """Make one if the slot can afford it, and add it to `counts`."""
    if excursions is None:
        return
    excursions.credit[slot] += ALLOWANCE
    if excursions.credit[slot] > 0:
        steps = steps_outside(excursions, walker)
        excursions.credit[slot] -= steps
        counts[STARTED] += 1
        counts[STEPS] += steps
        counts[LOST] += steps == LONGEST
