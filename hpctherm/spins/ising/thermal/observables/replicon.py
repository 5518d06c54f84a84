"""The connected correlations of the overlap, which mark a glass in a field (de Almeida and Thouless, 1978).

Four copies a, b, c, d give f = (s_a - s_b)(s_c - s_d) / 2, with <f_i f_j> = (<s_i s_j> - <s_i><s_j>)^2.
"""

from typing import NamedTuple

import numpy as np

from hpctherm.analysis import order
from hpctherm.core.entries import Entries
from hpctherm.methods.tempering.estimates.averages import Measured
from hpctherm.methods.tempering.estimates.estimator import Estimator
from hpctherm.methods.tempering.estimates.pool import Pool
from hpctherm.methods.tempering.family import Observable
from hpctherm.methods.tempering.rows import Row
from hpctherm.simd import binding
from hpctherm.simd.vector import Vector, aligned, full, load, put
from hpctherm.spins.ising.family import SpinFamily
from hpctherm.spins.ising.thermal.estimates import as_power, length_entries, sites_in, wave_entries
from hpctherm.spins.ising.thermal.probes import TILE, Probe, fill_tile, later_copy, marks, per_site, record
from hpctherm.spins.ising.thermal.store import ThermalSpinStore
from hpctherm.spins.ising.thermal.waves import Waves, for_probe, longest_waves, make_waves, project, projected

SOURCE = "overlap, connected"


class RepliconProbe(NamedTuple):
    spins: Probe
    waves: Waves  # The first is uniform.
    parts: np.ndarray  # [word of the tile][wave][real, imaginary][lane]


@marks.register(RepliconProbe)
def mark_sign(owner: RepliconProbe, word: int, site: int, variant: int) -> Vector:
    """Mark where f is negative, or with variant 1, where it is positive. Read as spins, the two differ by f."""
    spins = owner.spins
    a, c = load(spins.words[word], site, 16), later_copy(spins, word, 2, site)
    both_differ = (a ^ later_copy(spins, word, 1, site)) & (c ^ later_copy(spins, word, 3, site))
    return both_differ & (a ^ c ^ -variant)


@binding.run.register(RepliconProbe)
def measure(probe: RepliconProbe, first: int, second: int) -> None:
    """Record |sum_x f_x exp(ikx)|^2 / N^2 at k = 0, and its mean over the longest waves."""
    spins, waves, parts = probe.spins, probe.waves, probe.parts
    count, words = len(waves.all_down), 0
    for lead in range(0, len(spins.leads), TILE):
        parts[:] = 0
        for variant in range(2):
            words = fill_tile(probe, lead, variant)
            for wave in range(count):
                project(spins, waves, wave, words)
                for index in range(words):
                    real, imaginary = projected(waves, index)
                    held = parts[index, wave]
                    put(held, 0, real - load(held, 0, 64))
                    put(held, 64, imaginary - load(held, 64, 64))
        for index in range(words):
            uniform, squares = per_site(spins, load(parts[index], 0, 64)), full(0, np.float64, 64)
            for part in range(2, 2 * count):
                component = per_site(spins, load(parts[index], 64 * part, 64))
                squares += component * component
            record(spins, 0, spins.leads[lead + index], uniform * uniform)
            record(spins, 1, spins.leads[lead + index], squares * (1.0 / max(count - 1, 1)))


def replicon_power(estimator: Estimator, row: str, sites: np.ndarray) -> Measured:
    """Its terms need two copies to leave the usual state at once. The overlap, which needs one, tells how often."""
    found, overlap = as_power(estimator, estimator.mean(row), row, sites), estimator.mean("overlap")
    spread = np.sqrt(order.variance(overlap.value, estimator.record.mean("overlap2")))
    return found._replace(error=np.maximum(found.error, spread * overlap.error))


class Replicon(Observable):
    rows = tuple(Row(name, copies=4, is_costly=True, in_series=True) for name in ("replicon", "replicon_wave"))

    def __init__(self, spins: SpinFamily) -> None:
        self.spins, self.model = spins, spins.model
        vectors = longest_waves(spins.model.shape) if spins.order.kind == "overlap" else []
        self.waves = make_waves(spins.model, spins.graph, [np.zeros(0), *vectors], None)

    def probe(self, store: ThermalSpinStore, values: np.ndarray) -> RepliconProbe:
        spins, parts = store.probe(values, copies=4), aligned((TILE, self.waves.total, 2, 64), np.float64)
        return RepliconProbe(spins, for_probe(self.waves, spins), parts)

    def estimates(self, estimator: Estimator) -> Entries:
        sites, total = sites_in(estimator, self.spins), "sum_ij (<s_i s_j> - <s_i><s_j>)^2"
        uniform = replicon_power(estimator, "replicon", sites)
        entries = estimator.entries("spin_glass_susceptibility", f"{total} / N", uniform.times(sites), "replicon")
        entries |= estimator.entries("replicon", f"{total} / N^2", uniform, "replicon", keeps_replicates=True)
        if self.waves.total > 1:
            wave, side = replicon_power(estimator, "replicon_wave", sites), max(self.model.shape)
            entries |= wave_entries(estimator, SOURCE, side, wave, "replicon_wave")
        return entries

    def averages(self, pool: Pool) -> Entries:
        return length_entries(pool, SOURCE, max(self.model.shape), pool["replicon"]) if self.waves.total > 1 else {}


def observable(spins: SpinFamily, copies: int) -> Observable | None:
    """With two or three copies nothing is measured, and the output says why."""
    return Replicon(spins) if spins.has_field and copies > 1 else None
