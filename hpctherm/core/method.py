"""What the run loop and a method ask of each other. `sampler.py` does the part that is the same in every method."""

from typing import Any, NamedTuple, Protocol

from hpctherm.core.entries import Check, Entries, Progress
from hpctherm.core.family import Family
from hpctherm.core.pieces import Region, Snapshot
from hpctherm.core.state import Arrays


class Plan(NamedTuple):
    kernel: str
    memory: float  # Bytes, on rank 0, which needs most.
    memory_elsewhere: float  # On each other rank, on average.
    ranks: int  # How many can be kept busy.
    notes: list[str]
    parts: str  # What it needs more of, to keep more ranks busy.
    work: float = 0.0  # Of one sweep, in updates of a lattice spin; 0 if the outcome may depend on the ranks.


class Method(Protocol):
    """All ranks make each call together, but for `advance`, which only those of a crew must make alike."""

    name: str

    @property
    def family(self) -> Family: ...

    @property
    def done(self) -> bool: ...

    @property
    def slots(self) -> Region:
        """All of them."""

    @property
    def crew(self) -> range:
        """The ranks that trade replicas with this one, or with those that do, and so must keep in step."""

    @property
    def is_waiting(self) -> bool:
        """Whether this rank can go no further until all ranks `meet`."""

    def fingerprint(self) -> str:
        """Return a hash of what the job's keys leave open: the content of the model, and of what is measured."""

    def plan(self) -> Plan: ...

    def start(self) -> None: ...

    def restore(self, snapshot: Snapshot) -> None: ...

    def snapshot(self) -> Snapshot:
        """Its pieces are valid until the method advances."""

    def state_bytes(self) -> int: ...

    def advance(self, rounds: int) -> int:
        """Run at most this many rounds, and return how many. The outcome is the same however they are cut."""

    def meet(self) -> None:
        """Decide what comes next, now that all ranks are waiting."""

    def progress(self) -> Progress: ...

    def choices(self) -> dict[str, Any]:
        """Return the settings of its table that the job left open, and that a resumed run must keep."""

    def audit(self) -> list[str]:
        """Say what this rank finds wrong with the state."""

    def take_configurations(self) -> list[Arrays]:
        """Hand over the configurations that were put by for the user since the last call."""

    def summarise(self) -> tuple[Entries, list[Check]] | None:
        """Return the results on rank 0."""
