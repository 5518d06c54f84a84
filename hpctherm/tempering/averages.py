"""Estimates and errors from time bins, for one sample or over many."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hpctherm.analysis.jackknife import from_replicates, jackknife, replicates
from hpctherm.method import Entries, Entry, estimate
from hpctherm.tempering.record import Record

RUNG = ("rung",)


def within_samples(record: Record, name: str, description: str, formula: Callable[..., Any], *moments: str) -> Entries:
    """Form a quantity inside each sample, and only then average: pooled moments would add the samples' variance."""
    values = formula(*(replicates(*data) for data in record.binned(*moments)))
    each, samples = from_replicates(values, in_time=True), record.family.samples
    if samples == 1:
        return estimate(f"results/{name}", each.value[:, 0], each.error[:, 0], description, RUNG)
    variance = each.value.var(axis=1, ddof=1) / samples
    if record.family.uses_bits:  # Samples that share draws have a little noise in common.
        together = from_replicates(values.mean(axis=-1), in_time=True).error ** 2
        variance += np.fmax(together - np.mean(each.error**2, axis=1) / samples, 0)
    average = estimate(f"results/{name}", each.value.mean(axis=1), np.sqrt(variance), f"[{description}]", RUNG)
    return average | estimate(f"samples/{name}", each.value.T, each.error.T, description, ("sample", "rung"))


def across_samples(record: Record, name: str, description: str, formula: Callable[..., Any], *moments: str) -> Entries:
    """Form a ratio from moments that are averaged over samples."""
    data, alone = record.binned(*moments), record.family.samples == 1
    if not alone:
        found = jackknife(formula, *(((sums.sum(axis=0) / counts.sum()).T, 1) for sums, counts in data))
        return estimate(f"results/{name}", *found, description, RUNG)
    values = formula(*(replicates(*each) for each in data))[..., 0]
    kept = Entry(values, f"{description}: from all time bins, then with each left out", ("replicate", "rung"))
    return estimate(f"results/{name}", *from_replicates(values, in_time=True), description, RUNG) | {
        f"replicates/{name}": kept
    }
