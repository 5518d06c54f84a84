"""Choosing a system's moves, and setting them up."""

import functools
import math
from typing import Any

import numpy as np

from hpctherm.errors import InputError
from hpctherm.systems.contract import Adapter, takes_step
from hpctherm.systems.moves.darting import Darting, make_darting
from hpctherm.systems.moves.gaussian import Gaussian
from hpctherm.systems.moves.line import make_line
from hpctherm.systems.moves.step import Mix
from hpctherm.systems.moves.users import Added, Own
from hpctherm.systems.system import System
from hpctherm.systems.trial import energy_of, hessian, is_valid

BUILT_IN = "gaussian", "no-overstep", "cone", "darting"
LONGEST_STEP = 1e4  # Times the largest coordinate of the start, or 1.
DARTING_SHARE = 0.1


class MoveSet:
    """`wanted` is a name or weights by name. Moves that aim at bins exist only under Wang-Landau."""

    def __init__(self, system: System, adapter: Adapter, wanted: str | dict[str, float] | None, has_bins: bool) -> None:
        self.system, functions = system, system.functions
        self.limit = math.log(LONGEST_STEP * max(np.abs(system.start).max(), 1))
        self.hooks: dict[str, Any] = {}
        self.update_counts: list[int] = []  # The columns of the controls that count updates, once built.
        if system.has_own_move:
            if wanted:
                raise InputError(f"move: {system.name} has its own propose(), so it takes no other move")
            self.weights = {"own": 1.0}
            self.hooks["own"] = adapter.own_move(functions["propose"], functions["apply"])
            return
        added = [name.removeprefix("propose_") for name in functions if name.startswith("propose_")]
        added = [name for name in added if f"reverse_{name}" in functions]
        local = {"gaussian": 1.0}
        if has_bins and "gradient" in functions and system.start.size > 1:
            local = {"cone": 0.8, "gaussian": 0.2}  # The Gaussian share copes with an energy that is not smooth.
        with_darting = {name: (1 - DARTING_SHARE) * weight for name, weight in local.items()} | {
            "darting": DARTING_SHARE
        }
        if wanted == "darting" or (wanted is None and "minima" in functions and len(self.darting.minima) > 1):
            wanted = with_darting  # Darts alone need not reach every state.
        self.weights = {wanted: 1.0} if isinstance(wanted, str) else wanted or local
        for name in self.weights:
            need = {"no-overstep": "gradient", "cone": "gradient", "darting": "minima"}.get(name, "energy")
            if name in added:
                parts = (functions.get(f"{part}_{name}") for part in ("propose", "reverse", "adapt"))
                self.hooks[name] = adapter.added_move(name, *parts)
            elif name not in BUILT_IN:
                raise InputError(f"move: {name!r} is not one of {', '.join([*BUILT_IN, *added])}")
            elif need not in functions:
                raise InputError(f"move: {name} needs {system.name} to define {need}()")
            elif need == "gradient" and not has_bins:
                raise InputError(f"move: {name} aims at bins, so it is for Wang-Landau only")
            elif name == "cone" and system.start.size < 2:
                raise InputError("move: cone needs two or more dimensions")
        if "darting" in self.weights:
            self.build(1.0)  # Bad minima are bad input.

    @functools.cached_property
    def darting(self) -> Darting:
        system = self.system
        with system.blame(InputError):
            minima = np.array(system.functions["minima"](), float).reshape(-1, system.start.size)
            if not len(minima) or not all(is_valid(system, x) for x in minima):
                raise InputError(f"{system.name}: minima() must return valid states, one to a row")
            hessians = np.array([hessian(system, x, 1e-4 * max(np.abs(x).max(), 1)) for x in minima])
            return make_darting(0, minima, np.array([energy_of(system, x) for x in minima]), hessians)

    def build(self, length: float) -> tuple[Any, np.ndarray]:
        """Return the move, and the controls that every cell starts with."""
        system, dimension = self.system, self.system.start.size
        controls: list[float] = []
        mix, total = None, 0.0
        self.update_counts = []
        for name, weight in sorted(self.weights.items()):
            column = len(controls)
            move: Any = self.darting if name == "darting" else None
            if name == "own":
                needs_copy = bool({"in_domain", "slow_check", "log_density"} & set(system.functions))
                move = Own(
                    column,
                    np.zeros(1),
                    self.limit,
                    takes_step(system.functions["propose"]),
                    needs_copy,
                    *self.hooks[name],
                )
                controls += [0, math.log(0.1)]
            elif name in self.hooks:
                first = np.ravel(system.functions.get(f"controls_{name}", list)()).tolist()
                move = Added(column, len(first), *self.hooks[name])
                controls += [0, *first]
            elif name == "gaussian":
                move = Gaussian(column, np.zeros(1), self.limit)
                controls += [0, math.log(0.1 * length / math.sqrt(dimension))]
            elif name != "darting":
                move = make_line(column, dimension, length, cone=name == "cone")
                controls += [0, 0]
            if len(controls) > column:
                self.update_counts.append(column)
            total += weight
            mix = move if mix is None else Mix(weight / total, move, mix)
        return mix, np.array(controls or [0], float)

    def describe(self) -> str:
        total = sum(self.weights.values())
        parts = [name + f" {weight / total:.2g}" * (len(self.weights) > 1) for name, weight in self.weights.items()]
        return f"moves: {', '.join(parts)}"
