"""What Wang-Landau sampling asks of a model."""

from typing import NamedTuple, Protocol

import numpy as np

from hpctherm.core.family import Family, Store
from hpctherm.core.patch import Patch
from hpctherm.core.state import Arrays
from hpctherm.methods.wang_landau.bins import Bins


class Cells(NamedTuple):
    """What a store needs to know of the windows."""

    bins: Bins
    held: int  # On this rank,
    total: int  # and on all.
    band: int
    groups: int


class FlatStore(Store, Protocol):
    def cell_views(self) -> Arrays:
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

    def store(self, patch: Patch, terms: np.ndarray, seed: int, cells: Cells) -> FlatStore: ...
