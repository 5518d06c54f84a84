"""The validated job: the one definition behind the TOML file, the command line and the Python API."""

from pathlib import Path
from typing import Any, Self

from pydantic import (
    Field,
    model_validator,
)

from hpctherm.graphs.ising import Ising
from hpctherm.job.measure import Measure
from hpctherm.job.methods import Checkpoint, Tempering, WangLandau
from hpctherm.job.models import Model
from hpctherm.job.values import Section, Whole, require


class Job(Section):
    seed: Whole | None = None
    output: Path | None = None
    model: Model
    tempering: Tempering | None = None
    wang_landau: WangLandau | None = None
    measure: Measure | None = None
    checkpoint: Checkpoint = Field(default_factory=Checkpoint)

    @model_validator(mode="after")
    def one_method(self) -> Self:
        require((self.tempering is None) != (self.wang_landau is None), "give one of [tempering] and [wang_landau]")
        require(self.measure is None or self.tempering, "[measure] is for [tempering]")
        return self

    def resolved(self) -> dict[str, Any]:
        """Return every setting, as JSON values."""
        settings = self.model_dump(mode="json", exclude={"model"}, exclude_none=True)
        for key in "rungs", "epochs", "epoch_rounds", "warmup", "sweeps":
            settings.get("tempering", {}).setdefault(key, "auto")
        if isinstance(self.model, Ising):
            return settings | {"model": {"kind": "arrays"}}
        model = self.model.model_dump(mode="json", exclude_none=True, fallback=lambda value: value.tolist())
        return settings | {"model": model}
