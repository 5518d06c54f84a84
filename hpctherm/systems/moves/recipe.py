"""What a move says of itself in Python: its name, what it needs, and how it is built."""

import math
from typing import Any, TypeVar

import numpy as np

from hpctherm.systems.contract import Adapter
from hpctherm.systems.system import System

LONGEST_STEP = 1e4  # Times the largest coordinate of the start, or 1. A tuned step that gets there is not confined.


class Recipe:
    """One move, for one system. A subclass sets `name` and writes `build`; all else is optional."""

    name: str  # As a job gives it in `move`.
    needs: tuple[str, ...] = ()  # The functions that the system must define, beside start() and energy().
    is_tuned = True  # Whether each cell keeps a count of updates for it, and then its controls.
    # A move that cannot reach every state by itself takes this share, beside the default moves, if it is named alone.
    share_beside_default: float | None = None

    def __init__(self, system: System, adapter: Adapter, has_bins: bool) -> None:
        self.system = system
        self.adapter = adapter
        self.has_bins = has_bins  # True under Wang-Landau.
        self.dimension = system.start.size
        self.limit = log_longest_step(system)

    def refusal(self) -> str | None:
        """Say why the move cannot be used here, in words that follow its name."""
        return None

    def joins_default(self) -> bool:
        """Return whether a job that names no move gets this one too, with its `share_beside_default`."""
        return False

    def prepare(self) -> None:
        """Do, once the move is chosen, whatever is slow or may find fault with the system."""

    def first_controls(self, length: float) -> list[float]:
        """Return what every cell starts with. `length` is roughly how far the system extends."""
        return []

    def build(self, column: int, length: float) -> Any:
        """Return the named tuple for compiled code. Its count of updates is in `column`, and its controls follow."""
        raise NotImplementedError


BUILT_IN: dict[str, type[Recipe]] = {}
Kind = TypeVar("Kind", bound=type[Recipe])


def built_in(recipe: Kind) -> Kind:
    """Offer a move to every system, under its name."""
    if BUILT_IN.setdefault(recipe.name, recipe) is not recipe:
        raise ValueError(f"two moves are named {recipe.name!r}")
    return recipe


def log_longest_step(system: System) -> float:
    return math.log(LONGEST_STEP * max(np.abs(system.start).max(), 1))
