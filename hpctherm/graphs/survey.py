"""Finding out what the samples of a set share, by looking at each of them once."""

import functools

import numpy as np

from hpctherm.graphs.ensemble import Sample, Traits, is_same

FEW_VALUES = 256  # As many as an int8 can tell apart.
# A sweep over graphs of their own costs about twice as much for each bond as one over a shared graph.
LARGEST_UNION = 2  # Times the bonds of the largest sample.


def pair_numbers(bonds: np.ndarray) -> np.ndarray:
    """Give each pair of sites one number, whichever way round it is."""
    first, second = bonds.T
    return np.minimum(first, second).astype(np.int64) << 32 | np.maximum(first, second)


def bonds_of(pairs: np.ndarray) -> np.ndarray:
    return np.stack([pairs >> 32, pairs & 0xFFFFFFFF], axis=1).astype(np.uint32)


class Union:
    """The pairs that any sample joins, in ascending order, with the sums of their couplings and of the squares."""

    def __init__(self) -> None:
        self.pairs = np.zeros(0, np.int64)
        self.sums = np.zeros((2, 0))

    def add(self, sample: Sample) -> None:
        pairs = pair_numbers(sample.bonds)
        places = self.places(pairs)
        if not is_same(np.append(self.pairs, -1)[places], pairs):
            before, sums = self.pairs, self.sums
            self.pairs = np.union1d(before, pairs)
            self.sums = np.zeros((2, len(self.pairs)))
            self.sums[:, self.places(before)] = sums
            places = self.places(pairs)
        self.sums[0, places] += sample.couplings
        self.sums[1, places] += sample.couplings**2

    def places(self, pairs: np.ndarray) -> np.ndarray | slice:
        return slice(len(pairs)) if is_same(pairs, self.pairs) else np.searchsorted(self.pairs, pairs)

    def spread(self, sample: Sample) -> Sample:
        """Return a sample on all the pairs, once the last has been added."""
        couplings = np.zeros(len(self.pairs))
        couplings[self.places(pair_numbers(sample.bonds))] = sample.couplings
        return sample._replace(bonds=self.bonds, couplings=couplings)

    @functools.cached_property
    def bonds(self) -> np.ndarray:
        return bonds_of(self.pairs)


class Survey:
    """Takes samples whose pairs ascend, each once, with no coupling of zero."""

    def __init__(self, first: Sample) -> None:
        self.first = first
        self.union: Union | None = Union()  # None once it has grown too large.
        self.values: np.ndarray | None = np.zeros(0)
        self.counts: list[int] = []  # Of each sample's bonds.
        self.most_bonds = 0
        self.degree = first.bonds.size // len(first.fields)
        self.sums = np.zeros(2)
        self.strongest = self.strongest_field = 0.0
        self.shares_fields, self.has_vacancies = True, False

    def add(self, sample: Sample) -> None:
        bonds, couplings, fields, occupied = sample
        self.counts.append(len(bonds))
        self.most_bonds = max(self.most_bonds, len(bonds))
        self.sums += couplings.sum(), np.square(couplings).sum()
        self.strongest = max(self.strongest, float(sample.strengths().max()))
        self.strongest_field = max(self.strongest_field, float(np.abs(fields).max()))
        self.shares_fields &= is_same(fields, self.first.fields)
        self.has_vacancies |= occupied is not None
        if self.degree and np.any(np.bincount(bonds.ravel(), minlength=len(fields)) != self.degree):
            self.degree = 0
        if self.values is not None:
            values = np.union1d(self.values, couplings)
            self.values = values if len(values) <= FEW_VALUES else None
        if self.union:
            self.union.add(sample)
            if len(self.union.pairs) > LARGEST_UNION * self.most_bonds:
                self.union = None

    def traits(self) -> Traits:
        union = self.union
        means, squares = union.sums / len(self.counts) if union else self.sums[:, None] / sum(self.counts)
        return Traits(
            shares_bonds=bool(union),
            shares_fields=self.shares_fields,
            has_vacancies=self.has_vacancies,
            has_gaps=min(self.counts) < (len(union.pairs) if union else self.most_bonds),
            values=self.values,
            strongest=self.strongest,
            strongest_field=self.strongest_field,
            degree=0 if union else self.degree,
            means=means,
            squares=squares,
            presence=float(np.mean(self.counts)) / len(union.pairs) if union and self.most_bonds else 1.0,
        )
