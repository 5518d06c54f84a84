"""The overlap q of two copies (Edwards and Anderson, 1975; Parisi, 1983), and their link overlap."""

from typing import Any, NamedTuple

import numpy as np

from hpctherm.analysis import equilibration, order
from hpctherm.analysis.jackknife import jackknife
from hpctherm.analysis.unseen import MISSED, ratio_error
from hpctherm.core.entries import Check, Entries, Entry, estimate, reason
from hpctherm.methods.tempering.estimates.averages import RUNG, Measured, identity
from hpctherm.methods.tempering.estimates.estimator import Estimator
from hpctherm.methods.tempering.estimates.pool import Pool, error_in_time
from hpctherm.methods.tempering.estimates.rare_states import BURST
from hpctherm.methods.tempering.estimates.record import Record, Watched
from hpctherm.methods.tempering.estimates.verdict import ENOUGH_SAMPLES, by_rung
from hpctherm.methods.tempering.family import Observable
from hpctherm.methods.tempering.rows import Row
from hpctherm.simd import binding
from hpctherm.spins.ising.family import SpinFamily
from hpctherm.spins.ising.thermal.estimates import ratio_entries, scatter, sites_in
from hpctherm.spins.ising.thermal.links import link_overlaps
from hpctherm.spins.ising.thermal.probes import Probe, per_site, record, spin_sum
from hpctherm.spins.ising.thermal.store import ThermalSpinStore
from hpctherm.spins.ising.words import difference

EACH_DISTRIBUTION = "samples/overlap_distribution"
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
    return found.widened(MISSED * event / estimator.chances(row))


def distribution_entries(
    share: np.ndarray, error: np.ndarray, width: np.ndarray, count: float, least: float
) -> Entries:
    """A few samples may agree by chance, so an error is at `least` so many times that of independent values.

    A rare class is met in bursts, of which a few may have been missed.
    """
    error = np.hypot(np.maximum(error, least * np.sqrt(np.abs(share * (1 - share)) / count)), MISSED * BURST / count)
    return estimate("overlap/distribution", share / width, error / width, "the density [P(q)]", ("rung", "q"))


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
        sites = sites_in(estimator, self.spins)
        square, fourth, link = (overlap_moment(estimator, row.name, sites) for row in self.rows[1:])
        description = "<q^2>, with q = sum s s' / N for two copies"
        entries = estimator.entries("overlap2", description, square, keeps_replicates=True)
        entries |= estimator.entries("overlap4", "<q^4>", fourth) | self.distribution(estimator.record)
        entries |= estimator.entries("link_overlap", "<s_i s_j s'_i s'_j>, over bonds", link)
        if self.spins.has_field:
            return entries | estimator.entries("overlap", "<q>", overlap_moment(estimator, "overlap", sites))
        return entries | estimator.entries("spin_glass_susceptibility", "N <q^2>", square.times(sites))

    def averages(self, pool: Pool) -> Entries:
        return self.binder(pool) | (self.mean_distribution(pool) if pool.samples > 1 else {})

    def binder(self, pool: Pool) -> Entries:
        description = "(3 - [<q^4>] / [<q^2>]^2) / 2"
        if self.spins.has_field:
            nothing = np.full(pool.grid.rungs, np.nan)
            entries = estimate("results/overlap_binder", nothing, nothing, description, RUNG)
            return entries | reason("overlap_binder", "in a field q has a mean, so this ratio says nothing of a glass")
        square, fourth = pool["overlap2"], pool["overlap4"]
        ratio = order.overlap_binder(square.replicates(), fourth.replicates())
        noise = np.maximum(scatter(pool, ratio), error_in_time(order.overlap_binder, square, fourth))
        missed = 2 * MISSED / pool.count("overlap2") / np.sqrt(pool.groups)  # Each misses its own rare events.
        error = ratio_error(np.hypot(noise, missed), square.thermal_error() / square.value)
        return ratio_entries(pool, "overlap_binder", description, ratio, error)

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
        if not record.is_alone:
            parts = np.moveaxis(counts[:, :, 0], 1, 0)
            each = (parts / parts.sum(axis=-1, keepdims=True) / width).astype(np.float32)
            return entries | {EACH_DISTRIBUTION: Entry(each, "the density P(q)", ("sample", "rung", "q"))}
        parts = np.moveaxis(counts[:, 0], 1, 0)
        parts[record.bins - 1] += parts[record.bins :].sum(axis=0)
        parts = parts[: record.bins]
        found = jackknife(identity, (parts, parts.sum(axis=-1, keepdims=True)), in_time=True)
        return entries | distribution_entries(*found, width, record.count("overlap"), 0.5)

    def mean_distribution(self, pool: Pool) -> Entries:
        width, by_rung = pool.held["overlap/width"].values, pool.held[EACH_DISTRIBUTION].values.swapaxes(0, 1)
        share = np.array([each.mean(axis=0, dtype=float) for each in by_rung]) * width
        error = np.array([each.std(axis=0, dtype=float, ddof=1) for each in by_rung]) * width / np.sqrt(pool.samples)
        return distribution_entries(share, error, width, pool.samples * pool.count("overlap"), SHARED_NOISE)

    def steady(self, record: Record) -> list[Watched]:
        if not record.counts("overlap2").min():
            return []
        return [Watched(record.bin_means("overlap2"), np.full_like(record.reference, NEGLIGIBLE))]

    def checks(self, pool: Pool) -> list[Check]:
        """Gaussian couplings of width J have [E] = -beta (scale J)^2 bonds (1 - [link overlap]) in equilibrium.

        This is the test of Katzgraber, Palassini and Young (2001).
        """
        width = self.spins.traits.gaussian_width
        if pool.samples < ENOUGH_SAMPLES or not width or self.spins.has_field:
            return []
        bonds, weight = self.spins.model.bond_counts[: pool.samples], pool.grid.beta * (width * pool.grid.scale) ** 2
        gap = pool["energy"].values + np.outer(weight, bonds) * (1 - pool["link_overlap"].values)
        # On a cold rung the right side rests on rare samples, whose absence is no sign of a fault.
        unseen = RARE_SAMPLE * weight * np.sqrt(bonds.mean()) / pool.samples
        good, bad = "the energy matches the link overlap", "the energy does not match the link overlap"
        return [by_rung("link overlap", pool.grid, equilibration.off_zero(gap, unseen), good, bad)]


def observable(spins: SpinFamily, copies: int) -> Observable | None:
    return Overlap(spins) if copies > 1 else None
