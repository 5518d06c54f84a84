"""The best state, in the model's own terms."""

from typing import Any

import numpy as np

from hpctherm.core.entries import Entries, Entry
from hpctherm.core.family import Family


def best_entries(family: Family, packed: np.ndarray) -> Entries:
    """Take each sample's best configuration. Its energy is summed afresh, in float64."""
    states = family.configuration(packed)
    energies = np.array([family.energy(state, sample) for sample, state in enumerate(states)])
    pick: Any = 0 if len(states) == 1 else slice(None)
    axes = ("sample",) if len(states) > 1 else ()
    return family.about_best(states[0]) | {
        "best/energy": Entry(energies[pick], "the lowest energy seen, under the model as given", axes),
        "best/state": Entry(states[pick], "the state that has it", (*axes, "site") if states.ndim == 2 else ()),
    }
