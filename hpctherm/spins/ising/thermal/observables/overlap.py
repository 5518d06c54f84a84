"""The overlap q of two copies (Edwards and Anderson, 1975; Parisi, 1983), and their link overlap."""

from typing import NamedTuple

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
from hpctherm.simd.jit import inline
from hpctherm.simd.vector import Vector, convert, full
from hpctherm.spins.ising.family import SpinFamily
from hpctherm.spins.ising.thermal.estimates import ratio_entries, scatter
from hpctherm.spins.ising.thermal.probes import Probe, record, spin_sum
from hpctherm.spins.ising.thermal.store import ThermalSpinStore
from hpctherm.spins.ising.words import STRETCH, count_up, difference

NEGLIGIBLE = 1e-4  # A drift of <q^2>.
SHARED_NOISE = 3  # How far a histogram of correlated values may stray, in errors of independent ones.
RARE_SAMPLE = 10  # What one sample may add to the link overlap's identity, in beta times the root of the bonds.


class OverlapProbe(NamedTuple):
    spins: Probe
    bonds: np.ndarray


@inline
def link_overlap(spins: Probe, bonds: np.ndarray, differ: np.ndarray) -> Vector:
    changed = full(0, np.int32, 64)
    for start in range(0, len(bonds), STRETCH):
        count = min(STRETCH, len(bonds) - start)
        for step in range(count):
            bond = np.uint64(start + step)
            spins.gathered[step] = differ[bonds[bond, 0]] ^ differ[bonds[bond, 1]]
        changed += count_up(spins.gathered, 0, count, spins.spare)
    return 1.0 - convert(changed, np.float64) * (2.0 / max(len(bonds), 1))


@binding.run.register(OverlapProbe)
def measure(probe: OverlapProbe, first: int, second: int) -> None:
    spins = probe.spins
    for word in range(len(spins.words)):
        if spins.leads[word]:
            differ = spins.differ
            difference(spins.words, word, spins.copy_offset, differ)
            overlap = spin_sum(spins, differ) * (-1.0 / spins.sites)
            square = overlap * overlap
            record(spins, 0, word, overlap)
            record(spins, 1, word, square)
            record(spins, 2, word, square * square)
            record(spins, 3, word, link_overlap(spins, probe.bonds, differ))


def overlap_moment(estimator: Estimator, row: str) -> Measured:
    """One rare state can undo all of an overlap's value, or raise a small one by that of a few flips."""
    found, excitations = estimator.mean(row), estimator.excitations
    event = np.maximum(2 * np.abs(found.value), 8 * excitations.flipped / excitations.size)
    return found.widened(MISSED * event / estimator.record.count(row))


class Overlap(Observable):
    def __init__(self, spins: SpinFamily) -> None:
        self.spins = spins
        self.levels = spins.size + 1
        moments = [Row(name, copies=2, is_costly=True) for name in ("overlap2", "overlap4", "link_overlap")]
        self.rows = Row("overlap", copies=2, is_costly=True, levels=self.levels), *moments

    def probe(self, store: ThermalSpinStore, values: np.ndarray) -> OverlapProbe:
        return OverlapProbe(store.probe(values, copies=2), store.graph.bonds)

    def estimates(self, estimator: Estimator) -> Entries:
        record = estimator.record
        square, fourth, link = (overlap_moment(estimator, row) for row in ("overlap2", "overlap4", "link_overlap"))
        entries = self.distribution(record)
        entries |= estimator.entries("overlap2", "<q^2>, with q = sum s s' / N for two copies", square)
        entries |= estimator.entries("overlap4", "<q^4>", fourth)
        entries |= estimator.entries("link_overlap", "<s_i s_j s'_i s'_j>, over bonds", link)
        description = "(3 - [<q^4>] / [<q^2>]^2) / 2"
        if self.spins.has_field:
            nothing = np.full(record.grid.rungs, np.nan)
            entries |= estimator.entries("overlap", "<q>", overlap_moment(estimator, "overlap"))
            entries |= estimate("results/overlap_binder", nothing, nothing, description, RUNG)
            return entries | reason("overlap_binder", "in a field q has a mean, so this ratio says nothing of a glass")
        entries |= estimator.entries("spin_glass_susceptibility", "N <q^2>", square.times(self.spins.size))
        ratio = order.overlap_binder(replicates_of_average(record, square), replicates_of_average(record, fourth))
        in_time = thermal_error(record, estimator.measure(order.overlap_binder, "overlap2", "overlap4"))
        error = np.hypot(np.maximum(scatter(record, ratio), in_time), 2 * MISSED / record.count("overlap2"))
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
        """Unit Gaussian couplings have [E] = -beta scale^2 bonds (1 - [link overlap]) in equilibrium.

        This is the test of Katzgraber, Palassini and Young (2001).
        """
        if record.samples < ENOUGH_SAMPLES or not self.spins.is_gaussian or self.spins.has_field:
            return []
        bonds, weight = len(self.spins.model.bonds), record.grid.beta * record.grid.scale**2
        gap = record.mean("energy") + record.reference + (weight * bonds)[:, None] * (1 - record.mean("link_overlap"))
        # On a cold rung the right side rests on rare samples, whose absence is no sign of a fault.
        unseen = RARE_SAMPLE * weight * np.sqrt(bonds) / record.samples
        good, bad = "the energy matches the link overlap", "the energy does not match the link overlap"
        return [by_rung("link overlap", record, equilibration.off_zero(gap, unseen), good, bad)]


def observable(spins: SpinFamily, copies: int) -> Observable | None:
    return Overlap(spins) if copies > 1 else None
