"""The tables that say how a model is run."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    model_validator,
)

from hpctherm.job.values import Automatic, Count, Duration, NotNegative, Positive, Real, Section, Whole, listed, require

MAX_RUNGS = 4096
MAX_SWEEPS = 10**7  # Where a job gives no ceiling of its own.


def some(sweeps: int | None) -> int | None:
    require(sweeps != 0, 'must be at least 1, or "auto"')
    return sweeps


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
    sweeps: Annotated[Automatic, AfterValidator(some)] = 100_000
    max_sweeps: Count | None = None
    target_error: Positive | None = None
    clusters: Literal["auto", "none", "houdayer", "wolff"] = "auto"
    move: str | dict[str, Positive] | None = None
    save_every: Count | None = None

    @model_validator(mode="before")
    @classmethod
    def automatic_unless_given(cls, table: Any) -> Any:
        asks_for_stages = isinstance(table, dict) and (table.get("target_error") or table.get("max_sweeps"))
        return {"sweeps": "auto"} | table if asks_for_stages else table

    @model_validator(mode="after")
    def consistent(self) -> Self:
        ways = [("beta_min", "beta_max"), ("t_min", "t_max"), ("betas",), ("temperatures",)]
        given = tuple(key for way in ways for key in way if getattr(self, key) is not None)
        advice = "give beta_min and beta_max, or t_min and t_max, or betas, or temperatures"
        require(given, advice)
        mistake = f"{given[0]} alone" if len(given) == 1 else " with ".join(given)
        require(given in ways, f"{advice}; not {mistake}")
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
        require(not (self.sweeps and self.max_sweeps), 'max_sweeps is for sweeps = "auto"')
        require(not (self.save_every and self.is_staged), "save_every needs a number of sweeps, and no target_error")
        return self

    @property
    def is_staged(self) -> bool:
        """Whether each sample finds its own length."""
        return self.sweeps is None or self.target_error is not None

    @property
    def most_rounds(self) -> int:
        """That are measured."""
        return -(-(self.sweeps or self.max_sweeps or MAX_SWEEPS) // self.swap_every)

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
    pieces: Annotated[Whole, Field(le=4096)] | None = None  # The most files for the state; 0 keeps it in the output.
