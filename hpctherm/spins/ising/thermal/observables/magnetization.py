"""The magnetisation, the susceptibility and Binder's (1981) ratio. In a field they are connected."""

from typing import NamedTuple

import numpy as np

from hpctherm.analysis import order
from hpctherm.analysis.mixing import is_conserved
from hpctherm.analysis.unseen import binder_error
from hpctherm.core.entries import Entries, reason
from hpctherm.methods.tempering.estimates.averages import Measured, kept_replicates
from hpctherm.methods.tempering.estimates.estimator import Estimator
from hpctherm.methods.tempering.estimates.record import Record, Watched
from hpctherm.methods.tempering.family import Observable
from hpctherm.methods.tempering.rows import Row
from hpctherm.simd import binding
from hpctherm.simd.vector import absolute
from hpctherm.spins.ising.family import SpinFamily
from hpctherm.spins.ising.thermal.estimates import TOO_FROZEN
from hpctherm.spins.ising.thermal.probes import Probe, record, spin_sum
from hpctherm.spins.ising.thermal.store import ThermalSpinStore

M, SIZE, SQUARE, FOURTH, CUBE = (
    "magnetization",
    "magnetization_abs",
    "magnetization2",
    "magnetization4",
    "magnetization3",
)
ROWS = (
    Row(M, in_series=True),
    Row(SIZE, from_series=(M, np.abs)),
    Row(SQUARE, from_series=(M, np.square)),
    Row(FOURTH, from_series=(SQUARE, np.square)),
)
ROW_IN_FIELD = Row(CUBE, from_series=(M, lambda total: total * total * total))
NEGLIGIBLE = 1e-3  # A difference between copies, for each spin.
STRETCHES = 32  # Of the series, from whose means the check on the copies takes its errors.


class MagnetizationProbe(NamedTuple):
    spins: Probe


@binding.run.register(MagnetizationProbe)
def measure(probe: MagnetizationProbe, first: int, second: int) -> None:
    spins = probe.spins
    for word in range(len(spins.words)):
        total = spin_sum(spins, spins.words[word])
        square = total * total
        record(spins, 0, word, total)
        record(spins, 1, word, absolute(total))
        record(spins, 2, word, square)
        record(spins, 3, word, square * square)
        if len(spins.values) > 4:
            record(spins, 4, word, square * total)


def second_moment(estimator: Estimator, has_field: bool) -> Measured:
    found = estimator.measure(order.variance, M, SQUARE) if has_field else estimator.mean(SQUARE)
    return found.widened(estimator.unseen["second_moment"])


class Magnetization(Observable):
    def __init__(self, spins: SpinFamily) -> None:
        self.has_field = spins.has_field
        self.size = spins.size
        self.rows = (*ROWS, ROW_IN_FIELD) if self.has_field else ROWS

    def probe(self, store: ThermalSpinStore, values: np.ndarray) -> MagnetizationProbe:
        return MagnetizationProbe(store.probe(values))

    def estimates(self, estimator: Estimator) -> Entries:
        unseen = estimator.unseen
        entries = estimator.entries(SIZE, "<|M|>, with M = sum s", estimator.mean(SIZE).widened(unseen[SIZE]))
        if self.has_field:  # Without one it is zero, however long the replicas take to turn over.
            entries |= estimator.entries(M, "<M>", estimator.mean(M).widened(unseen[M]))
        mean, shown = (M, "<M>") if self.has_field else (SIZE, "<|M|>")
        found = estimator.measure(lambda *means: order.susceptibility(estimator.beta, *means), mean, SQUARE)
        found = found.widened(unseen["susceptibility"])
        entries |= estimator.entries("susceptibility", f"beta (<M^2> - {shown}^2)", found)
        return entries | self.binder(estimator)

    def binder(self, estimator: Estimator) -> Entries:
        second = second_moment(estimator, self.has_field)
        if self.has_field:
            description = "1 - <dM^4> / (3 <dM^2>^2), with dM = M - <M>"
            found = estimator.measure(order.connected_binder, M, SQUARE, CUBE, FOURTH)
            if estimator.why_missing(CUBE):
                return estimator.entries("binder", description, found, CUBE)
            found = found.widened(order.CANCELLATION * estimator.record.mean(FOURTH) / second.value**2)
        else:
            description = "1 - <M^4> / (3 <M^2>^2)"
            found = estimator.measure(order.binder, SQUARE, FOURTH)
        error = binder_error(found.value, found.error, second.value, second.error, estimator.unseen)
        entries = estimator.entries("binder", description, Measured(found.replicates, error))
        if estimator.record.samples == 1:
            entries |= kept_replicates("binder", description, found.replicates[..., 0], error[:, 0])
        return entries | reason("binder", TOO_FROZEN) if np.isnan(error).any() else entries

    def stuck(self, record: Record) -> np.ndarray:
        """Copies that trade Houdayer clusters seem to turn over, even if no spin ever flips."""
        return is_conserved(record.series_of(M)) if self.has_field else super().stuck(record)

    def alike(self, record: Record) -> list[tuple[np.ndarray, Watched]]:
        """In a field, copies may be stuck in different directions at much the same energy."""
        if not self.has_field:
            return []
        series = record.series_of(M)
        stretches = np.array_split(series.mean(axis=2), min(series.shape[-1], STRETCHES), axis=-1)
        course = np.array([stretch.mean(axis=-1) for stretch in stretches])
        return [(series.mean(axis=-1), Watched(course, np.array(NEGLIGIBLE * self.size)))]


def observable(spins: SpinFamily, copies: int) -> Observable:
    return Magnetization(spins)
