"""The connected correlations of the overlap, which mark a glass in a field (de Almeida and Thouless, 1978).

Four copies a, b, c, d give f = (s_a - s_b)(s_c - s_d) / 2, with <f_i f_j> = (<s_i s_j> - <s_i><s_j>)^2.
"""

from typing import NamedTuple

import numpy as np

from hpctherm.analysis import order
from hpctherm.core.entries import Entries
from hpctherm.methods.tempering.estimates.averages import Measured
from hpctherm.methods.tempering.estimates.estimator import Estimator
from hpctherm.methods.tempering.family import Observable
from hpctherm.methods.tempering.rows import Row
from hpctherm.simd import binding
from hpctherm.simd.jit import inline
from hpctherm.simd.vector import aligned, full, load, put
from hpctherm.spins.ising.family import SpinFamily
from hpctherm.spins.ising.thermal.estimates import length_entries, power
from hpctherm.spins.ising.thermal.probes import (
    Probe,
    Waves,
    later_copy,
    longest_waves,
    per_axis,
    record,
    spin_sum,
    wave_sum,
)
from hpctherm.spins.ising.thermal.store import ThermalSpinStore


class RepliconProbe(NamedTuple):
    spins: Probe
    waves: Waves
    signs: np.ndarray  # [where f is positive, where it is negative][site]


@inline
def mark_signs(spins: Probe, word: int, signs: np.ndarray) -> None:
    for site in range(0, spins.words.shape[1], 16):
        a, c = load(spins.words[word], site, 16), later_copy(spins, word, 2, site)
        both_differ = (a ^ later_copy(spins, word, 1, site)) & (c ^ later_copy(spins, word, 3, site))
        put(signs[0], site, both_differ & ~(a ^ c))
        put(signs[1], site, both_differ & (a ^ c))


@binding.run.register(RepliconProbe)
def measure(probe: RepliconProbe, first: int, second: int) -> None:
    """Record |sum_x f_x exp(ikx)|^2 / N^2 at k = 0, and for the longest wave."""
    spins, waves, signs = probe.spins, probe.waves, probe.signs
    norm = float(spins.sites) ** 2
    for word in range(len(spins.words)):
        if not spins.leads[word]:
            continue
        mark_signs(spins, word, signs)
        # Read as spins, the two rows differ by f. Loops over the two keep the compiled code short.
        uniform, square = full(0, np.float64, 64), full(0, np.float32, 64)
        for sign in range(2):
            uniform = spin_sum(spins, signs[sign]) - uniform
        for axis in range(len(waves.planes)):
            real = imaginary = full(0, np.float32, 64)
            for sign in range(2):
                parts = wave_sum(spins, waves, axis, signs[sign])
                real, imaginary = parts[0] - real, parts[1] - imaginary
            square += real * real + imaginary * imaginary
        record(spins, 0, word, uniform * uniform * (1.0 / norm))
        record(spins, 1, word, per_axis(waves, square, norm))


def replicon_power(estimator: Estimator, row: str) -> Measured:
    """Its terms need two copies to leave the usual state at once. The overlap, which needs one, tells how often."""
    found, overlap = power(estimator, row), estimator.mean("overlap")
    spread = np.sqrt(order.variance(overlap.value, estimator.record.mean("overlap2")))
    return found._replace(error=np.maximum(found.error, spread * overlap.error))


class Replicon(Observable):
    rows = Row("replicon", copies=4, is_costly=True), Row("replicon_wave", copies=4, is_costly=True)

    def __init__(self, spins: SpinFamily) -> None:
        self.size = spins.size
        self.waves = longest_waves(spins.graph, None if spins.is_ferro else spins.model.shape)

    def probe(self, store: ThermalSpinStore, values: np.ndarray) -> RepliconProbe:
        return RepliconProbe(store.probe(values, copies=4), self.waves, aligned((2, store.graph.padded), np.uint64))

    def estimates(self, estimator: Estimator) -> Entries:
        uniform = replicon_power(estimator, "replicon")
        description = "sum_ij (<s_i s_j> - <s_i><s_j>)^2 / N"
        entries = estimator.entries("spin_glass_susceptibility", description, uniform.times(self.size), "replicon")
        if self.waves.side:
            wave = replicon_power(estimator, "replicon_wave")
            entries |= length_entries(estimator, "overlap, connected", self.waves.side, uniform, wave, "replicon_wave")
        return entries


def observable(spins: SpinFamily, copies: int) -> Observable | None:
    """With two or three copies nothing is measured, and the output says why."""
    return Replicon(spins) if spins.has_field and copies > 1 else None
