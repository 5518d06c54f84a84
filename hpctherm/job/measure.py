"""The [measure] table: what is measured of spins, beyond what always is."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PlainSerializer, model_validator

from hpctherm.job.values import Count, Real, Section, listed, require

ORDERS = "auto", "uniform", "staggered", "overlap"
WEIGHT_RANGE = 1e30  # The fourth power of a sum must still fit a float64.

WaveVector = Annotated[tuple[Annotated[Real, Field(ge=-1e3, le=1e3)], ...], BeforeValidator(listed)]


class OwnOrder(Section):
    wave_vector: WaveVector | None = None
    weights: Annotated[tuple[Real, ...] | None, BeforeValidator(lambda value: flat(listed(value)))] = None

    @model_validator(mode="after")
    def consistent(self) -> Self:
        require(self.wave_vector is not None or self.weights is not None, "give wave_vector or weights")
        if self.weights is not None:
            largest = max(map(abs, self.weights), default=0)
            limits = f"{1 / WEIGHT_RANGE:g} and {WEIGHT_RANGE:g}"
            require(
                1 / WEIGHT_RANGE <= largest <= WEIGHT_RANGE, f"the largest of the weights must lie between {limits}"
            )
        return self


def flat(value: Any) -> Any:
    """Weights may be nested like the lattice."""
    if isinstance(value, list | tuple) and any(isinstance(part, list | tuple) for part in value):
        return [each for part in value for each in (flat(part) if isinstance(part, list | tuple) else [part])]
    return value


def known_order(value: Any) -> Any:
    """A union would answer a misspelt name with a list of all the things that it is not."""
    if isinstance(value, dict):
        return OwnOrder.model_validate(value)
    names = ", ".join(f'"{name}"' for name in ORDERS)
    is_known = isinstance(value, OwnOrder) or (isinstance(value, str) and value in ORDERS)
    require(is_known, f"must be one of {names}, or a table with wave_vector or weights; not {value!r:.60}")
    return value


def name_of(function: Any) -> str:
    return str(function) if isinstance(function, Path) else getattr(function, "__name__", type(function).__name__)


class Measure(Section):
    order: Annotated[Literal[ORDERS] | OwnOrder, BeforeValidator(known_order)] = "auto"  # type: ignore[valid-type]
    path: Annotated[tuple[WaveVector, ...] | None, BeforeValidator(listed), Field(min_length=1)] = None
    function: Annotated[Path | Callable[..., Any], PlainSerializer(name_of)] | None = None
    every: Annotated[Count, Field(le=10**6)] | None = None
