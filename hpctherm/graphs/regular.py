"""Random regular graphs.

Each site has as many stubs as its degree, and the stubs are paired at random. That is uniform over the simple graphs,
but from a degree of 5 nearly every pairing has a loop or a double bond. A switch turns the bonds a-b and c-d into a-c
and b-d. Switches remove those defects, and many more then erase the bias that this leaves, since random switches keep
the uniform distribution. Defects number about degree^2 / 4, however large the graph is.
"""

import numpy as np

from hpctherm.simd.jit import inline, kernel

SWITCHES = 12  # Times degree^2. In a small or dense graph, where the bias matters, each bond is tried many times.
FEWEST_SWITCHES = 200  # In the smallest graphs, most are refused.


def regular_bonds(sites: int, degree: int, rng: np.random.Generator) -> np.ndarray:
    if 2 * degree >= sites:  # Few switches would be allowed, so draw the bonds that are missing.
        joined = ~np.tri(sites, dtype=bool)
        joined[tuple(regular_bonds(sites, sites - 1 - degree, rng).T)] = False
        return np.ascontiguousarray(np.argwhere(joined), np.uint32)
    if not degree:
        return np.zeros((0, 2), np.uint32)
    stubs = sites * degree
    partner, neighbours = np.empty(stubs, np.int64), np.empty((sites, degree), np.uint32)
    bonds = np.empty((stubs // 2, 2), np.uint32)
    while True:
        picks = rng.integers(stubs, size=4 * (FEWEST_SWITCHES + SWITCHES * degree**2))
        pair_stubs(rng.permutation(stubs), partner, neighbours)
        if simplify(partner, neighbours, picks, np.full(sites, -1), bonds):
            return bonds


@kernel
def pair_stubs(shuffled: np.ndarray, partner: np.ndarray, neighbours: np.ndarray) -> None:
    for pair in range(len(shuffled) // 2):
        join(shuffled[2 * pair], shuffled[2 * pair + 1], partner, neighbours)


@kernel
def simplify(
    partner: np.ndarray, neighbours: np.ndarray, picks: np.ndarray, seen_from: np.ndarray, bonds: np.ndarray
) -> bool:
    """Spend the first half of the random stubs on the defects, and the second on mixing. Return whether that did it."""
    sites, degree = neighbours.shape
    used, half = 0, len(picks) // 2
    for site in range(sites):
        seen_from[site] = site
        for place in range(degree):
            is_sound = seen_from[neighbours[site, place]] != site
            while not is_sound:
                if used == half:
                    return False
                is_sound = switch(site * degree + place, picks[used], partner, neighbours)
                used += 1
            seen_from[neighbours[site, place]] = site
    for pick in range(half, len(picks), 2):
        switch(picks[pick], picks[pick + 1], partner, neighbours)
    count = 0
    for site in range(sites):
        for other in neighbours[site]:
            if site < other:
                bonds[count, 0], bonds[count, 1] = site, other
                count += 1
    return True


@inline
def switch(one: int, other: int, partner: np.ndarray, neighbours: np.ndarray) -> bool:
    """Join two stubs, and join their partners, unless that adds a loop or a bond that is there already."""
    degree = neighbours.shape[1]
    ones, others = partner[one], partner[other]
    if is_taken(one // degree, other // degree, neighbours) or is_taken(ones // degree, others // degree, neighbours):
        return False
    join(one, other, partner, neighbours)
    join(ones, others, partner, neighbours)
    return True


@inline
def is_taken(site: int, other: int, neighbours: np.ndarray) -> bool:
    found = site == other
    for place in range(neighbours.shape[1]):
        found |= neighbours[site, place] == other
    return found


@inline
def join(one: int, other: int, partner: np.ndarray, neighbours: np.ndarray) -> None:
    degree = neighbours.shape[1]
    partner[one], partner[other] = other, one
    neighbours[one // degree, one % degree] = other // degree
    neighbours[other // degree, other % degree] = one // degree
