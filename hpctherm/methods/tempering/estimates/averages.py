"""Estimates and errors from time bins, within each sample."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hpctherm.analysis.jackknife import from_replicates, replicates
from hpctherm.core.entries import Entry
from hpctherm.methods.tempering.estimates.rare_states import RareStates
from hpctherm.methods.tempering.estimates.record import Record

RUNG = ("rung",)
BIAS_PARTS = 4  # Of a run. Few and long ones show the bias even where time bins are correlated.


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


class Contribution(NamedTuple):
    """What an average over all samples needs to know of a quantity in some of them."""

    value: np.ndarray  # [rung][sample]
    error: np.ndarray
    allowance: np.ndarray  # The part of the error squared that is not from scatter.
    departures: np.ndarray  # [replicate][rung]: of the sum over the samples, from its value.
    keeps_replicates: bool  # Whether the output of one sample has them.


def identity(mean: np.ndarray) -> np.ndarray:
    return mean


def bias_of(formula: Callable[..., Any], binned: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """Return the bias of order 1 / length that a variance, or any curved formula of means, has in a finite run.

    It is far below one sample's error, but alike in all samples, and so would outlast the averaging.
    """
    starts = np.arange(BIAS_PARTS) * len(binned[0][0]) // BIAS_PARTS
    coarse = [(np.add.reduceat(sums, starts), np.add.reduceat(counts, starts)) for sums, counts in binned]
    whole, *others = formula(*(replicates(*data) for data in coarse))
    counts = coarse[0][1]
    return np.nan_to_num(np.sum((1 - counts / counts.sum()) * (np.array(others) - whole), axis=0), posinf=0, neginf=0)


def measure(record: Record, formula: Callable[..., Any], *moments: str, rare: RareStates | None = None) -> Measured:
    """Form a quantity inside each sample: moments that are pooled first would add the variance between samples."""
    binned = record.binned(*moments)
    values = formula(*(replicates(*data) for data in binned))
    if not record.is_alone and record.bins >= BIAS_PARTS:
        values = values - bias_of(formula, binned)
    error = from_replicates(values, in_time=True).error
    return Measured(values, np.maximum(error, rare.error(formula, moments)) if rare else error)


def not_measured(record: Record) -> Measured:
    return Measured(
        np.full((record.bins + 1, *record.reference.shape), np.nan), np.full(record.reference.shape, np.nan)
    )


def contribution(record: Record, description: str, found: Measured, keeps_replicates: bool = False) -> Entry:
    value = np.where(np.isnan(found.error) & (record.bins > 1), np.nan, found.value)
    allowance = found.error**2 - from_replicates(found.replicates, in_time=True).error ** 2
    departures = np.sum(found.replicates - found.value, axis=-1)
    return Entry(Contribution(value, found.error, allowance, departures, keeps_replicates), description)
