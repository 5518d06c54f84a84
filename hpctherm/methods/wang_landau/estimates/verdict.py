"""Whether a Wang-Landau run can be trusted."""

import numpy as np
from scipy.special import stdtrit

from hpctherm.analysis.jackknife import from_replicates
from hpctherm.core.entries import Check
from hpctherm.methods.wang_landau.estimates.density import Density, rms
from hpctherm.methods.wang_landau.family import FlatFamily

ALLOWED_GAP = 4.0  # Standard errors, RMS over the levels, by which the two estimates may differ.
FALSE_ALARMS = 1e-3  # The chance that the estimates of a sound run differ too much at some level, however many it has.
FEWEST_VISITS = 50  # With fewer, a few long stays make both the estimate and its error.


def judge(family: FlatFamily, density: Density) -> list[Check]:
    own = [judge_schedule(density), judge_crossings(density), judge_levels(density), judge_estimates(density)]
    return own + family.checks(density)


def judge_schedule(density: Density) -> Check:
    if learning := np.flatnonzero(density.state.schedule.is_learning).tolist():
        return Check("schedule", False, f"windows {learning} are still learning their weights; raise steps")
    return Check("schedule", True, f"every window has reached the {density.settings.schedule} phase")


def judge_crossings(density: Density) -> Check:
    crossings = density.state.tracks.crossings[:, 0]
    stuck = (crossings == 0) & (density.state.schedule.seen > 1)[:, None]
    if windows := np.flatnonzero(stuck.any(axis=1)).tolist():
        found = f"{stuck.sum()} walkers, in windows {windows}, never crossed their window"
        return Check("crossings", False, f"{found}; raise steps")
    return Check("crossings", True, f"every walker has crossed its window, at least {crossings.min():,.0f} times")


def listed(energies: np.ndarray) -> str:
    return ", ".join(f"{energy:g}" for energy in energies[:5])


def judge_levels(density: Density) -> Check:
    visits = density.independent_visits
    centres = density.layout.bins.centres[density.bins]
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
        errors = from_replicates(weights).error
        weights = density.merged(density.mended)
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
