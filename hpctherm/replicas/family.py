"""What the methods ask of a model, in Python. `kernels/replicas.py` is the compiled counterpart.

A family is what all the slots of one job share, and does not depend on the ranks. It makes stores, each of which
holds the configurations of one block of slots. Spins and general systems each have a family for each method.
"""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

import numpy as np

from hpctherm.method import State
from hpctherm.models.ising import Ising
from hpctherm.models.system import System
from hpctherm.replicas.bins import Bins
from hpctherm.replicas.place import Place


class Store(Protocol):
    data: Any  # What the kernels take.

    def views(self) -> State:
        """Return its mutable arrays, but for the configurations, as [rung][sample][copy][...]."""

    def read(self, slots: np.ndarray, best: bool = False) -> np.ndarray:
        """Return the slots' configurations, or their best ones, each packed into bytes."""

    def write(self, slots: np.ndarray, packed: np.ndarray, best: bool = False) -> None: ...

    def recompute_energies(self) -> tuple[np.ndarray, float]:
        """Return the two terms of every slot, and how far tracked ones may have drifted from them."""

    def refresh(self) -> None:
        """Replace the tracked energies by those."""

    def blame(self) -> AbstractContextManager[None]:
        """Turn an exception in a user's code into a message."""


class Family(Protocol):
    size: int  # Updates in a sweep.
    packed_size: int
    log_volume: float | None
    has_finite_volume: bool  # Whether that is the mass of all states, at any energy.
    observables: tuple[str, ...]
    notes: list[str]

    @property
    def model(self) -> Ising | System: ...

    @property
    def kernel(self) -> str: ...

    def configuration(self, packed: np.ndarray) -> np.ndarray:
        """Turn packed bytes into states, in the model's own terms."""

    def energy(self, configuration: np.ndarray, sample: int) -> float: ...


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

    def stuck(self, state: State) -> tuple[np.ndarray, str]:
        """Return the samples whose replicas keep some feature for much of the run, and what it is."""

    def widths(self, samples: int, chains: int) -> list[int]:
        """Cut samples into blocks."""

    def thermal_length(self, hottest: float, coldest: float) -> float:
        """Guess the integral of half the energy's standard deviation over beta, which sets the number of rungs."""

    def memory(self, slots: float, blocks: int) -> float: ...

    def store(self, place: Place, terms: np.ndarray, seed: int) -> ThermalStore:
        """`terms` is [bond, field][slot], which the store keeps current."""


class Cells(NamedTuple):
    """What a store needs to know of the windows."""

    bins: Bins
    held: int  # On this rank,
    total: int  # and on all.
    band: int
    groups: int


class FlatStore(Store, Protocol):
    def cell_views(self) -> State:
        """Return its mutable arrays whose first axis is the cell."""


class FlatFamily(Family, Protocol):
    shown: tuple[float, float]  # The results are cut to these energies.
    grows: bool  # Whether bins are added as walkers reach the ends.
    cut_is_domain: bool  # Whether `log_volume` is that of the states below energy_max.
    length: float  # About the diameter of a continuous domain.
    swap_every: int
    check_every: int

    @property
    def bins(self) -> Bins | None:
        """None if only a survey can tell."""

    def narrowest_window(self, bins: Bins) -> int: ...

    def longest_jump(self, bins: Bins) -> int: ...

    def store(self, place: Place, terms: np.ndarray, seed: int, cells: Cells) -> FlatStore: ...
