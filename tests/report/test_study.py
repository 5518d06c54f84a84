"""Merged runs and crossings against exact and published answers."""

import numpy as np
import pytest
from helpers import (
    assert_agrees,
    cli_here,
    exact_rungs,
    lattice,
    long,
    random_graph,
    rms,
    temper,
)

import hpctherm
from hpctherm import InputError


def test_runs_with_different_seeds_merge():
    spec, settings = (
        lattice(4, 4, couplings="pm", samples=64),
        {"beta_min": 0.2, "beta_max": 1.5, "rungs": 8, "sweeps": 2000},
    )
    runs = [temper(spec, seed, **settings) for seed in (1, 2, 3, 4)]
    (merged,) = hpctherm.merge(runs)
    assert merged["samples/energy"].shape == (256, 8) and merged.passed
    assert merged.energy[-1] == pytest.approx(np.mean([run.energy[-1] for run in runs]))
    assert rms(merged.overlap_binder_error[3:]) == pytest.approx(
        rms([run.overlap_binder_error[3:] for run in runs]) / 2, rel=0.2
    )
    (repeated,) = hpctherm.merge(temper(random_graph(), seed, beta_min=0.1, beta_max=2) for seed in range(6))
    for name in "energy", "heat_capacity":  # Each run has tuned its own, coarse ladder.
        assert_agrees(repeated, name, exact_rungs(random_graph(), repeated)[name])
    with pytest.raises(InputError, match="same seed"):
        hpctherm.merge([runs[0], runs[0]])


@pytest.mark.long
def test_the_binder_ratios_of_the_cubic_ferromagnet_cross_at_its_transition():
    assert cli_here("example", "binder-study").returncode == 0
    found = [each for each in hpctherm.crossings(hpctherm.run("binder-study.toml")) if each.quantity == "binder"]
    print(found)
    assert [each.sides for each in found] == [(8, 12), (12, 16)]
    assert all(1 / each.temperature == pytest.approx(0.2216546, rel=0.005) and each.error < 0.01 for each in found)


@pytest.mark.parametrize(("t_min", "t_max"), [(1, 5), long(1.5, 3.5), long(2, 2.5)])
def test_a_coarse_ladder_gives_a_crossing_with_an_error_to_match(t_min, t_max):
    """The Binder ratios of sides 4 and 8 cross at T = 2.234, as a fine ladder shows."""
    found = hpctherm.crossings(temper(lattice(side, side), t_min=t_min, t_max=t_max, sweeps=400_000) for side in (4, 8))
    print(found)
    assert found[0].quantity == "binder" and abs(found[0].temperature - 2.234) < 4 * found[0].error
