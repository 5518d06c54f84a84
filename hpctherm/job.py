"""The validated job: the one definition behind the TOML file, the command line and the Python API."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    InstanceOf,
    PlainSerializer,
    Tag,
    model_validator,
)

from hpctherm.models.instances import FORMATS
from hpctherm.models.ising import Ising

MAX_RUNGS = 4096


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


Real = Annotated[float, BeforeValidator(number), Field(ge=-1e100, le=1e100)]
Positive = Annotated[Real, Field(gt=0)]
NotNegative = Annotated[Real, Field(ge=0)]
Whole = Annotated[int, BeforeValidator(number), Field(ge=0, lt=2**63)]
Count = Annotated[Whole, Field(ge=1)]
Duration = Annotated[float, BeforeValidator(seconds), Field(gt=0)]
Shape = Annotated[tuple[Count, ...], BeforeValidator(one_shape), Field(min_length=1, max_length=16)]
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


class Lattice(Section):
    kind: Literal["lattice"] = "lattice"
    shape: Shape
    couplings: Literal["ferro", "pm", "gaussian"] = "ferro"
    field: Real = 0.0
    periodic: bool = True
    geometry: Literal["hypercubic", "triangular"] = "hypercubic"
    samples: Annotated[Count, Field(le=10**7)] = 1
    seed: Whole | None = None  # Of the couplings; the job's seed by default.

    @model_validator(mode="after")
    def consistent(self) -> Self:
        require(self.geometry == "hypercubic" or len(self.shape) == 2, "a triangular lattice has a shape of two sides")
        require(self.samples == 1 or self.couplings != "ferro", 'samples need couplings "pm" or "gaussian"')
        return self


class InstanceFile(Section):
    kind: Literal["file"] = "file"
    path: Path
    format: Literal[tuple(FORMATS)]  # type: ignore[valid-type]
    maximize: bool = False
    problem: Count | None = None


class PythonFile(Section):
    kind: Literal["python"] = "python"
    path: Path
    parameters: dict[str, Any] = {}


class Potts(Section):
    kind: Literal["potts"] = "potts"
    shape: Shape
    states: Annotated[Whole, Field(ge=2, le=127)]


class Well(Section):
    kind: Literal["well"] = "well"
    dimension: Annotated[Count, Field(le=1000)]
    form: Literal["single", "anisotropic", "double", "separate"] = "single"
    temperature: Positive | None = None  # Makes the base density exp(-U / temperature).


class LennardJones(Section):
    kind: Literal["lennard-jones"] = "lennard-jones"
    atoms: Annotated[Whole, Field(ge=2, le=10_000)]
    radius: Positive


class Tempering(Section):
    beta_min: NotNegative | None = None
    beta_max: Positive | None = None
    t_min: Positive | None = None
    t_max: Positive | None = None
    betas: Annotated[tuple[NotNegative, ...] | None, BeforeValidator(listed)] = None
    temperatures: Annotated[tuple[Positive, ...] | None, BeforeValidator(listed)] = None
    rungs: Automatic = None
    adapt: Literal["length", "inverse-rate", "none"] = "length"
    epochs: Automatic = None
    epoch_rounds: Automatic = None
    scales: Annotated[tuple[NotNegative, ...], BeforeValidator(listed), Field(max_length=256)] = (1.0,)
    copies: Count = 4
    swap_every: Annotated[Count, Field(le=10**9)] = 1
    warmup: Automatic = None
    sweeps: Count = 100_000
    clusters: Literal["auto", "none", "houdayer", "wolff"] = "auto"
    move: str | dict[str, Positive] | None = None
    save_every: Count | None = None

    @model_validator(mode="after")
    def consistent(self) -> Self:
        ways = [("beta_min", "beta_max"), ("t_min", "t_max"), ("betas",), ("temperatures",)]
        given = tuple(key for way in ways for key in way if getattr(self, key) is not None)
        require(
            given in ways,
            "give beta_min and beta_max, or t_min and t_max, or betas, or temperatures"
            + f"; not {' with '.join(given)}{' alone' * (len(given) == 1)}" * bool(given),
        )
        if len(given) == 2:
            low, high = (getattr(self, key) for key in given)
            require(low < high, f"{given[0]} ({low}) must be below {given[1]} ({high})")
            require(self.rungs is None or 2 <= self.rungs <= MAX_RUNGS, f'rungs must be "auto" or 2 to {MAX_RUNGS}')
        else:
            points = self.points
            require(2 <= len(points) <= MAX_RUNGS, f"{given[0]} must list 2 to {MAX_RUNGS} values")
            require(len(set(points)) == len(points), f"{given[0]} lists a value twice")
            require(self.rungs in (None, len(points)), f"rungs is {self.rungs}, but {given[0]} lists {len(points)}")
        require(self.points[-1] <= 1e100, "temperatures must be at least 1e-100")
        require(1 in self.scales, "scales must contain 1, or the results would be about another model")
        require(len(set(self.scales)) == len(self.scales), "scales lists a value twice")
        require(self.epochs is None or self.epochs <= 1000, "epochs must be at most 1000")
        require(self.epoch_rounds is None or self.epoch_rounds >= 2, "epoch_rounds must be at least 2")
        if self.warmup is not None and self.epoch_rounds and self.adapts:
            tuning = (1 if self.epochs is None else self.epochs) * self.epoch_rounds * self.swap_every
            require(tuning <= self.warmup, f"warmup is too short for the {tuning} sweeps of epochs and epoch_rounds")
        require(self.clusters != "houdayer" or self.copies >= 2, 'clusters = "houdayer" needs copies of 2 or more')
        require(not (self.save_every or 0) % self.swap_every, "save_every must be a multiple of swap_every")
        return self

    @property
    def is_listed(self) -> bool:
        return self.betas is not None or self.temperatures is not None

    @property
    def adapts(self) -> bool:
        return not self.is_listed and (self.adapt != "none" or self.rungs is None)

    @property
    def points(self) -> list[float]:
        """The betas that the user fixed, in rising order: the whole list, or the two ends."""
        betas = [*(self.betas or ()), self.beta_min, self.beta_max]
        temperatures = [*(self.temperatures or ()), self.t_min, self.t_max]
        return sorted([beta for beta in betas if beta is not None] + [1 / t for t in temperatures if t])


class WangLandau(Section):
    energy_min: Real | None = None
    energy_max: Real | None = None
    bin_width: Positive | None = None
    windows: Annotated[Count, Field(le=4096)] | None = None
    overlap: Annotated[Real, Field(gt=0, le=0.9)] | None = None
    walkers: Annotated[Whole, Field(ge=4, le=4096)] = 32
    swap_every: Annotated[Count, Field(le=10**9)] | None = None
    move: str | dict[str, Positive] | None = None
    steps: Count | None = None
    target_error: Positive | None = None
    schedule: Literal["1/t", "halving"] = "1/t"
    flatness: Annotated[Real, Field(gt=0, lt=1)] = 0.1
    check_every: Count | None = None
    first_increment: Annotated[Positive, Field(le=100)] = 1.0
    split_bins: bool = True
    slow_check_every: Annotated[Count, Field(le=10**6)] = 1
    snapshot_every: Count | None = None
    snapshot_ratio: Annotated[Real, Field(gt=1)] = 1.25
    temperatures: Annotated[tuple[Positive, ...] | None, BeforeValidator(listed), Field(min_length=1)] = None

    @model_validator(mode="after")
    def consistent(self) -> Self:
        require(self.steps or self.target_error, "give steps or target_error, to say when to stop")
        if self.energy_min is not None and self.energy_max is not None:
            low, high = self.energy_min, self.energy_max
            require(low < high, f"the range is empty: energy_min ({low}) must be below energy_max ({high})")
        return self


class Checkpoint(Section):
    every: Duration | None = None
    wall_time: Duration | None = None


def kind_of(model: Any) -> Any:
    if isinstance(model, Ising):
        return "arrays"
    return model.get("kind") if isinstance(model, dict) else getattr(model, "kind", None)


def as_model(model: Any) -> Any:
    """Take a matrix, a networkx graph or a dimod model as an Ising model."""
    if hasattr(model, "vartype"):
        return Ising.from_dimod(model)
    if hasattr(model, "is_directed"):
        return Ising.from_networkx(model)
    return Ising.from_matrix(model) if hasattr(model, "diagonal") else model


Model = Annotated[
    Annotated[Lattice, Tag("lattice")]
    | Annotated[InstanceFile, Tag("file")]
    | Annotated[PythonFile, Tag("python")]
    | Annotated[Potts, Tag("potts")]
    | Annotated[Well, Tag("well")]
    | Annotated[LennardJones, Tag("lennard-jones")]
    | Annotated[InstanceOf[Ising], Tag("arrays")],
    Discriminator(
        kind_of,
        custom_error_type="kind",
        custom_error_message='kind must be "lattice", "file", "python", "potts", "well" or "lennard-jones"',
    ),
    BeforeValidator(as_model),
]


class Job(Section):
    seed: Whole | None = None
    output: Path | None = None
    model: Model
    tempering: Tempering | None = None
    wang_landau: WangLandau | None = None
    checkpoint: Checkpoint = Field(default_factory=Checkpoint)

    @model_validator(mode="after")
    def one_method(self) -> Self:
        require((self.tempering is None) != (self.wang_landau is None), "give one of [tempering] and [wang_landau]")
        return self

    def resolved(self) -> dict[str, Any]:
        """Return every setting, as JSON values."""
        settings = self.model_dump(mode="json", exclude={"model"}, exclude_none=True)
        for key in "rungs", "epochs", "epoch_rounds", "warmup":
            settings.get("tempering", {}).setdefault(key, "auto")
        if isinstance(self.model, Ising):
            return settings | {"model": {"kind": "arrays"}}
        model = self.model.model_dump(mode="json", exclude_none=True, fallback=lambda value: value.tolist())
        return settings | {"model": model}
