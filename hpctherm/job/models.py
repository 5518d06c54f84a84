"""The [model] table, in each of its kinds."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Discriminator,
    Field,
    InstanceOf,
    Tag,
    field_serializer,
    model_validator,
)

from hpctherm.graphs.files.instances import FORMATS
from hpctherm.graphs.files.patterns import MAX_FILES
from hpctherm.graphs.ising import Ising
from hpctherm.job.graphs import Complete, Lattice, RandomGraph, Spins
from hpctherm.job.values import Count, Positive, Section, Shape, Sites, Whole, entry, listed, require

SIZE = "{size}"  # In a path, it stands for the longest side, or the number of sites.

Paths = Annotated[
    Annotated[Path, Tag("<one>")]
    | Annotated[tuple[Path, ...], Field(min_length=1, max_length=MAX_FILES), Tag("<list>")],
    Discriminator(lambda value: "<list>" if isinstance(value, list | tuple) else "<one>"),
    BeforeValidator(listed),
]


class Supplied(Spins):
    """Samples that come from the user. A shape says that their sites lie on a lattice."""

    shape: Shape | None = None
    sites: Sites | None = None

    @model_validator(mode="after")
    def one_size(self) -> Self:
        require(self.shape is None or self.sites is None, "give shape or sites, not both")
        return self


class InstanceFile(Supplied):
    kind: Literal["file"] = "file"
    path: Paths  # A list or a pattern makes each file a sample.
    format: Literal[tuple(FORMATS)]  # type: ignore[valid-type]
    maximize: bool = False
    problem: Count | None = None

    @property
    def paths(self) -> list[Path]:
        """The names and patterns, with this model's size filled in."""
        given = self.path if isinstance(self.path, tuple) else (self.path,)
        size = max(self.shape) if self.shape else self.sites
        return [Path(str(path).replace(SIZE, str(size))) if size else path for path in given]


class SampleFunction(Supplied):
    kind: Literal["function"] = "function"
    path: Path | None = None
    function: Callable[..., Any] | None = Field(None, exclude=True)
    parameters: dict[str, Any] = Field(default_factory=dict)
    samples: Annotated[Count, Field(le=MAX_FILES)] = 1
    seed: Whole | None = None

    @model_validator(mode="before")
    @classmethod
    def function_as_sample(cls, table: Any) -> Any:
        """`sample` may be the function, as in a file. It is otherwise a number, as for the other kinds."""
        if isinstance(table, dict) and callable(table.get("sample")) and "function" not in table:
            return table | {"function": table["sample"], "sample": None}
        return table

    @model_validator(mode="after")
    def consistent(self) -> Self:
        require(
            (self.path is None) != (self.function is None),
            "give one of path, which names a file that defines sample(k), and in Python sample, which is that function",
        )
        for name in self.parameters:
            require(name != "rng", "parameters cannot set rng, which comes from the seed")
            require(name not in ("shape", "sites") or not getattr(self, name), f"{name} is also one of the parameters")
        self.chosen(self.samples)
        return self

    @field_serializer("parameters", when_used="json")
    def stored(self, parameters: dict[str, Any]) -> Any:
        """A parameter may be any object. What it does to the samples shows in their fingerprint."""
        return {name: storable(value) for name, value in parameters.items()}


class ModelSet(Spins):
    """What a list of models becomes."""

    kind: Literal["set"] = "set"
    models: Annotated[tuple["Model", ...], Field(min_length=1, exclude=True)]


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


def storable(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {str(key): storable(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [storable(each) for each in value]
    return value if isinstance(value, str | int | float | Path | None) else f"<{type(value).__name__}>"


def as_set(model: Any) -> Any:
    require(not callable(model), 'give a function as {"kind": "function", "sample": f, "samples": N}')
    require(not isinstance(model, Iterator) and getattr(model, "ndim", 2) != 3, "give several models as a list")
    return {"kind": "set", "models": model} if isinstance(model, list | tuple) else model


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
    | Annotated[SampleFunction, Tag("<function>")]
    | Annotated[ModelSet, Tag("<set>")]
    | Annotated[PythonFile, Tag("<python>")]
    | Annotated[Potts, Tag("<potts>")]
    | Annotated[Well, Tag("<well>")]
    | Annotated[LennardJones, Tag("<lennard-jones>")]
    | Annotated[InstanceOf[Ising], Tag("<arrays>")],
    Discriminator(
        kind_of,
        custom_error_type="kind",
        custom_error_message='kind must be "lattice", "complete", "random-graph", "file", "function", "python", '
        '"potts", "well" or "lennard-jones"',
    ),
    BeforeValidator(as_model),
    BeforeValidator(as_set),
]
