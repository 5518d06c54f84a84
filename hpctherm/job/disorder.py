"""The values that `couplings` and `field` take: numbers, names and distributions."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, model_validator

from hpctherm.graphs import distributions
from hpctherm.graphs.distributions import Distribution
from hpctherm.job.values import NotNegative, Real, Section, entry, listed, require

MAX_SHELLS = 100


class Table(Section):
    @model_validator(mode="before")
    @classmethod
    def known_keys(cls, table: Any) -> Any:
        """Other programs have other names for these, such as sigma, which no spelling check would guess."""
        keys = [key for key in cls.model_fields if key != "kind"]
        for key in table if isinstance(table, dict) else ():
            require(key in cls.model_fields, f"this distribution takes {' and '.join(keys)}, not {key}")
        return table


class PlusMinus(Table):
    kind: Literal["pm"] = "pm"
    p: Annotated[Real, Field(ge=0, le=1)] = 0.5  # The chance of +size.
    size: NotNegative = 1.0


class Gaussian(Table):
    kind: Literal["gaussian"] = "gaussian"
    mean: Real = 0.0
    width: NotNegative = 1.0


class Uniform(Table):
    kind: Literal["uniform"] = "uniform"
    low: Real = -1.0
    high: Real = 1.0

    @model_validator(mode="after")
    def ordered(self) -> Self:
        require(self.low <= self.high, f"low ({self.low:g}) must not be above high ({self.high:g})")
        return self


def distribution_of(value: Any, unit: float = 1.0) -> Distribution:
    """Return what a number, a name or a table stands for, in multiples of `unit`."""
    match value:
        case "ferro":
            return distributions.constant(unit)
        case "antiferro":
            return distributions.constant(-unit)
        case "pm":
            return distribution_of(PlusMinus(), unit)
        case "gaussian":
            return distribution_of(Gaussian(), unit)
        case PlusMinus():
            return distributions.plus_minus(value.p, value.size * unit)
        case Gaussian():
            return distributions.gaussian(value.mean * unit, value.width * unit)
        case Uniform():
            return distributions.uniform(value.low * unit, value.high * unit)
    return distributions.constant(value * unit)


def form_of(value: Any) -> str:
    """Return the tag of the member of a union that is to read a value. `explain` leaves such tags out of a key."""
    if isinstance(value, list | tuple):
        return "<list>"
    if isinstance(value, dict | Section):
        return "<directions>" if entry(value, "directions") is not None else f"<{entry(value, 'kind')}>"
    if isinstance(value, str):
        try:
            float(value)
        except ValueError:
            return f"<name {value}>"
    return "<number>"


def by_name(value: Any) -> Any:
    """A table of defaults is the same job as its name, so that runs of the two resume and merge."""
    return value.kind if isinstance(value, PlusMinus | Gaussian) and value == type(value)() else value


def one_of(expected: str) -> Discriminator:
    tables = 'a table whose kind is "pm", "gaussian" or "uniform"'
    return Discriminator(form_of, custom_error_type="form", custom_error_message=expected.format(tables))


FieldForms = (
    Annotated[Real, Tag("<number>")]
    | Annotated[Literal["pm"], Tag("<name pm>")]
    | Annotated[Literal["gaussian"], Tag("<name gaussian>")]
    | Annotated[PlusMinus, Tag("<pm>")]
    | Annotated[Gaussian, Tag("<gaussian>")]
    | Annotated[Uniform, Tag("<uniform>")]
)
CouplingForms = (
    FieldForms
    | Annotated[Literal["ferro"], Tag("<name ferro>")]
    | Annotated[Literal["antiferro"], Tag("<name antiferro>")]
)
COUPLING = 'must be a number, "ferro", "antiferro", "pm", "gaussian", or {}'
SiteField = Annotated[FieldForms, one_of('must be a number, "pm", "gaussian", or {}'), AfterValidator(by_name)]
Coupling = Annotated[CouplingForms, one_of(COUPLING), AfterValidator(by_name)]


class ByDirection(Section):
    directions: Annotated[tuple[Coupling, ...], BeforeValidator(listed)]


ShellForms = CouplingForms | Annotated[ByDirection, Tag("<directions>")]
SHELL = 'must be a number, "ferro", "antiferro", "pm", "gaussian", {{ directions = [...] }}, or {}'
Shell = Annotated[ShellForms, one_of(SHELL), AfterValidator(by_name)]
Shells = Annotated[
    ShellForms | Annotated[tuple[Shell, ...], Field(min_length=1, max_length=MAX_SHELLS), Tag("<list>")],
    one_of(SHELL + "; or a list of those, one for each shell"),
    BeforeValidator(listed),
    AfterValidator(by_name),
]
