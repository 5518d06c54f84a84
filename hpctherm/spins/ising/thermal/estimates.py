"""Estimates that several observables of spins form alike: powers of Fourier components, and ratios of averages."""

import functools

import numpy as np

from hpctherm.analysis import order
from hpctherm.analysis.formulas import formulas
from hpctherm.analysis.jackknife import from_replicates
from hpctherm.analysis.unseen import MISSED, ratio_error, root_error
from hpctherm.core.entries import Entries, estimate, reason
from hpctherm.methods.tempering.estimates.averages import RUNG, Measured
from hpctherm.methods.tempering.estimates.estimator import Estimator
from hpctherm.methods.tempering.estimates.pool import Average, Pool, error_in_time, kept_replicates
from hpctherm.spins.ising.family import SpinFamily

TOO_FROZEN = "NaN on rungs where its denominator fluctuated too seldom to be measured"
SPARSE = 0.15  # A relative error from which a power rests on few excitations.
ROUNDING = 1e-12  # A power below this is what float32 leaves of a sum that should vanish.
LARGEST_POWER = 2.0  # About that of an excitation of half of all spins.


def sites_in(estimator: Estimator, spins: SpinFamily) -> np.ndarray:
    """Count the occupied sites of each of its samples."""
    return spins.model.site_counts[estimator.record.numbers]


def formed(estimator: Estimator, spins: SpinFamily, name: str) -> Measured:
    """Measure an estimate that `analysis/formulas.py` defines."""
    formula = formulas(estimator.record.rows, spins.order.kind, spins.has_field)[name]
    return estimator.measure(
        functools.partial(formula.evaluate, estimator.beta, sites_in(estimator, spins)), *formula.rows
    )


def as_power(estimator: Estimator, found: Measured, row: str, sites: np.ndarray) -> Measured:
    """Widen the error of a squared Fourier component over N^2. On a cold rung it is zero but for rare excitations."""
    count = estimator.record.count(row)
    # The scatter tells the size of an excitation, unless too few were met.
    event = np.where(
        found.error < SPARSE * (found.value - ROUNDING), found.error**2 * count / found.value, LARGEST_POWER
    )
    smallest = (2 * estimator.excitations.flipped / sites) ** 2
    return found.widened(MISSED * np.maximum(event, smallest) / estimator.chances(row))


def scatter(pool: Pool, replicates: np.ndarray) -> np.ndarray:
    return from_replicates(replicates, in_time=pool.samples == 1).error


def ratio_entries(pool: Pool, name: str, description: str, replicates: np.ndarray, error: np.ndarray) -> Entries:
    entries = estimate(f"results/{name}", np.where(np.isnan(error), np.nan, replicates[0]), error, description, RUNG)
    if pool.samples == 1:
        entries |= kept_replicates(name, description, replicates, error)
    return entries | reason(name, TOO_FROZEN) if np.isnan(error).any() else entries


def wave_entries(estimator: Estimator, source: str, side: int, wave: Measured, *rows: str) -> Entries:
    return estimator.entries("wave_power", f"chi(k) / N of the {source}, with k = 2 pi / {side}", wave, *rows)


def length_entries(pool: Pool, source: str, side: int, uniform: Average) -> Entries:
    """Form the second-moment length (Cooper, Freedman and Preston, 1982) from chi(k) / N at its two least k."""
    wave = pool["wave_power"]
    at_zero, at_wave = uniform.replicates(), wave.replicates()
    ratio = at_zero / at_wave

    def allowed_variance(found: Average) -> np.ndarray:
        """Return the allowance for rare events, of which the jackknife knows nothing.

        It sees those that any group of samples met, so only a few in all the groups together can have been missed.
        """
        return (found.thermal_error() ** 2 - found.thermal_error(with_allowances=False) ** 2) / pool.groups

    missed = np.sqrt(np.maximum(allowed_variance(uniform) + ratio[0] ** 2 * allowed_variance(wave), 0)) / at_wave[0]
    noise = np.maximum(scatter(pool, ratio), error_in_time(np.divide, uniform, wave))
    error = ratio_error(np.hypot(noise, missed), wave.thermal_error() / at_wave[0])
    entries = ratio_entries(
        pool,
        "correlation_length",
        f"sqrt(chi(0) / chi(k) - 1) / (2 sin(k / 2)) of the {source}, with k = 2 pi / {side}",
        order.correlation_length(at_zero, at_wave, side),
        root_error(ratio[0] - 1, error) / (2 * np.sin(np.pi / side)),
    )
    why = pool.held.get("reasons/wave_power")
    return entries | reason("correlation_length", why.values) if why else entries
