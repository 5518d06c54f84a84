"""Whether a Wang-Landau run can be trusted."""

import numpy as np

from hpctherm.analysis.jackknife import from_replicates
from hpctherm.kernels import windows as books
from hpctherm.method import Check
from hpctherm.wang_landau.density import Density, rms

ALLOWED_GAP = 4.0  # Standard errors.


def judge(density: Density) -> list[Check]:
    layout, state, checks = density.layout, density.state, []

    def add(name: str, passed: object, good: str, bad: str) -> None:
        checks.append(Check(name, bool(passed), good if passed else bad))

    learning = np.flatnonzero(density.schedule[:, books.PHASE] <= books.FLATTENING)
    good = f"every window has reached the {density.settings.schedule} phase"
    add(
        "schedule",
        not len(learning),
        good,
        f"windows {learning.tolist()} are still learning their weights; raise steps",
    )

    crossings = state["tracks"][..., books.CROSSINGS].reshape(len(layout.bounds), -1)
    stuck = (crossings == 0) & (density.schedule[:, books.SEEN] > 1)[:, None]
    bad = f"{stuck.sum()} walkers, in windows {np.flatnonzero(stuck.any(axis=1)).tolist()}, never crossed their window"
    good = f"every walker has crossed its window, at least {crossings.min():,.0f} times"
    add("crossings", not stuck.any(), good, f"{bad}; raise steps")

    thin = np.count_nonzero(density.by_bin(state["trials"]), axis=1) < layout.groups / 2
    thin &= (density.shown.start <= density.parent) & (density.parent < density.shown.stop)
    energies = ", ".join(f"{energy:g}" for energy in layout.bins.centres[density.bins[thin]][:5])
    bad = f"{thin.sum()} levels ({energies}) were found too late, or are too hard to reach, to be sampled; raise steps"
    add("levels", not thin.any(), "most groups of walkers have sampled every level", bad)

    matrix = from_replicates(density.merged(density.transition_matrix))
    gap = rms(matrix.value - density.merged(density.wang_landau)[0])
    noise = np.hypot(rms(matrix.error), rms(density.wang_landau_error))
    found = f"the Wang-Landau and transition-matrix estimates differ by {gap:.2g} RMS, with an error of {noise:.2g}"
    remedy = "raise steps" if density.settings.schedule == "1/t" or len(learning) else 'use schedule = "1/t"'
    add("estimates", gap <= ALLOWED_GAP * noise + 1e-9, found, f"{found}; {remedy}")

    if layout.bins.discrete:
        off_level = state["sums"][..., 1].sum() > 1e-10 * layout.bins.width**2 * state["trials"].sum()
        if off_level:
            add("discrete levels", False, "", f"energies are not {layout.bins.width:g} apart after all; give bin_width")
    return checks
