"""Whether a Wang-Landau run can be trusted."""

import numpy as np
from scipy.special import stdtrit

from hpctherm.analysis.jackknife import from_replicates
from hpctherm.core.entries import Check
from hpctherm.methods.wang_landau import books
from hpctherm.methods.wang_landau.density import Density, rms
from hpctherm.methods.wang_landau.regrid import unlisted_energies
from hpctherm.systems.flat.family import FlatSystem

ALLOWED_GAP = 4.0  # Standard errors, RMS.
FALSE_ALARMS = 1e-3  # The chance that the estimates of a sound run differ too much at some level, however many it has.
FEWEST_VISITS = 50  # With fewer, a few long stays make both the estimate and its error.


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

    return [
        *checks,
        judge_levels(density),
        judge_estimates(density),
        *judge_discreteness(density),
        *judge_mixing(density),
    ]


def listed(energies: np.ndarray) -> str:
    return ", ".join(f"{energy:g}" for energy in energies[:5])


def judge_levels(density: Density) -> Check:
    visits, centres = density.independent_visits, density.layout.bins.centres[density.bins]
    thin = (visits < FEWEST_VISITS) & density.is_shown
    if thin.any():
        found = f"{thin.sum()} levels ({listed(centres[thin])}) have had fewer than {FEWEST_VISITS} independent visits"
        return Check("levels", False, f"{found}; raise steps")
    fewest = visits[density.is_shown].min()
    return Check("levels", True, f"every level has had at least {fewest:,.0f} independent visits")


def judge_estimates(density: Density) -> Check:
    weights = density.merged(density.wang_landau)
    errors = density.wang_landau_error
    if density.settings.schedule == "halving":  # Its weights are known to be off, so the visits must make up for that.
        weights, errors = density.merged(density.mended), from_replicates(weights).error
    gaps = density.merged(density.transition_matrix)[0] - weights[0]
    noise = np.hypot(density.transition_matrix_error, errors)
    scores = np.abs(gaps) / noise
    worst = np.argmax(scores)
    allowed = -stdtrit(density.layout.groups - 1, FALSE_ALARMS / (2 * len(gaps)))
    found = (
        f"the Wang-Landau and transition-matrix estimates differ by {rms(gaps):.2g} RMS, with an error of "
        f"{rms(noise):.2g}, and at worst by {scores[worst]:.1f} errors, at {density.centres[density.shown][worst]:g}"
    )
    passed = bool(rms(gaps) <= ALLOWED_GAP * rms(noise) and scores[worst] <= allowed)
    return Check("estimates", passed, found if passed else f"{found}; raise steps")


def judge_discreteness(density: Density) -> list[Check]:
    if not len(energies := unlisted_energies(density.layout, density.state)):
        return []
    found = f"energies such as {listed(energies)} are none of the levels so far"
    return [Check("discrete levels", False, f"{found}; raise steps, or give bin_width if they are continuous")]


def judge_mixing(density: Density) -> list[Check]:
    if not (isinstance(density.family, FlatSystem) and density.family.watched):
        return []
    if (index := density.family.stuck(density.state)) is None:
        return [Check("mixing", True, "walkers forget every coordinate within the run")]
    remedy = "raise steps, or give the coordinates units in which they vary alike"
    return [Check("mixing", False, f"walkers keep their coordinate {index} for much of the run; {remedy}")]
