"""Magnetisations, overlaps and correlation lengths."""

from typing import Any

import numpy as np

from hpctherm.analysis import order
from hpctherm.analysis.jackknife import jackknife
from hpctherm.method import Entries, Entry, estimate
from hpctherm.replicas.thermal_spins import ThermalSpins
from hpctherm.tempering.averages import across_samples, within_samples
from hpctherm.tempering.record import Record


def spin_entries(record: Record, family: ThermalSpins) -> Entries:
    beta = record.grid.beta[:, None]
    wanted: list[tuple[Any, ...]] = [
        ("magnetization_abs", "<|M|>, with M = sum s", lambda m: m, "magnetization_abs"),
        (
            "susceptibility",
            "beta (<M^2> - <|M|>^2)",
            lambda m, m2: beta * np.maximum(m2 - m**2, 0),
            *("magnetization_abs", "magnetization2"),
        ),
    ]
    binder = "binder", "1 - <M^4> / (3 <M^2>^2)", order.binder, "magnetization2", "magnetization4"
    entries = (across_samples if family.samples == 1 else within_samples)(record, *binder)
    if family.overlap_levels:
        wanted += [
            ("overlap2", "<q^2>, with q = sum s s' / N for two copies", lambda q2: q2, "overlap2"),
            ("overlap4", "<q^4>", lambda q4: q4, "overlap4"),
            ("link_overlap", "<s_i s_j s'_i s'_j>, over bonds", lambda link: link, "link_overlap"),
            ("spin_glass_susceptibility", "N <q^2>", lambda q2: family.size * q2, "overlap2"),
        ]
        description = "(3 - [<q^4>] / [<q^2>]^2) / 2"
        entries |= across_samples(record, "overlap_binder", description, order.overlap_binder, "overlap2", "overlap4")
        entries |= overlap_distribution(record)
    if len(family.planes) and (family.is_ferro or family.overlap_levels):
        uniform, norm = ("magnetization2", family.size**2) if family.is_ferro else ("overlap2", 1)
        side, source = family.planes.shape[1], "spins" if family.is_ferro else "overlap"

        def length(at_zero: np.ndarray, at_wave: np.ndarray) -> np.ndarray:
            return order.correlation_length(at_zero / norm, at_wave, side)

        description = f"sqrt(chi(0) / chi(k) - 1) / (2 sin(k / 2)) of the {source}, with k = 2 pi / {side}"
        entries |= across_samples(record, "correlation_length", description, length, uniform, "wave")
        wanted.append(
            ("wave_power", f"<|sum_x exp(ikx) ({source})_x|^2> / N^2, k = 2 pi / {side}", lambda w: w, "wave")
        )
    if family.has_field:  # Without one these are zero, however long the replicas take to turn over.
        wanted.append(("magnetization", "<M>", lambda m: m, "magnetization"))
        wanted += [("overlap", "<q>", lambda q: q, "overlap")] * bool(family.overlap_levels)
    for arguments in wanted:
        entries |= within_samples(record, *arguments)
    return entries


def overlap_distribution(record: Record) -> Entries:
    counts, levels = record.state["overlaps"].astype(float), record.family.overlap_levels  # [rung][sample][bin][q]
    classes = ((np.arange(levels) + 0.5) * (counts.shape[-1] / levels)).astype(int)
    members = np.bincount(classes)
    width = members * 2 / (levels - 1)
    entries = {
        "overlap/q": Entry(np.bincount(classes, np.linspace(-1, 1, levels)) / members, "the mean q of a class", ("q",)),
        "overlap/width": Entry(width, "the width of each class of q", ("q",)),
    }
    if not record.family.has_field:  # P(q) is then even, however long the replicas take to turn over.
        counts = (counts + counts[..., ::-1]) / 2
    if record.family.samples == 1:
        parts = np.moveaxis(counts[:, 0], 1, 0)
        parts[record.bins - 1] += parts[record.bins :].sum(axis=0)
        parts = parts[: record.bins]
    else:
        parts = np.moveaxis(counts[:, :, 0], 1, 0)
        each = (parts / parts.sum(axis=-1, keepdims=True) / width).astype(np.float32)
        entries["samples/overlap_distribution"] = Entry(each, "the density P(q)", ("sample", "rung", "q"))
    density = jackknife(lambda share: share / width, (parts, parts.sum(axis=-1, keepdims=True)))
    return entries | estimate("overlap/distribution", *density, "the density [P(q)]", ("rung", "q"))
