"""Merged runs and crossings against exact and published answers."""

import numpy as np
import pytest
from helpers import (
    assert_agrees,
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


@pytest.mark.parametrize(("t_min", "t_max"), [(1, 5), long(1.5, 3.5), long(2, 2.5)])
def test_a_coarse_ladder_gives_a_crossing_with_an_error_to_match(t_min, t_max):
    """The Binder ratios of sides 4 and 8 cross at T = 2.234, as a fine ladder shows."""
    found = hpctherm.crossings(temper(lattice(side, side), t_min=t_min, t_max=t_max, sweeps=400_000) for side in (4, 8))
    print(found)
    assert found[0].quantity == "binder" and abs(found[0].temperature - 2.234) < 4 * found[0].error


@pytest.mark.parametrize(
    "model",
    [
        lattice(4, 4, site_occupancy=0.8, samples=6),
        lattice(4, 4, couplings=-1, field={"kind": "gaussian"}, samples=6),
        {"kind": "random-graph", "sites": 12, "degree": 3, "couplings": "gaussian", "samples": 6},
    ],
)
def test_any_ensemble_merges_as_more_samples_but_never_the_same_ones(model):
    settings = {"betas": [0.2, 0.5, 0.8], "warmup": 100, "sweeps": 500}
    runs = [temper(model | {"seed": seed}, **settings) for seed in (1, 2)]
    (merged,) = hpctherm.merge(runs)
    for name in "energy", str(merged["order/power"]):
        np.testing.assert_allclose(merged[name], (runs[0][name] + runs[1][name]) / 2)
    assert len(merged["best/energy"]) == len(set(merged["model/sample_keys"])) == 12
    assert merged["model/sites"] == pytest.approx(np.mean([run["model/sites"] for run in runs]))
    with pytest.raises(InputError, match="the same samples"):
        hpctherm.merge([runs[0], temper(model | {"seed": 1, "samples": 3}, 2, **settings)])


@pytest.mark.parametrize("model", [lattice(4, 4), lattice(4, 4, couplings="pm", samples=4)])
def test_a_merge_pools_the_structure_factor(model):
    job = {"model": model, "tempering": {"betas": [0.2, 0.4], "sweeps": 500}, "measure": {"path": [[0, 0], [0.5, 0]]}}
    runs = [hpctherm.run(job | {"seed": seed}, quiet=True) for seed in (1, 2)]
    (merged,) = hpctherm.merge(runs)
    np.testing.assert_allclose(
        merged["structure_factor/value"], np.mean([r["structure_factor/value"] for r in runs], 0)
    )
    assert merged["structure_factor/value_error"].shape == runs[0]["structure_factor/value"].shape
    assert "Structure factor" in hpctherm.figures(merged)
