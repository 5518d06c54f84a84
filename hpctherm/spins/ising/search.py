"""Ising replicas in a search for the ground state."""

import math

import numpy as np

from hpctherm.core.patch import Patch
from hpctherm.graphs.ising import Ising
from hpctherm.spins.ising.thermal.choice import KernelChoice
from hpctherm.spins.ising.thermal.family import LadderSpins
from hpctherm.spins.ising.thermal.quenched import Quenched
from hpctherm.spins.ising.thermal.store import ThermalSpinStore

HOUDAYER_DEGREE = 6.5  # On denser graphs the clusters span everything, and only cost time.
TERMS_LOOKED_AT = 10_000  # To learn how small the small terms are.
SINGLE_RATIO = 1e5  # Of the largest field to the small terms, up to which float32 tells those apart.
RESOLUTION = 1e-5  # Of the drift that a tracked energy is allowed.
TARGET_ROUNDING = 1e-13


class SearchSpins(LadderSpins):
    """The samples are independent ladders on the one model, so that ranks need no messages."""

    def __init__(self, model: Ising, copies: int) -> None:
        super().__init__(model.sample(0) if model.ensemble else model)
        self.samples = 1
        self.terms = model.size + len(model.bonds)
        self.choice = KernelChoice(self, self.is_single_enough, 1 / self.typical_field)
        self.resolution = RESOLUTION * self.choice.tolerance
        is_sparse = 0 < 2 * len(model.bonds) <= HOUDAYER_DEGREE * model.size
        self.clusters = "houdayer" if copies > 1 and is_sparse else "none"

    def is_single_enough(self, strongest: float) -> bool:
        """A search needs only to tell the small terms apart."""
        couplings, fields = self.model.couplings, self.model.fields
        sizes = np.abs(np.concatenate([couplings[:TERMS_LOOKED_AT], fields[:TERMS_LOOKED_AT]]))
        return not sizes.any() or strongest + np.abs(fields).max() < SINGLE_RATIO * np.quantile(sizes[sizes > 0], 0.1)

    def energy(self, configuration: np.ndarray, sample: int) -> float:
        return self.model.energy(configuration)

    def widths(self, samples: int, slots_a_sample: int) -> list[int]:
        return [1] * samples

    def store(self, patch: Patch, terms: np.ndarray, seed: int) -> ThermalSpinStore:
        unwatched = np.zeros((0, 2), int)
        quenched = Quenched(self, [self.model.terms()], 1)
        return ThermalSpinStore(self.choice, self.clusters, quenched, unwatched, patch, terms, seed)

    def local_fields(self, configuration: np.ndarray) -> np.ndarray:
        model, (i, j) = self.model, self.model.bonds.T
        pulls = (np.bincount(a, model.couplings * configuration[b], model.size) for a, b in ((i, j), (j, i)))
        return sum(pulls) + model.fields

    def value_of(self, configuration: np.ndarray) -> float:
        return self.model.value_of(configuration)

    def energy_for(self, value: float) -> float:
        objective = self.model.objective
        return (value - objective.offset) / objective.factor if objective else value

    def meets(self, configuration: np.ndarray, target: float) -> bool:
        sign = math.copysign(1, self.model.objective.factor) if self.model.objective else 1
        return sign * (self.value_of(configuration) - target) <= TARGET_ROUNDING * abs(target)
