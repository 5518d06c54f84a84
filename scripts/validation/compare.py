"""Holding estimates against exact answers, and counting how far off they are."""

from collections import defaultdict
from dataclasses import astuple, dataclass

import numpy as np

from validation.spectrum import ROUNDING

FAR = 4  # Errors. Few estimates may be this far off,
WRONG = 8  # and none this far.


@dataclass
class Tally:
    compared: int = 0
    nan: int = 0
    squares: float = 0.0  # Of the deviations below WRONG, so that one of those does not hide the rest.
    far: int = 0
    wrong: int = 0
    infinite: int = 0

    def __add__(self, other):
        return Tally(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)))


def deviations(value, error, exact):
    """Return by how many errors each value is off, beyond rounding; NaN where the value is NaN."""
    with np.errstate(all="ignore"):
        allowed = np.where(np.isfinite(exact.value), ROUNDING * (exact.magnitude + np.abs(exact.value)), 0)
        distance = np.abs(value - exact.value) - allowed
        agrees = (distance <= 0) | (value == exact.value)
        off = np.where((error > 0) & np.isfinite(distance), distance / error, np.inf)
    return np.where(np.isnan(value), np.nan, np.where(agrees, 0, off))


class Comparison:
    """The findings on one run. A run that failed a check makes no claims, but its estimates still need counterparts."""

    def __init__(self, passed):
        self.passed = passed
        self.tallies = defaultdict(Tally)
        self.failures = []  # Pairs of a name and a message.

    def fail(self, name, message):
        self.failures.append((name, message))

    def claim(self, name, holds, message):
        if self.passed and not holds:
            self.fail(name, message)

    def same(self, name, value, exact):
        """Check a value that has no error."""
        if not np.all(deviations(value, 0.0, exact) == 0):
            self.fail(name, f"is {np.asarray(value).tolist()}, but exactly {np.asarray(exact.value).tolist()}")

    def estimates(self, found, answers):
        """Hold each (value, error) in `found` against the answer of the same name."""
        for name, (value, error) in found.items():
            if name not in answers:
                self.fail(name, "has no exact counterpart; add one to scripts/validation")
            elif self.passed:
                self.estimate(name, np.asarray(value, float), np.asarray(error, float), answers[name])

    def estimate(self, name, value, error, exact):
        off = deviations(value, error, exact)
        known = off[~np.isnan(off)]
        tally = Tally(
            compared=known.size,
            nan=off.size - known.size,
            squares=float(np.sum(known[known < WRONG] ** 2)),
            far=int(np.sum(known >= FAR)),
            wrong=int(np.sum(known >= WRONG)),
            infinite=int(np.isinf(known).sum()),
        )
        self.tallies[name] += tally
        if tally.wrong:
            value, error, right = np.broadcast_arrays(value, error, exact.value)
            # Of those that are infinitely far off, show the one that differs most.
            distance = np.nan_to_num(np.abs(value - right), nan=np.inf)
            worst = np.unravel_index(np.where(off == np.nanmax(off), distance, -1).argmax(), off.shape)
            found = f"{list(map(int, worst))} is {value[worst]:.16g} +- {error[worst]:.3g}"
            truth = "must be NaN" if np.isnan(right[worst]) else f"exactly {right[worst]:.16g}"
            count = f"{tally.wrong} of {tally.compared} are over {WRONG}"
            self.fail(name, f"{found}, but {truth}: {off[worst]:.3g} errors off ({count})")


def stored_estimates(result):
    """Return (value, error) of every dataset that has an error."""
    return {name: (result[name], result[f"{name}_error"]) for name in result if f"{name}_error" in result}


def curve_estimates(result, temperatures):
    return {f"thermodynamics()/{name}": pair for name, pair in result.thermodynamics(temperatures).items()}


def prefixed(group, answers):
    return {f"{group}/{name}": answer for name, answer in answers.items()}


def check_best(comparison, result, exact):
    if "best/state" not in result:
        comparison.claim("best/state", False, "is missing")
        return
    energies = result["best/energy"]
    states = result["best/state"] if np.ndim(energies) else [result["best/state"]]
    for sample, (energy, state) in enumerate(zip(np.atleast_1d(energies), states, strict=True)):
        comparison.same("best/energy", energy, exact.energy_of(state, sample))
