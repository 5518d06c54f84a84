"""What the store of a general system keeps for each cell of a Wang-Landau run."""

from dataclasses import dataclass

import numpy as np

from hpctherm.core.state import State


@dataclass
class CellState(State):
    """All are [cell][...]. The `Ledger` of `walk.py` describes those that it holds."""

    controls: np.ndarray  # Of the moves, such as a step size.
    proposed: np.ndarray
    accepted: np.ndarray
    halves: np.ndarray
    strays: np.ndarray
    density_reference: np.ndarray
    kept_states: np.ndarray  # [cell][group][a few configurations][coordinate]
    excursions: np.ndarray | None = None  # [cell][group][count], if there may be states of infinite energy.
