"""Ising replicas, as both methods hold them."""

import contextlib
import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hpctherm.core.entries import Entries, Entry
from hpctherm.core.patch import Patch
from hpctherm.core.state import State
from hpctherm.graphs.ising import Ising
from hpctherm.simd.random import Purpose, expand, keys
from hpctherm.simd.vector import aligned
from hpctherm.spins.ising.graph import Graph
from hpctherm.spins.ising.storage import sum_energies
from hpctherm.spins.ising.words import pack_spins, unpack_spins


def make_streams(key: np.ndarray) -> np.ndarray:
    streams = aligned((4, len(key)), np.uint32)
    streams[:] = expand(key, 4).T
    return streams


@dataclass
class Streams(State):
    streams: np.ndarray


class SpinFamily:
    has_finite_volume = True

    def __init__(self, model: Ising) -> None:
        self.model = model
        self.graph = Graph(model)
        self.size = model.size
        self.packed_size = self.graph.padded // 8
        self.has_field = bool(model.fields.any())
        self.is_ferro = bool(np.all(model.couplings > 0)) and model.ensemble is None
        self.is_gaussian = bool(model.ensemble and model.ensemble.traits.gaussian_width)
        self.log_volume: float | None = model.size * math.log(2)
        self.notes: list[str] = []

    @functools.cached_property
    def typical_field(self) -> float:
        """Return the RMS local field of random spins, or 1 if there is none."""
        couplings, fields = self.model.couplings, self.model.fields
        return math.sqrt((2 * couplings @ couplings + fields @ fields) / self.size) or 1.0

    def configuration(self, packed: np.ndarray) -> np.ndarray:
        return self.graph.spins(packed)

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
    def __init__(
        self,
        graph: Graph,
        patch: Patch,
        terms: np.ndarray,
        couplings: Callable[[], np.ndarray],
        tolerance: float,
        seed: int,
    ) -> None:
        """Start each slot from its own random configuration."""
        self.graph = graph
        self.patch = patch
        self.couplings = couplings
        self.tolerance = tolerance
        self.terms = terms[0], terms[1]
        self.fields = graph.fields if graph.fields.any() else np.zeros(0)
        self.words = aligned((patch.padded // 64, graph.padded), np.uint64)
        self.best = aligned(self.words.shape, np.uint64)
        self.streams = make_streams(keys(seed, Purpose.SWEEP, *patch.coordinates))
        start = keys(seed, Purpose.START, *patch.coordinates)
        for slots in np.arange(patch.padded).reshape(-1, 64):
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

    def recompute_energies(self) -> tuple[np.ndarray, float]:
        terms = np.zeros((2, self.patch.padded))
        sum_energies(self.words, self.graph.bonds, self.couplings(), self.fields, terms)
        return terms, self.tolerance

    def refresh(self) -> None:
        for held, summed in zip(self.terms, self.recompute_energies()[0], strict=True):
            held[: len(summed)] = summed
