"""The time series in the output, from which the curves between the rungs are made."""

import numpy as np

from hpctherm.analysis.unseen import Excitations
from hpctherm.core.entries import Entries, Entry
from hpctherm.methods.tempering.estimates.record import Record


def series_entries(record: Record, excitations: Excitations) -> Entries:
    """A series is left out if the run has too few copies for it, or began without it."""
    sizes = f"for the errors of curves: {', '.join(Excitations._fields)}"
    entries = {
        "series/excitations": Entry(np.array(excitations), sizes),
        "series/reference": Entry(record.reference, "add this to the energy of either series", ("rung", "sample")),
        "series/energy": series_entry(record.series[..., 0], "E less the reference, at even steps over the run"),
    }
    for group, names in ("series", record.dense_rows), ("sparse_series", record.sparse_rows):
        for name in names:
            copies = record.rows[name].copies
            if name not in record.late_series and copies <= record.settings.copies:
                of = f" of {copies} successive copies" if copies > 1 else ""
                description = f"{name}{of}, at the moments of /{group}/energy"
                entries[f"{group}/{name}"] = series_entry(record.series_of(name), description, copies)
    if any(name.startswith("sparse_series/") for name in entries):
        description = "E less the reference, at even steps among the costly measurements"
        entries["sparse_series/energy"] = series_entry(record.sparse(record.raw.sparse_energies), description)
    return entries


def series_entry(series: np.ndarray, description: str, copies: int = 1) -> Entry:
    single = series.astype(np.float32, order="C")  # It takes half the room, and loses nothing of whole numbers.
    is_lossless = series.dtype == np.float32 or np.array_equal(single, series)
    axes = "rung", "sample", "copy" if copies == 1 else f"first_of_{copies}", "point"
    return Entry(single if is_lossless else series, description, axes)
