"""Estimates that several observables of spins form alike: powers of Fourier components, and ratios of averages."""

import functools

import numpy as np

from hpctherm.analysis import order
from hpctherm.analysis.formulas import formulas
from hpctherm.analysis.jackknife import from_replicates
from hpctherm.analysis.unseen import MISSED, ratio_error, root_error
from hpctherm.core.entries import Entries, estimate, reason
from hpctherm.methods.tempering.estimates.averages import (
    RUNG,
    Measured,
    bare,
    kept_replicates,
    replicates_of_average,
    thermal_error,
)
from hpctherm.methods.tempering.estimates.estimator import Estimator
from hpctherm.methods.tempering.estimates.record import Record
from hpctherm.spins.ising.family import SpinFamily

TOO_FROZEN = "NaN on rungs where its denominator fluctuated too seldom to be measured"
SPARSE = 0.15  # A relative error from which a power rests on few excitations.
ROUNDING = 1e-12  # A power below this is what float32 leaves of a sum that should vanish.
LARGEST_POWER = 2.0  # About that of an excitation of half of all spins.


def formed(estimator: Estimator, spins: SpinFamily, name: str) -> Measured:
    """Measure an estimate that `analysis/formulas.py` defines."""
    formula = formulas(estimator.record.rows, spins.order.kind, spins.has_field)[name]
    return estimator.measure(
        functools.partial(formula.evaluate, estimator.beta, spins.model.site_counts), *formula.rows
    )


def as_power(estimator: Estimator, found: Measured, row: str, sites: np.ndarray) -> Measured:
    """Widen the error of a squared Fourier component over N^2. On a cold rung it is zero but for rare excitations."""
    count = estimator.record.count(row)
    # The scatter tells the size of an excitation, unless too few were met.
    event = np.where(
        found.error < SPARSE * (found.value - ROUNDING), found.error**2 * count / found.value, LARGEST_POWER
    )
    smallest = (2 * estimator.excitations.flipped / sites) ** 2
    return found.widened(MISSED * np.maximum(event, smallest) / count)


def with_replicates(estimator: Estimator, name: str, description: str, found: Measured, *rows: str) -> Entries:
    """Return an estimate that finite-size scaling needs."""
    entries = estimator.entries(name, description, found, *rows)
    if estimator.record.samples == 1:
        entries |= kept_replicates(name, description, found.replicates[..., 0], found.error[:, 0])
    return entries


def scatter(record: Record, replicates: np.ndarray) -> np.ndarray:
    return from_replicates(replicates, in_time=record.samples == 1).error


def ratio_entries(record: Record, name: str, description: str, replicates: np.ndarray, error: np.ndarray) -> Entries:
    entries = estimate(f"results/{name}", np.where(np.isnan(error), np.nan, replicates[0]), error, description, RUNG)
    if record.samples == 1:
        entries |= kept_replicates(name, description, replicates, error)
    return entries | reason(name, TOO_FROZEN) if np.isnan(error).any() else entries


def length_entries(
    estimator: Estimator, source: str, side: int, uniform: Measured, wave: Measured, *rows: str
) -> Entries:
    """Form the second-moment length (Cooper, Freedman and Preston, 1982) from chi(k) / N at its two least k."""
    record, of = estimator.record, f"of the {source}, with k = 2 pi / {side}"
    at_zero, at_wave = replicates_of_average(record, uniform), replicates_of_average(record, wave)
    ratio = at_zero / at_wave

    def allowed_variance(found: Measured) -> np.ndarray:
        """Return the part that is an allowance for rare events, of which the jackknife knows nothing."""
        return thermal_error(record, found) ** 2 - thermal_error(record, bare(found)) ** 2

    missed = np.sqrt(np.maximum(allowed_variance(uniform) + ratio[0] ** 2 * allowed_variance(wave), 0)) / at_wave[0]
    in_time = from_replicates(uniform.replicates.mean(axis=-1) / wave.replicates.mean(axis=-1), in_time=True).error
    looseness = thermal_error(record, wave) / at_wave[0]
    error = ratio_error(np.hypot(np.maximum(scatter(record, ratio), in_time), missed), looseness)
    entries = estimator.entries("wave_power", f"chi(k) / N {of}", wave, *rows) | ratio_entries(
        record,
        "correlation_length",
        f"sqrt(chi(0) / chi(k) - 1) / (2 sin(k / 2)) {of}",
        order.correlation_length(at_zero, at_wave, side),
        root_error(ratio[0] - 1, error) / (2 * np.sin(np.pi / side)),
    )
    why = estimator.why_missing(*rows)
    return entries | reason("correlation_length", why) if why else entries
