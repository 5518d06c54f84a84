"""The kinds of value that the keys of a job take."""

import re
from typing import Annotated, Any

import numpy as np
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
)

MAX_AXES = 16


def seconds(duration: Any) -> Any:
    """Read "30s", "10m", "2h", "1d", "23:30:00" or "1-12:00:00". "12:30" is minutes and seconds, as in SLURM."""
    if not isinstance(duration, str):
        return number(duration)
    if match := re.fullmatch(r"\s*(\d+\.?\d*)\s*([smhd]?)\s*", duration):
        return float(match[1]) * {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}[match[2]]
    if match := re.fullmatch(r"\s*(?:(?:(\d+)-)?(\d+):)?(\d+):(\d\d)\s*", duration):
        return sum(int(part or 0) * unit for part, unit in zip(match.groups(), (86400, 3600, 60, 1), strict=True))
    raise ValueError(f'{duration!r} is not a duration such as "30s", "10m", "2h", "23:30:00" or "1-12:00:00"')


def number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a number, not true or false")
    return value


def listed(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray) else value


def is_list_of_shapes(value: Any) -> bool:
    return isinstance(value, list | tuple) and bool(value) and all(isinstance(listed(v), list | tuple) for v in value)


def one_shape(value: Any) -> Any:
    if is_list_of_shapes(value := listed(value)):
        raise ValueError("a model has one shape; only a job file or a dictionary can list several")
    return value


def one_size(value: Any) -> Any:
    if isinstance(listed(value), list | tuple):
        raise ValueError("a model has one number of sites; only a job file or a dictionary can list several")
    return value


def entry(table: Any, key: str) -> Any:
    """Read a key of a table, before or after it is validated."""
    return table.get(key) if isinstance(table, dict) else getattr(table, key, None)


def unstated(default: Any) -> Any:
    """Leave a key out of the stored job while it has its default, so that outputs from before the key resume."""
    return Field(default, exclude_if=lambda value: value == default)


Real = Annotated[float, BeforeValidator(number), Field(ge=-1e100, le=1e100)]
Positive = Annotated[Real, Field(gt=0)]
NotNegative = Annotated[Real, Field(ge=0)]
Whole = Annotated[int, BeforeValidator(number), Field(ge=0, lt=2**63)]
Count = Annotated[Whole, Field(ge=1)]
Duration = Annotated[float, BeforeValidator(seconds), Field(gt=0)]
Shape = Annotated[tuple[Count, ...], BeforeValidator(one_shape), Field(min_length=1, max_length=MAX_AXES)]
Sites = Annotated[Count, BeforeValidator(one_size)]
Automatic = Annotated[
    Whole | None,
    BeforeValidator(lambda value: None if isinstance(value, str) and value == "auto" else value),
    PlainSerializer(lambda value: "auto" if value is None else value),
]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def require(condition: Any, message: str) -> None:
    if not condition:
        raise ValueError(message)
