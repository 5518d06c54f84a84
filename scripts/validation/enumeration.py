"""One sample of an Ising model, and its exact distribution, by listing every state."""

import math
from functools import cached_property

import numpy as np
from scipy.linalg import hadamard

from validation.spectrum import Spectrum


def walsh_hadamard(values):
    """Transform each row of 2^N values, as a product of two smaller transforms."""
    rows = 1 << (values.shape[1].bit_length() // 2)
    blocks = values.reshape(len(values), rows, -1)
    return (hadamard(rows, float) @ blocks @ hadamard(blocks.shape[2], float)).reshape(values.shape)


class Sample:
    """A sample without its vacant sites and its missing bonds. `sites` says where in the model its own sites lie.

    A subclass lists its states, or classes of them, as the entries of `spectrum`.
    """

    def __init__(self, bonds, couplings, fields, occupied=None):
        self.occupied = np.ones(len(fields), bool) if occupied is None else np.asarray(occupied, bool)
        self.sites = np.flatnonzero(self.occupied)
        is_present = (couplings != 0) & self.occupied[bonds].all(axis=1)
        self.bonds = np.searchsorted(self.sites, bonds[is_present])
        self.couplings = couplings[is_present]
        self.fields = fields[self.sites]
        self.size = len(self.sites)
        self.magnitude = np.abs(self.couplings).sum() + np.abs(self.fields).sum()

    def energy_of(self, state):
        """Return NaN unless the state is 0 at the vacant sites, and +-1 at the others."""
        if not np.array_equal(np.abs(state), self.occupied):
            return np.nan
        spins = state[self.sites]
        products = spins[self.bonds[:, 0]] * spins[self.bonds[:, 1]]
        return -math.fsum([*(self.couplings * products), *(self.fields * spins)])


class Enumerated(Sample):
    """Bit i of a state's number is set if spin i is down."""

    @cached_property
    def down(self):
        return (np.arange(1 << self.size)[:, None] >> np.arange(self.size) & 1).astype(np.int8)

    @cached_property
    def magnetization(self):
        return self.size - 2.0 * self.down.sum(axis=1)

    @property
    def states(self):
        """As [site of the model][entry], with 0 at vacant sites."""
        states = np.zeros((len(self.occupied), len(self.down)), np.int8)
        states[self.sites] = 1 - 2 * self.down.T
        return states

    def weighted_sum(self, weights):
        """Return sum w s of each entry."""
        return (1 - 2 * self.down) @ weights

    @cached_property
    def spectrum(self):
        matrix = np.zeros((self.size, self.size), np.longdouble)
        np.add.at(matrix, (self.bonds.max(axis=1), self.bonds.min(axis=1)), self.couplings)
        bond_energy = np.zeros(1, np.longdouble)
        field_energy = np.zeros(1, np.longdouble)
        for site in range(self.size):  # Each new spin doubles the list.
            local = np.zeros(1, np.longdouble)
            for coupling in matrix[site, :site]:
                local = np.concatenate([local + coupling, local - coupling])
            bond_energy = np.concatenate([bond_energy - local, bond_energy + local])
            field_energy = np.concatenate([field_energy - self.fields[site], field_energy + self.fields[site]])
        means = {"magnetization_abs": np.abs(self.magnetization)}
        return Spectrum(bond_energy, field_energy, np.ones(1 << self.size), self.magnitude, means)

    def correlations(self, canonical):
        """Return <s_i> as [rung][i], and <s_i s_j> - <s_i><s_j> as [rung][i][j]."""
        spins = 1.0 - 2.0 * self.down
        connected = []
        for weights in canonical.weights:
            # Measured from the likeliest state, a frozen rung's tiny fluctuations do not cancel.
            shifts = spins - spins[weights.argmax()]
            mean = weights @ shifts
            connected.append((shifts.T * weights) @ shifts - np.outer(mean, mean))
        return canonical.weights @ spins, np.array(connected)

    def overlaps(self, canonical):
        """Return the chance that two copies differ on d sites, as [rung][d]."""
        differences = walsh_hadamard(walsh_hadamard(canonical.weights) ** 2) / (1 << self.size)
        distance = self.down.sum(axis=1)
        return np.array([np.bincount(distance, row) for row in differences])
