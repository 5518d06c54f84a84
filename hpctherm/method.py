"""What the run loop and a method ask of each other."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, fields
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self, TypeVar

import numpy as np

if TYPE_CHECKING:  # Reading a result does not load numba.
    from hpctherm.replicas.family import Family

State = dict[str, np.ndarray]
Value = TypeVar("Value")


class Entry(NamedTuple):
    """One dataset of the output."""

    values: Any
    description: str
    axes: tuple[str, ...] = ()


Entries = dict[str, Entry]


class Check(NamedTuple):
    name: str
    passed: bool
    message: str


class Progress(NamedTuple):
    phase: str
    done: int
    total: int | None
    unit: str
    remark: str = ""


class Plan(NamedTuple):
    kernel: str
    memory: float  # Bytes, on the rank that needs most.
    ranks: int  # How many can be kept busy.
    notes: list[str]


@dataclass
class Counters:
    """Whole numbers that are part of a state."""

    def to_state(self) -> State:
        return {name: np.array(value) for name, value in asdict(self).items()}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(*(int(state[field.name]) for field in fields(cls)))


def estimate(name: str, value: Any, error: Any, description: str, axes: tuple[str, ...]) -> Entries:
    return {
        name: Entry(value, description, axes),
        f"{name}_error": Entry(error, f"one standard error of {description}", axes),
    }


def reason(name: str, why: str) -> Entries:
    return {f"reasons/{name}": Entry(why, f"why {name} is NaN in places, or is not absolute")}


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

    def collect(self, shape: tuple[int, ...], pieces: Iterable[tuple[Any, State]]) -> State:
        """Assemble arrays with these leading axes on rank 0, from (index, arrays). Others get {}."""

    def deal(self, state: State, indices: list[Any]) -> Iterable[State]:
        """Give each rank its own pieces of rank 0's arrays."""


class Method(Protocol):
    """A state is named arrays, whole on rank 0 and empty on the others."""

    name: str

    @property
    def family(self) -> "Family": ...

    @property
    def done(self) -> bool: ...

    def plan(self) -> Plan: ...

    def start(self) -> None: ...

    def restore(self, state: State) -> None: ...

    def snapshot(self) -> State: ...

    def advance(self, rounds: int) -> int:
        """Run at most this many rounds, and return how many. The outcome is the same however they are cut."""

    def progress(self) -> Progress: ...

    def choices(self) -> dict[str, Any]:
        """Return the settings of its table that the job left open, and that a resumed run must keep."""

    def audit(self, state: State) -> list[str]:
        """Say what this rank finds wrong with its own replicas, or with their snapshot."""

    def take_configurations(self) -> list[State]:
        """Hand over the configurations that were put by for the user since the last call."""

    def summarise(self, state: State) -> tuple[Entries, list[Check]]: ...
