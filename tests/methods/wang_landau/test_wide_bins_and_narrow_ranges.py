"""Wang-Landau where ln g varies greatly within a bin, or the range is a small part of one."""

import math

import numpy as np
import pytest
from helpers import assert_agrees, lattice, walk

from hpctherm import Ising
from hpctherm.spins.ising.flat import steepness

CLUSTERS = [2.55e7, 1247.4, -1.463e11, -2.246e6, -1.783e7, -2.534e12, 2.705e8, -3.155e6, -3811.9, 15.2]


def ring(couplings):
    return Ising.from_edges([(site, (site + 1) % len(couplings)) for site in range(len(couplings))], couplings)


def chain(couplings):
    return Ising.from_edges([(site, site + 1) for site in range(len(couplings))], couplings)


def chain_ln_g(kinds, edges):
    """Return ln g in the bins that have states, for a chain with {coupling: number of bonds}."""
    energies, counts = np.zeros(1), np.full(1, 2.0)
    for coupling, bonds in kinds.items():
        broken = np.arange(bonds + 1)
        energies = np.add.outer(energies, coupling * (2 * broken - bonds)).ravel()
        counts = np.outer(counts, [float(math.comb(bonds, each)) for each in broken]).ravel()
    assert edges[0] <= energies.min() and energies.max() < edges[-1], "an end of the spectrum is missing"
    masses = np.bincount(np.digitize(energies, edges), counts)
    return np.log(masses[masses > 0])


def failed(result):
    return {check.name for check in result.checks if not check.passed}


@pytest.mark.parametrize(("bonds", "width", "windows"), [(47, 22.9, 1), (31, 14.1, 2)])
def test_wide_bins_reach_both_ends_of_the_spectrum(bonds, width, windows):
    result = walk(chain([1.0] * bonds), bin_width=width, windows=windows, target_error=0.07, steps=3e8)
    assert result.passed
    assert_agrees(result, "ln_g", chain_ln_g({1.0: bonds}, result.bin_edges))


def test_one_strong_bond_does_not_make_the_default_bins_too_wide_for_the_rest():
    weak = math.sqrt(0.5)
    result = walk(chain([600.0] + [weak] * 60), steps=1e8)
    assert result.passed
    assert_agrees(result, "ln_g", chain_ln_g({600.0: 1, weak: 60}, result.bin_edges))


def test_wide_bins_that_cannot_be_split_fail_a_check(monkeypatch):
    monkeypatch.setattr(steepness, "MOST_FINE_BINS", 1)
    assert "bin width" in failed(walk(lattice(64), bin_width=30.1, steps=3e6))
    assert walk(lattice(64), bin_width=12, energy_min=-12, energy_max=12, steps=3e6).passed


def test_clusters_of_levels_far_from_any_edge_need_no_finer_bins():
    result = walk(chain([1e12] + [1.0] * 40), steps=3e6)
    assert result.passed
    assert_agrees(result, "ln_g", [41 * math.log(2)] * 2)


def test_a_range_is_found_although_the_walkers_swing_in_step():
    # With this seed, the walkers are all in the highest of the four clusters whenever a regular round ends.
    result = walk(ring(CLUSTERS), seed=436992271, steps=1e5, energy_max=5.41e8 - np.abs(CLUSTERS).sum())
    assert len(result.energy) == 1


def test_a_range_is_found_in_the_tail_of_a_default_bin():
    weak = math.sqrt(0.5)
    highest = 600 + 60 * weak
    result = walk(chain([600.0] + [weak] * 60), energy_min=highest - 2, bin_width=0.5, steps=1e5)
    assert result.energy.min() > highest - 2


@pytest.mark.parametrize("cut", [{}, {"energy_min": -80, "energy_max": -30.5}])
@pytest.mark.long
def test_wide_bins_of_a_discrete_system_agree_with_its_levels(cut):
    potts = {"kind": "potts", "shape": [6, 6], "states": 3}
    levels = walk(potts, target_error=0.02)
    result = walk(potts, bin_width=14.1, target_error=0.07, steps=5e7, **cut)
    masses = np.histogram(levels.energy, result.bin_edges, weights=np.exp(levels.ln_g))[0]
    assert result.passed and result.bin_edges[0] <= -72
    assert_agrees(result, "ln_g", np.log(masses), floor=0.05)
