"""What is measured of a general system: its own observables, and the excursions that weigh its excluded volume."""

from typing import Any, NamedTuple

import numpy as np

from hpctherm.analysis.jackknife import Estimate
from hpctherm.analysis.unseen import MISSED
from hpctherm.core.entries import Entries
from hpctherm.methods.tempering.estimates.averages import measure
from hpctherm.methods.tempering.estimates.estimator import Estimator
from hpctherm.methods.tempering.estimates.record import Record, Watched
from hpctherm.methods.tempering.family import Observable
from hpctherm.methods.tempering.rows import Row
from hpctherm.simd import binding
from hpctherm.systems import excursions
from hpctherm.systems.contract import Functions
from hpctherm.systems.excluded import UNCOUNTED, is_counted, log_allowed_share
from hpctherm.systems.family import SystemStore
from hpctherm.systems.walkers import take_observables

NEGLIGIBLE = 1e-6  # A relative drift.


class OwnProbe(NamedTuple):
    functions: Functions
    states: np.ndarray
    observed: np.ndarray
    culprit: np.ndarray
    values: np.ndarray


@binding.run.register(OwnProbe)
def measure_own(probe: OwnProbe, first: int, second: int) -> None:
    for slot in range(len(probe.states)):
        take_observables(probe.functions, probe.states[slot], probe.observed, probe.culprit)
        for row in range(len(probe.observed)):
            probe.values[row, slot] = probe.observed[row]


class OwnObservables(Observable):
    """Those that the system's `observables` function returns."""

    def __init__(self, names: list[str]) -> None:
        self.rows = tuple(Row(name, in_series=True) for name in names)

    def probe(self, store: SystemStore, values: np.ndarray) -> OwnProbe:
        walkers = store.data
        return OwnProbe(walkers.functions, walkers.states, walkers.observed, walkers.proposal, values)

    def estimates(self, estimator: Estimator) -> Entries:
        entries: Entries = {}
        count = estimator.record.count("energy")
        for name, *_ in self.rows:
            found = estimator.mean(name)
            # An observable that stood still on a rung may yet jump by as much as it differs between the rungs.
            jump = np.ptp(found.value) + found.error.max() * np.sqrt(count) or np.abs(found.value).max() or 1.0
            event = np.where(is_lumpy(estimator.record.bin_means(name)), jump, np.abs(found.value))
            entries |= estimator.entries(
                name, f"<{name}>, of the system's observables", found.widened(MISSED * event / count)
            )
        return entries

    def steady(self, record: Record) -> list[Watched]:
        courses = [record.bin_means(row.name) for row in self.rows]
        return [Watched(means, NEGLIGIBLE * np.abs(means[-1])) for means in courses]


def is_lumpy(bin_means: np.ndarray) -> np.ndarray:
    """Return the rungs on which two time bins have the very same mean, as no smooth observable's would."""
    means = np.sort(bin_means, axis=0)
    return np.any(np.diff(means, axis=0) <= 1e-12 * np.abs(means[1:]), axis=0)


class ExcursionProbe(NamedTuple):
    counts: np.ndarray
    values: np.ndarray


@binding.run.register(ExcursionProbe)
def copy_counts(probe: ExcursionProbe, first: int, second: int) -> None:
    for slot in range(len(probe.counts)):
        for row in range(len(probe.values)):
            probe.values[row, slot] = probe.counts[slot, 0, row]


class ExcursionCounts(Observable):
    rows = tuple(map(Row, excursions.COUNTS))

    def probe(self, store: Any, values: np.ndarray) -> ExcursionProbe:
        return ExcursionProbe(store.data.excursion_counts, values)

    def log_allowed_share(self, record: Record) -> Estimate | str:
        started, steps, lost = excursions.COUNTS
        at_zero = np.arange(record.grid.rungs) % len(record.grid.scales)
        found = measure(record, log_allowed_share, started, steps).widened(MISSED / record.sums(started).sum(axis=0))
        if not is_counted(record.mean(lost), found.error[at_zero]):
            return UNCOUNTED
        return Estimate(found.replicates[:, at_zero], found.error[at_zero])
