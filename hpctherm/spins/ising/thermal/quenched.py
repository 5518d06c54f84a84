"""The couplings, fields and vacancies of a patch's samples, laid out by lane."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from hpctherm.core.patch import to_words
from hpctherm.graphs.ensemble import Sample
from hpctherm.simd.bits import ALL
from hpctherm.spins.ising.family import SpinFamily
from hpctherm.spins.ising.graph import Graph


class Quenched:
    """Sites are in the kernels' order. A table has a last axis of 64 only if the lanes of a word differ in it."""

    def __init__(self, spins: SpinFamily, samples: Sequence[Sample], width: int) -> None:
        """A word repeats `width` lanes. Any that are left over take the last sample."""
        self.traits = spins.traits
        self.has_field = spins.has_field
        self.samples = samples
        self.width = width
        self.sample_of = np.minimum(np.arange(64) % width, len(samples) - 1)
        self.graph = spins.graph
        if not self.traits.shares_bonds and width == 1:
            self.graph = Graph(samples[0].bonds, samples[0].fields, keeps_order=True)

    def by_lane(self, values: list[np.ndarray]) -> np.ndarray:
        return values[0] if self.width == 1 else np.ascontiguousarray(np.array(values)[self.sample_of].T)

    def as_words(self, flags: list[np.ndarray]) -> np.ndarray:
        return np.where(flags[0], ALL, np.uint64(0)) if self.width == 1 else to_words(self.by_lane(flags)).ravel()

    def counts(self, flags: list[np.ndarray]) -> np.ndarray:
        return np.array([np.count_nonzero(each) for each in flags])[self.sample_of]

    def couplings(self) -> np.ndarray:
        return self.by_lane([sample.couplings for sample in self.samples])

    @cached_property
    def fields(self) -> np.ndarray:
        """It is empty if no sample has a field."""
        if not self.has_field:
            return np.zeros(0)
        if self.traits.shares_fields:
            return self.graph.fields
        return self.by_lane([sample.fields[self.graph.order] for sample in self.samples])

    @cached_property
    def present(self) -> np.ndarray | None:
        """A word for each bond of a shared graph, with the lanes that have it; None if all have them all."""
        return self.as_words([sample.couplings != 0 for sample in self.samples]) if self.traits.has_gaps else None

    @cached_property
    def bond_counts(self) -> np.ndarray:
        return self.counts([sample.couplings for sample in self.samples])

    @cached_property
    def occupied(self) -> np.ndarray | None:
        """A word for each site, likewise."""
        if not self.traits.has_vacancies:
            return None
        everywhere = np.ones(self.graph.sites, bool)
        flags = [everywhere if each.occupied is None else each.occupied[self.graph.order] for each in self.samples]
        return self.as_words(flags)

    def edge_lists(self) -> tuple[np.ndarray, np.ndarray]:
        """Return bonds and couplings by sample. Short lists are padded with zeros that join the last site to itself."""
        longest = max(len(sample.bonds) for sample in self.samples)
        bonds = np.full((len(self.samples), longest, 2), self.graph.sites - 1, np.uint32)
        couplings = np.zeros((len(self.samples), longest))
        for index, sample in enumerate(self.samples):
            bonds[index, : len(sample.bonds)] = self.graph.bonds if self.traits.shares_bonds else sample.bonds
            couplings[index, : len(sample.bonds)] = sample.couplings
        return bonds, couplings


def lanes_of(words: np.ndarray) -> np.ndarray:
    """Turn words into [word][64] flags."""
    return np.unpackbits(words.view(np.uint8), bitorder="little").reshape(-1, 64).view(bool)
