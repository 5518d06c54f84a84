"""Averages over samples. Each cohort is summarised where it is held, and only what it contributes comes to rank 0."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from hpctherm.analysis.jackknife import disorder_variance, from_replicates, replicates
from hpctherm.core.entries import Entries, Entry, estimate
from hpctherm.methods.tempering.estimates.averages import RUNG, Contribution, identity
from hpctherm.methods.tempering.ladder import Grid


class OrderedSums:
    """Sums by kind, whose bits do not depend on the order in which the cohorts arrive."""

    def __init__(self) -> None:
        self.terms: dict[Any, dict[int, Any]] = defaultdict(dict)

    def add(self, kind: Hashable, numbers: np.ndarray, term: Any) -> None:
        self.terms[kind][numbers[0]] = term

    def totals(self) -> dict[Any, Any]:
        return {kind: sum(terms[first] for first in sorted(terms)) for kind, terms in sorted(self.terms.items())}


class Average:
    """One quantity in all the samples."""

    def __init__(self, rungs: int, samples: int, group: int) -> None:
        """Each `group` of samples may have shared its random numbers."""
        self.samples, self.group = samples, group
        self.values, self.errors = np.empty((2, rungs, samples))
        self.allowances = np.empty((rungs, samples))  # The part of each error squared that is not from scatter.
        self.departures = OrderedSums()  # Of the sum over samples, with each time bin left out. By clock.
        self.keeps_replicates = False

    def add(self, numbers: np.ndarray, clock: Hashable, part: Contribution) -> None:
        self.values[:, numbers], self.errors[:, numbers], self.allowances[:, numbers] = part[:3]
        self.departures.add(clock, numbers, part.departures)
        self.keeps_replicates = part.keeps_replicates

    @property
    def value(self) -> np.ndarray:
        return self.values.mean(axis=1)

    def in_time(self) -> list[np.ndarray]:
        """Return its replicates over time bins, for each set of samples that have the same bins."""
        return [self.value + departures / self.samples for departures in self.departures.totals().values()]

    def replicates(self) -> np.ndarray:
        """Return [replicate][rung] values for a ratio of averages. They leave out one sample each, or one time bin."""
        return self.in_time()[0] if self.samples == 1 else replicates(self.values.T, 1)

    def thermal_error(self, with_allowances: bool = True) -> np.ndarray:
        """Return the error that the average would have if the same samples were run again."""
        allowances = self.allowances.sum(axis=1)
        variance = np.maximum(np.sum(self.errors**2, axis=1) - allowances * (not with_allowances), 0) / self.samples**2
        if self.group > 1:  # Samples that share draws have a little noise in common, and may all miss one rare event.
            missed = allowances / self.samples / -(-self.samples // self.group)
            variance = np.maximum(variance, error_in_time(identity, self) ** 2 + missed * with_allowances)
        return np.sqrt(variance)

    def entries(self, name: str, description: str, path: str = "") -> Entries:
        path = path or f"results/{name}"
        if self.samples > 1:
            error = np.sqrt(disorder_variance(self.values, self.errors) + self.thermal_error() ** 2)
            each = estimate(f"samples/{name}", self.values.T, self.errors.T, description, ("sample", "rung"))
            return estimate(path, self.value, error, f"[{description}]", RUNG) | each
        entries = estimate(path, self.values[:, 0], self.errors[:, 0], description, RUNG)
        if self.keeps_replicates:
            entries |= kept_replicates(name, description, self.replicates(), self.errors[:, 0])
        return entries


def error_in_time(formula: Callable[..., Any], *averages: Average) -> np.ndarray:
    """Return the error of a formula of averages, from its scatter in time."""
    by_clock = zip(*(average.in_time() for average in averages), strict=True)
    return np.sqrt(sum(from_replicates(formula(*each), in_time=True).error ** 2 for each in by_clock))


def kept_replicates(name: str, description: str, values: np.ndarray, error: np.ndarray) -> Entries:
    """Keep one sample's replicates of a ratio, from which the crossings of sizes get their errors."""
    text = f"{description}: from all time bins, then with each left out"
    return {f"replicates/{name}": Entry(np.where(np.isnan(error), np.nan, values), text, ("replicate", "rung"))}


class Share(NamedTuple):
    """What one cohort sends."""

    numbers: np.ndarray  # Of its samples.
    clock: tuple[int, int]  # The rounds at which its measurements began and ended.
    counts: dict[str, int]  # Of each row.
    entries: Entries


class Pool:
    """A contribution joins an average, an array by sample is put in its place, and any other entry is common to all."""

    def __init__(self, grid: Grid, samples: int, group: int) -> None:
        self.grid, self.samples, self.group = grid, samples, group
        self.groups = -(-samples // group)  # Each has its own random numbers.
        self.averages: dict[str, Average] = {}
        self.held: Entries = {}
        self.counts: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(samples))

    def add(self, share: Share) -> None:
        for row, count in share.counts.items():
            self.counts[row][share.numbers] = count
        for path, entry in share.entries.items():
            if isinstance(entry.values, Contribution):
                if path not in self.averages:
                    self.averages[path] = Average(self.grid.rungs, self.samples, self.group)
                self.averages[path].add(share.numbers, share.clock, entry.values)
                entry = entry._replace(values=None)
            elif "sample" in entry.axes:
                entry = entry._replace(values=self.placed(path, share.numbers, entry))
            self.held[path] = entry

    def placed(self, path: str, numbers: np.ndarray, entry: Entry) -> np.ndarray:
        part, axis = entry.values, entry.axes.index("sample")
        shape = *part.shape[:axis], self.samples, *part.shape[axis + 1 :]
        whole = self.held[path].values if path in self.held else np.zeros(shape, part.dtype)
        whole = whole.astype(np.result_type(whole, part), copy=False)
        whole[(slice(None),) * axis + (numbers,)] = part
        return whole

    def __getitem__(self, name: str) -> Average:
        return self.averages[name if "/" in name else f"results/{name}"]

    def count(self, row: str) -> Any:
        """Return how often a row was measured in a sample. Noise weighs short samples most, and so does this."""
        return 1 / np.mean(1 / self.counts[row])

    def entries(self) -> Entries:
        """An average outside /results is left to the observable that asked for it."""
        entries = {path: entry for path, entry in self.held.items() if path not in self.averages}
        for path, average in self.averages.items():
            if path.startswith("results/"):
                entries |= average.entries(path.removeprefix("results/"), self.held[path].description)
        return entries
