"""Errors on rungs so cold that some flips come a few times in a run, or never. Scatter cannot show those."""

import numpy as np

from hpctherm.method import Entries
from hpctherm.replicas.thermal_spins import ThermalSpins
from hpctherm.tempering.record import Record

RARE = 25  # A flip that is expected fewer times than this gives no reliable scatter.
MISSED = 2  # So many of them are added to the error, in quadrature.


def widened_errors(entries: Entries, record: Record, family: ThermalSpins) -> Entries:
    beta, model, size = record.grid.beta, family.model, family.size
    count, pairs, waves = (max(record.counts(name).sum(), 1) for name in ("energy", "overlap2", "wave"))
    dearest = 2 * beta * (record.grid.scale * model.strengths().max() + np.abs(model.fields).max())
    cost = np.minimum(dearest, np.log(count * size))  # In kT. Dearer flips add less, being rarer still.
    one_flip = {
        "energy": cost / np.maximum(beta, 1e-300) / count,
        "heat_capacity": cost**2 / count,
        "magnetization": 2 / count,
        "magnetization_abs": 2 / count,
        "susceptibility": 4 * beta / count,
        "binder": 16 / 3 / size**2 / count,
        "overlap": 2 / size / pairs,
        "overlap2": 4 / size / pairs,
        "overlap4": 8 / size / pairs,
        "link_overlap": 4 / size / pairs,
        "spin_glass_susceptibility": 4 / pairs,
        "overlap_binder": 8 / size**2 / pairs,
        "wave_power": 4 / size**2 / waves,
    }
    if "results/wave_power" in entries:  # The length goes as one over the root of that.
        length, power = (entries[f"results/{name}"].values for name in ("correlation_length", "wave_power"))
        one_flip["correlation_length"] = np.nan_to_num(length / (2 * power) * one_flip["wave_power"])
    missed, widened = MISSED * (dearest > max(np.log(count / RARE), 1)), {}
    for name, change in one_flip.items():
        for group, share in ("results", 1 / family.samples), ("samples", 1):
            if entry := entries.get(key := f"{group}/{name}_error"):
                widened[key] = entry._replace(values=np.hypot(entry.values, missed * change * share))
    return widened
