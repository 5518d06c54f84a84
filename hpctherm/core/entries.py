"""What goes into the output."""

from typing import Any, NamedTuple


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
    measured: int = 0  # Sweeps, on average over the samples.
    # The time that is left follows from these two, where the units of `done` are not all alike.
    work: int = 0
    work_left: int = 0


def estimate(name: str, value: Any, error: Any, description: str, axes: tuple[str, ...]) -> Entries:
    return {
        name: Entry(value, description, axes),
        f"{name}_error": Entry(error, f"one standard error of {description}", axes),
    }


def reason(name: str, why: str) -> Entries:
    return {f"reasons/{name}": Entry(why, f"why {name} is NaN in places, or is not absolute")}
