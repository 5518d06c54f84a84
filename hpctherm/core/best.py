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
    axes = ("sample",) * (len(states) > 1)
    entries = {
        "best/energy": Entry(energies[pick], "the lowest energy seen, under the model as given", axes),
        "best/state": Entry(states[pick], "the state that has it", (*axes, "site") if states.ndim == 2 else ()),
    }
    if (labels := getattr(family.model, "labels", None)) is not None:
        whole = isinstance(labels, np.ndarray) or all(type(label) is int and abs(label) < 2**63 for label in labels)
        entries["best/labels"] = Entry(
            labels if whole else [str(each) for each in labels], "each site's label", ("site",)
        )
    if objective := getattr(family.model, "objective", None):
        entries["best/objective"] = Entry(
            objective.evaluate(states[0]), f"its {objective.name}, in the problem's own terms"
        )
    return entries
