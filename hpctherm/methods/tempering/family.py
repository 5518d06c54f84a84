"""What tempering asks of a model."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np

from hpctherm.core.family import Family, Store
from hpctherm.core.patch import Patch
from hpctherm.core.state import Arrays


class ThermalStore(Store, Protocol):
    def heat(self, betas: np.ndarray, scales: np.ndarray, tuning: bool) -> None:
        """Put each slot at its own beta and scale."""

    def scatter(self, ladder: np.ndarray) -> None:
        """Give the replicas different starts. `ladder` has every rung's beta."""

    def features(self) -> np.ndarray:
        """Return what is traced of each slot's replica, as [slot][feature]."""


class ThermalFamily(Family, Protocol):
    samples: int
    sample_unit: int  # So many samples stay on one rank.
    slots_per_rank: int  # The fewest that keep a rank busy.
    update_cost: float  # Relative to a spin of a lattice.
    quick: int  # How many of the observables are measured in every round.
    in_series: int  # How many of those are also kept as time series.
    trace_bytes: int  # Of one replica's features.
    overlap_levels: int
    has_field: bool
    uses_bits: bool  # The kernel in which samples share their draws.
    clusters: str

    @property
    def copies_needed(self) -> Mapping[str, int]:
        """How many successive copies go into one value of each observable that is not quick."""

    def stuck(self, state: Arrays) -> tuple[np.ndarray, str]:
        """Return the samples whose replicas keep some feature for much of the run, and what it is."""

    def widths(self, samples: int, chains: int) -> list[int]:
        """Cut samples into blocks."""

    def thermal_length(self, hottest: float, coldest: float) -> float:
        """Guess the integral of half the energy's standard deviation over beta, which sets the number of rungs."""

    def memory(self, slots: float, blocks: int) -> float: ...

    def store(self, patch: Patch, terms: np.ndarray, seed: int) -> ThermalStore:
        """`terms` is [bond, field][slot], which the store keeps current."""
