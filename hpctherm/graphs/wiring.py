"""A graph before its disorder is drawn: who is coupled to whom, and from which distribution."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hpctherm.errors import InputError, require_memory
from hpctherm.graphs.distributions import Distribution
from hpctherm.graphs.ising import MAX_SPINS

BYTES_PER_BOND = 100  # At the peak, while neighbour lists are built.
LARGEST_COUNTED = 10**99  # Sites. A far larger number would overflow a float.


class Group(NamedTuple):
    """Consecutive bonds whose couplings have one distribution."""

    couplings: Distribution
    bonds: int


class RandomBonds(NamedTuple):
    draw: Callable[[np.random.Generator], np.ndarray]
    largest_degree: int  # A bound, which no sample will ever pass.
    is_regular: bool


@dataclass(frozen=True, eq=False)
class Wiring:
    sites: int
    bonds: np.ndarray | RandomBonds
    groups: list[Group]
    shape: tuple[int, ...] = ()
    basis: np.ndarray | None = None

    def by_bond(self, values: list[float]) -> np.ndarray:
        """Spread a number for each group over its bonds. If they are all equal, this takes no memory."""
        counts = [group.bonds for group in self.groups]
        if len(set(values)) > 1:
            return np.repeat(values, counts)
        return np.broadcast_to(values[0] if values else 0.0, sum(counts))

    def strongest(self) -> float:
        """Return the most that the sizes of a site's couplings add up to."""
        reaches = [group.couplings.reach for group in self.groups]
        if isinstance(self.bonds, RandomBonds):
            return self.bonds.largest_degree * max(reaches)
        by_bond, (first, second) = self.by_bond(reaches), self.bonds.T
        return float(np.max(np.bincount(first, by_bond, self.sites) + np.bincount(second, by_bond, self.sites)))


def require_room(sites: int, bonds_per_site: float, key: str, value: object) -> None:
    require_memory(float(min(sites, LARGEST_COUNTED)) * bonds_per_site * BYTES_PER_BOND, f"model.{key} = {value}")
    if sites > MAX_SPINS:
        raise InputError(f"model.{key} gives {sites:,} sites; the limit is {MAX_SPINS:,}")
