"""Canonical averages from a density of states."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from hpctherm.analysis.jackknife import Estimate, from_replicates, replicates
from hpctherm.analysis.order import relative_weights
from hpctherm.analysis.rare import effective_count, from_curved_replicates, from_skewed_replicates
from hpctherm.errors import InputError

NEGLIGIBLE_EDGE = 1e-5  # The weight at a cut, relative to the peak's, that leaves averages unharmed.
NEGLIGIBLE_BEYOND = 1e-3  # The same for all that may lie beyond the cuts, whose effect joins the error.
ROUNDING = 1e-13  # Relative, of energies and of ln g.
FEWEST_STATES = 12  # If fewer than these carry a mean ratio, states that were never kept may outweigh them.
FROZEN = 5  # A system counts as frozen once each excited level has less than about exp(-5) of the lowest's weight.
HOT = 4  # Natural temperatures end at this many times that of the mean slope of ln g.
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
    cumulants: np.ndarray | None = None  # [the third, the fourth][...] within each bin, in bin widths.
    beyond: np.ndarray | None = None  # [ln g, energy][piece]: what may lie beyond the cuts.

    @classmethod
    def of(cls, datasets: Mapping[str, Any]) -> "Spectrum":
        ln_g = datasets["density/ln_g"]
        energy = datasets.get("density/energy", np.broadcast_to(datasets["results/energy"], ln_g.shape))
        limits = [datasets[f"density/{name}"] for name in ("bin_width", "cut_below", "cut_above")]
        extras = [datasets.get(f"density/{name}") for name in ("cumulants", "beyond")]
        return cls._make([ln_g, energy, datasets.get("density/variance", 0 * ln_g), *limits, *extras])

    def tilted(self, temperature: float, which: slice, doubt: bool = False) -> list[np.ndarray]:
        """Return each bin's ln g, energy and variance at a temperature, by the series in its cumulants.

        `which` picks replicates. ln g still lacks the factor of the tilted energy. With `doubt`, the first cumulant
        that is not known is given about the largest size that it can have.
        """
        ln_g, energy, variance = self.ln_g[which], self.energy[which], self.variance[which]
        width = self.bin_width
        if not width:
            return [ln_g, energy, variance]
        series = [variance / width**2, *(() if self.cumulants is None else self.cumulants[:, which])]
        if doubt:
            series.append(sum(np.abs(each) for each in series[-2:]) / 2)
        tilt = -width / temperature
        variance = np.zeros(ln_g.shape)
        for order, cumulant in enumerate(series, 2):
            term = cumulant * (tilt ** (order - 2) / math.factorial(order - 2))
            ln_g = ln_g - term * (tilt**2 / order)
            energy = energy + term * (width * tilt / (order - 1))
            variance += term * width**2
        return [ln_g, energy, variance]

    def obstacle(self, temperature: float) -> str:
        """Say why a temperature cannot be estimated, if it cannot."""
        if self.bin_width > temperature:
            return "below the bin width"
        if not (self.cut_below or self.cut_above):
            return ""
        ln_g, energy, _ = (each[0] for each in self.tilted(temperature, slice(1)))
        logs = ln_g - energy / temperature
        edges = [end.max() for end, cut in ((logs[:2], self.cut_below), (logs[-2:], self.cut_above)) if cut]
        is_small = max(edges) - logs.max() < np.log(NEGLIGIBLE_EDGE)
        if self.beyond is not None:
            outside = np.logaddexp.reduce(self.beyond[0] - self.beyond[1] / temperature)
            is_small &= outside - np.logaddexp.reduce(logs) < np.log(NEGLIGIBLE_BEYOND)
        return "" if is_small else "at which states beyond the range may matter"

    def doubts(self, temperature: float) -> list[np.ndarray]:
        """Return the quantities as they might be, given what the bins and the cuts hide."""
        spectra = []
        if self.bin_width:
            spectra.append(self.tilted(temperature, slice(1), doubt=True))
        if self.beyond is not None and self.beyond.size:
            pieces = zip(self.tilted(temperature, slice(1)), [*self.beyond, 0 * self.beyond[0]], strict=True)
            spectra.append([np.append(inside, outside)[None] for inside, outside in pieces])
        return [averages(temperature, *spectrum)[0] for spectrum in spectra]

    def at(self, temperatures: np.ndarray) -> Estimate:
        """Return [temperature][quantity of DESCRIPTIONS]. The errors include the doubts, and rounding."""
        found = [averages(each, *self.tilted(each, slice(None))) for each in temperatures]
        value, error = from_curved_replicates(np.stack(found, axis=1))
        for doubt in zip(*map(self.doubts, temperatures), strict=True):
            error = np.hypot(error, np.array(doubt) - value)
        # Each quantity is rounded in proportion to the largest number that goes into it.
        energy = np.abs(self.energy[0]).max()
        entropy = 1 + np.abs(self.ln_g[0]).max()
        ln_z = entropy + energy / temperatures
        largest = np.broadcast_arrays(ln_z, temperatures * ln_z, energy, entropy, ln_z * value[:, -1])
        return Estimate(value, np.hypot(error, ROUNDING * np.column_stack(largest)))

    def thermodynamics(self, temperatures: Iterable[float]) -> dict[str, Estimate]:
        """Temperatures that the range or the bins cannot support give NaN."""
        wanted = np.fromiter(temperatures, float)
        is_supported = np.array([not self.obstacle(each) for each in wanted], bool)
        found = np.full((2, len(wanted), len(DESCRIPTIONS)), np.nan)
        if is_supported.any():
            found[:, is_supported] = self.at(wanted[is_supported])
        return {name: Estimate(*found[..., column]) for column, name in enumerate(DESCRIPTIONS)}

    def natural_temperatures(self, count: int = 100) -> np.ndarray:
        """Return supported temperatures from where the system freezes to well above its range's middle."""
        ln_g, energy = self.ln_g[0], self.energy[0]
        if len(energy) < 2:
            return np.zeros(0)
        peak = max(int(ln_g.argmax()), 1)
        coldest = np.min((energy[1:] - energy[0]) / (np.maximum(ln_g[1:] - ln_g[0], 0) + FROZEN))
        hottest = HOT * (energy[peak] - energy[0]) / max(ln_g[peak] - ln_g[0], 1)
        tried = [each for each in np.geomspace(coldest, max(hottest, HOT * coldest), count) if not self.obstacle(each)]
        return np.geomspace(tried[0], tried[-1], count) if len(tried) > 1 else np.array(tried)


def averages(temperature: float, ln_g: np.ndarray, energy: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Return [replicate][quantity]. Energies count from the likeliest, or a frozen system would show only rounding."""
    likeliest = energy[0, np.argmax(ln_g[0] - energy[0] / temperature)]
    rise = (energy - likeliest) / temperature
    weights, peak = relative_weights(ln_g - rise, axis=1)
    total = weights.sum(axis=1)
    ln_sum = np.log(total) + peak
    mean = np.sum(weights * rise, axis=1) / total
    capacity = np.sum(weights * ((rise - mean[:, None]) ** 2 + variance / temperature**2), axis=1) / total
    ln_z = ln_sum - likeliest / temperature
    free_energy = -temperature * ln_z
    entropy = ln_sum + mean
    return np.column_stack([ln_z, free_energy, likeliest + temperature * mean, entropy, capacity])


def slope(ln_density: np.ndarray, energy: np.ndarray, discrete: bool) -> Estimate:
    """Differentiate [replicate][bin] values. Between bins, the error includes that of taking differences."""
    found = from_replicates(np.gradient(ln_density, energy, axis=1))
    rounding = ROUNDING * (1 + np.abs(ln_density[0]).max()) / np.gradient(energy)
    found = Estimate(found.value, np.hypot(found.error, rounding))
    if discrete:
        return found
    if len(energy) < 4:  # Too few to tell how ln g bends.
        return Estimate(*np.full((2, len(energy)), np.nan))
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
    """A bin's new mass is its old one times the mean of the ratio in it. `states` is [walked bin][group][k].

    A bin is NaN if the ratio varies so much within it that a few states carry the mean.
    """
    if not counts.any(axis=1).all():
        raise InputError("this run kept no states of some bins: they are too large, or the run is too short")
    logs = np.full(states.shape[:3], -np.inf)
    for index in zip(*np.nonzero(np.arange(states.shape[2]) < counts[..., None]), strict=True):
        logs[index] = log_ratio(states[index])
    peak = np.nan_to_num(logs.max(axis=(1, 2)), neginf=0)
    ratios = np.exp(logs - peak[:, None, None])
    with np.errstate(divide="ignore", invalid="ignore"):
        changed = ln_g + peak + np.log(replicates(ratios.sum(axis=2).T, counts.T))
        changed[:, effective_count(ratios.reshape(len(ratios), -1)) < FEWEST_STATES] = np.nan
        return from_skewed_replicates(np.logaddexp.reduceat(changed, np.unique(parent, return_index=True)[1], axis=1))
