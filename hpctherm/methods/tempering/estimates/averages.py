"""Estimates and errors from time bins, for one sample or over many."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hpctherm.analysis.jackknife import disorder_variance, from_replicates, replicates
from hpctherm.core.entries import Entries, Entry, estimate
from hpctherm.methods.tempering.estimates.rare_states import RareStates
from hpctherm.methods.tempering.estimates.record import Record

RUNG = ("rung",)


class Measured(NamedTuple):
    """A quantity within each sample."""

    replicates: np.ndarray  # [all time bins, then each left out][rung][sample]
    error: np.ndarray  # [rung][sample]

    @property
    def value(self) -> np.ndarray:
        return self.replicates[0]

    def widened(self, allowance: Any) -> "Measured":
        return self._replace(error=np.hypot(self.error, allowance))

    def times(self, factor: Any) -> "Measured":
        return Measured(factor * self.replicates, factor * self.error)


def identity(mean: np.ndarray) -> np.ndarray:
    return mean


def measure(record: Record, formula: Callable[..., Any], *moments: str, rare: RareStates | None = None) -> Measured:
    """Form a quantity inside each sample: moments that are pooled first would add the variance between samples."""
    values = formula(*(replicates(*data) for data in record.binned(*moments)))
    error = from_replicates(values, in_time=True).error
    return Measured(values, np.maximum(error, rare.error(formula, moments)) if rare else error)


def not_measured(record: Record) -> Measured:
    return Measured(
        np.full((record.bins + 1, *record.reference.shape), np.nan), np.full(record.reference.shape, np.nan)
    )


def bare(found: Measured) -> Measured:
    """Return a quantity with the error of its scatter alone."""
    return found._replace(error=from_replicates(found.replicates, in_time=True).error)


def thermal_error(record: Record, found: Measured) -> np.ndarray:
    """Return the error that the average over samples would have if the same samples were run again."""
    variance = np.sum(found.error**2, axis=1) / record.samples**2
    if record.sample_group > 1:  # Samples that share draws have a little noise in common.
        together = from_replicates(found.replicates.mean(axis=-1), in_time=True).error ** 2
        # They may also all miss the same rare event.
        missed = np.mean(found.error**2 - bare(found).error ** 2, axis=1) / -(-record.samples // record.sample_group)
        variance = np.maximum(variance, together + missed)
    return np.sqrt(variance)


def averaged(record: Record, name: str, description: str, found: Measured) -> Entries:
    samples = record.samples
    value = np.where(np.isnan(found.error) & (record.bins > 1), np.nan, found.value)
    if samples == 1:
        return estimate(f"results/{name}", value[:, 0], found.error[:, 0], description, RUNG)
    error = np.sqrt(disorder_variance(value, found.error) + thermal_error(record, found) ** 2)
    average = estimate(f"results/{name}", value.mean(axis=1), error, f"[{description}]", RUNG)
    return average | estimate(f"samples/{name}", value.T, found.error.T, description, ("sample", "rung"))


def replicates_of_average(record: Record, found: Measured) -> np.ndarray:
    """Return [replicate][rung] values for a ratio of averages. They leave out one sample each, or else one time bin."""
    return found.replicates[..., 0] if record.samples == 1 else replicates(found.value.T, 1)


def kept_replicates(name: str, description: str, values: np.ndarray, error: np.ndarray) -> Entries:
    """Keep one sample's replicates of a ratio, from which the crossings of sizes get their errors."""
    text = f"{description}: from all time bins, then with each left out"
    return {f"replicates/{name}": Entry(np.where(np.isnan(error), np.nan, values), text, ("replicate", "rung"))}
