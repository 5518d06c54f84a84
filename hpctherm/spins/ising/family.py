"""Ising replicas, as both methods hold them."""

import contextlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from hpctherm.core.patch import Patch
from hpctherm.core.state import Arrays
from hpctherm.graphs.ising import Ising
from hpctherm.simd.random import Purpose, expand, keys
from hpctherm.simd.vector import aligned
from hpctherm.spins.ising.graph import Graph
from hpctherm.spins.ising.thermal.sweep import sum_energies
from hpctherm.spins.ising.words import pack_spins, unpack_spins


def make_streams(key: np.ndarray) -> np.ndarray:
    streams = aligned((4, len(key)), np.uint32)
    streams[:] = expand(key, 4).T
    return streams


class SpinFamily:
    has_finite_volume = True

    def __init__(self, model: Ising) -> None:
        self.model, self.graph = model, Graph(model)
        self.size, self.packed_size = model.size, self.graph.padded // 8
        self.log_volume: float | None = model.size * math.log(2)
        self.notes: list[str] = []

    def configuration(self, packed: np.ndarray) -> np.ndarray:
        return self.graph.spins(packed)

    def energy(self, configuration: np.ndarray, sample: int) -> float:
        return self.model.energy(configuration, sample)


class SpinStore:
    data: Any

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
        self.graph, self.patch, self.couplings, self.tolerance = graph, patch, couplings, tolerance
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

    def views(self) -> Arrays:
        return {"streams": self.patch.view(self.streams)}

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
