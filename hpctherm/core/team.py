"""What a method asks of the ranks."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from hpctherm.core.state import Arrays

Value = TypeVar("Value")


class Team(Protocol):
    """The ranks of a job. All of them call each method together, but for the last two."""

    rank: int
    size: int
    link: int

    def at_root(self, work: Callable[[], Value]) -> Value:
        """Do the work on rank 0, and give all ranks its result or its HpcthermError."""

    def only_at_root(self, work: Callable[[], Value]) -> Value | None:
        """Likewise, but the result stays on rank 0."""

    def everywhere(self, work: Callable[[], Value]) -> Value:
        """Do the work on each rank. If any raises an HpcthermError, all do."""

    def highest(self, values: ArrayLike) -> np.ndarray:
        """Return the largest of each value over the ranks."""

    def from_all(self, value: Value) -> list[Value]:
        """Return every rank's value."""

    def to_root(self, values: Iterable[Value]) -> Iterator[Value]:
        """Yield all ranks' values on rank 0, one at a time, and nothing elsewhere. It must be run to its end."""

    def collect(self, shape: tuple[int, ...], parts: Iterable[tuple[Any, Arrays]]) -> Arrays:
        """Assemble arrays with these leading axes on rank 0, from (index, arrays). Others get {}."""

    def deal(self, state: Arrays, indices: list[Any]) -> Iterable[Arrays]:
        """Give each rank its own parts of rank 0's arrays."""

    def send(self, value: Any, rank: int) -> None: ...

    def receive(self, rank: int) -> Any: ...
