"""What the run loop and a method ask of each other. `sampler.py` does the part that is the same in every method."""

from typing import Any, NamedTuple, Protocol

from hpctherm.core.entries import Check, Entries, Progress
from hpctherm.core.family import Family
from hpctherm.core.state import Arrays


class Plan(NamedTuple):
    kernel: str
    memory: float  # Bytes, on rank 0, which needs most.
    memory_elsewhere: float  # On each other rank, on average.
    ranks: int  # How many can be kept busy.
    notes: list[str]
    parts: str  # What it needs more of, to keep more ranks busy.


class Method(Protocol):
    """A state travels as named arrays, which are whole on rank 0 and empty on the others."""

    name: str

    @property
    def family(self) -> Family: ...

    @property
    def done(self) -> bool: ...

    def fingerprint(self) -> str:
        """Return a hash of what the job's keys leave open: the content of the model, and of what is measured."""

    def plan(self) -> Plan: ...

    def start(self) -> None: ...

    def restore(self, state: Arrays) -> None: ...

    def snapshot(self) -> Arrays: ...

    def advance(self, rounds: int) -> int:
        """Run at most this many rounds, and return how many. The outcome is the same however they are cut."""

    def progress(self) -> Progress: ...

    def choices(self) -> dict[str, Any]:
        """Return the settings of its table that the job left open, and that a resumed run must keep."""

    def audit(self, state: Arrays) -> list[str]:
        """Say what this rank finds wrong with its own replicas, or with their snapshot."""

    def take_configurations(self) -> list[Arrays]:
        """Hand over the configurations that were put by for the user since the last call."""

    def summarise(self, state: Arrays) -> tuple[Entries, list[Check]]: ...
