"""The magnetisation, the susceptibility and Binder's (1981) ratio. In a field they are connected."""

from typing import NamedTuple

import numpy as np

from hpctherm.analysis.mixing import is_conserved
from hpctherm.core.entries import Entries, Entry
from hpctherm.methods.tempering.estimates.estimator import Estimator
from hpctherm.methods.tempering.estimates.record import Record, Watched
from hpctherm.methods.tempering.family import Observable
from hpctherm.methods.tempering.rows import Row
from hpctherm.simd import binding
from hpctherm.simd.vector import absolute
from hpctherm.spins.ising.family import SpinFamily
from hpctherm.spins.ising.order import order_entries
from hpctherm.spins.ising.thermal.estimates import sites_in
from hpctherm.spins.ising.thermal.moments import Moments, directions_alike
from hpctherm.spins.ising.thermal.probes import Probe, record, spin_sum
from hpctherm.spins.ising.thermal.store import ThermalSpinStore

M, SIZE, SQUARE, FOURTH, CUBE = (
    "magnetization",
    "magnetization_abs",
    "magnetization2",
    "magnetization4",
    "magnetization3",
)
ROWS = Row(M, in_series=True), Row(SIZE), Row(SQUARE), Row(FOURTH)
ROW_IN_FIELD = Row(CUBE)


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


class Magnetization(Observable):
    def __init__(self, spins: SpinFamily) -> None:
        self.spins = spins
        self.rows = (*ROWS, ROW_IN_FIELD) if spins.has_field else ROWS

    def probe(self, store: ThermalSpinStore, values: np.ndarray) -> MagnetizationProbe:
        return MagnetizationProbe(store.probe(values))

    def estimates(self, estimator: Estimator) -> Entries:
        spins, moments = self.spins, Moments(estimator, self.spins, is_weighted=False)
        entries = moments.entries()
        if spins.has_field:  # Without one it is zero, however long the replicas take to turn over.
            entries |= estimator.entries(M, "<M>", estimator.mean(M).widened(estimator.unseen[M]))
        if spins.traits.has_vacancies and spins.model.samples > 1:
            entries["samples/sites"] = Entry(sites_in(estimator, spins), "the number of occupied sites", ("sample",))
        if not spins.order.has_own_weights:
            entries |= moments.disconnected_entries()
        if spins.order.kind == "uniform":
            entries |= moments.power_entries() | order_entries("uniform", "binder", "order2")
        elif spins.order.kind == "overlap":  # It is said here, since one copy has no overlap to say it.
            entries |= order_entries("overlap", "overlap_binder", "replicon" if spins.has_field else "overlap2")
        return entries

    def stuck(self, record: Record) -> np.ndarray:
        """Copies that trade Houdayer clusters seem to turn over, even if no spin ever flips."""
        return is_conserved(record.series_of(M)) if self.spins.has_field else super().stuck(record)

    def alike(self, record: Record) -> list[tuple[np.ndarray, Watched]]:
        return [directions_alike(record, M, self.spins.size)] if self.spins.has_field else []


def observable(spins: SpinFamily, copies: int) -> Observable:
    return Magnetization(spins)
