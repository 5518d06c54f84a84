"""What the methods ask of a model, in Python. `kernels/replicas.py` is the compiled counterpart.

A family is what all the slots of one job share, and does not depend on the ranks. It makes stores, each of which
holds the configurations of one block of slots. Spins and general systems each have a family for each method.
"""

from contextlib import AbstractContextManager
from typing import Any, Protocol

import numpy as np

from hpctherm.core.state import Arrays
from hpctherm.graphs.ising import Ising
from hpctherm.systems.system import System


class Store(Protocol):
    data: Any  # What the kernels take.

    def views(self) -> Arrays:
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
