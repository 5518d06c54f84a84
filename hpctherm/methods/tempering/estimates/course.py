"""How the means moved while they were measured, in spans of time that double."""

import itertools

import numpy as np

from hpctherm.analysis.equilibration import bin_variance
from hpctherm.core.entries import Entries, Entry, estimate
from hpctherm.methods.tempering.estimates.record import Record

# The energy, and those rows of any model that are the slowest to settle.
FOLLOWED = "energy", "magnetization2", "order_square", "overlap2", "observable_0"
FEWEST_BINS = 8  # They give four spans.


def course_entries(record: Record) -> Entries:
    """Average over the samples. Those are the same in every span, so the errors leave out their scatter."""
    if record.bins < FEWEST_BINS:
        return {}
    ends = [record.bins >> halvings for halvings in range(record.bins.bit_length(), -1, -1)]  # 0, 1, ..., half, all.
    spans = list(itertools.pairwise(ends))
    sweeps = record.edges[ends[1:]] * record.settings.swap_every
    entries = {"course/sweeps": Entry(sweeps, "the measured sweeps at the end of each span", ("span",))}
    for name in FOLLOWED:
        if name in record.rows and name not in record.late and record.counts(name).min():
            means = (record.bin_means(name) + (record.reference if name == "energy" else 0)).mean(axis=-1)
            variance, _ = bin_variance(means[record.bins // 8 :])
            values = np.array([means[start:stop].mean(axis=0) for start, stop in spans])
            errors = np.sqrt(variance / np.diff(ends)[:, None])
            entries |= estimate(f"course/{name}", values, errors, f"the mean {name} of each span", ("span", "rung"))
    return entries
