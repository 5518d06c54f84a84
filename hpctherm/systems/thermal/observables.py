"""What is measured of a general system: its own observables, and the excursions that weigh its excluded volume."""

from typing import Any, NamedTuple

import numpy as np

from hpctherm.analysis.jackknife import Estimate
from hpctherm.analysis.unseen import MISSED
from hpctherm.methods.tempering.estimates.averages import measure
from hpctherm.methods.tempering.estimates.record import Record
from hpctherm.methods.tempering.family import Observable
from hpctherm.methods.tempering.rows import Row
from hpctherm.methods.tempering.user_means import UserMeans
from hpctherm.simd import binding
from hpctherm.systems import excursions
from hpctherm.systems.contract import Functions
from hpctherm.systems.excluded import UNCOUNTED, is_counted, log_allowed_share
from hpctherm.systems.family import SystemStore
from hpctherm.systems.walkers import take_observables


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


class OwnObservables(UserMeans):
    """Those that the system's `observables` function returns."""

    def __init__(self, names: list[str]) -> None:
        self.rows = tuple(Row(name, in_series=True) for name in names)

    def probe(self, store: SystemStore, values: np.ndarray) -> OwnProbe:
        walkers = store.data
        return OwnProbe(walkers.functions, walkers.states, walkers.observed, walkers.proposal, values)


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
