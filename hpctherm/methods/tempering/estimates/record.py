"""Reading the raw sums of a ladder."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hpctherm.core.thinning import bin_length
from hpctherm.job.methods import Tempering
from hpctherm.methods.tempering.ladder import Grid
from hpctherm.methods.tempering.rows import MOMENTS, Row, RowNames, Sums, in_each_series


def count_in(start: Any, stop: Any, period: int, phase: Any = 0) -> Any:
    """Count the rounds in [start, stop) that leave `phase` when divided by `period`."""
    return (start - phase) // -period - (stop - phase) // -period


class Watched(NamedTuple):
    """A quantity that a check follows in time."""

    means: np.ndarray  # [time bin][rung][sample]
    negligible: np.ndarray  # [rung][sample]: a change so small that it harms no result.


class Record:
    """A cohort's measurements, as [time bin][rung][sample] sums with the number of terms in each."""

    def __init__(
        self,
        settings: Tempering,
        grid: Grid,
        rows: tuple[Row, ...],
        sums: Sums,
        names: RowNames,
        rounds: int,
        costly_period: int,
        numbers: np.ndarray,
        is_alone: bool,
    ) -> None:
        """The samples with these `numbers` have measured so many `rounds`. `is_alone` if the job has only one."""
        self.settings = settings
        self.grid = grid
        self.rows = {row.name: row for row in (*MOMENTS, *rows)}
        self.raw = sums
        self.rounds = rounds
        self.numbers = numbers
        self.is_alone = is_alone
        self.late = set(names.rows[names.late_rows])  # Not measured from the start.
        self.late_series = set() if names.late_series is None else set(names.rows[names.late_series])
        self.costly_period = costly_period
        self.dense_rows, self.sparse_rows = in_each_series(rows)
        self.reference = sums.references[:, :, 0]
        self.samples = self.reference.shape[1]
        length = bin_length(rounds, sums.bins.shape[2])
        self.bins = max(rounds // length, 1)
        self.edges = np.append(length * np.arange(self.bins), rounds)  # The last bin takes the unfinished one in.

    def sums(self, name: str) -> np.ndarray:
        row = list(self.rows).index(name)
        sums = np.moveaxis(self.raw.bins[:, :, : self.bins, row], -1, 0).copy()
        sums[-1] += self.raw.sums[..., row].sum(axis=-1)
        return sums

    def counts(self, name: str) -> np.ndarray:
        row = self.rows[name]
        period = self.costly_period if row.is_costly else 1
        values_a_round = max(self.settings.copies + 1 - row.copies, 0)
        return values_a_round * count_in(self.edges[:-1], self.edges[1:], period)[:, None, None]

    def binned(self, *names: str) -> list[tuple[np.ndarray, np.ndarray]]:
        return [(self.sums(name), self.counts(name)) for name in names]

    def bin_means(self, name: str) -> np.ndarray:
        return self.sums(name) / self.counts(name)

    def mean(self, name: str) -> np.ndarray:
        return self.sums(name).sum(axis=0) / self.count(name)

    def count(self, name: str) -> Any:
        """It is numpy's number, so that dividing by none gives NaN further on, and no exception."""
        return self.counts(name).sum()

    @cached_property
    def series(self) -> np.ndarray:
        """Return [rung][sample][copy][point][energy less reference, then each of `dense_rows`]."""
        return filled(self.raw.series, self.rounds)

    def sparse(self, series: np.ndarray | None) -> np.ndarray:
        """Return the points that have been taken of a sparse series. A run without `sparse_rows` has none."""
        assert series is not None
        return filled(series, count_in(0, self.rounds, self.costly_period))

    def series_of(self, name: str) -> np.ndarray:
        """Return [rung][sample][copy][point]. A row of several copies has a value at the first of them."""
        if name in self.dense_rows:
            return self.series[..., 1 + self.dense_rows.index(name)]
        firsts = max(self.settings.copies + 1 - self.rows[name].copies, 0)
        return self.sparse(self.raw.sparse_series)[:, :, :firsts, :, self.sparse_rows.index(name)]


def filled(series: np.ndarray, offered: int) -> np.ndarray:
    """Return the points that a series has kept, of so many."""
    return series[:, :, :, : points_kept(offered, series.shape[3])]


def points_kept(offered: int, room: int) -> int:
    return offered // bin_length(offered, room)
