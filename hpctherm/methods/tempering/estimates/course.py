"""How the means moved while they were measured, in spans of time that double."""

import itertools

import numpy as np

from hpctherm.analysis.equilibration import bin_variance
from hpctherm.core.entries import Entries, Entry, estimate
from hpctherm.methods.tempering.estimates.averages import identity, measure, thermal_error
from hpctherm.methods.tempering.estimates.record import Record

# The energy, and those estimates of any model that are the slowest to settle.
FOLLOWED = "energy", "magnetization_abs", "order_abs", "overlap2", "observable_0"
FEWEST_BINS = 8  # They give four spans.


def least_error(record: Record, estimates: Entries, name: str) -> np.ndarray:
    """Return the error of half the run. Unlike the scatter of a frozen rung, it allows for rare events."""
    each = estimates[f"{'samples' if record.samples > 1 else 'results'}/{name}_error"].values
    return np.sqrt(2) * thermal_error(record, measure(record, identity, name)._replace(error=np.atleast_2d(each).T))


def course_entries(record: Record, estimates: Entries) -> Entries:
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
            errors = np.maximum(np.sqrt(variance / np.diff(ends)[:, None]), least_error(record, estimates, name))
            entries |= estimate(f"course/{name}", values, errors, f"the mean {name} of each span", ("span", "rung"))
    return entries
