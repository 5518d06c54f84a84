"""A binary alloy of fixed composition on a periodic 4 x 4 lattice. Its ordered states lie in separate valleys."""

import math

import numpy as np

nearest = 1.0
diagonal = 0.5
solute = 8

GRID = np.arange(16).reshape(4, 4)
STEPS = np.array([(0, 1), (1, 0), (1, 1), (1, -1)])
NEIGHBOURS = np.stack([np.roll(GRID, step, (0, 1)).ravel() for step in [*STEPS, *-STEPS]], axis=1)


def bond_sums(s):
    straight = 0
    slanted = 0
    for site in range(16):
        straight += int(s[site]) * (int(s[NEIGHBOURS[site, 0]]) + int(s[NEIGHBOURS[site, 1]]))
        slanted += int(s[site]) * (int(s[NEIGHBOURS[site, 2]]) + int(s[NEIGHBOURS[site, 3]]))
    return straight, slanted


def start():
    return np.where(np.arange(16) < solute, -1, 1).astype(np.int8)


def energy(s):
    straight, slanted = bond_sums(s)
    return nearest * straight + diagonal * slanted


def observables(s):
    return abs(bond_sums(s)[0])


def log_volume():
    return math.log(math.comb(16, solute))


def apply(s, pair):
    s[pair[0]], s[pair[1]] = s[pair[1]], s[pair[0]]


def local_field(s, site):
    around = NEIGHBOURS[site]
    straight = s[around[0]] + s[around[1]] + s[around[4]] + s[around[5]]
    slanted = s[around[2]] + s[around[3]] + s[around[6]] + s[around[7]]
    return nearest * straight + diagonal * slanted


def propose(s, rng):
    first, second = divmod(int(256 * rng.random()), 16)
    if s[first] == s[second]:
        return (first, second), 0.0, 0.0
    change = -2 * s[first] * local_field(s, first)
    s[first] = -s[first]
    change -= 2 * s[second] * local_field(s, second)
    s[first] = -s[first]
    return (first, second), change, 0.0
