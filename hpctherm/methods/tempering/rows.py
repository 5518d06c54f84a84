"""Rows: the named sums that a ladder keeps. They are saved by name, so a new one needs no migration."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hpctherm.core.dropped import warn_of_dropped_rows
from hpctherm.core.state import State

COSTLY_SWEEPS = 10  # Between costly measurements. An overlap costs about a sweep, and changes more slowly than that.
MOST_DENSE_ROWS = 16  # Each takes as much room as the energy's series.


class Row(NamedTuple):
    name: str
    copies: int = 1  # So many successive copies go into one value.
    is_costly: bool = False  # Whether it is measured only about every `costly_sweeps` of the family.
    in_series: bool = False  # Whether its time series is kept too, which gives it values between the rungs.
    levels: int = 0  # For a histogram: how many even values it takes from -1 to 1. One row of a job may have one.


# The energy less its reference, the square of that, and the bridges to the two neighbouring betas.
MOMENTS = Row("energy"), Row("energy2"), Row("to_hotter"), Row("to_colder")


def costly_period(costly_sweeps: int, swap_every: int) -> int:
    """Return the rounds between costly measurements."""
    return -(-costly_sweeps // swap_every)


def in_each_series(rows: Sequence[Row]) -> tuple[list[str], list[str]]:
    """Name the rows of the dense series, which may have a point in any round, and those of the sparse series.

    The sparse one has its points among the costly measurements, in single precision, and fewer if it has many rows.
    """
    kept = [row for row in rows if row.in_series]
    dense = [row.name for row in kept if not row.is_costly and row.copies == 1][:MOST_DENSE_ROWS]
    return dense, [row.name for row in kept if row.name not in dense]


@dataclass
class Sums(State):
    """What has been measured. All arrays begin with the axes [rung][sample]."""

    references: np.ndarray  # [copy]: an energy near the mean, which keeps variances free of cancellation.
    sums: np.ndarray  # [copy][row], of the time bin that is being filled.
    bins: np.ndarray  # [time bin][row]
    series: np.ndarray  # [copy][point][energy less reference, then each row of the dense series]
    histogram: np.ndarray  # [time bin, or one for all time][class]
    bridge_shifts: np.ndarray | None = None  # [copy]: the reference less that of the next colder rung.
    sparse_energies: np.ndarray | None = None  # [copy][point], less the reference.
    sparse_series: np.ndarray | None = None  # [copy][point][row]. It is zero at a copy that too few others follow.


@dataclass
class RowNames(State):
    rows: np.ndarray
    late_rows: np.ndarray  # Whether each was missing from a file that the run resumed from, after it had measured.
    dense_rows: np.ndarray | None = None
    sparse_rows: np.ndarray | None = None
    late_series: np.ndarray | None = None  # For each of `rows`: whether its series was missing likewise.
    sparse_points: int = 0

    @classmethod
    def fresh(cls, rows: Sequence[Row], sparse_points: int) -> "RowNames":
        names = [row.name for row in (*MOMENTS, *rows)]
        dense, sparse = (np.array(each, str) for each in in_each_series(rows))
        return cls(
            np.array(names), np.zeros(len(names), bool), dense, sparse, np.zeros(len(names), bool), sparse_points
        )


def picked(table: np.ndarray, stored: list[str], wanted: list[str]) -> np.ndarray:
    """Arrange the last axis by name. What the table lacks is zero."""
    if stored == wanted:
        return table
    padded = np.pad(table, [(0, 0)] * (table.ndim - 1) + [(0, 1)])
    return padded[..., [stored.index(name) if name in stored else -1 for name in wanted]]


def stored_series(stored: RowNames, sparse_points: int) -> tuple[list[str], list[str]]:
    """Name the rows of a file's two series. A sparse one of another length is of no use."""
    if stored.dense_rows is None or stored.sparse_rows is None:  # Format 1 had only that of the first observable.
        return list(stored.rows[len(MOMENTS) :][:1]), []
    return list(stored.dense_rows), list(stored.sparse_rows) if stored.sparse_points == sparse_points else []


def matched_names(stored: RowNames, rows: Sequence[Row], sparse_points: int, has_measured: bool) -> RowNames:
    """Return the names of the wanted rows, and which of them a file lacks."""
    names, (dense, sparse) = RowNames.fresh(rows, sparse_points), in_each_series(rows)
    if has_measured:
        if stored.dense_rows is not None:  # Format 1 had no extensions, only rows that others have replaced.
            warn_of_dropped_rows(list(stored.rows), list(names.rows))
        had_dense, had_sparse = stored_series(stored, sparse_points)
        lost = (set(dense) - set(had_dense)) | (set(sparse) - set(had_sparse))
        lost_before = [] if stored.late_series is None else stored.rows[stored.late_series]
        names.late_rows = ~np.isin(names.rows, stored.rows[~stored.late_rows].astype(str))
        names.late_series = np.isin(names.rows, [*lost, *lost_before])
    return names


def rearranged(sums: Sums, stored: RowNames, rows: Sequence[Row], sparse_points: int) -> Sums:
    """Return a file's sums with the wanted rows. Any that it lacks start from zero."""
    had, wanted = list(stored.rows), [row.name for row in (*MOMENTS, *rows)]
    (had_dense, had_sparse), (dense, sparse) = stored_series(stored, sparse_points), in_each_series(rows)
    keeps_sparse = had_sparse and sparse and sums.sparse_series is not None
    return replace(
        sums,
        sums=picked(sums.sums, had, wanted),
        bins=picked(sums.bins, had, wanted),
        series=picked(sums.series[..., : 1 + len(had_dense)], ["energy", *had_dense], ["energy", *dense]),
        sparse_energies=sums.sparse_energies if keeps_sparse else None,
        sparse_series=picked(sums.sparse_series, had_sparse, sparse) if keeps_sparse else None,  # type: ignore[arg-type]
    )
