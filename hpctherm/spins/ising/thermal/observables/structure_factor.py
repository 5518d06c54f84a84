"""The structure factor S(k) = <|sum_x s_x exp(2 pi i k.x)|^2> / N, along a path of wave vectors."""

import itertools
from typing import NamedTuple

import numpy as np

from hpctherm.core.entries import Entries, Entry
from hpctherm.errors import InputError, require_memory
from hpctherm.methods.tempering.estimates.averages import contribution
from hpctherm.methods.tempering.estimates.estimator import Estimator
from hpctherm.methods.tempering.estimates.pool import Pool
from hpctherm.methods.tempering.family import Observable
from hpctherm.methods.tempering.rows import Row
from hpctherm.simd import binding
from hpctherm.spins.ising.family import SpinFamily
from hpctherm.spins.ising.order import require_wave_vector
from hpctherm.spins.ising.thermal.estimates import as_power, sites_in
from hpctherm.spins.ising.thermal.probes import TILE, Probe, fill_tile, per_site, record
from hpctherm.spins.ising.thermal.store import ThermalSpinStore
from hpctherm.spins.ising.thermal.waves import Waves, for_probe, make_waves, project, projected

DESCRIPTION = "S(k) = <|sum s exp(2 pi i k.x)|^2> / N"
MOST_POINTS = 256
NEARLY_WHOLE = 1e-3  # Of the step between wave vectors that fit the lattice. So 0.33333 may stand for a third.
SITE_BYTES = 12  # For each point, while its sites are sorted into classes.


class PathProbe(NamedTuple):
    spins: Probe
    waves: Waves


@binding.run.register(PathProbe)
def measure(probe: PathProbe, first: int, second: int) -> None:
    spins = probe.spins
    for lead in range(0, len(spins.leads), TILE):
        words = fill_tile(probe, lead, 0)
        for wave in range(len(spins.values)):
            project(spins, probe.waves, wave, words)
            for index in range(words):
                real, imaginary = projected(probe.waves, index)
                record(spins, wave, spins.leads[lead + index], per_site(spins, real * real + imaginary * imaginary))


def steps_along(leg: np.ndarray) -> int:
    """Take a leg in units of the finest wave vectors that fit the lattice, and stop at each of those if it can."""
    whole = np.rint(leg).astype(int)
    return int(np.gcd.reduce(whole)) if np.allclose(leg, whole, 0, NEARLY_WHOLE) else max(np.abs(whole).max(), 1)


def path_through(corners: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return [point][axis]. Legs that would make too many points take wider steps."""
    steps = np.array([steps_along(leg * shape) for leg in np.diff(corners, axis=0)], int)
    if len(corners) > MOST_POINTS:
        raise InputError(f"measure.path has {len(corners):,} corners; the limit is {MOST_POINTS}")
    stride = next(each for each in itertools.count(1) if np.sum(-(-steps // each)) < MOST_POINTS)
    legs = zip(corners[:-1], corners[1:], steps, strict=True)
    points = [np.linspace(start, end, count, endpoint=False)[::stride] for start, end, count in legs]
    return np.concatenate([*points, corners[-1:]])


class StructureFactor(Observable):
    def __init__(self, spins: SpinFamily, corners: tuple[tuple[float, ...], ...]) -> None:
        self.spins, model = spins, spins.model
        for corner in corners:
            require_wave_vector(model, corner, "measure.path")
        self.points = path_through(np.array(corners), model.shape)
        require_memory(SITE_BYTES * len(self.points) * model.size, f"the {len(self.points)} points of measure.path")
        self.waves = make_waves(model, spins.graph, list(self.points), None)
        names = (f"structure_factor_{point}" for point in range(len(self.points)))
        self.rows = tuple(Row(name, is_costly=True, in_series=True) for name in names)

    def probe(self, store: ThermalSpinStore, values: np.ndarray) -> PathProbe:
        spins = store.probe(values)
        return PathProbe(spins, for_probe(self.waves, spins))

    def estimates(self, estimator: Estimator) -> Entries:
        sites, entries = sites_in(estimator, self.spins), {}
        for row in self.rows:
            found = as_power(estimator, estimator.mean(row.name).times(1 / sites), row.name, sites).times(sites)
            entries[f"path/{row.name}"] = contribution(estimator.record, DESCRIPTION, found)
        return entries

    def averages(self, pool: Pool) -> Entries:
        by_point = [
            pool[f"path/{row.name}"].entries("structure_factor", DESCRIPTION, "structure_factor/value")
            for row in self.rows
        ]
        entries = {"structure_factor/wave_vector": Entry(self.points, "k, along the path", ("point", "axis"))}
        for name, (_, text, axes) in by_point[0].items():
            stacked = np.stack([each[name].values for each in by_point], axis=-1)
            entries[name] = Entry(stacked, text, (*axes, "point"))
        return entries


def observable(spins: SpinFamily, copies: int) -> Observable | None:
    return StructureFactor(spins, spins.measure.path) if spins.measure.path else None
