"""What the samples of a random model, or of a set of models, have in common.

An ensemble gives sample k, and declares what its samples share. The kernel is chosen from that declaration, so each
sample is checked against it before it is used.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from hpctherm.errors import InputError

ROUNDING = 1e-9  # Relative. A sum of couplings may pass its bound by so much.


class Sample(NamedTuple):
    """On a shared graph, a bond that a sample lacks has a coupling of zero. A vacant site has no coupling or field."""

    bonds: np.ndarray  # [bond][2], as uint32.
    couplings: np.ndarray
    fields: np.ndarray
    occupied: np.ndarray | None = None  # None stands for all sites.

    def strengths(self) -> np.ndarray:
        """Return each site's sum of |J|."""
        sizes, sites = np.abs(self.couplings), len(self.fields)
        return np.bincount(self.bonds[:, 0], sizes, sites) + np.bincount(self.bonds[:, 1], sizes, sites)

    def squares(self) -> tuple[float, float]:
        """Return the sum of J^2 over pairs of sites, some of which may be joined more than once, and that of h^2."""
        pairs = np.sort(self.bonds).astype(np.int64) @ [len(self.fields), 1]
        summed = np.bincount(np.unique(pairs, return_inverse=True)[1], self.couplings)
        return float(summed @ summed), float(self.fields @ self.fields)


@dataclass(frozen=True)
class Traits:
    """What holds for every sample. All have the same number of sites."""

    shares_bonds: bool
    shares_fields: bool
    has_vacancies: bool
    has_gaps: bool  # Whether a coupling can be zero.
    values: np.ndarray | None  # All that a coupling can be, besides zero; None if they are not few.
    # The next two are bounds where the values are few. Otherwise they need only be generous.
    strongest: float  # A site's sum of |J|.
    strongest_field: float  # Zero only if no sample has a field.
    degree: int  # Of every site, where the samples have graphs of their own; 0 if sites differ, or the graph is shared.
    means: np.ndarray  # Of the couplings: [bond] on a shared graph, and else one number.
    squares: np.ndarray  # Their mean squares, likewise.
    gaussian_width: float = 0.0  # If all couplings that are not zero are normal, with this width and a mean of zero.
    presence: float = 1.0  # The chance that dilution leaves a bond in place.

    @classmethod
    def of_one(cls, sample: Sample) -> "Traits":
        couplings = sample.couplings
        has_gaps = not couplings.all()
        return cls(
            shares_bonds=True,
            shares_fields=True,
            has_vacancies=sample.occupied is not None,
            has_gaps=has_gaps,
            values=couplings[couplings != 0] if has_gaps else couplings,
            strongest=float(sample.strengths().max()),
            strongest_field=float(np.abs(sample.fields).max()),
            degree=0,
            means=couplings,
            squares=couplings**2,
        )

    def check(self, sample: Sample, first: Sample, number: int) -> None:
        """A kernel would run a sample that breaks its declaration without complaint, as some other model."""
        if fault := self.fault_in(sample, first):
            raise InputError(f"sample {number} is not like the others of its ensemble: {fault}")

    def fault_in(self, sample: Sample, first: Sample) -> str:
        couplings = sample.couplings
        if len(sample.fields) != len(first.fields):
            return f"it has {len(sample.fields)} sites, not {len(first.fields)}"
        if self.shares_bonds and not is_same(sample.bonds, first.bonds):
            return "its bonds differ"
        if self.degree and np.any(np.bincount(sample.bonds.ravel(), minlength=len(sample.fields)) != self.degree):
            return f"not all its sites have {self.degree} bonds"
        if self.shares_fields and not is_same(sample.fields, first.fields):
            return "its fields differ"
        if not self.strongest_field and sample.fields.any():
            return "it has a field"
        if not self.has_vacancies and sample.occupied is not None:
            return "it has vacant sites"
        if not self.has_gaps and not couplings.all():
            return "it has a coupling of zero"
        if self.values is None:
            return ""
        if not np.isin(couplings, np.append(self.values, 0)).all():
            return "it has a coupling of another value"
        if sample.strengths().max() > self.strongest * (1 + ROUNDING):
            return f"the couplings of a site add up to more than {self.strongest:g}"
        return ""


def is_same(one: np.ndarray, other: np.ndarray) -> bool:
    return one is other or np.array_equal(one, other)


class Ensemble(Protocol):
    @property
    def samples(self) -> int: ...

    @property
    def traits(self) -> Traits: ...

    @property
    def seed(self) -> int | None:
        """That from which the samples are drawn; None if they do not depend on one."""

    def draw(self, number: int) -> Sample:
        """Return a sample, which is the same whenever it is asked for, and however many samples there are."""

    def keys(self) -> np.ndarray:
        """Return a uint64 for each sample. Two runs of one model have a sample in common where their keys are equal."""
