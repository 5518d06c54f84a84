"""State, in classes with named fields. Between ranks and in the file it travels as plain arrays under those names."""

import functools
import typing
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np

Arrays = dict[str, np.ndarray]
Lowest = Annotated[np.ndarray, "the least value so far, which is infinite until there is one"]
SCALARS = bool, int, float


@dataclass
class State:
    """A field is an array, a number, or a State whose own fields are saved beside it. One that is None is left out."""

    def arrays(self) -> Arrays:
        """The arrays are not copied, so a State of views can be filled through them."""
        found: Arrays = {}
        for name in kinds_of(type(self)):
            value = getattr(self, name)
            if isinstance(value, State):
                found |= value.arrays()
            elif value is not None:
                found[name] = np.asarray(value)
        return found

    @classmethod
    def of(cls, arrays: Arrays) -> Self:
        """Pick this class's fields out of the arrays. A field that is not among them takes its default."""
        values: dict[str, Any] = {}
        for name, kind in kinds_of(cls).items():
            if isinstance(kind, type) and issubclass(kind, State):
                values[name] = kind.of(arrays)
            elif name in arrays:
                values[name] = kind(arrays[name]) if kind in SCALARS else arrays[name]
        return cls(**values)

    def not_finite(self) -> list[str]:
        """Name the fields that hold a NaN, or an infinity where there may be none."""
        kinds = kinds_of(type(self))
        return [
            name
            for name, values in self.arrays().items()
            if values.dtype.kind == "f"
            and np.any(np.isnan(values) if kinds.get(name) == Lowest else ~np.isfinite(values))
        ]


kinds_of: Callable[[Any], dict[str, Any]] = functools.cache(
    functools.partial(typing.get_type_hints, include_extras=True)
)


def merged(states: Iterable[State]) -> Arrays:
    return {name: values for state in states for name, values in state.arrays().items()}


def fill(views: Arrays, arrays: Arrays) -> None:
    """Copy arrays into the views of the same names."""
    for name, values in arrays.items():
        views[name][...] = values
