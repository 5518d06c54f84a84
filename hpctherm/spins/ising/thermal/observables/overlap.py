"""The overlap q of two copies (Edwards and Anderson, 1975; Parisi, 1983), and their link overlap."""

from typing import Any, NamedTuple

import numpy as np

from hpctherm.analysis import equilibration, order
from hpctherm.analysis.jackknife import jackknife
from hpctherm.analysis.unseen import MISSED, ratio_error
from hpctherm.core.entries import Check, Entries, Entry, estimate, reason
from hpctherm.methods.tempering.estimates.averages import RUNG, Measured, identity, replicates_of_average, thermal_error
from hpctherm.methods.tempering.estimates.estimator import Estimator
from hpctherm.methods.tempering.estimates.record import Record, Watched
from hpctherm.methods.tempering.estimates.verdict import ENOUGH_SAMPLES, by_rung
from hpctherm.methods.tempering.family import Observable
from hpctherm.methods.tempering.rows import Row
from hpctherm.simd import binding
from hpctherm.spins.ising.family import SpinFamily
from hpctherm.spins.ising.thermal.estimates import ratio_entries, scatter, with_replicates
from hpctherm.spins.ising.thermal.links import link_overlaps
from hpctherm.spins.ising.thermal.probes import Probe, per_site, record, spin_sum
from hpctherm.spins.ising.thermal.store import ThermalSpinStore
from hpctherm.spins.ising.words import difference

NEGLIGIBLE = 1e-4  # A drift of <q^2>.
SHARED_NOISE = 3  # How far a histogram of correlated values may stray, in errors of independent ones.
RARE_SAMPLE = 10  # What one sample may add to the link overlap's identity, in beta times the root of the bonds.


class OverlapProbe(NamedTuple):
    spins: Probe
    links: Any  # Shared bonds, or each sample's own.


@binding.run.register(OverlapProbe)
def measure(probe: OverlapProbe, first: int, second: int) -> None:
    spins = probe.spins
    for word in spins.leads:
        difference(spins.words, word, spins.copy_offset, spins.differ)
        overlap = per_site(spins, 0 - spin_sum(spins, spins.differ))
        square = overlap * overlap
        record(spins, 0, word, overlap)
        record(spins, 1, word, square)
        record(spins, 2, word, square * square)
    link_overlaps(probe.links, spins.values[3])


def overlap_moment(estimator: Estimator, row: str, sites: np.ndarray) -> Measured:
    """One rare state can undo all of an overlap's value, or raise a small one by that of a few flips."""
    found = estimator.mean(row)
    event = np.maximum(2 * np.abs(found.value), 8 * estimator.excitations.flipped / sites)
    return found.widened(MISSED * event / estimator.record.count(row))


class Overlap(Observable):
    def __init__(self, spins: SpinFamily) -> None:
        self.spins = spins
        self.levels = spins.size + 1
        self.rows = (
            Row("overlap", copies=2, is_costly=True, in_series=True, levels=self.levels),
            Row("overlap2", copies=2, is_costly=True),
            Row("overlap4", copies=2, is_costly=True),
            Row("link_overlap", copies=2, is_costly=True, in_series=True),
        )

    def probe(self, store: ThermalSpinStore, values: np.ndarray) -> OverlapProbe:
        spins = store.probe(values, copies=2)
        return OverlapProbe(spins, store.links(spins))

    def estimates(self, estimator: Estimator) -> Entries:
        record, sites = estimator.record, self.spins.model.site_counts
        square, fourth, link = (overlap_moment(estimator, row.name, sites) for row in self.rows[1:])
        entries = self.distribution(record)
        entries |= with_replicates(estimator, "overlap2", "<q^2>, with q = sum s s' / N for two copies", square)
        entries |= estimator.entries("overlap4", "<q^4>", fourth)
        entries |= estimator.entries("link_overlap", "<s_i s_j s'_i s'_j>, over bonds", link)
        description = "(3 - [<q^4>] / [<q^2>]^2) / 2"
        if self.spins.has_field:
            nothing = np.full(record.grid.rungs, np.nan)
            entries |= estimator.entries("overlap", "<q>", overlap_moment(estimator, "overlap", sites))
            entries |= estimate("results/overlap_binder", nothing, nothing, description, RUNG)
            return entries | reason("overlap_binder", "in a field q has a mean, so this ratio says nothing of a glass")
        entries |= estimator.entries("spin_glass_susceptibility", "N <q^2>", square.times(sites))
        ratio = order.overlap_binder(replicates_of_average(record, square), replicates_of_average(record, fourth))
        in_time = thermal_error(record, estimator.measure(order.overlap_binder, "overlap2", "overlap4"))
        groups = -(-record.samples // record.sample_group)  # Each has its own draws, and misses its own rare events.
        missed = 2 * MISSED / record.count("overlap2") / np.sqrt(groups)
        error = np.hypot(np.maximum(scatter(record, ratio), in_time), missed)
        looseness = thermal_error(record, square) / square.value.mean(axis=1)
        return entries | ratio_entries(record, "overlap_binder", description, ratio, ratio_error(error, looseness))

    def distribution(self, record: Record) -> Entries:
        counts, levels = record.raw.histogram.astype(float), self.levels  # [rung][sample][time bin][class of q]
        classes = ((np.arange(levels) + 0.5) * (counts.shape[-1] / levels)).astype(int)
        members = np.bincount(classes)
        width = members * 2 / (levels - 1)
        centres = np.bincount(classes, np.linspace(-1, 1, levels)) / members
        entries = {
            "overlap/q": Entry(centres, "the mean q of a class", ("q",)),
            "overlap/width": Entry(width, "the width of each class of q", ("q",)),
        }
        if not self.spins.has_field:  # P(q) is then even, however long the replicas take to turn over.
            counts = (counts + counts[..., ::-1]) / 2
        alone = record.samples == 1
        if alone:
            parts = np.moveaxis(counts[:, 0], 1, 0)
            parts[record.bins - 1] += parts[record.bins :].sum(axis=0)
            parts = parts[: record.bins]
        else:
            parts = np.moveaxis(counts[:, :, 0], 1, 0)
            each = (parts / parts.sum(axis=-1, keepdims=True) / width).astype(np.float32)
            entries["samples/overlap_distribution"] = Entry(each, "the density P(q)", ("sample", "rung", "q"))
        total = parts.sum(axis=(0, 2))[:, None]
        share, error = jackknife(identity, (parts, parts.sum(axis=-1, keepdims=True)), in_time=alone)
        # A few samples may agree by chance, and rare classes are met in bursts.
        least = np.sqrt(share * (1 - share) / total) * (0.5 if alone else SHARED_NOISE)
        error = np.hypot(np.maximum(error, least), MISSED / total)
        return entries | estimate(
            "overlap/distribution", share / width, error / width, "the density [P(q)]", ("rung", "q")
        )

    def steady(self, record: Record) -> list[Watched]:
        if not record.counts("overlap2").min():
            return []
        return [Watched(record.bin_means("overlap2"), np.full_like(record.reference, NEGLIGIBLE))]

    def checks(self, record: Record) -> list[Check]:
        """Gaussian couplings of width J have [E] = -beta (scale J)^2 bonds (1 - [link overlap]) in equilibrium.

        This is the test of Katzgraber, Palassini and Young (2001).
        """
        width = self.spins.traits.gaussian_width
        if record.samples < ENOUGH_SAMPLES or not width or self.spins.has_field:
            return []
        bonds, weight = self.spins.model.bond_counts, record.grid.beta * (width * record.grid.scale) ** 2
        gap = record.mean("energy") + record.reference + np.outer(weight, bonds) * (1 - record.mean("link_overlap"))
        # On a cold rung the right side rests on rare samples, whose absence is no sign of a fault.
        unseen = RARE_SAMPLE * weight * np.sqrt(bonds.mean()) / record.samples
        good, bad = "the energy matches the link overlap", "the energy does not match the link overlap"
        return [by_rung("link overlap", record, equilibration.off_zero(gap, unseen), good, bad)]


def observable(spins: SpinFamily, copies: int) -> Observable | None:
    return Overlap(spins) if copies > 1 else None
