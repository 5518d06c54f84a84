"""Magnetisations, overlaps and correlation lengths. In a field they are those of connected correlations."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hpctherm.analysis import order
from hpctherm.analysis.jackknife import from_replicates, jackknife
from hpctherm.analysis.unseen import MISSED, Excitations, binder_error, ratio_error, root_error
from hpctherm.core.entries import Entries, Entry, estimate, reason
from hpctherm.methods.tempering.averages import (
    RUNG,
    Measured,
    averaged,
    bare,
    identity,
    kept_replicates,
    measure,
    not_measured,
    replicates_of_average,
    thermal_error,
)
from hpctherm.methods.tempering.rare_states import RareStates
from hpctherm.methods.tempering.record import Record
from hpctherm.spins.ising.thermal.family import ThermalSpins

TOO_FROZEN = "NaN on rungs where its denominator fluctuated too seldom to be measured"
TOO_FEW_COPIES = "in a field it needs connected correlations of the overlap, from four copies; raise tempering.copies"
TOO_OLD = "in a field it needs measurements that this run's first version did not take; start a new run"
FROZEN_CLUSTER = 6  # Spins that one unseen event may turn over, where no hotter rung has shown the usual ones.
SPARSE = 0.15  # A relative error from which a power rests on few excitations.
LARGEST_POWER = 2.0  # About that of an excitation of half of all spins.
SHARED_NOISE = 3  # How far a histogram of correlated values may stray, in errors of independent ones.


def spin_excitations(record: Record, family: ThermalSpins) -> Excitations:
    model, scale = family.model, record.grid.scales[-1]
    dearest = 2 * (scale * model.strengths().max() + np.abs(model.fields).max())
    is_all_cold = record.grid.betas[0] * dearest > np.log(record.count("energy")) / 2
    total = scale * np.abs(model.couplings).sum() + np.abs(model.fields).sum()
    return Excitations(dearest, min(FROZEN_CLUSTER, model.size) if is_all_cold else 1, model.size, 1e-15 * total)


class SpinResults:
    def __init__(self, record: Record, family: ThermalSpins, rare: RareStates, excitations: Excitations) -> None:
        self.record, self.family, self.rare, self.flipped = record, family, rare, excitations.flipped
        self.beta = record.grid.beta[:, None]
        self.unseen = excitations.allowances(self.beta, record.count("energy"))
        self.entries: Entries = {}

    def all(self) -> Entries:
        family = self.family
        self.add_magnetizations()
        self.add_binder()
        if family.overlap_levels:
            self.add_overlaps()
            self.entries |= overlap_distribution(self.record)
        if len(family.planes) and family.is_ferro:
            self.add_length("spins", *self.powers_of_spins())
        elif len(family.planes) and family.overlap_levels:
            self.add_length("overlap", *self.powers_of_overlap())
        return self.entries

    def add(self, name: str, description: str, found: Measured) -> None:
        self.entries |= averaged(self.record, name, description, found)

    def measure(self, name: str, formula: Callable[..., Any], *moments: str) -> Measured:
        return measure(self.record, formula, *moments, rare=self.rare).widened(self.unseen[name])

    def cannot_measure(self, moments: tuple[str, ...], *names: str) -> bool:
        """Return whether the run lacks these moments, and if so give that as the reason for the named estimates."""
        too_old = not self.record.late.isdisjoint(moments)
        if lacking := too_old or not all(map(self.record.count, moments)):
            for name in names:
                self.entries |= reason(name, TOO_OLD if too_old else TOO_FEW_COPIES)
        return lacking

    def add_magnetizations(self) -> None:
        size = self.measure("magnetization_abs", identity, "magnetization_abs")
        self.add("magnetization_abs", "<|M|>, with M = sum s", size)
        if self.family.has_field:  # Without one it is zero, however long the replicas take to turn over.
            self.add("magnetization", "<M>", self.measure("magnetization", identity, "magnetization"))
        mean, shown = ("magnetization", "<M>") if self.family.has_field else ("magnetization_abs", "<|M|>")
        found = self.measure("susceptibility", lambda *m: self.beta * order.variance(*m), mean, "magnetization2")
        self.add("susceptibility", f"beta (<M^2> - {shown}^2)", found)

    def second_moment(self) -> Measured:
        if self.family.has_field:
            return self.measure("second_moment", order.variance, "magnetization", "magnetization2")
        return self.measure("second_moment", identity, "magnetization2")

    def add_binder(self) -> None:
        record, second = self.record, self.second_moment()
        if not self.family.has_field:
            description = "1 - <M^4> / (3 <M^2>^2)"
            found = measure(record, order.binder, "magnetization2", "magnetization4", rare=self.rare)
        else:
            description = "1 - <dM^4> / (3 <dM^2>^2), with dM = M - <M>"
            powers = "magnetization", "magnetization2", "magnetization3", "magnetization4"
            if self.cannot_measure(powers, "binder"):
                return self.add("binder", description, not_measured(record))
            found = measure(record, order.connected_binder, *powers, rare=self.rare)
            found = found.widened(order.CANCELLATION * record.mean("magnetization4") / second.value**2)
        found = found._replace(error=binder_error(found.value, found.error, second.value, second.error, self.unseen))
        self.add("binder", description, found)
        if self.family.samples == 1:
            self.entries |= kept_replicates("binder", description, found.replicates[..., 0], found.error[:, 0])
        if np.isnan(found.error).any():
            self.entries |= reason("binder", TOO_FROZEN)

    def overlap_moment(self, name: str) -> Measured:
        """One rare state can undo all of an overlap's value, or raise a small one by that of a few flips."""
        found = measure(self.record, identity, name)
        event = np.maximum(2 * np.abs(found.value), 8 * self.flipped / self.family.size)
        return found.widened(MISSED * event / self.record.count(name))

    def power(self, row: str, formula: Callable[..., Any] = identity, *more: str) -> Measured:
        """Measure a squared Fourier component, which on a cold rung is zero but for rare excitations."""
        found, count = measure(self.record, formula, row, *more), self.record.count(row)
        # The scatter tells the size of an excitation, unless too few were met.
        event = np.where(found.error < SPARSE * found.value, found.error**2 * count / found.value, LARGEST_POWER)
        return found.widened(MISSED * np.maximum(event, (2 * self.flipped / self.family.size) ** 2) / count)

    def replicon_power(self, row: str) -> Measured:
        """Its terms need two copies to leave the usual state at once. The overlap, which needs one, tells how often."""
        found, overlap = self.power(row), measure(self.record, identity, "overlap")
        spread = np.sqrt(order.variance(overlap.value, self.record.mean("overlap2")))
        return found._replace(error=np.maximum(found.error, spread * overlap.error))

    def add_overlaps(self) -> None:
        record, size = self.record, self.family.size
        square, fourth = self.overlap_moment("overlap2"), self.overlap_moment("overlap4")
        self.add("overlap2", "<q^2>, with q = sum s s' / N for two copies", square)
        self.add("overlap4", "<q^4>", fourth)
        self.add("link_overlap", "<s_i s_j s'_i s'_j>, over bonds", self.overlap_moment("link_overlap"))
        description = "(3 - [<q^4>] / [<q^2>]^2) / 2"
        if self.family.has_field:
            self.add("overlap", "<q>", self.overlap_moment("overlap"))
            found = not_measured(record)
            if not self.cannot_measure(("replicon",), "spin_glass_susceptibility"):
                found = self.replicon_power("replicon")
            self.add("spin_glass_susceptibility", "sum_ij (<s_i s_j> - <s_i><s_j>)^2 / N", times(size, found))
            nothing = np.full(len(self.beta), np.nan)
            self.entries |= estimate("results/overlap_binder", nothing, nothing, description, RUNG)
            self.entries |= reason("overlap_binder", "in a field q has a mean, so this ratio says nothing of a glass")
            return
        self.add("spin_glass_susceptibility", "N <q^2>", times(size, square))
        values = order.overlap_binder(*(replicates_of_average(record, each) for each in (square, fourth)))
        thermal = measure(record, order.overlap_binder, "overlap2", "overlap4")
        error = np.maximum(self.scatter(values), thermal_error(record, thermal))
        error = np.hypot(error, 2 * MISSED / record.count("overlap2"))
        looseness = thermal_error(record, square) / square.value.mean(axis=1)
        self.add_ratio("overlap_binder", description, values, ratio_error(error, looseness))

    def scatter(self, values: np.ndarray) -> np.ndarray:
        return from_replicates(values, in_time=self.family.samples == 1).error

    def add_ratio(self, name: str, description: str, values: np.ndarray, error: np.ndarray) -> None:
        self.entries |= estimate(
            f"results/{name}", np.where(np.isnan(error), np.nan, values[0]), error, description, RUNG
        )
        if self.family.samples == 1:
            self.entries |= kept_replicates(name, description, values, error)
        if np.isnan(error).any():
            self.entries = reason(name, TOO_FROZEN) | self.entries

    def powers_of_spins(self) -> tuple[Measured, Measured]:
        """Return chi(k) / N at k = 0, and for the longest wave."""
        uniform, mean = times(self.family.size**-2.0, self.second_moment()), ("wave_real", "wave_imaginary")
        if not self.family.has_field:
            return uniform, self.power("wave")
        if self.cannot_measure(mean, "wave_power", "correlation_length"):
            return uniform, not_measured(self.record)
        return uniform, self.power("wave", lambda power, real, imaginary: power - real**2 - imaginary**2, *mean)

    def powers_of_overlap(self) -> tuple[Measured, Measured]:
        if not self.family.has_field:
            return self.overlap_moment("overlap2"), self.power("wave")
        if self.cannot_measure(("replicon",), "wave_power", "correlation_length"):
            return not_measured(self.record), not_measured(self.record)
        return self.replicon_power("replicon"), self.replicon_power("replicon_wave")

    def add_length(self, source: str, uniform: Measured, wave: Measured) -> None:
        record, side = self.record, self.family.planes.shape[1]
        of = f"of the {source}{', connected' if self.family.has_field else ''}, with k = 2 pi / {side}"
        self.add("wave_power", f"chi(k) / N {of}", wave)
        at_zero, at_wave = (replicates_of_average(record, each) for each in (uniform, wave))
        ratio, looseness = at_zero / at_wave, thermal_error(record, wave) / at_wave[0]
        # Where the two errors are mostly allowances for rare events, the jackknife knows nothing of them.
        beyond = (thermal_error(record, each) ** 2 - thermal_error(record, bare(each)) ** 2 for each in (uniform, wave))
        missed = np.sqrt(np.maximum(next(beyond) + ratio[0] ** 2 * next(beyond), 0)) / at_wave[0]
        in_time = from_replicates(uniform.replicates.mean(axis=-1) / wave.replicates.mean(axis=-1), in_time=True).error
        error = ratio_error(np.hypot(np.maximum(self.scatter(ratio), in_time), missed), looseness)
        self.add_ratio(
            "correlation_length",
            f"sqrt(chi(0) / chi(k) - 1) / (2 sin(k / 2)) {of}",
            order.correlation_length(at_zero, at_wave, side),
            root_error(ratio[0] - 1, error) / (2 * np.sin(np.pi / side)),
        )


def times(factor: float, found: Measured) -> Measured:
    return Measured(factor * found.replicates, factor * found.error)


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
    alone, total = record.family.samples == 1, parts.sum(axis=(0, 2))[:, None]
    share, error = jackknife(identity, (parts, parts.sum(axis=-1, keepdims=True)), in_time=alone)
    # A few samples may agree by chance, and rare classes are met in bursts.
    least = np.sqrt(share * (1 - share) / total) * (0.5 if alone else SHARED_NOISE)
    error = np.hypot(np.maximum(error, least), MISSED / total)
    return entries | estimate("overlap/distribution", share / width, error / width, "the density [P(q)]", ("rung", "q"))
