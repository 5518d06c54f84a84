"""The [model] table, in each of its kinds."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    Discriminator,
    Field,
    InstanceOf,
    Tag,
)

from hpctherm.graphs.files.instances import FORMATS
from hpctherm.graphs.ising import Ising
from hpctherm.job.graphs import Complete, Lattice, RandomGraph
from hpctherm.job.values import Count, Positive, Section, Shape, Whole, entry


class InstanceFile(Section):
    kind: Literal["file"] = "file"
    path: Path
    format: Literal[tuple(FORMATS)]  # type: ignore[valid-type]
    maximize: bool = False
    problem: Count | None = None


class PythonFile(Section):
    kind: Literal["python"] = "python"
    path: Path
    parameters: dict[str, Any] = Field(default_factory=dict)


class Potts(Section):
    kind: Literal["potts"] = "potts"
    shape: Shape
    states: Annotated[Whole, Field(ge=2, le=127)]  # A colour is held in an int8.


class Well(Section):
    kind: Literal["well"] = "well"
    dimension: Annotated[Count, Field(le=1000)]
    form: Literal["single", "anisotropic", "double", "separate"] = "single"
    temperature: Positive | None = None  # Makes the base density exp(-U / temperature).


class LennardJones(Section):
    kind: Literal["lennard-jones"] = "lennard-jones"
    atoms: Annotated[Whole, Field(ge=2, le=10_000)]
    radius: Positive


def kind_of(model: Any) -> str:
    return "<arrays>" if isinstance(model, Ising) else f"<{entry(model, 'kind')}>"


def as_model(model: Any) -> Any:
    """Take a matrix, a networkx graph or a dimod model as an Ising model."""
    if hasattr(model, "vartype"):
        return Ising.from_dimod(model)
    if hasattr(model, "is_directed"):
        return Ising.from_networkx(model)
    return Ising.from_matrix(model) if hasattr(model, "diagonal") else model


Model = Annotated[
    Annotated[Lattice, Tag("<lattice>")]
    | Annotated[Complete, Tag("<complete>")]
    | Annotated[RandomGraph, Tag("<random-graph>")]
    | Annotated[InstanceFile, Tag("<file>")]
    | Annotated[PythonFile, Tag("<python>")]
    | Annotated[Potts, Tag("<potts>")]
    | Annotated[Well, Tag("<well>")]
    | Annotated[LennardJones, Tag("<lennard-jones>")]
    | Annotated[InstanceOf[Ising], Tag("<arrays>")],
    Discriminator(
        kind_of,
        custom_error_type="kind",
        custom_error_message='kind must be "lattice", "complete", "random-graph", "file", "python", "potts", "well" '
        'or "lennard-jones"',
    ),
    BeforeValidator(as_model),
]
