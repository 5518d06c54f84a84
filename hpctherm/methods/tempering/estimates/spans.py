"""How the means moved while they were measured, in spans of time that double."""

import itertools

import numpy as np

from hpctherm.analysis.equilibration import bin_variance
from hpctherm.core.entries import Entries, Entry, estimate
from hpctherm.methods.tempering.estimates.pool import Pool
from hpctherm.methods.tempering.estimates.record import Record

# The energy, and those estimates of any model that are the slowest to settle.
FOLLOWED = "energy", "magnetization_abs", "order_abs", "overlap2", "observable_0"
FEWEST_BINS = 8  # They give four spans.


def bin_totals(record: Record) -> dict[str, np.ndarray]:
    """Return each time bin's means, and its length, summed over a cohort."""
    totals = {"sweeps": np.diff(record.edges) * float(record.settings.swap_every * record.samples)}
    for name in FOLLOWED:
        if name in record.rows and name not in record.late and record.counts(name).min():
            totals[name] = (record.bin_means(name) + (record.reference if name == "energy" else 0)).sum(axis=-1)
    return totals


def span_entries(by_cohort: list[dict[str, np.ndarray]], pool: Pool) -> Entries:
    """Average over the samples. Those are the same in every span, so the errors leave out their scatter.

    Where their lengths differ, a span is the same share of each one's run.
    """
    bins = min(len(totals["sweeps"]) for totals in by_cohort)
    if bins < FEWEST_BINS:
        return {}
    ends = [bins >> halvings for halvings in range(bins.bit_length(), -1, -1)]  # 0, 1, ..., half, all.
    spans = list(itertools.pairwise(ends))
    lengths = sum(in_bins(each["sweeps"], bins) * len(each["sweeps"]) / bins for each in by_cohort) / pool.samples
    sweeps = np.rint(np.cumsum(lengths)[np.array(ends[1:]) - 1]).astype(int)
    entries = {"course/sweeps": Entry(sweeps, "the measured sweeps at the end of each span", ("span",))}
    for name in FOLLOWED:
        if all(name in each for each in by_cohort):
            means = np.sum([in_bins(each[name], bins) for each in by_cohort], axis=0) / pool.samples
            variance, _ = bin_variance(means[bins // 8 :])
            values = np.array([means[start:stop].mean(axis=0) for start, stop in spans])
            # No error is below that of half the run, which unlike a frozen rung's scatter allows for rare events.
            errors = np.maximum(np.sqrt(variance / np.diff(ends)[:, None]), np.sqrt(2) * pool[name].thermal_error())
            entries |= estimate(f"course/{name}", values, errors, f"the mean {name} of each span", ("span", "rung"))
    return entries


def in_bins(means: np.ndarray, bins: int) -> np.ndarray:
    """Average successive entries into fewer."""
    return np.repeat(means, bins, axis=0).reshape(bins, *means.shape).mean(axis=1) if bins < len(means) else means
