"""Exact answers for ferromagnets that are too large to list, by a transfer matrix that adds one site at a time."""

from functools import cached_property

import numpy as np

from validation.enumeration import Sample
from validation.spectrum import Spectrum


class Transferred(Sample):
    """Unit couplings and one field. No bond is frustrated, so weights relative to the ground state cannot overflow."""

    def sum_over_states(self, states, payload, extend):
        """Sum `payload` over all states, after `extend(payload, site, state, earlier neighbours' states)` at each site.

        Only the sites that still have a bond ahead of them are told apart.
        """
        low, high = self.bonds.min(axis=1), self.bonds.max(axis=1)
        frontier = []
        table = {(): payload}
        for site in range(self.size):
            behind = [frontier.index(other) for other in low[high == site]]
            frontier.append(site)
            kept = [place for place, other in enumerate(frontier) if np.any(high[low == other] > site)]
            following = {}
            for key, value in table.items():
                for state in range(states):
                    extended = extend(value, site, state, [key[place] for place in behind])
                    new_key = tuple((*key, state)[place] for place in kept)
                    following[new_key] = following[new_key] + extended if new_key in following else extended
            table = following
            frontier = [frontier[place] for place in kept]
        return table[()]

    @cached_property
    def direction(self):
        """The ground state's spin. State 1 of a site is the other one."""
        return -1 if self.fields[0] < 0 else 1

    @cached_property
    def counts(self):
        """The number of states, as [broken bonds][turned spins]."""

        def extend(counts, site, turned, neighbours):
            broken = sum(other != turned for other in neighbours)
            return np.roll(counts, broken * (self.size + 1) + turned)

        empty = np.zeros((len(self.bonds) + 1) * (self.size + 1))
        empty[0] = 1
        return self.sum_over_states(2, empty, extend).reshape(-1, self.size + 1)

    @cached_property
    def magnetization(self):
        return self.direction * (self.size - 2.0 * self.counts.nonzero()[1])

    @cached_property
    def spectrum(self):
        bond_energy = 2 * self.counts.nonzero()[0].astype(np.longdouble) - len(self.bonds)
        field_energy = -np.longdouble(self.fields[0]) * self.magnetization
        means = {"magnetization_abs": np.abs(self.magnetization)}
        return Spectrum(bond_energy, field_energy, self.counts[self.counts > 0], self.magnitude, means)

    def weight(self, canonical, broken, turned):
        return np.exp(-2 * canonical.betas * (canonical.scales * broken + abs(self.fields[0]) * turned))

    def correlations(self, canonical):
        def extend(moments, site, turned, neighbours):
            """Carry the weighted products of (1, t_0, t_1, ...), where t says whether a spin is turned."""
            weight = self.weight(canonical, sum(other != turned for other in neighbours), turned)
            grown = np.zeros((site + 2, site + 2, len(weight)))
            grown[:-1, :-1] = moments * weight
            if turned:
                grown[-1] = grown[0]
                grown[:, -1] = grown[:, 0]
            return grown

        moments = self.sum_over_states(2, np.ones((1, 1, 1)), extend)
        moments = np.moveaxis(moments / moments[0, 0], 2, 0)
        turned = moments[:, 0, 1:]
        return self.direction * (1 - 2 * turned), 4 * (moments[:, 1:, 1:] - turned[:, :, None] * turned[:, None, :])

    def overlaps(self, canonical):
        def extend(chances, site, pair, neighbours):
            """The two bits of a site's state are its spins in two copies."""
            broken = sum((other ^ pair).bit_count() for other in neighbours)
            return np.roll(chances, pair.bit_count() % 2, axis=0) * self.weight(canonical, broken, pair.bit_count())

        chances = self.sum_over_states(4, np.eye(self.size + 1, 1), extend)
        return (chances / chances.sum(axis=0)).T
