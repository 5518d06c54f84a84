"""Infinite energy is zero weight, and still counts in the volume. NaN is an error."""

import numpy as np
import pytest
from bowl import UNDEFINED
from helpers import assert_agrees, temper, walk
from systems_used import bowl, system

from hpctherm import HpcthermError

# A uniform prior on a box, and a Gaussian likelihood that is zero outside one quadrant.
QUADRANT = """\
import numpy as np
def start(): return np.ones(2)
def in_domain(x): return abs(x[0]) < 10 and abs(x[1]) < 10
def log_volume(): return 0.0
def energy(x):
    return np.inf if x[0] < 0 or x[1] < 0 else 0.5 * (x[0] ** 2 + x[1] ** 2) + np.log(2 * np.pi)
"""
LN_Z = -np.log(1600)
# Two discs, of which the one without the start has four times the mass at any temperature.
ISLANDS = (
    QUADRANT[: QUADRANT.index("def energy")].replace("np.ones(2)", "np.full(2, 5.0)")
    + """\
def energy(x):
    height = min(4 * ((x[0] - 5) ** 2 + (x[1] - 5) ** 2), (x[0] + 5) ** 2 + (x[1] + 5) ** 2)
    return height if height < 1 else np.inf
def observables(x): return 1.0 if x[0] > 0 else 0.0
"""
)
UNDEFINED_MOVE = """\
import numpy as np
def start(): return np.zeros(1, np.int64)
def energy(n): return 0.01 * n[0] ** 2
def propose(n, rng):
    step = 2 * rng.integers(2) - 1
    return step, 0.01 * (2 * n[0] * step + 1) if n[0] < 40 else np.nan, 0.0
def apply(n, step): n[0] += step
"""


def test_tempering_counts_the_excluded_volume():
    result = temper(system(QUADRANT), beta_min=0, beta_max=1, sweeps=20_000)
    assert result.passed and result["ladder/ln_z_absolute"] and result.ln_z_error[-1] < 0.05
    assert np.all(np.abs(result.ln_z[[0, -1]] - [np.log(0.25), LN_Z]) < 4 * result.ln_z_error[[0, -1]])


def test_wang_landau_counts_the_excluded_volume():
    result = walk(system(QUADRANT), target_error=0.1, bin_width=1, steps=1e7)
    (value,), (error,) = result.thermodynamics([1.0])["ln_z"]
    assert result.passed and result["density/absolute"] and abs(value - LN_Z) < 4 * error < 0.5
    assert_agrees(result, "summary/integral_energy", 0.25 * (100 / 3 + np.log(2 * np.pi)))


@pytest.mark.parametrize("beta_min", [0, 0.5])
def test_tempering_crosses_infinite_energy(beta_min):
    result = temper(system(ISLANDS), beta_min=beta_min, beta_max=5, sweeps=50_000)
    assert result.passed and np.all(np.abs(result.observable_0 - 0.2) < 4 * result.observable_0_error)
    assert np.all(result.observable_0_error < 0.03)
    assert beta_min or abs(result.ln_z[0] - np.log(1.25 * np.pi / 400)) < 4 * result.ln_z_error[0] < 0.2


def test_wang_landau_crosses_infinite_energy():
    result = walk(system(ISLANDS), target_error=0.05, bin_width=0.25, steps=1e7)
    assert result.passed and result["summary/mean_observable_0_error"] < 0.03
    assert_agrees(result, "summary/mean_observable_0", 0.2)
    assert_agrees(result, "summary/integral_energy", 0.5 * 1.25 * np.pi / 400)


@pytest.mark.long
def test_an_excluded_volume_that_cannot_be_measured_gives_no_absolute_value():
    vast = system(QUADRANT.replace("abs(x[0]) < 10 and abs(x[1]) < 10", "-1e6 < x[0] < 10 and -1e6 < x[1] < 10"))
    result = temper(vast, beta_min=0, beta_max=1, sweeps=20_000)
    assert not result["ladder/ln_z_absolute"] and "infinite energy" in result["reasons/ln_z"]
    assert result.ln_z[0] == 0


def test_nan_is_an_error_that_shows_the_state():
    with pytest.raises(HpcthermError, match=r"bowl\.py: energy is NaN.* \[ ?[1-9]\.\d+e\+00, +[23]\.\d+e\+05\]"):
        temper(bowl(UNDEFINED), betas=[0.5, 1, 2], sweeps=20_000)
    with pytest.raises(HpcthermError, match="energy is NaN"):
        walk(bowl(UNDEFINED), energy_max=4, steps=1e6)


def test_a_change_of_energy_that_is_nan_is_an_error_that_shows_the_state():
    with pytest.raises(HpcthermError, match=r"propose gave a change of energy that is NaN.*\[40\]"):
        temper(system(UNDEFINED_MOVE), betas=[0.01, 1], sweeps=100_000)
