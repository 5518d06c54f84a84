"""Moves that come from a user's file."""

import math
from typing import Any, NamedTuple

import numpy as np

from hpctherm.simd.jit import inline
from hpctherm.systems.contract import Adapter, takes_step
from hpctherm.systems.ensembles import admit, log_gain
from hpctherm.systems.hooks import Hook, call, release
from hpctherm.systems.moves.gaussian import draw_size, log_chance_of_size, tune_size
from hpctherm.systems.moves.recipe import Recipe
from hpctherm.systems.moves.step import (
    MOVED,
    Position,
    Undefined,
    Walker,
    adapt,
    copy_into,
    draw_bar,
    enter,
    next_gain,
    passes_slow_check,
    propose,
    require_defined,
    reverse,
    step,
)
from hpctherm.systems.system import System
from hpctherm.systems.trial import STEP

AIMED_ACCEPTANCE = 0.4  # Near the best for a move of one coordinate or a few.
STEEP_FALL = 1e4  # A change this many times the energy that is left leaves mostly rounding, so that is summed anew.


class Added(NamedTuple):
    """A further move on a continuous state, with the user's own controller."""

    column: int
    controls: int  # How many it has.
    propose: Hook
    reverse: Hook
    adapt: Hook


@inline
def defined_ratio(log_chance: float) -> float:
    if math.isnan(log_chance):
        raise Undefined("move")
    return log_chance


@propose.register(Added)
def propose_added(move: Added, walker: Walker, ensemble: Any, here: Position) -> float:
    copy_into(walker.y, walker.x)
    controls = walker.controls[here.cell, move.column + 1 : move.column + 1 + move.controls]
    return defined_ratio(call(move.propose, walker.x, walker.y, controls, walker.stream))


@reverse.register(Added)
def reverse_added(move: Added, walker: Walker, ensemble: Any, here: Position, there: Position) -> float:
    controls = walker.controls[there.cell, move.column + 1 : move.column + 1 + move.controls]
    return defined_ratio(call(move.reverse, walker.x, walker.y, controls))


@adapt.register(Added)
def adapt_added(move: Added, controls: np.ndarray, stayed: bool, accepted: bool) -> None:
    gain = next_gain(controls, move.column)
    call(move.adapt, controls[move.column + 1 : move.column + 1 + move.controls], gain, stayed, accepted)


class AddedRecipe(Recipe):
    def __init__(self, system: System, adapter: Adapter, has_bins: bool, name: str) -> None:
        super().__init__(system, adapter, has_bins)
        self.name = name

    def function(self, part: str) -> Any:
        return self.system.functions.get(f"{part}_{self.name}")

    def prepare(self) -> None:
        self.hooks = self.adapter.added_move(self.name, *map(self.function, ("propose", "reverse", "adapt")))

    def first_controls(self, length: float) -> list[float]:
        controls = self.function("controls")
        return np.ravel(controls()).tolist() if controls else []

    def build(self, column: int, length: float) -> Added:
        return Added(column, len(self.first_controls(length)), *self.hooks)


def added_recipes(system: System, adapter: Adapter, has_bins: bool) -> dict[str, Recipe]:
    """Return a recipe for each pair of functions propose_NAME and reverse_NAME."""
    names = [name.removeprefix("propose_") for name in system.functions if name.startswith("propose_")]
    return {
        name: AddedRecipe(system, adapter, has_bins, name) for name in names if f"reverse_{name}" in system.functions
    }


class Own(NamedTuple):
    """A system's own move, which changes the state in place and knows its change of energy."""

    column: int
    drawn: np.ndarray
    limit: float
    has_size: bool
    needs_copy: bool  # Whether a check or the base density must see the proposed state.
    propose: Hook
    apply: Hook


@step.register(Own)
def step_in_place(move: Own, walker: Walker, ensemble: Any, here: Position, tuning: bool, checking: bool) -> Any:
    functions = walker.functions
    cell = -1
    accepted = False
    log_density = here.log_density
    bar = draw_bar(walker)
    size = draw_size(move, walker, here.cell) if move.has_size else 1.0
    change, rise, log_ratio = call(move.propose, walker.x, walker.stream, size)
    terms = here.terms[0] + rise[0], here.terms[1] + rise[1]
    valid = log_ratio != -math.inf and rise[0] + rise[1] != math.inf
    if valid and move.needs_copy:
        copy_into(walker.y, walker.x)
        call(move.apply, walker.y, change)
        valid = call(functions.in_domain, walker.y)
        log_density = call(functions.log_density, walker.y) if valid else 0.0
        require_defined(0.0, log_density)
    if valid:
        if math.isnan(log_ratio) or not rise[0] + rise[1] > -math.inf:
            copy_into(walker.y, walker.x)
            raise Undefined("propose")
        cell = enter(walker, ensemble, here, terms)
    if cell >= 0:
        log_ratio += log_gain(ensemble, here.cell, here.terms, cell, terms) + (log_density - here.log_density)
        if move.has_size:
            log_ratio += log_chance_of_size(move, walker, cell) - log_chance_of_size(move, walker, here.cell)
        accepted = log_ratio > bar and (not checking or passes_slow_check(walker, walker.y))
    if tuning and move.has_size:
        tune_size(move, walker.controls[here.cell], accepted - AIMED_ACCEPTANCE)
    if accepted:
        call(move.apply, walker.x, change)
    release(change)  # It may hold arrays.
    if not accepted:
        return here, cell
    walker.fresh[MOVED] = True
    if abs(rise[0]) + abs(rise[1]) > STEEP_FALL * (1 + abs(terms[0]) + abs(terms[1])):
        summed = call(functions.energy, walker.x)
        terms = summed if admit(ensemble, summed) == cell else terms
    return Position(terms, log_density, cell), cell


class OwnRecipe(Recipe):
    name = "own"

    def prepare(self) -> None:
        self.hooks = self.adapter.own_move(self.system.functions["propose"], self.system.functions["apply"])

    def first_controls(self, length: float) -> list[float]:
        return [math.log(STEP)]

    def build(self, column: int, length: float) -> Own:
        functions = self.system.functions
        needs_copy = any(name in functions for name in ("in_domain", "slow_check", "log_density"))
        return Own(column, np.zeros(1), self.limit, takes_step(functions["propose"]), needs_copy, *self.hooks)
