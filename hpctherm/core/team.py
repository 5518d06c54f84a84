"""What a method asks of the ranks."""

from collections.abc import Callable, Iterable
from typing import Any, Protocol, TypeVar

import numpy as np

from hpctherm.core.state import Arrays

Value = TypeVar("Value")


class Team(Protocol):
    """The ranks of a job. All of them call each method together."""

    rank: int
    size: int
    link: int

    def at_root(self, work: Callable[[], Value]) -> Value:
        """Do the work on rank 0, and give all ranks its result or its HpcthermError."""

    def everywhere(self, work: Callable[[], Value]) -> Value:
        """Do the work on each rank. If any raises an HpcthermError, all do."""

    def highest(self, values: list[float]) -> np.ndarray:
        """Return the largest of each value over the ranks."""

    def collect(self, shape: tuple[int, ...], pieces: Iterable[tuple[Any, Arrays]]) -> Arrays:
        """Assemble arrays with these leading axes on rank 0, from (index, arrays). Others get {}."""

    def deal(self, state: Arrays, indices: list[Any]) -> Iterable[Arrays]:
        """Give each rank its own pieces of rank 0's arrays."""
