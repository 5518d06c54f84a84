"""Graphs without a geometry: the complete graph, and random ones."""

import math
from functools import partial

import numpy as np

from hpctherm.graphs.distributions import Distribution
from hpctherm.graphs.regular import regular_bonds
from hpctherm.graphs.wiring import Group, RandomBonds, Wiring, require_room

NEVER = 1e-18  # The chance that a sample has a site with more bonds than its ensemble declares.


def complete_graph(sites: int, couplings: Distribution) -> Wiring:
    require_room(sites, (sites - 1) / 2, "sites", sites)
    bonds = np.stack(np.triu_indices(sites if couplings.reach else 0, 1), axis=1, dtype=np.uint32, casting="unsafe")
    return Wiring(sites, bonds, [Group(couplings, len(bonds))])


def random_graph(sites: int, degree: float, is_regular: bool, couplings: Distribution) -> Wiring:
    """Return an ensemble of simple graphs. They all have the number of bonds that comes nearest to the mean degree."""
    require_room(sites, max(degree / 2, 1), "sites", f"{sites} with degree = {degree:g}")
    count = math.floor(sites * degree / 2 + 0.5)
    if is_regular:
        bonds = RandomBonds(partial(regular_bonds, sites, int(degree)), int(degree), True)
    else:
        bonds = RandomBonds(partial(irregular_bonds, sites, count), largest_degree(sites, 2 * count / sites), False)
    return Wiring(sites, bonds, [Group(couplings, count)])


def irregular_bonds(sites: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw a graph of Erdos and Renyi, and number its sites by degree, which makes the sweep's branches predictable."""
    chosen = rng.choice(sites * (sites - 1) // 2, count, replace=False, shuffle=False)
    # The pairs are counted around a ring: first all that are 1 apart, then all that are 2 apart, and so on.
    gap, first = np.divmod(chosen, sites)
    bonds = np.stack([first, (first + gap + 1) % sites], axis=1)
    degrees = np.bincount(bonds.ravel(), minlength=sites)
    number = np.empty(sites, np.uint32)
    number[np.argsort(degrees.astype(np.min_scalar_type(sites)), kind="stable")] = np.arange(sites)
    return number[bonds]


def largest_degree(sites: int, mean: float) -> int:
    """Use Chernoff's bound on the tail of a Poisson distribution, which holds for the narrower true one too."""
    degree = math.ceil(mean)
    while degree < sites - 1 and degree - mean - degree * math.log(degree / mean) > math.log(NEVER / sites):
        degree += 1
    return degree
