"""What Wang-Landau sampling asks of a model."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from hpctherm.analysis.thermodynamics import Spectrum
from hpctherm.core.entries import Check, Entries
from hpctherm.core.family import Family, Store
from hpctherm.core.patch import Patch
from hpctherm.core.state import State
from hpctherm.methods.wang_landau.bins import Bins
from hpctherm.methods.wang_landau.estimates.density import Density, Weighable
from hpctherm.methods.wang_landau.state import Gathered

# Walks over each grid in turn until walkers have stood within the wanted bins, and returns their configurations there.
Search = Callable[[list[Bins], Bins], np.ndarray]


class Opening(NamedTuple):
    """How a run begins."""

    bins: Bins
    packed: np.ndarray  # A configuration inside them for each walker.
    known: np.ndarray  # Energies that are known to occur, whose bins must be sampled.
    length: float = 0.0  # About the diameter of a continuous domain.


class Cells(NamedTuple):
    """What a store needs to know of the windows."""

    bins: Bins
    held: int  # The number of cells on this rank.
    total: int  # The number on all ranks.
    band: int
    groups: int
    length: float  # That of the opening.


class Transitions(NamedTuple):
    """The moves out of each walked bin."""

    tried: np.ndarray  # [bin]: the number of proposals.
    proposed: np.ndarray  # [bin][jump + band]: how many of them were for each jump.
    accepted: np.ndarray  # [bin][jump + band]: the chance of each jump in a step.


class Observable(Protocol):
    """Something that the walk sums in each cell, in a row that is saved under its name."""

    @property
    def name(self) -> str: ...

    def entries(self, density: Density, spectrum: Spectrum) -> Entries: ...


class FlatStore(Store, Protocol):
    data: Any  # A named tuple that has registered the operations of `core/replicas.py`.
    """Its `data` registers `core.replicas.wander`."""

    refresh_every: int | None  # Steps after which its energies must be summed afresh, unless it sees to that itself.

    def by_cell(self) -> list[State]:
        """Return views of its mutable arrays whose first axis is the cell."""

    def take_moment(self, rounds: int, labels: np.ndarray) -> None:
        """Note what its checks need to know of the replicas, at one of the moments of `core/trace.py`."""


class FlatFamily(Family, Weighable, Protocol):
    swap_every: int  # The defaults of these two settings.
    check_every: int
    stretch: int  # Steps that are only ever made together.

    @property
    def bin_observables(self) -> Sequence[Observable]:
        """In the order of their rows, which follow those of the energy."""

    # Before the run.

    @property
    def bins(self) -> Bins | None:
        """None if only a survey can tell."""

    def expected_bins(self, seed: int) -> Bins:
        """Return about the bins that a run will have."""

    @property
    def step_seconds(self) -> float:
        """About what a step of one walker takes."""

    @property
    def model_bytes(self) -> float:
        """The memory of the model and its tables."""

    @property
    def walker_bytes(self) -> float:
        """The state that a store keeps for each walker, beside its configurations."""

    def cell_bytes(self, cells: int, jumps: int, groups: int) -> float:
        """Return the state that a store keeps for each of so many cells."""

    def enter(self, seed: int, search: Search) -> Opening:
        """Lead the walkers into the range, or raise an InputError that says why they cannot get there."""

    # Laying out windows.

    def narrowest_window(self, bins: Bins) -> int: ...

    def longest_jump(self, bins: Bins) -> int: ...

    def store(self, patch: Patch, terms: np.ndarray, seed: int, cells: Cells) -> FlatStore: ...

    def revised_bins(self, state: Gathered) -> Bins | None:
        """Return other bins, if the walk has shown a need for them."""

    def trap_depths(self, state: Gathered) -> np.ndarray:
        """Return by how much each cell's weight is too low, where that keeps walkers from ever leaving."""

    def carry_over(self, before: Gathered, after: Gathered, sources: np.ndarray) -> None:
        """Complete the cells of a new layout, which have been given the weights of the old cells `sources`."""

    # Results.

    def transitions(self, density: Density) -> Transitions: ...

    def entries(self, density: Density, spectrum: Spectrum) -> Entries:
        """Return its own results, beyond those of its observables."""

    def checks(self, density: Density) -> list[Check]: ...
