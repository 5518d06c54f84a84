"""What the search asks of a model."""

from typing import Protocol

import numpy as np

from hpctherm.methods.tempering.family import LadderFamily


class SearchFamily(LadderFamily, Protocol):
    terms: int  # Of the energy. A sweep's work grows with them.
    resolution: float  # Energies closer than this may differ only by rounding.

    @property
    def typical_field(self) -> float:
        """The unit of the ladder's temperatures."""

    def local_fields(self, configuration: np.ndarray) -> np.ndarray:
        """Return the field on each variable. Changing it costs twice the size of that."""

    def value_of(self, configuration: np.ndarray) -> float:
        """Return the objective, in the problem's own terms."""

    def energy_for(self, value: float) -> float: ...

    def meets(self, configuration: np.ndarray, target: float) -> bool: ...
