"""Bringing the state in an older file up to the present format. Its results are left as they were written."""

import numpy as np

from hpctherm.core.entries import Entries, Entry
from hpctherm.core.state import Arrays

MOMENTS_1 = "energy", "energy2", "to_hotter", "to_colder"
SPINS_1 = "magnetization", "magnetization_abs", "magnetization2", "magnetization4"
OVERLAPS_1 = "overlap", "overlap2", "overlap4", "link_overlap", "wave"


def added_to_format_1(state: Arrays) -> Arrays:
    """A ladder's rows of sums were not named, and it did not say how its warm-up had ended."""
    if "epoch_betas" not in state:
        return {}
    count = state["bins"].shape[-1]
    is_system = "controls" in state
    own = [f"observable_{index}" for index in range(count - len(MOMENTS_1))] if is_system else SPINS_1 + OVERLAPS_1
    return {"rows": np.array([*MOMENTS_1, *own]), "late_rows": np.zeros(count, bool), "capped": np.array(0)}


def migrated(entries: Entries, version: int) -> Entries:
    state = {name.removeprefix("state/"): entry.values for name, entry in entries.items() if name.startswith("state/")}
    added = added_to_format_1(state) if version == 1 else {}
    return entries | {f"state/{name}": Entry(values, "for resuming") for name, values in added.items()}
