"""Random couplings, fields and dilution on a graph, which may be random itself."""

import functools
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from hpctherm.graphs.distributions import Distribution
from hpctherm.graphs.ensemble import Sample, Traits
from hpctherm.graphs.ising import Ising
from hpctherm.graphs.wiring import RandomBonds, Wiring

SINGLE_DRAW = 2  # One draw from a distribution without a bound strays further than the mean of a site's several.


class Stream(IntEnum):
    """Each part of a sample has its own random numbers, so that changing one part leaves the others as they were."""

    COUPLINGS = 0
    FIELDS = 1
    BONDS = 2
    SITES = 3
    GRAPH = 4
    FUNCTION = 5
    MEMBER = 6

    def of(self, seed: int, sample: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(self.value, sample)))


@dataclass(frozen=True, eq=False)
class Disorder:
    """An ensemble. Its samples are numbered from `first`."""

    wiring: Wiring
    field: Distribution
    bond_occupancy: float
    site_occupancy: float
    seed: int
    samples: int
    first: int = 0

    def model(self) -> Ising:
        bonds, couplings, fields, occupied = self.draw(0)
        shape, basis, ensemble = self.wiring.shape, self.wiring.basis, self if self.is_random else None
        return Ising(bonds, couplings, fields, shape=shape, basis=basis, occupied=occupied, ensemble=ensemble)

    @property
    def is_diluted(self) -> bool:
        return min(self.bond_occupancy, self.site_occupancy) < 1

    @property
    def is_random(self) -> bool:
        distributions = [self.field, *(group.couplings for group in self.wiring.groups)]
        has_random_values = any(each.is_random for each in distributions)
        return has_random_values or self.is_diluted or isinstance(self.wiring.bonds, RandomBonds)

    @functools.cached_property
    def traits(self) -> Traits:
        wiring, couplings = self.wiring, [group.couplings for group in self.wiring.groups]
        random_bonds = wiring.bonds if isinstance(wiring.bonds, RandomBonds) else None
        has_vacancies = self.site_occupancy < 1
        present = self.bond_occupancy * self.site_occupancy**2  # The chance that a bond is there.
        spread = np.array if random_bonds else wiring.by_bond
        values = np.unique([value for each in couplings for value in each.values or () if value])
        widths = {each.gaussian_width for each in couplings}
        return Traits(
            shares_bonds=not random_bonds,
            shares_fields=not (self.field.is_random or (has_vacancies and self.field.reach)),
            has_vacancies=has_vacancies,
            has_gaps=self.is_diluted or not all(each.reach for each in couplings),
            values=values if all(each.values for each in couplings) else None,
            strongest=wiring.strongest(),
            strongest_field=self.field.reach * (1 if self.field.values else SINGLE_DRAW),
            degree=random_bonds.largest_degree if random_bonds and random_bonds.is_regular else 0,
            means=spread([present * each.mean for each in couplings]),
            squares=spread([present * each.square for each in couplings]),
            gaussian_width=widths.pop() if len(widths) == 1 else 0.0,
            presence=present,
        )

    @functools.cached_property
    def uniform_fields(self) -> np.ndarray:
        return np.full(self.wiring.sites, self.field.mean)

    def draw(self, number: int) -> Sample:
        def rng(stream: Stream) -> np.random.Generator:
            return stream.of(self.seed, self.first + number)

        wiring, occupied = self.wiring, None
        bonds = wiring.bonds.draw(rng(Stream.GRAPH)) if isinstance(wiring.bonds, RandomBonds) else wiring.bonds
        stream = rng(Stream.COUPLINGS)
        parts = [group.couplings.draw(stream, group.bonds) for group in wiring.groups]
        couplings = parts[0] if len(parts) == 1 else np.concatenate([[], *parts])
        fields = self.field.draw(rng(Stream.FIELDS), wiring.sites) if self.field.is_random else self.uniform_fields
        if self.bond_occupancy < 1:
            couplings = np.where(rng(Stream.BONDS).random(len(bonds)) < self.bond_occupancy, couplings, 0.0)
        if self.site_occupancy < 1:
            occupied = occupied_sites(rng(Stream.SITES), wiring.sites, self.site_occupancy)
            couplings = np.where(occupied[bonds[:, 0]] & occupied[bonds[:, 1]], couplings, 0.0)
            fields = np.where(occupied, fields, 0.0)
        return Sample(bonds, couplings, fields, occupied)

    def keys(self) -> np.ndarray:
        return sample_keys(self.seed, range(self.first, self.first + self.samples))


def sample_keys(seed: int | None, numbers: range) -> np.ndarray:
    return np.random.SeedSequence(seed).generate_state(numbers.stop, np.uint64)[numbers.start :]


def occupied_sites(rng: np.random.Generator, sites: int, occupancy: float) -> np.ndarray:
    """Occupy each site by chance, given that at least one is: a sample without spins has no value per spin."""
    occupied = rng.random(sites) < occupancy
    if not occupied.any():
        # Drawing again might take for ever. Drawing which site is the first to be occupied comes to the same.
        chances = (1 - occupancy) ** np.arange(sites)
        first = rng.choice(sites, p=chances / chances.sum())
        occupied[first:] = rng.random(sites - first) < occupancy
        occupied[first] = True
    return occupied
