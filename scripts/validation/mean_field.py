"""Exact answers for complete graphs whose sites fall into two groups, within which all are alike.

The energy then depends only on how many spins of each group are down, so hundreds of sites can be summed over.
"""

from functools import cached_property

import numpy as np
from scipy.special import comb

from validation.enumeration import Sample
from validation.spectrum import Spectrum


def distances(size):
    """Return the chance that two random states with a and b spins down differ on d sites, as [a][b][d]."""
    counts = np.arange(size + 1)
    ways = comb(counts[:, None], counts)
    a, b, shared = np.ix_(counts, counts, counts)
    a, b, shared = np.nonzero((shared <= np.minimum(a, b)) & (a + b - shared <= size))
    chances = np.zeros((size + 1,) * 3)
    chances[a, b, a + b - 2 * shared] = ways[a, shared] * ways[size - a, b - shared] / ways[size, b]
    return chances


class Grouped(Sample):
    """A ferromagnet with one or two values of the field, or one whose spins are turned over at some sites (Mattis)."""

    def __init__(self, bonds, couplings, fields, occupied=None):
        super().__init__(bonds, couplings, fields, occupied)
        matrix = np.zeros((self.size, self.size))
        matrix[tuple(self.bonds.T)] = self.couplings
        matrix += matrix.T + np.abs(self.couplings[0]) * np.eye(self.size)
        self.group = ((matrix[0] < 0) | (self.fields != self.fields[0])).astype(int)
        self.sizes = np.bincount(self.group, minlength=2)
        self.leaders = [0, self.group.argmax()]  # A site of each group. An empty group's has no effect.
        self.between = matrix[np.ix_(self.leaders, self.leaders)]
        assert np.array_equal(matrix, self.between[np.ix_(self.group, self.group)]), "the couplings have no two groups"
        self.down = np.indices(self.sizes + 1).reshape(2, -1).T  # [entry][group]
        self.totals = self.sizes - 2.0 * self.down
        self.magnetization = self.totals.sum(axis=1)

    def weighted_sum(self, weights):
        assert np.array_equal(weights, weights[self.leaders][self.group]), "the weights differ within a group"
        return self.totals @ weights[self.leaders]

    @cached_property
    def spectrum(self):
        totals = self.totals.astype(np.longdouble)
        with_itself = self.sizes.astype(np.longdouble) @ self.between.diagonal()
        bond_energy = (with_itself - np.sum(totals @ self.between * totals, axis=1)) / 2
        field_energy = -self.weighted_sum(self.fields.astype(np.longdouble))
        mass = comb(self.sizes, self.down).prod(axis=1)
        means = {"magnetization_abs": np.abs(self.magnetization)}
        return Spectrum(bond_energy, field_energy, mass, self.magnitude, means)

    def correlations(self, canonical):
        """Each pair of different sites has an equal share of what their groups' totals do together."""
        spins = self.totals / np.maximum(self.sizes, 1)
        same_group = self.group[:, None] == self.group
        # Within a group, the variance of one spin that is not that of the group's mean is taken from the others.
        shares = np.where(np.eye(self.size), 1, -1.0 * same_group / np.maximum(self.sizes[self.group] - 1, 1))
        connected = []
        for weights in canonical.weights:
            shifts = spins - spins[weights.argmax()]
            mean = weights @ shifts
            of_groups = (shifts.T * weights) @ shifts - np.outer(mean, mean)
            within = weights @ (1 - spins**2)
            connected.append(of_groups[np.ix_(self.group, self.group)] + shares * within[self.group])
        return (canonical.weights @ spins)[:, self.group], np.array(connected)

    def overlaps(self, canonical):
        first, second = map(distances, self.sizes)
        found = []
        for weights in canonical.weights.reshape(-1, *(self.sizes + 1)):
            weights = np.where(weights > 1e-100, weights, 0)  # Products that underflow are slow.
            apart = np.einsum("ac,cef,be,abd->df", weights, second, weights, first, optimize=("optimal", 10**8))
            found.append(np.bincount(self.down.sum(axis=1), apart.ravel()))
        return np.array(found)
