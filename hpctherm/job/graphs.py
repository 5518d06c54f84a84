"""The kinds of [model] that make their own graphs: lattices, the complete graph and random graphs."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from hpctherm.errors import InputError
from hpctherm.graphs import geometries
from hpctherm.graphs.cells import MAX_STEPS, Cell, Step
from hpctherm.graphs.distributions import Distribution
from hpctherm.job.disorder import MAX_SHELLS, ByDirection, Coupling, Shells, SiteField, distribution_of
from hpctherm.job.values import (
    MAX_AXES,
    Count,
    Positive,
    Real,
    Section,
    Shape,
    Sites,
    Whole,
    listed,
    number,
    require,
    unstated,
)

MAX_SAMPLES = 10**7
MAX_BASIS = 1000
MAX_REGULAR_DEGREE = 1000  # The work of drawing such a graph grows as the cube.

Samples = Annotated[Count, Field(le=MAX_SAMPLES)]
Occupancy = Annotated[Real, Field(gt=0, le=1)]
Coordinate = Annotated[Real, Field(ge=-1e9, le=1e9)]
Points = Annotated[tuple[Annotated[tuple[Coordinate, ...], BeforeValidator(listed)], ...], BeforeValidator(listed)]
Offset = Annotated[int, BeforeValidator(number), Field(ge=-(10**9), le=10**9)]


class Spins(Section):
    """What every kind of Ising model takes."""

    spins: Literal["ising"] = unstated("ising")
    sample: Whole | None = None  # The one sample that is to be run.

    def chosen(self, samples: int) -> range:
        """Return the numbers of the samples that are to be run."""
        if self.sample is None:
            return range(samples)
        if self.sample >= samples:
            raise InputError(f"there is no sample {self.sample}; those of this model run from 0 to {samples - 1}")
        return range(self.sample, self.sample + 1)


class Generated(Spins):
    field: SiteField = 0.0
    bond_occupancy: Occupancy = unstated(1.0)
    site_occupancy: Occupancy = unstated(1.0)
    samples: Samples = 1
    seed: Whole | None = None  # Of the samples; the job's seed by default.

    def check_samples(self, has_random_bonds: bool) -> None:
        is_diluted = min(self.bond_occupancy, self.site_occupancy) < 1
        require(
            self.samples == 1 or has_random_bonds or is_diluted or distribution_of(self.field).is_random,
            'samples need something random: couplings or a field such as "pm" or "gaussian", or an occupancy below 1',
        )
        self.chosen(self.samples)


class CellBond(Section):
    sites: Annotated[tuple[Whole, ...], BeforeValidator(listed), Field(min_length=2, max_length=2)]
    offset: Annotated[tuple[Offset, ...] | None, BeforeValidator(listed)] = None  # The cell of the second site.
    shell: Annotated[Count, Field(le=MAX_SHELLS)] = 1


class UnitCell(Section):
    vectors: Annotated[Points, Field(min_length=1, max_length=MAX_AXES)]
    basis: Annotated[Points, Field(min_length=1, max_length=MAX_BASIS)] | None = None
    bonds: Annotated[tuple[CellBond, ...], Field(min_length=1, max_length=MAX_STEPS)] | None = None

    @model_validator(mode="after")
    def possible(self) -> Self:
        self.cell()
        return self

    def cell(self) -> Cell:
        shells: dict[int, list[Step]] = {}
        for bond in self.bonds or ():
            offset = (0,) * len(self.vectors) if bond.offset is None else bond.offset
            shells.setdefault(bond.shell, []).append(Step(bond.sites[0], bond.sites[1], offset))
        for shell in range(1, len(shells) + 1):
            require(shell in shells, f"no bond is in shell {shell}; number the shells from 1, without a gap")
        return Cell(self.vectors, self.basis, [shells[shell] for shell in sorted(shells)])


Geometry = Annotated[
    Annotated[Literal[geometries.NAMES], Tag("<name>")] | Annotated[UnitCell, Tag("<cell>")],  # type: ignore[valid-type]
    Discriminator(lambda value: "<cell>" if isinstance(value, dict | UnitCell) else "<name>"),
]
Periodic = Annotated[
    Annotated[bool, Tag("<all>")] | Annotated[tuple[bool, ...], Tag("<each>")],
    Discriminator(lambda value: "<each>" if isinstance(value, list | tuple) else "<all>"),
    BeforeValidator(listed),
]


class Lattice(Generated):
    kind: Literal["lattice"] = "lattice"
    shape: Shape
    couplings: Shells = "ferro"
    periodic: Periodic = True
    geometry: Geometry = "hypercubic"

    @model_validator(mode="after")
    def consistent(self) -> Self:
        cell, sides = self.cell(), len(self.shape)
        name = f"the {self.geometry} lattice" if isinstance(self.geometry, str) else "this cell"
        require(cell.axes == sides, f"{name} needs a shape of {cell.axes} sides, not {list(self.shape)}")
        require(len(self.wraps) == sides, f"periodic must be one value, or one for each of the {sides} sides")
        self.check_samples(any(distribution.is_random for _, distribution in self.bonds_of(cell)))
        return self

    @property
    def wraps(self) -> tuple[bool, ...]:
        return self.periodic if isinstance(self.periodic, tuple) else (self.periodic,) * len(self.shape)

    def cell(self) -> Cell:
        if isinstance(self.geometry, UnitCell):
            return self.geometry.cell()
        return geometries.named(self.geometry, len(self.shape))

    def bonds_of(self, cell: Cell) -> list[tuple[Step, Distribution]]:
        """Return each bond of the cell, with the distribution of its coupling."""
        given: tuple[Any, ...] = self.couplings if isinstance(self.couplings, tuple) else (self.couplings,)
        shells, bonds = cell.shells(len(given)), []
        require(
            len(shells) == len(given),
            f"couplings needs an entry for each shell of the cell's bonds: {len(shells)}, not {len(given)}",
        )
        for shell, (value, directions) in enumerate(zip(given, shells, strict=True), 1):
            if not isinstance(value, ByDirection):
                distributions = [distribution_of(value)] * len(directions)
            elif len(value.directions) == len(directions):
                distributions = [distribution_of(each) for each in value.directions]
            else:
                names = ", ".join(str(direction) for direction in directions)
                raise ValueError(
                    f"couplings needs an entry for each direction of shell {shell}: {len(directions)}, not "
                    f"{len(value.directions)}. In units of the lattice vectors, they are {names:.400}"
                )
            for direction, distribution in zip(directions, distributions, strict=True):
                bonds += [(step, distribution) for step in direction.steps]
        return bonds


class Complete(Generated):
    kind: Literal["complete"] = "complete"
    sites: Sites
    couplings: Coupling = "ferro"  # Before they are divided by sqrt(sites).

    @model_validator(mode="after")
    def consistent(self) -> Self:
        self.check_samples(distribution_of(self.couplings).is_random)
        return self


class RandomGraph(Generated):
    kind: Literal["random-graph"] = "random-graph"
    sites: Sites
    degree: Positive
    regular: bool = False
    couplings: Coupling = "ferro"

    @model_validator(mode="after")
    def possible(self) -> Self:
        sites, degree = self.sites, self.degree
        missing = f"no {'regular ' * self.regular}graph of {sites:,} sites has a degree of {degree:g}"
        require(degree <= sites - 1, f"{missing}: a site has only {sites - 1:,} others")
        require(sites * degree >= 1, f"{missing}: that is less than half a bond")
        if self.regular:
            require(degree % 1 == 0, f"{missing}: it must be a whole number")
            require(sites * int(degree) % 2 == 0, f"{missing}: a bond has two ends, so sites x degree must be even")
            require(
                min(degree, sites - 1 - degree) <= MAX_REGULAR_DEGREE,
                f"the degree of a regular graph must be within {MAX_REGULAR_DEGREE:,} of 0 or of sites - 1",
            )
        self.check_samples(has_random_bonds=True)
        return self
