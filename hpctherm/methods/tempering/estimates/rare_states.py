"""The error that a rung owes to states which it seldom sees, judged from hotter rungs, which see them often."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hpctherm.analysis.formulas import DERIVED_ROWS
from hpctherm.methods.tempering.estimates.record import Record
from hpctherm.methods.tempering.ladder import DEAD_RATE

NEGLIGIBLE = 1e-3  # A state is left out if the whole run expects it less often than this.
BURST = 8  # About how many measurements one visit lasts, as its replica lingers on the rungs nearby.
MOST_POINTS = 2**20  # Of the series, over all the hotter rungs that are consulted. It bounds the time.


class Sightings(NamedTuple):
    """Points of the series that are rarer on a colder rung."""

    target: np.ndarray  # That rung and the sample, as one index.
    chance: np.ndarray  # The share of that rung's weight that the point stands for.
    moments: dict[str, np.ndarray]


class RareStates:
    def __init__(self, record: Record, ln_z: np.ndarray, rates: np.ndarray, samples: int) -> None:
        """`rates` are the lowest swap rates on the way to each rung. Its time is shared among so many `samples`."""
        self.record = record
        self.ln_z = ln_z
        self.count = record.count("energy")
        # Behind a wide gap a visit lasts longer: until a swap succeeds, which is offered in every other round.
        self.burst = np.maximum(2 / np.maximum(rates, DEAD_RATE / 100), BURST).ravel()
        distances = 2 ** np.arange((len(record.grid.betas) - 1).bit_length())
        affordable = max(MOST_POINTS // max(record.series[:, 0, ..., 0].size * samples, 1), 1)
        if affordable < len(distances):
            distances = distances[(2 * np.arange(affordable) + 1) * len(distances) // (2 * affordable)]
        self.sightings = [self.sight(distance) for distance in distances.tolist()]

    def sight(self, distance: int) -> Sightings:
        record, step = self.record, distance * len(self.record.grid.scales)
        series = record.series[:-step].reshape(record.grid.rungs - step, record.samples, -1, record.series.shape[-1])
        gap = (record.grid.beta[step:] - record.grid.beta[:-step])[:, None]
        offset = self.ln_z[:-step] - self.ln_z[step:] - gap * record.reference[:-step]
        log_weights = offset[..., None] - gap[..., None] * series[..., 0]
        chosen = (log_weights < 0) & (log_weights > np.log(NEGLIGIBLE / self.count))
        rung, sample, _ = np.nonzero(chosen)
        energy, *observed = series[chosen].T
        energy = energy + record.reference[rung, sample] - record.reference[rung + step, sample]
        moments = {"energy": energy} | dict(zip(record.dense_rows, observed, strict=True))
        for name, (sources, formula) in DERIVED_ROWS.items():
            if name in record.rows and moments.keys() >= set(sources):
                moments[name] = formula(*(moments[source] for source in sources))
        target = (rung + step) * record.samples + sample
        return Sightings(target, np.exp(log_weights[chosen]) / series.shape[2], moments)

    def error(self, formula: Callable[..., Any], names: tuple[str, ...]) -> np.ndarray:
        """Return the least error of a formula of means, as [rung][sample]."""
        variance = np.zeros(self.ln_z.size)
        if set(names) <= set(self.sightings[0].moments):
            means = [self.record.mean(name) for name in names]
            slopes = [slope(formula, means, index).ravel() for index in range(len(names))]
            for target, chance, moments in self.sightings:
                effect = sum(
                    each[target] * (moments[name] - mean.ravel()[target])
                    for name, mean, each in zip(names, means, slopes, strict=True)
                )
                weighted = chance * effect**2
                second, fourth = (np.bincount(target, each, len(variance)) for each in (weighted, weighted * effect**2))
                # Many visits scatter as independent ones would; few are far from Gaussian, and come in bursts.
                few = np.fmin(self.burst**2 * fourth / second / self.count, self.burst * second)
                variance = np.fmax(variance, (second + few) / self.count)
        return np.sqrt(variance).reshape(self.ln_z.shape)


def slope(formula: Callable[..., Any], means: list[np.ndarray], index: int) -> np.ndarray:
    """Differentiate by a step along the imaginary axis, which loses no digits (Squire and Trapp, 1998)."""
    step = 1e-30 * np.abs(means[index]) + 1e-100
    return np.imag(formula(*(mean + 1j * step * (at == index) for at, mean in enumerate(means)))) / step
