"""Studies in which a field pins the order parameter F.

Each sample then has its own mean of F, and the file's Binder ratio and correlation length are taken about that mean.
They fall again in the ordered phase, and cross where nothing happens. The moments about zero do show a transition.
"""

import numpy as np

from hpctherm.analysis.jackknife import from_replicates
from hpctherm.core.entries import Entry, estimate
from hpctherm.report.runs import MOMENT_RATIO, has_field, is_disordered, is_glassy, over_samples, samples_in
from hpctherm.storage.result import Result

DISCONNECTED = "disconnected_susceptibility"
GAUSSIAN = 2 / np.pi  # <|F|>^2 / <F^2>, far above the transition.


def is_pinned(result: Result) -> bool:
    """A shared field leaves a pattern its symmetry, unless disorder makes the sublattices unequal."""
    is_uniform = str(result["order/kind"]) == "uniform"
    return has_field(result) and not is_glassy(result) and (is_uniform or is_disordered(result))


@np.errstate(invalid="ignore", divide="ignore")  # A rung may be at beta = 0.
def with_moment_ratio(result: Result) -> Result:
    """Add the ratio of the first two moments of |F|, if the fields are random. It runs from 0 to 1 as samples order."""
    if not is_pinned(result) or DISCONNECTED not in result or samples_in(result) == 1:
        return result
    prefix = "order_" if "order_abs" in result else ""
    size = over_samples(result, "order_abs" if prefix else "magnetization_abs")
    square = over_samples(result, f"{prefix}susceptibility") / result.beta + over_samples(result, DISCONNECTED)
    curve = (size**2 / square - GAUSSIAN) / (1 - GAUSSIAN)
    description = "(r - 2 / pi) / (1 - 2 / pi), with r = [<|F|>]^2 / [<|F|^2>]"
    entries = estimate(f"results/{MOMENT_RATIO}", *from_replicates(curve), description, ("rung",))
    entries[f"replicates/{MOMENT_RATIO}"] = Entry(curve, description, ("replicate", "rung"))
    return Result(result.path, result.entries | entries, result.attributes)
