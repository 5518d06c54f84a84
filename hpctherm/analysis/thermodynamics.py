"""Canonical averages from a density of states."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from hpctherm.analysis.jackknife import Estimate, from_replicates, replicates
from hpctherm.errors import InputError

NEGLIGIBLE_EDGE = 1e-5  # The weight at a cut, relative to the peak's, that leaves averages unharmed.
DESCRIPTIONS = {
    "ln_z": "ln Z = ln sum g exp(-E / T)",
    "free_energy": "-T ln Z",
    "energy": "<E>",
    "entropy": "ln Z + <E> / T",
    "heat_capacity": "(<E^2> - <E>^2) / T^2",
}


class Spectrum(NamedTuple):
    """Arrays are [all data, then each group left out][bin]."""

    ln_g: np.ndarray
    energy: np.ndarray  # The mean within each bin,
    variance: np.ndarray  # and the variance.
    bin_width: float  # Zero for levels.
    cut_below: bool
    cut_above: bool

    def log_weights(self, temperature: float, rows: slice = slice(None)) -> np.ndarray:
        """Within a bin, <exp(-E / T)> is taken to second order."""
        return self.ln_g[rows] - self.energy[rows] / temperature + self.variance[rows] / (2 * temperature**2)

    def supports(self, temperature: float) -> bool:
        logs = self.log_weights(temperature, slice(1))[0]
        edges = [end.max() for end, cut in ((logs[:2], self.cut_below), (logs[-2:], self.cut_above)) if cut]
        return self.bin_width <= temperature and all(edge - logs.max() < np.log(NEGLIGIBLE_EDGE) for edge in edges)

    def at(self, temperature: float) -> list[np.ndarray]:
        if not self.supports(temperature):
            return [np.full(len(self.ln_g), np.nan)] * len(DESCRIPTIONS)
        logs = self.log_weights(temperature)
        peak = logs.max(axis=1, keepdims=True)
        weights = np.exp(logs - peak)
        ln_z = np.log(weights.sum(axis=1)) + peak[:, 0]
        weights /= weights.sum(axis=1, keepdims=True)
        tilted = self.energy - self.variance / temperature
        energy = np.sum(weights * tilted, axis=1)
        variance = np.sum(weights * ((tilted - energy[:, None]) ** 2 + self.variance), axis=1)
        return [ln_z, -temperature * ln_z, energy, ln_z + energy / temperature, variance / temperature**2]

    def thermodynamics(self, temperatures: Iterable[float]) -> dict[str, Estimate]:
        """Temperatures that the range or the bins cannot support give NaN."""
        values = np.reshape([self.at(each) for each in temperatures], (-1, len(DESCRIPTIONS), len(self.ln_g)))
        return {name: from_replicates(values[:, row].T) for row, name in enumerate(DESCRIPTIONS)}

    def natural_temperatures(self, count: int = 100) -> np.ndarray:
        """Return supported temperatures from where the system freezes to well above its range's middle."""
        ln_g, energy = self.ln_g[0], self.energy[0]
        if len(energy) < 2:
            return np.zeros(0)
        peak = max(int(ln_g.argmax()), 1)
        coldest = np.min((energy[1:] - energy[0]) / (np.maximum(ln_g[1:] - ln_g[0], 0) + 5))
        hottest = 4 * (energy[peak] - energy[0]) / max(ln_g[peak] - ln_g[0], 1)
        tried = [each for each in np.geomspace(coldest, max(hottest, 4 * coldest), count) if self.supports(each)]
        return np.geomspace(tried[0], tried[-1], count) if len(tried) > 1 else np.array(tried)


def slope(ln_density: np.ndarray, energy: np.ndarray, discrete: bool) -> Estimate:
    """Differentiate [replicate][bin] values. Between bins, the error includes that of taking differences."""
    found = from_replicates(np.gradient(ln_density, energy, axis=1))
    if discrete or len(energy) < 4:
        return found
    steps = np.diff(ln_density, axis=1) / np.diff(energy)

    def beyond_noise(order: int) -> np.ndarray:
        value, error = from_replicates(np.diff(steps, order, axis=1))
        return np.sqrt(np.maximum(value**2 - error**2, 0))

    bending = np.pad(beyond_noise(2), 2, "edge")
    bias = (bending[1:] + bending[:-1]) / 8
    bias[[0, -1]] += beyond_noise(1)[[0, -1]]  # The ends are one-sided.
    return Estimate(found.value, np.hypot(found.error, bias))


def change_measure(
    log_ratio: Callable[[np.ndarray], float],
    ln_g: np.ndarray,
    states: np.ndarray,
    counts: np.ndarray,
    parent: np.ndarray,
) -> Estimate:
    """A bin's new mass is its old one times the mean of the ratio in it. `states` is [walked bin][group][k]."""
    if not counts.any(axis=1).all():
        raise InputError("this run kept no states of some bins: they are too large, or the run is too short")
    logs = np.full(states.shape[:3], -np.inf)
    for index in zip(*np.nonzero(np.arange(states.shape[2]) < counts[..., None]), strict=True):
        logs[index] = log_ratio(states[index])
    peak = np.nan_to_num(logs.max(axis=(1, 2)), neginf=0)
    with np.errstate(divide="ignore"):
        changed = ln_g + peak + np.log(replicates(np.exp(logs - peak[:, None, None]).sum(axis=2).T, counts.T))
    return from_replicates(np.logaddexp.reduceat(changed, np.unique(parent, return_index=True)[1], axis=1))
