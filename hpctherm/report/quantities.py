"""Which of a run's estimates say something of its model, and what they are called."""

import numpy as np

from hpctherm.report.runs import LENGTH, estimates_in, has_field, is_glassy
from hpctherm.storage.result import Result

THERMAL = ["energy", "heat_capacity"]
UNIFORM = ["magnetization_abs", "susceptibility", "binder"]
PATTERNED = ["order_abs", "order_susceptibility", "order_binder"]
GLASSY = ["overlap2", "overlap_binder"]
IN_FIELD = ["magnetization", "susceptibility", "disconnected_susceptibility"]
GLASSY_IN_FIELD = ["overlap", "spin_glass_susceptibility"]
OF_BINS = ["energy", "ln_g", "temperature", "magnetization_abs"]
# These are in the file, and in JSON and CSV, but a reader seldom wants them first.
SUPPORTING = {"overlap4", "link_overlap", "wave_power", "order2", "replicon", "beta", "mean_energy", "ln_volume"}
SUPPORTING |= {"ln_g_wang_landau", "ln_g_transition_matrix"}
KNOWN = {*THERMAL, *UNIFORM, *PATTERNED, *GLASSY, *IN_FIELD, *GLASSY_IN_FIELD, *OF_BINS, *SUPPORTING, LENGTH, "ln_z"}
# These are totals over the spins.
EXTENSIVE = {*THERMAL, *IN_FIELD, *UNIFORM[:2], *PATTERNED[:2], "ln_z", "free_energy", "entropy"}
LABELS = {
    "magnetization": r"$\langle M\rangle$",
    "magnetization_abs": r"$\langle|M|\rangle$",
    "binder": "Binder ratio",
    "order_abs": r"order parameter $\langle|F|\rangle$",
    "order2": r"$\langle|F|^2\rangle / N^2$",
    "order_susceptibility": "susceptibility of F",
    "order_binder": "Binder ratio of F",
    "overlap": r"$\langle q\rangle$",
    "overlap2": r"$\langle q^2\rangle$",
    "overlap_binder": "overlap Binder ratio",
    LENGTH: r"correlation length $\xi$",
}


def label_of(name: str) -> str:
    return LABELS.get(name, name.replace("_", " "))


def spins_in(result: Result) -> float | None:
    """Return the mean number of spins of a sample; None for a general system."""
    return float(result["model/sites"]) if "model/sites" in result else None


def order_estimates(result: Result) -> list[str]:
    """Return the estimates of the job's order parameter, and those that a field brings."""
    if "order/kind" not in result:
        return []
    if not is_glassy(result):
        names = UNIFORM if str(result["order/kind"]) == "uniform" else PATTERNED
    elif "overlap2" not in result:  # One copy has no overlap.
        names = UNIFORM[:2]
    else:
        names = GLASSY_IN_FIELD if has_field(result) else GLASSY
    names = list(dict.fromkeys([*names, LENGTH, *(IN_FIELD if has_field(result) else [])]))
    return [name for name in names if name in result and np.isfinite(result[name]).any()]


def further_estimates(result: Result) -> list[str]:
    """Return the estimates that the report knows nothing of, such as the user's own observables."""
    names = [name for name in estimates_in(result) if name not in KNOWN]
    return sorted(names, key=lambda name: (len(name), name))  # So observable_10 follows observable_9.
