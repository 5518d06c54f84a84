"""Choosing a system's moves, and mixing them. Every module of this folder is imported, and may offer moves."""

import importlib
import pkgutil
from typing import Any

import numpy as np

from hpctherm.errors import InputError
from hpctherm.systems import moves
from hpctherm.systems.contract import Adapter
from hpctherm.systems.moves.recipe import BUILT_IN, Recipe, log_longest_step
from hpctherm.systems.moves.step import Mix
from hpctherm.systems.moves.users import OwnRecipe, added_recipes
from hpctherm.systems.system import System

# A job that names no move gets the first of these that its system allows.
# Beside the cone, the Gaussian share copes with an energy that is not smooth.
DEFAULTS = {"cone": 0.8, "gaussian": 0.2}, {"gaussian": 1.0}

Wanted = str | dict[str, float] | None

for module in pkgutil.iter_modules(moves.__path__, f"{moves.__name__}."):
    importlib.import_module(module.name)


class MoveSet:
    """`wanted` is a name, or weights by name. Only Wang-Landau `has_bins`."""

    def __init__(self, system: System, adapter: Adapter, wanted: Wanted, has_bins: bool) -> None:
        self.limit = log_longest_step(system)
        self.update_counts: list[int] = []  # The columns of the controls that count updates, once built.
        self.recipes: dict[str, Recipe]
        if system.has_own_move:
            if wanted:
                raise InputError(f"move: {system.name} has its own propose(), so it takes no other move")
            self.recipes = {OwnRecipe.name: OwnRecipe(system, adapter, has_bins)}
            self.weights = {OwnRecipe.name: 1.0}
        else:
            offered = {name: BUILT_IN[name](system, adapter, has_bins) for name in sorted(BUILT_IN)}
            self.recipes = offered | added_recipes(system, adapter, has_bins)
            self.weights = weights_of(wanted, offered)
        for name in self.weights:
            if name not in self.recipes:
                raise InputError(f"move: {name!r} is not one of {', '.join(self.recipes)}")
            if why := obstacle(self.recipes[name]):
                raise InputError(f"move: {name} {why}")
        for name in self.weights:
            self.recipes[name].prepare()

    def build(self, length: float) -> tuple[Any, np.ndarray]:
        """Return the move, and the controls that every cell starts with. Columns are in the order of the names."""
        controls: list[float] = []
        mix = None
        total = 0.0
        self.update_counts = []
        for name, weight in sorted(self.weights.items()):
            recipe = self.recipes[name]
            column = len(controls)
            move = recipe.build(column, length)
            if recipe.is_tuned:
                self.update_counts.append(column)
                controls += [0, *recipe.first_controls(length)]
            total += weight
            mix = move if mix is None else Mix(weight / total, move, mix)
        return mix, np.array(controls or [0], float)

    def describe(self) -> str:
        if len(self.weights) == 1:
            return f"moves: {next(iter(self.weights))}"
        total = sum(self.weights.values())
        return "moves: " + ", ".join(f"{name} {weight / total:.2g}" for name, weight in self.weights.items())


def obstacle(recipe: Recipe) -> str | None:
    """Say why a move cannot be used, if it cannot."""
    for function in recipe.needs:
        if function not in recipe.system.functions:
            return f"needs {recipe.system.name} to define {function}()"
    return recipe.refusal()


def weights_of(wanted: Wanted, offered: dict[str, Recipe]) -> dict[str, float]:
    if wanted and not isinstance(wanted, str):
        return wanted
    weights = next(mix for mix in DEFAULTS if not any(obstacle(offered[name]) for name in mix))
    if wanted is None:
        joining = [name for name, recipe in offered.items() if not obstacle(recipe) and recipe.joins_default()]
    else:
        joining = [wanted] if isinstance(wanted, str) else []
    for name in joining:
        share = offered[name].share_beside_default if name in offered else None
        if share is None:
            return {name: 1.0}
        weights = {other: (1 - share) * weight for other, weight in weights.items()} | {name: share}
    return weights
