"""The time series in the output, from which the curves between the rungs are made."""

import numpy as np

from hpctherm.core.entries import Entries, Entry
from hpctherm.methods.tempering.estimates.record import Record, count_in, points_kept


def series_entries(record: Record, lengths: list[int]) -> Entries:
    """A series is left out if the run has too few copies for it, or began without it.

    All samples keep as many points as the one that has fewest, among those that have measured these `lengths`.
    """
    entries = {
        "series/reference": Entry(record.reference, "add this to the energy of either series", ("rung", "sample"))
    }
    points = min(points_kept(rounds, record.raw.series.shape[3]) for rounds in lengths)
    description = "E less the reference, at even steps over the run"
    entries["series/energy"] = series_entry(record.series[..., 0], points, description)
    entries |= row_entries(record, "series", record.dense_rows, points)
    if (energies := record.raw.sparse_energies) is not None:
        points = min(points_kept(count_in(0, rounds, record.costly_period), energies.shape[3]) for rounds in lengths)
        if sparse := row_entries(record, "sparse_series", record.sparse_rows, points):
            description = "E less the reference, at even steps among the costly measurements"
            entries |= sparse | {"sparse_series/energy": series_entry(record.sparse(energies), points, description)}
    return entries


def row_entries(record: Record, group: str, names: list[str], points: int) -> Entries:
    entries = {}
    for name in names:
        copies = record.rows[name].copies
        if name not in record.late_series and copies <= record.settings.copies:
            of = f" of {copies} successive copies" if copies > 1 else ""
            description = f"{name}{of}, at the moments of /{group}/energy"
            entries[f"{group}/{name}"] = series_entry(record.series_of(name), points, description, copies)
    return entries


def series_entry(series: np.ndarray, points: int, description: str, copies: int = 1) -> Entry:
    if points < series.shape[-1]:
        series = series[..., np.arange(1, points + 1) * series.shape[-1] // points - 1]
    single = series.astype(np.float32, order="C")  # It takes half the room, and loses nothing of whole numbers.
    is_lossless = series.dtype == np.float32 or np.array_equal(single, series)
    axes = "rung", "sample", "copy" if copies == 1 else f"first_of_{copies}", "point"
    return Entry(single if is_lossless else series.copy(), description, axes)
