"""Ising replicas, as both methods hold them."""

import contextlib
import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from hpctherm.core.entries import Entries, Entry
from hpctherm.core.patch import Patch
from hpctherm.core.state import State
from hpctherm.graphs.ensemble import Traits
from hpctherm.graphs.ising import Ising
from hpctherm.job.measure import Measure
from hpctherm.simd.random import Purpose, expand, keys
from hpctherm.simd.vector import aligned
from hpctherm.spins.ising.graph import Graph
from hpctherm.spins.ising.order import Order, chosen_order
from hpctherm.spins.ising.storage import sum_energies
from hpctherm.spins.ising.words import pack_spins, unpack_spins

STARTED_AT_ONCE = 1 << 16  # Words of random spins. It bounds the memory.
PEAK_FIELD = 4  # The strongest of many random fields is at most about so many times their RMS.


def make_streams(key: np.ndarray) -> np.ndarray:
    streams = aligned((4, len(key)), np.uint32)
    streams[:] = expand(key, 4).T
    return streams


@dataclass
class Streams(State):
    streams: np.ndarray


class SpinFamily:
    has_finite_volume = True
    measure = Measure.model_construct()

    def __init__(self, model: Ising) -> None:
        self.model = model
        # One sample is known in full, and needs no declaration.
        self.traits = model.ensemble.traits if model.ensemble and model.samples > 1 else Traits.of_one(model.terms())
        self.graph = Graph(model.bonds, model.fields, keeps_order=not self.traits.shares_bonds)
        self.size = model.size
        self.packed_size = self.graph.padded // 8
        self.has_field = self.traits.strongest_field > 0
        self.log_volume: float | None = model.size * math.log(2)
        self.notes: list[str] = []

    @property
    def declared(self) -> Traits:
        """What holds for any sample of the model, even if the job has only one."""
        return self.model.ensemble.traits if self.model.ensemble else self.traits

    @functools.cached_property
    def order(self) -> Order:
        return chosen_order(self.model, self.declared, self.measure.order)

    @functools.cached_property
    def squared_terms(self) -> tuple[float, float]:
        """Return about a sample's sum of J^2, and that of h^2."""
        model, traits = self.model, self.traits
        of_fields = float(model.fields @ model.fields)
        if not traits.shares_fields:  # Sample 0 may have none.
            of_fields = max(of_fields, self.size * (traits.strongest_field / PEAK_FIELD) ** 2)
        return float(traits.squares.sum() * (1 if traits.shares_bonds else len(model.bonds))), of_fields

    @functools.cached_property
    def typical_field(self) -> float:
        """Return the RMS local field of random spins, or 1 if there is none."""
        of_couplings, of_fields = self.squared_terms
        return math.sqrt((2 * of_couplings + of_fields) / self.size) or 1.0

    @functools.cached_property
    def summed_terms(self) -> tuple[float, float]:
        """Return a sample's sum of |J|, and that of |h|; or bounds on them, if there are many."""
        if self.model.samples > 1:
            return self.size * self.traits.strongest / 2, self.size * self.traits.strongest_field
        return float(np.abs(self.model.couplings).sum()), float(np.abs(self.model.fields).sum())

    def configuration(self, packed: np.ndarray, samples: Any = ...) -> np.ndarray:
        spins, occupancy = self.graph.spins(packed), self.model.occupancy
        if occupancy is not None:
            np.moveaxis(np.atleast_2d(spins), 0, -2)[...] *= occupancy[samples]
        return spins

    def energy(self, configuration: np.ndarray, sample: int) -> float:
        return self.model.energy(configuration, sample)

    def about_best(self, configuration: np.ndarray) -> Entries:
        entries = {}
        if (labels := self.model.labels) is not None:
            whole = isinstance(labels, np.ndarray) or all(type(label) is int and abs(label) < 2**63 for label in labels)
            entries["best/labels"] = Entry(
                labels if whole else [str(each) for each in labels], "each site's label", ("site",)
            )
        if objective := self.model.objective:
            value = objective.evaluate(configuration)
            entries["best/objective"] = Entry(value, f"its {objective.name}, in the problem's own terms")
        return entries


class SpinStore:
    """Couplings and fields are [bond] and [site], each with a last axis of 64 if the lanes of a word differ in them."""

    couplings = np.zeros(0)

    def __init__(
        self, graph: Graph, patch: Patch, terms: np.ndarray, fields: np.ndarray, tolerance: float, seed: int
    ) -> None:
        """Start each slot from its own random configuration."""
        self.graph = graph
        self.patch = patch
        self.tolerance = tolerance
        self.terms = terms[0], terms[1]
        self.fields = fields
        self.words = aligned((patch.padded // 64, graph.padded), np.uint64)
        self.best = aligned(self.words.shape, np.uint64)
        self.streams = make_streams(keys(seed, Purpose.SWEEP, *patch.coordinates))
        start = keys(seed, Purpose.START, *patch.coordinates)
        at_once = 64 * max(STARTED_AT_ONCE // graph.padded, 1)
        for first in range(0, patch.padded, at_once):
            slots = np.arange(first, min(first + at_once, patch.padded))
            self.write(slots, expand(start[slots], graph.padded // 64).view(np.uint8))
        self.words[:, graph.sites :] = 0

    def blame(self) -> contextlib.AbstractContextManager[None]:
        """No user code runs here."""
        return contextlib.nullcontext()

    def by_slot(self) -> list[State]:
        return [Streams(self.patch.view(self.streams))]

    def read(self, slots: np.ndarray, best: bool = False) -> np.ndarray:
        packed = np.empty((len(slots), self.graph.padded // 8), np.uint8)
        pack_spins(self.best if best else self.words, slots, packed.ravel())
        return packed

    def write(self, slots: np.ndarray, packed: np.ndarray, best: bool = False) -> None:
        unpack_spins(self.best if best else self.words, slots, np.require(packed, np.uint8, ["C", "W"]).ravel())

    def summed(self, bonds: np.ndarray, couplings: np.ndarray) -> np.ndarray:
        terms = np.zeros((2, self.patch.padded))
        sum_energies(self.words, bonds, couplings, self.fields, terms)
        return terms

    def recompute_energies(self) -> tuple[np.ndarray, float]:
        return self.summed(self.graph.bonds, self.couplings), self.tolerance

    def refresh(self) -> None:
        for held, summed in zip(self.terms, self.recompute_energies()[0], strict=True):
            held[: len(summed)] = summed
