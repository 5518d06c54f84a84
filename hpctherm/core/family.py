"""What any method asks of a model. Each method adds its own needs in its `family.py`.

A family is what all the slots of one job share, and does not depend on the ranks. It makes stores, each of which
holds the configurations of one block. `replicas.py` says what compiled code asks of a store.
"""

from contextlib import AbstractContextManager
from typing import Any, Protocol

import numpy as np

from hpctherm.core.entries import Entries
from hpctherm.core.state import State


class Model(Protocol):
    def fingerprint(self) -> str:
        """Return a hash of the content, which decides whether a file holds a run of this model."""

    def sample_keys(self) -> np.ndarray:
        """Return a number that identifies each sample, beyond the fingerprint of the first; none without samples."""

    def describe(self) -> str: ...

    def datasets(self) -> dict[str, Any]:
        """Return (values, description, axes) by name, for the output."""


class Store(Protocol):
    def by_slot(self) -> list[State]:
        """Return views of its mutable arrays, but for the configurations, as [rung][sample][copy][...]."""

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
    notes: list[str]

    @property
    def model(self) -> Model: ...

    @property
    def kernel(self) -> str: ...

    def configuration(self, packed: np.ndarray, samples: Any = ...) -> np.ndarray:
        """Turn packed bytes into states, in the model's own terms. With many samples, the first axis has `samples`."""

    def energy(self, configuration: np.ndarray, sample: int) -> float: ...

    def about_best(self, configuration: np.ndarray) -> Entries:
        """Return what the output says of the best state, beyond that and its energy."""
