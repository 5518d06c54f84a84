"""The means of a user's own observables, of whose size and smoothness nothing is known."""

import numpy as np

from hpctherm.analysis.unseen import MISSED
from hpctherm.core.entries import Entries
from hpctherm.methods.tempering.estimates.estimator import Estimator
from hpctherm.methods.tempering.estimates.record import Record, Watched
from hpctherm.methods.tempering.family import Observable

NEGLIGIBLE = 1e-6  # A relative drift.


class UserMeans(Observable):
    def estimates(self, estimator: Estimator) -> Entries:
        entries: Entries = {}
        for name, *_ in self.rows:
            found, count = estimator.mean(name), estimator.record.count(name)
            # An observable that stood still on a rung may yet jump by as much as it differs between the rungs.
            jump = np.ptp(found.value) + found.error.max() * np.sqrt(count) or np.abs(found.value).max() or 1.0
            event = np.where(is_lumpy(estimator.record.bin_means(name)), jump, np.abs(found.value))
            entries |= estimator.entries(
                name, f"<{name}>, of the user's observables", found.widened(MISSED * event / estimator.chances(name))
            )
        return entries

    def steady(self, record: Record) -> list[Watched]:
        courses = [record.bin_means(row.name) for row in self.rows if record.counts(row.name).min()]
        return [Watched(means, NEGLIGIBLE * np.abs(means[-1])) for means in courses]


def is_lumpy(bin_means: np.ndarray) -> np.ndarray:
    """Return the rungs on which two time bins have the very same mean, as no smooth observable's would."""
    means = np.sort(bin_means, axis=0)
    return np.any(np.diff(means, axis=0) <= 1e-12 * np.abs(means[1:]), axis=0)
