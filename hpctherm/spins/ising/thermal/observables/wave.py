"""The longest waves of the order parameter on a lattice, and its correlation length.

A glass in a field is left to `replicon.py`.
"""

from typing import NamedTuple

import numpy as np

from hpctherm.core.entries import Entries
from hpctherm.methods.tempering.estimates.estimator import Estimator
from hpctherm.methods.tempering.estimates.pool import Pool
from hpctherm.methods.tempering.family import Observable
from hpctherm.methods.tempering.rows import Row
from hpctherm.simd import binding
from hpctherm.simd.vector import Vector
from hpctherm.spins.ising.family import SpinFamily
from hpctherm.spins.ising.thermal.estimates import as_power, formed, length_entries, sites_in, wave_entries
from hpctherm.spins.ising.thermal.probes import (
    TILE,
    Probe,
    differing,
    fill_tile,
    marks,
    per_site,
    pointing_up,
    record,
    recorded,
)
from hpctherm.spins.ising.thermal.store import ThermalSpinStore
from hpctherm.spins.ising.thermal.waves import Waves, for_probe, longest_waves, make_waves, project, projected


class WaveProbe(NamedTuple):
    spins: Probe
    waves: Waves
    of_overlap: bool


@marks.register(WaveProbe)
def wave_marks(owner: WaveProbe, word: int, site: int, variant: int) -> Vector:
    return differing(owner, word, site, variant) if owner.of_overlap else pointing_up(owner, word, site, variant)


@binding.run.register(WaveProbe)
def measure(probe: WaveProbe, first: int, second: int) -> None:
    """Record the mean of |f|^2 over the waves, and perhaps both parts of each, with f = sum_x w_x s_x exp(ikx) / N."""
    spins, waves = probe.spins, probe.waves
    count = len(waves.all_down)
    for lead in range(0, len(spins.leads), TILE):
        words = fill_tile(probe, lead, 0)
        for wave in range(count):
            project(spins, waves, wave, words)
            for index in range(words):
                word = spins.leads[lead + index]
                real, imaginary = projected(waves, index)
                real, imaginary = per_site(spins, real), per_site(spins, imaginary)
                share = (real * real + imaginary * imaginary) * (1.0 / count)
                record(spins, 0, word, recorded(spins, 0, word) + share if wave else share)
                if len(spins.values) > 1:
                    record(spins, 1 + 2 * wave, word, real)
                    record(spins, 2 + 2 * wave, word, imaginary)


class Wave(Observable):
    def __init__(self, spins: SpinFamily, vectors: list[np.ndarray]) -> None:
        self.spins = spins
        self.waves = make_waves(spins.model, spins.graph, vectors, spins.order.amplitudes)
        self.of_overlap = spins.order.kind == "overlap"
        self.copies = 2 if self.of_overlap else 1
        self.names = ["wave"]
        if spins.has_field:  # It gives each wave a mean, which a connected correlation takes out.
            self.names += [f"wave_{part}_{wave}" for wave in range(len(vectors)) for part in ("real", "imaginary")]
        self.rows = tuple(Row(name, self.copies, is_costly=True, in_series=True) for name in self.names)

    def probe(self, store: ThermalSpinStore, values: np.ndarray) -> WaveProbe:
        spins = store.probe(values, self.copies)
        return WaveProbe(spins, for_probe(self.waves, spins), self.of_overlap)

    @property
    def source(self) -> str:
        if self.of_overlap:
            return "overlap"
        return (
            "order parameter" if self.spins.order.has_own_weights else "spins"
        ) + ", connected" * self.spins.has_field

    def estimates(self, estimator: Estimator) -> Entries:
        spins, unit = self.spins, self.spins.order.largest_weight**2
        scaled = formed(estimator, spins, "wave_power").times(1 / unit)
        wave = as_power(estimator, scaled, "wave", sites_in(estimator, spins)).times(unit)
        return wave_entries(estimator, self.source, max(spins.model.shape), wave, *self.names)

    def averages(self, pool: Pool) -> Entries:
        uniform = pool["overlap2" if self.of_overlap else "order2"]
        return length_entries(pool, self.source, max(self.spins.model.shape), uniform)


def observable(spins: SpinFamily, copies: int) -> Observable | None:
    vectors = longest_waves(spins.model.shape, spins.order.wave_vector)
    is_measurable = spins.order.kind != "overlap" or (copies > 1 and not spins.has_field)
    return Wave(spins, vectors) if vectors and is_measurable else None
