"""A job can be given more samples, and keeps all that it has done."""

from pathlib import Path

import numpy as np
import pytest
from helpers import TESTS, assert_identical, exact_rungs, invoke, lattice, model_of, rms, scores
from internals import started, state_of, step

import hpctherm
from hpctherm.core.pieces import Snapshot
from hpctherm.errors import InputError
from hpctherm.methods.tempering.block import LadderBlock

LADDER = {"beta_min": 0.4, "beta_max": 1.4, "rungs": 4, "copies": 2, "warmup": 400, "sweeps": 2000}


def job(samples, couplings="pm", output="run.h5", **settings):
    model = lattice(4, 4, couplings=couplings, samples=samples)
    return {"seed": 1, "output": output, "model": model, "tempering": LADDER | settings}


def run(*arguments, **settings):
    return hpctherm.run(job(*arguments, **settings), quiet=True)


def assert_agrees_with_enumeration(result, spec):
    model = model_of(spec)
    exact = [exact_rungs(model, result, sample) for sample in range(model.samples)]
    for name in "energy", "overlap2", "ln_z":
        found = scores(result, f"samples/{name}", np.array([each[name] for each in exact]), floor=2e-4)
        assert np.abs(found).max() < 5 and rms(found) < 1.3, name


@pytest.mark.parametrize(
    ("couplings", "before", "after", "sweeps"),
    [("pm", 20, 90, 2000), ("gaussian", 7, 12, "auto"), ("pm", 6, 40, "auto")],
    ids=["fixed", "automatic", "into another kernel"],
)
def test_old_samples_keep_their_results_and_only_new_ones_run(couplings, before, after, sweeps, monkeypatch):
    old, advance, swept = run(before, couplings, sweeps=sweeps), LadderBlock.advance, set()

    def watching(block, *arguments):
        if block.ladder.swap_every == 1:
            swept.update(block.patch.samples)  # The bridge, which is cheap, swaps in every other sweep.
        return advance(block, *arguments)

    monkeypatch.setattr(LadderBlock, "advance", watching)
    new = run(after, couplings, sweeps=sweeps)
    assert new.passed and swept == set(range(before, after))
    np.testing.assert_array_equal(new.beta, old.beta)
    for name in old:
        if name.startswith(("samples/", "best/")) and len(old[name]) == before:
            np.testing.assert_array_equal(new[name][:before], old[name], err_msg=name)
    assert_agrees_with_enumeration(new, job(after, couplings)["model"])


@pytest.mark.parametrize("sweeps", [2000, "auto"])
@pytest.mark.parametrize("steps", [0, 3, 8])
def test_a_run_can_grow_at_any_time_and_be_stopped_while_it_does(steps, sweeps):
    def grown(rounds):
        small = started(job(20, sweeps=sweeps))
        for _ in range(steps):
            step(small, 150)
        large, (common, pieces) = started(job(90, sweeps=sweeps)), small.snapshot()
        large.restore(Snapshot(common, pieces))
        while not large.done:
            large.advance(rounds)
            large.restore(large.snapshot())
        return large

    whole, broken = grown(10**6), grown(450)
    assert_identical(dict(sorted(state_of(whole).items())), dict(sorted(state_of(broken).items())))
    entries, checks = whole.summarise()
    assert all(check.passed for check in checks) and len(entries["samples/energy"].values) == 90


def test_the_old_results_stay_in_the_output_while_new_samples_warm_up():
    old = run(20, warmup=10**4)
    sampler = started(job(20, warmup=10**4))
    while not sampler.done:
        step(sampler, 10**6)
    larger = started(job(40, warmup=10**4))
    larger.restore(sampler.snapshot())
    larger.advance(10)
    assert larger.progress().phase == "catching up"
    np.testing.assert_array_equal(larger.summarise()[0]["results/energy"].values, old.energy)


def test_a_file_of_format_1_grows():
    for name in "format-1-study.toml", "format-1-study-4x4.h5":
        Path(name).write_bytes((TESTS / "fixtures" / name).read_bytes())
    old = hpctherm.load("format-1-study-4x4.h5")
    invoke("run", "format-1-study.toml", "--set=model.samples=5", "--set=model.shape=[[4, 4], [3, 4]]")
    new = hpctherm.load(old.path)
    assert len(new["samples/energy"]) == 5 and hpctherm.load("format-1-study-3x4.h5").passed
    np.testing.assert_allclose(new["samples/energy"][:3], old["samples/energy"], rtol=1e-12)


def test_a_list_of_models_grows_only_at_its_end():
    model = model_of(lattice(4, 4, couplings="gaussian", samples=5))
    samples = [model.sample(number) for number in range(5)]
    old = hpctherm.run(job(3) | {"model": samples[:3]}, quiet=True)
    with pytest.raises(InputError, match="new samples must come after the old ones"):
        hpctherm.run(job(3) | {"model": [samples[0], *samples[:0:-1]]}, quiet=True)
    new = hpctherm.run(job(3) | {"model": samples}, quiet=True)
    np.testing.assert_array_equal(new["samples/energy"][:3], old["samples/energy"])


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (job(6), job(5), "it has 6 samples, and the job 5: samples cannot be taken out"),
        (job(1), job(5), "a run of one sample"),
        (job(5, save_every=1000), job(6, save_every=1000), "saved configurations must hold all samples"),
        (job(5), job(5, sweeps="auto"), 'tempering.sweeps was 2000 and is now "auto"'),
    ],
)
def test_what_cannot_be_kept_is_refused(first, second, message):
    hpctherm.run(first, quiet=True)
    before = Path("run.h5").read_bytes()
    with pytest.raises(InputError, match=message):
        hpctherm.run(second, quiet=True)
    assert Path("run.h5").read_bytes() == before
