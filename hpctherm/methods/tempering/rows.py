"""Rows: the named sums that a ladder keeps. They are saved by name, so a new one needs no migration."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hpctherm.core.state import State

COSTLY_SWEEPS = 10  # Between costly measurements. An overlap costs about a sweep, and changes more slowly than that.


class Row(NamedTuple):
    name: str
    copies: int = 1  # So many successive copies go into one value.
    is_costly: bool = False  # Whether it is measured only about every COSTLY_SWEEPS, and not in every round.
    in_series: bool = False  # Whether its time series is kept too. It must be of one copy, and not costly.
    from_series: tuple[str, Callable[[np.ndarray], np.ndarray]] | None = None  # A function of a row that is.
    levels: int = 0  # For a histogram: how many even values it takes from -1 to 1. One row of a job may have one.


# The energy less its reference, the square of that, and the bridges to the two neighbouring betas.
MOMENTS = Row("energy"), Row("energy2"), Row("to_hotter"), Row("to_colder")


def costly_period(swap_every: int) -> int:
    """Return the rounds between costly measurements."""
    return -(-COSTLY_SWEEPS // swap_every)


@dataclass
class Sums(State):
    """What has been measured. All arrays begin with the axes [rung][sample]."""

    references: np.ndarray  # [copy]: an energy near the mean, which keeps variances free of cancellation.
    sums: np.ndarray  # [copy][row], of the time bin that is being filled.
    bins: np.ndarray  # [time bin][row]
    series: np.ndarray  # [copy][point][energy less reference, then each row that has a series]
    histogram: np.ndarray  # [time bin, or one for all time][class]
    bridge_shifts: np.ndarray | None = None  # [copy]: the reference less that of the next colder rung.


@dataclass
class RowNames(State):
    rows: np.ndarray
    late_rows: np.ndarray  # Whether each was missing from a file that the run resumed from, after it had measured.


def rearranged(sums: Sums, stored: RowNames, wanted: np.ndarray, series_rows: int) -> tuple[Sums, RowNames]:
    """Return a file's sums with the wanted rows. Any that it lacks start from zero."""
    names = list(stored.rows)
    if names == list(wanted) and sums.series.shape[-1] == series_rows:
        return sums, stored
    source = [names.index(name) if name in names else len(names) for name in wanted]

    def padded(values: np.ndarray, count: int = 1) -> np.ndarray:
        return np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, count)])

    has_measured = sums.bins.any() or sums.sums.any()
    series = padded(sums.series, series_rows)[..., :series_rows]
    moved = Sums(
        sums.references,
        padded(sums.sums)[..., source],
        padded(sums.bins)[..., source],
        series,
        sums.histogram,
        sums.bridge_shifts,
    )
    return moved, RowNames(wanted, np.append(stored.late_rows, has_measured)[source])
