"""Automatic lengths: each sample runs as long as it needs, and one sample until it has a given error."""

import numpy as np
import pytest
from helpers import assert_agrees, assert_identical, exact_rungs, lattice, model_of, rms, scores, temper
from internals import rebuilt, started, state_of, step

import hpctherm
from hpctherm.errors import InputError
from hpctherm.methods.tempering import stages
from hpctherm.methods.tempering.roster import Roster, Standing

# The gaps are wide, so that the samples differ much in their round trips.
GLASS = lattice(4, 4, couplings="gaussian", samples=24)
COLD = {"betas": [0.3, 0.7, 1.4, 3.0], "copies": 2, "warmup": 0, "sweeps": "auto"}


def job(model=GLASS, output=None, **settings):
    return {"seed": 1, "output": output, "model": model, "tempering": COLD | settings}


def gaps_from_enumeration(model, result, name):
    exact = np.array([exact_rungs(model, result, sample)[name] for sample in range(model.samples)])
    return scores(result, f"samples/{name}", exact, floor=2e-4)


@pytest.mark.parametrize("spec", [GLASS, lattice(4, 4, couplings="pm", samples=70)], ids=["lanes", "bits"])
def test_samples_of_different_lengths_agree_with_enumeration(spec):
    result = temper(spec, **COLD)
    assert result.passed and len(set(result["samples/sweeps"])) > 1
    assert np.all(result["samples/round_trips"] >= stages.FEWEST_TRIPS)
    assert np.all(result["samples/warmup"] == result["samples/sweeps"] - stages.SHORTEST_STAGE)
    for name in "energy", "overlap2":
        found = gaps_from_enumeration(model_of(spec), result, name)
        assert np.abs(found).max() < 5 and rms(found) < 1.3
        np.testing.assert_allclose(result[name], result[f"samples/{name}"].mean(axis=0))
    assert np.isfinite(result.thermodynamics([2.0])["energy"].error).all()


@pytest.mark.long
def test_the_rule_leaves_no_bias_over_many_seeds():
    """The same cold samples are run from 200 seeds. Their mean shows a bias of a third of one run's thermal error."""
    spec = GLASS | {"seed": 3, "samples": 64}
    model, runs = model_of(spec), [temper(spec, seed, **COLD) for seed in range(200)]
    exact = [exact_rungs(model, runs[0], sample) for sample in range(model.samples)]
    for name in "energy", "heat_capacity", "susceptibility", "overlap2", "link_overlap", "magnetization_abs", "ln_z":
        gaps = np.array([each[name] for each in runs]) - np.mean([each[name] for each in exact], axis=0)
        assert np.abs(gaps.mean(axis=0) / gaps.std(axis=0, ddof=1) * np.sqrt(len(runs))).max() < 4, name


def test_a_stage_counts_only_if_the_one_before_it_settled():
    roster = Roster.fresh(4, 4, 0, Standing.OPEN, 128)
    roster.rounds[:] = 128
    roster.standings[2:] = Standing.READY
    stages.promote(roster, np.ones(4, bool), np.array([False, True, False, True]), np.ones(4))
    assert roster.standings.tolist() == [Standing.OPEN, Standing.READY, Standing.OPEN, Standing.CLOSED]
    assert roster.stage_starts.tolist() == [128, 128, 128, 0] and roster.stage_lengths.tolist() == [256, 256, 256, 128]


def test_a_sample_at_the_ceiling_is_named_and_kept_and_goes_on_when_that_is_raised():
    whole = hpctherm.run(job(), quiet=True)
    ceiling = int(whole["samples/sweeps"].max()) * 3 // 8
    cut = hpctherm.run(job(output="run.h5", max_sweeps=ceiling), quiet=True)
    unsettled = np.flatnonzero(whole["samples/sweeps"] > 2 * ceiling)
    (check,) = (check for check in cut.checks if check.name == "length")
    assert not check.passed and f"({unsettled[0]}," in check.message and "raise max_sweeps to" in check.message
    assert not cut["samples/equilibrated"][unsettled].any() and cut["samples/sweeps"].max() == ceiling
    np.testing.assert_allclose(cut.energy, cut["samples/energy"].mean(axis=0))
    assert cut["samples/energy"].shape == (24, 4) and np.isfinite(cut["samples/energy"]).all()
    assert_identical(hpctherm.run(job(output="run.h5"), quiet=True), whole)


@pytest.mark.parametrize("spec", [GLASS, lattice(4, 4, couplings="pm", samples=70)], ids=["lanes", "bits"])
def test_stopping_anywhere_changes_nothing(spec):
    whole, broken = started(job(spec)), started(job(spec))
    while not whole.done:
        step(whole, 10**6)
    while not broken.done:
        broken.advance(200)
        broken = rebuilt(broken)
    assert_identical(dict(sorted(state_of(whole).items())), dict(sorted(state_of(broken).items())))


def test_a_ladder_with_a_dead_pair_ends_at_once_and_names_it():
    result = hpctherm.run(job(lattice(8, 8, couplings="gaussian", samples=3), betas=[0.01, 3.0]), quiet=True)
    assert result["samples/sweeps"].max() <= 2 * stages.SHORTEST_STAGE and "dead pair" in result.checks[0].message


def test_progress_counts_the_open_samples_and_forecasts_the_work():
    sampler, seen = started(job()), []
    while not sampler.done:
        seen.append(sampler.progress())
        step(sampler, 10**6)
    final = sampler.progress()
    assert seen[0].remark.startswith("24 open") and 0 < seen[-1].done < 24
    assert (final.done, final.total, final.work_left) == (24, 24, 0)
    assert all(0.4 < (each.work + each.work_left) / final.work < 2.5 for each in seen[1:])


@pytest.mark.parametrize("hottest", [0.0, 0.6], ids=["from zero", "bridged"])
def test_one_sample_runs_until_ln_z_has_its_target_error(hottest):
    spec, ladder = GLASS | {"samples": 1}, {"betas": [hottest, hottest + 0.25, hottest + 0.5], "copies": 4}
    rough = hpctherm.run(job(spec, "run.h5", target_error=0.02, **ladder), quiet=True)
    fine = hpctherm.run(job(spec, "run.h5", target_error=0.005, **ladder), quiet=True)
    assert rough.passed and fine.passed and fine["ladder/ln_z_absolute"]
    assert 0.002 < fine.ln_z_error.max() <= 0.005 < rough.ln_z_error.max() <= 0.02
    assert_agrees(fine, "ln_z", exact_rungs(model_of(spec), fine)["ln_z"])
    assert_identical(fine, hpctherm.run(job(spec, target_error=0.005, **ladder), quiet=True))
    capped = hpctherm.run(job(spec, target_error=1e-5, sweeps=3000, **ladder), quiet=True)
    assert [check.name for check in capped.checks if not check.passed] == ["target"]
    assert capped["samples/sweeps"] == [3000]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sweeps": 100, "max_sweeps": 1000}, 'max_sweeps is for sweeps = "auto"'),
        ({"sweeps": 0}, "sweeps.*at least 1"),
        ({"save_every": 10}, "save_every needs a number of sweeps"),
        ({"target_error": 0.1}, "target_error is for one sample"),
    ],
)
def test_keys_that_do_not_go_together_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        hpctherm.run(job(**settings))
