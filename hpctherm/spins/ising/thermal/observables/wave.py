"""The longest wave of a lattice, and the correlation length. A ferromagnet orders in its spins, a glass in its overlap.

A glass in a field is left to `replicon.py`.
"""

from typing import NamedTuple

import numpy as np

from hpctherm.core.entries import Entries
from hpctherm.methods.tempering.estimates.estimator import Estimator
from hpctherm.methods.tempering.family import Observable
from hpctherm.methods.tempering.rows import Row
from hpctherm.simd import binding
from hpctherm.simd.vector import full
from hpctherm.spins.ising.family import SpinFamily
from hpctherm.spins.ising.thermal.estimates import length_entries, power
from hpctherm.spins.ising.thermal.observables.magnetization import second_moment
from hpctherm.spins.ising.thermal.observables.overlap import overlap_moment
from hpctherm.spins.ising.thermal.probes import Probe, Waves, longest_waves, per_axis, record, wave_sum
from hpctherm.spins.ising.thermal.store import ThermalSpinStore
from hpctherm.spins.ising.words import difference

MEAN = "wave_real", "wave_imaginary"  # A field gives the wave a mean, which a connected correlation takes out.


class WaveProbe(NamedTuple):
    spins: Probe
    waves: Waves
    of_overlap: bool


@binding.run.register(WaveProbe)
def measure(probe: WaveProbe, first: int, second: int) -> None:
    """Record |w|^2 and perhaps the two parts of w = sum_x s_x exp(ikx) / N, each averaged over the axes."""
    spins, waves, sites = probe.spins, probe.waves, float(probe.spins.sites)
    for word in range(len(spins.words)):
        if not spins.leads[word]:
            continue
        if probe.of_overlap:
            difference(spins.words, word, spins.copy_offset, spins.differ)
        row = spins.differ if probe.of_overlap else spins.words[word]
        square = real_sum = imaginary_sum = full(0, np.float32, 64)
        for axis in range(len(waves.planes)):
            real, imaginary = wave_sum(spins, waves, axis, row)
            square += real * real + imaginary * imaginary
            real_sum += real
            imaginary_sum += imaginary
        record(spins, 0, word, per_axis(waves, square, sites**2))
        if len(spins.values) > 1:
            record(spins, 1, word, per_axis(waves, real_sum, sites))
            record(spins, 2, word, per_axis(waves, imaginary_sum, sites))


class SpinWave(Observable):
    def __init__(self, spins: SpinFamily, waves: Waves) -> None:
        self.spins = spins
        self.waves = waves
        self.names = ("wave", *MEAN) if spins.has_field else ("wave",)
        self.rows = tuple(Row(name, is_costly=True) for name in self.names)

    def probe(self, store: ThermalSpinStore, values: np.ndarray) -> WaveProbe:
        return WaveProbe(store.probe(values), self.waves, of_overlap=False)

    def estimates(self, estimator: Estimator) -> Entries:
        uniform = second_moment(estimator, self.spins.has_field).times(self.spins.size**-2.0)
        if self.spins.has_field:
            source = "spins, connected"
            wave = power(estimator, "wave", lambda square, real, imaginary: square - real**2 - imaginary**2, *MEAN)
        else:
            source = "spins"
            wave = power(estimator, "wave")
        return length_entries(estimator, source, self.waves.side, uniform, wave, *self.names)


class OverlapWave(Observable):
    rows = (Row("wave", copies=2, is_costly=True),)

    def __init__(self, waves: Waves) -> None:
        self.waves = waves

    def probe(self, store: ThermalSpinStore, values: np.ndarray) -> WaveProbe:
        return WaveProbe(store.probe(values, copies=2), self.waves, of_overlap=True)

    def estimates(self, estimator: Estimator) -> Entries:
        uniform, wave = overlap_moment(estimator, "overlap2"), power(estimator, "wave")
        return length_entries(estimator, "overlap", self.waves.side, uniform, wave, "wave")


def observable(spins: SpinFamily, copies: int) -> Observable | None:
    waves = longest_waves(spins.graph, spins.model.shape)
    if not waves.side:
        return None
    if spins.is_ferro:
        return SpinWave(spins, waves)
    return OverlapWave(waves) if copies > 1 and not spins.has_field else None
