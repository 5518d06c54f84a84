"""Building neighbour lists, and a site order that suits the sweep."""

import numpy as np

from hpctherm.simd.jit import kernel

NEIGHBOURHOOD = 256  # Sites are reordered only this far, which keeps the user's locality.


@kernel
def list_neighbours(bonds: np.ndarray, cursor: np.ndarray, neighbours: np.ndarray, bond_of: np.ndarray) -> None:
    """Fill both directions of each bond in; `cursor` starts at each site's first edge."""
    for bond in range(len(bonds)):
        for end in range(2):
            site = bonds[bond, end]
            neighbours[cursor[site]], bond_of[cursor[site]] = bonds[bond, 1 - end], bond
            cursor[site] += 1


@kernel
def sum_edges(offsets: np.ndarray, values: np.ndarray, sums: np.ndarray) -> None:
    """Add [edge][lane] values up for each site. The order is fixed, so that every layout rounds alike."""
    for site in range(len(sums)):
        for edge in range(offsets[site], offsets[site + 1]):
            for lane in range(sums.shape[1]):
                sums[site, lane] += values[edge, lane]


@kernel
def colour_sites(offsets: np.ndarray, neighbours: np.ndarray, colours: np.ndarray, taken: np.ndarray) -> None:
    """Colour each neighbourhood greedily. Visiting a colour at a time spares an update waiting for the last."""
    for site in range(len(colours)):
        for edge in range(offsets[site], offsets[site + 1]):
            if site - site % NEIGHBOURHOOD <= neighbours[edge] < site:
                taken[colours[neighbours[edge]]] = site + 1
        while taken[colours[site]] == site + 1:
            colours[site] += 1
