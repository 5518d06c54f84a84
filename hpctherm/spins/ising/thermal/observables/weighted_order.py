"""An order parameter F = sum w s whose weights are not all one: staggered, at a wave vector, or the user's."""

from typing import NamedTuple

import numpy as np

from hpctherm.analysis.formulas import FOURTH, IMAGINARY, REAL, SQUARE
from hpctherm.core.entries import Entries, Entry
from hpctherm.methods.tempering.estimates.estimator import Estimator
from hpctherm.methods.tempering.estimates.record import Record, Watched
from hpctherm.methods.tempering.family import Observable
from hpctherm.methods.tempering.rows import Row
from hpctherm.simd import binding
from hpctherm.simd.vector import square_root
from hpctherm.spins.ising.family import SpinFamily
from hpctherm.spins.ising.order import order_entries
from hpctherm.spins.ising.thermal.moments import Moments, directions_alike
from hpctherm.spins.ising.thermal.probes import TILE, Probe, fill_tile, record
from hpctherm.spins.ising.thermal.store import ThermalSpinStore
from hpctherm.spins.ising.thermal.waves import Waves, for_probe, make_waves, project, projected

ROWS = Row(REAL, in_series=True), Row(IMAGINARY, in_series=True), Row("order_abs"), Row(SQUARE), Row(FOURTH)
# The moments about the mean need these too.
ROWS_IN_FIELD = tuple(map(Row, ("order_real2", "order_real_imaginary", "order_square_real", "order_square_imaginary")))


class OrderProbe(NamedTuple):
    spins: Probe
    waves: Waves


@binding.run.register(OrderProbe)
def measure(probe: OrderProbe, first: int, second: int) -> None:
    spins = probe.spins
    for lead in range(0, len(spins.leads), TILE):
        words = fill_tile(probe, lead, 0)
        project(spins, probe.waves, 0, words)
        for index in range(words):
            word = spins.leads[lead + index]
            real, imaginary = projected(probe.waves, index)
            square = real * real + imaginary * imaginary
            record(spins, 0, word, real)
            record(spins, 1, word, imaginary)
            record(spins, 2, word, square_root(square))
            record(spins, 3, word, square)
            record(spins, 4, word, square * square)
            if len(spins.values) > 5:
                record(spins, 5, word, real * real)
                record(spins, 6, word, real * imaginary)
                record(spins, 7, word, square * real)
                record(spins, 8, word, square * imaginary)


class WeightedOrder(Observable):
    def __init__(self, spins: SpinFamily) -> None:
        self.spins = spins
        self.rows = (*ROWS, *ROWS_IN_FIELD) if spins.has_field else ROWS
        vector = np.array(spins.order.wave_vector or ())
        self.waves = make_waves(spins.model, spins.graph, [vector], spins.order.amplitudes)

    def probe(self, store: ThermalSpinStore, values: np.ndarray) -> OrderProbe:
        spins = store.probe(values)
        return OrderProbe(spins, for_probe(self.waves, spins))

    def estimates(self, estimator: Estimator) -> Entries:
        order, moments = self.spins.order, Moments(estimator, self.spins, is_weighted=True)
        entries = moments.entries() | moments.power_entries() | moments.disconnected_entries()
        if order.amplitudes is not None:
            entries["order/weights"] = Entry(order.amplitudes, "w, but for the phase of any wave vector", ("site",))
        if order.wave_vector is not None:
            entries["order/wave_vector"] = Entry(order.wave_vector, "k, in the phase 2 pi k.x", ("axis",))
        return entries | order_entries(order.kind, "order_binder", "order2")

    def alike(self, record: Record) -> list[tuple[np.ndarray, Watched]]:
        largest = self.spins.size * self.spins.order.largest_weight
        return [directions_alike(record, REAL, largest)] if self.spins.has_field else []


def observable(spins: SpinFamily, copies: int) -> Observable | None:
    return WeightedOrder(spins) if spins.order.has_own_weights else None
