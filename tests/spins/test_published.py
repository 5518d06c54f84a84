"""Exact and published values for frustrated and disordered lattices."""

import math

import numpy as np
import pytest
from helpers import lattice, temper
from scipy.integrate import dblquad, quad

pytestmark = pytest.mark.long

# xi / L and [q^4] / [q^2]^2 of the cubic +-J glass, each as (value, error) at GLASS_TEMPERATURES. They come from
# so many samples of each size, in the validation data of github.com/PeaBrane/peapods.
GLASS_SAMPLES = 3840
GLASS_TEMPERATURES = [1.2, 1.1, 1.0]
GLASS_LENGTHS = {
    4: [(0.5627, 0.0033), (0.6205, 0.0038), (0.6852, 0.0044)],
    6: [(0.5665, 0.0028), (0.6362, 0.0033), (0.7128, 0.0040)],
    8: [(0.5635, 0.0030), (0.6446, 0.0035), (0.7319, 0.0042)],
    12: [(0.5522, 0.0030), (0.6482, 0.0037), (0.7497, 0.0044)],
}
GLASS_RATIOS = {
    4: [(1.5642, 0.0058), (1.4924, 0.0055), (1.4277, 0.0053)],
    6: [(1.5681, 0.0050), (1.4859, 0.0046), (1.4165, 0.0044)],
    8: [(1.5834, 0.0054), (1.4860, 0.0050), (1.4090, 0.0048)],
    12: [(1.5999, 0.0056), (1.4843, 0.0052), (1.3998, 0.0049)],
}


def assert_near(name, value, error, published, published_error=0.0, *, precision):
    """The error must be below `precision`, so that a vague result cannot pass."""
    print(f"{name}: {np.round(value, 6)} +- {np.round(error, 6)}, against {np.round(published, 6)}")
    assert np.all(error < precision)
    assert np.all(np.abs(value - published) < 3.5 * np.hypot(error, published_error))


def ground_entropy(geometry, side, ground_energy):
    """Return ln of the number of ground states, and its error. An excitation has a weight of exp(-20)."""
    beta = 5.0
    result = temper(lattice(side, side, geometry=geometry, couplings=-1), beta_min=0, beta_max=beta, sweeps=200_000)
    assert result.passed
    assert result["best/energy"] == ground_energy
    return result.ln_z[-1] + beta * ground_energy, result.ln_z_error[-1]


def test_the_energy_on_the_nishimori_line():
    side, p = 12, 0.891
    model = lattice(side, side, couplings={"kind": "pm", "p": p}, samples=2048)
    result = temper(model, beta_min=0.3, beta_max=math.log(p / (1 - p)) / 2, copies=2, swap_every=5, sweeps=10_000)
    assert result.passed
    bonds = 2 * side**2
    assert_near("E / bonds", result.energy[-1] / bonds, result.energy_error[-1] / bonds, 1 - 2 * p, precision=0.001)


def test_the_residual_entropy_of_the_triangular_antiferromagnet():
    """Its ground states are critical, so on a torus their entropy has a constant term, which two sizes cancel."""
    exact = 2 / math.pi * quad(lambda angle: math.log(2 * math.cos(angle)), 0, math.pi / 3)[0]  # Wannier's.
    (small, small_error), (large, large_error) = (ground_entropy("triangular", side, -(side**2)) for side in (12, 24))
    added = 24**2 - 12**2
    assert_near("S / N", (large - small) / added, math.hypot(small_error, large_error) / added, exact, precision=1e-4)


def test_the_residual_entropy_of_the_kagome_antiferromagnet():
    """It is disordered even at T = 0, so the terms of a finite torus are exponentially small."""

    def integrand(a, b):  # Kano and Naya's.
        return math.log(21 - 4 * (math.cos(a) + math.cos(b) + math.cos(a + b))) / (24 * math.pi**2)

    exact = dblquad(integrand, 0, 2 * math.pi, 0, 2 * math.pi)[0]
    sites = 3 * 10**2
    entropy, error = ground_entropy("kagome", 10, -2 * sites / 3)
    assert_near("S / N", entropy / sites, error / sites, exact, precision=1e-4)


@pytest.mark.parametrize(
    ("side", "samples", "sweeps"), [(4, 3840, 10_000), (6, 3840, 20_000), (8, 2048, 60_000), (12, 512, 400_000)]
)
def test_the_cubic_glass_at_finite_size(side, samples, sweeps):
    temperatures = [1.0, 1.1, 1.2, 1.3, 1.41, 1.53, 1.66, 1.8]
    model = lattice(side, side, side, couplings="pm", samples=samples)
    result = temper(model, temperatures=temperatures, copies=2, swap_every=10, sweeps=sweeps)
    assert result.passed
    assert 1 / result.beta[-3:] == pytest.approx(GLASS_TEMPERATURES)
    lengths = result.correlation_length[-3:] / side, result.correlation_length_error[-3:] / side
    ratios = 3 - 2 * result.overlap_binder[-3:], 2 * result.overlap_binder_error[-3:]
    for name, found, table in ("xi / L", lengths, GLASS_LENGTHS), ("[q^4] / [q^2]^2", ratios, GLASS_RATIOS):
        values, errors = np.transpose(table[side])
        assert_near(name, *found, values, errors, precision=1.4 * errors * math.sqrt(GLASS_SAMPLES / samples))
