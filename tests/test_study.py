"""Many samples, cluster moves, the verdict, reweighting, merging and crossings."""

from pathlib import Path

import numpy as np
import pytest
from helpers import (
    assert_agrees,
    assert_identical,
    cli,
    exact_rungs,
    lattice,
    model_of,
    random_graph,
    rms,
    scores,
    temper,
)

import hpctherm
from hpctherm import InputError
from hpctherm.graphs.exact import enumerate_states
from hpctherm.graphs.files.instances import read_instance

LADDER = {"betas": [0.1, 0.3, 0.5, 0.75, 1.0, 1.4], "sweeps": 20_000}


@pytest.mark.parametrize("clusters", ["none", "houdayer"])
@pytest.mark.parametrize(
    ("spec", "kernel"),
    [
        (lattice(4, 4, couplings="pm", samples=20), "a bit a spin"),
        (lattice(4, 4, couplings="pm", samples=16, periodic=False), "a bit a spin"),
        (lattice(4, 4, couplings="pm", samples=6), "int8"),
        (lattice(4, 4, couplings="gaussian", samples=7), "float32"),
    ],
    ids=["bits", "open bits", "integers", "floats"],
)
def test_each_sample_and_their_average_agree_with_enumeration(spec, kernel, clusters):
    result, model = temper(spec, clusters=clusters, **LADDER), model_of(spec)
    exact = [exact_rungs(model, result, sample) for sample in range(model.samples)]
    assert result.passed and result.attributes["kernel"].startswith(kernel)
    for name in "energy", "heat_capacity", "overlap2", "link_overlap", "ln_z":
        values = np.array([each[name] for each in exact])
        found = np.abs(scores(result, f"samples/{name}", values, floor=2e-4))
        assert np.sum(found > 4) <= 1 and found.max() < 5 and rms(found) < 1.3  # These tests compare 2,940 values.
        assert np.all(np.abs(result[name] - values.mean(axis=0)) < 4 * result[f"samples/{name}_error"].mean(axis=0))
        assert np.all(
            result[f"{name}_error"] >= 0.99 * result[f"samples/{name}"].std(axis=0, ddof=1) / np.sqrt(model.samples)
        )
    ground = [enumerate_states(model, sample).bond_energy.min() for sample in range(model.samples)]
    np.testing.assert_allclose(result["best/energy"], ground)


@pytest.mark.parametrize("couplings", ["pm", "ferro"])
def test_overlap_ratios_and_distribution_agree_with_enumeration(couplings):
    model = model_of(lattice(3, 4, couplings=couplings))
    result, states = (
        temper(
            lattice(3, 4, couplings=couplings),
            betas=[0.2, 0.4, 0.6],
            clusters="wolff" if couplings == "ferro" else "none",
        ),
        enumerate_states(model),
    )
    spins, phases = states.spins.astype(float), np.exp(2j * np.pi * (np.arange(12) % 4) / 4)
    overlap, rows = np.rint((spins @ spins.T + 12) / 2).astype(int).ravel(), []
    for beta in result.beta:
        p = states.boltzmann(beta)[1]
        chances, q = np.bincount(overlap, np.outer(p, p).ravel()), np.linspace(-1, 1, 13)
        correlation = ((spins.T * p) @ spins) ** (1 if couplings == "ferro" else 2)
        length = np.sqrt(correlation.sum() / (phases.conj() @ correlation @ phases).real - 1) / (2 * np.sin(np.pi / 4))
        rows.append((chances * 6, (3 - chances @ q**4 / (chances @ q**2) ** 2) / 2, length))
    for name, exact in zip(
        ["overlap/distribution", "overlap_binder", "correlation_length"], zip(*rows, strict=True), strict=True
    ):
        assert_agrees(result, name, np.array(exact), floor=1e-3)


def test_a_samples_couplings_depend_only_on_the_seed_and_its_number_and_can_be_exported():
    few, many = (
        temper(lattice(4, 4, couplings="gaussian", samples=count), warmup=50, **LADDER | {"sweeps": 200})
        for count in (3, 70)
    )
    np.testing.assert_allclose(few["samples/energy"], many["samples/energy"][:3], rtol=1e-12)
    Path("job.toml").write_text(
        'seed = 1\n[model]\nkind = "lattice"\nshape = [4, 4]\ncouplings = "gaussian"\nsamples = 9\n'
        "[tempering]\nbetas = [1, 2]"
    )
    Path("sample.txt").write_text(cli("export", "job.toml", "--sample=2").stdout)
    assert read_instance(Path("sample.txt"), "ising-minus").energy(few["best/state"][2]) == pytest.approx(
        few["best/energy"][2]
    )


@pytest.mark.parametrize("couplings", ["pm", "gaussian"])
def test_a_run_that_is_far_too_short_fails_and_names_its_samples(couplings):
    result = temper(
        lattice(8, 8, 8, couplings=couplings, samples=32), t_min=0.5, t_max=2, rungs=16, copies=2, warmup=0, sweeps=300
    )
    failed = {check.name: check.message for check in result.checks if not check.passed}
    first = np.flatnonzero(result["samples/round_trips"] == 0)[0]
    assert f"of 32 samples ({first}, " in failed["round trips"] and not result["samples/equilibrated"][first]
    assert "average drift" in failed and ("link overlap" in failed) == (couplings == "gaussian")


@pytest.mark.parametrize(
    ("couplings", "samples", "rungs"), [("pm", 1, 40), ("pm", 512, 8), ("gaussian", 16, 8), ("gaussian", 128, 16)]
)
def test_a_long_enough_run_passes_whatever_its_size(couplings, samples, rungs):
    settings = {
        "beta_min": 0.2,
        "beta_max": 3,
        "rungs": rungs,
        "copies": 2,
        "swap_every": 2,
        "warmup": 4000,
        "sweeps": 8000,
    }
    runs = [temper(lattice(4, 4, couplings=couplings, samples=samples), seed, **settings) for seed in range(20)]
    assert sum(result.passed for result in runs) >= 19, [
        check for result in runs for check in result.checks if not check.passed
    ]


def test_reweighting_the_short_series_of_many_samples_is_not_biased():
    model, settings = lattice(3, 4, couplings="pm", samples=2048), {"copies": 2, "warmup": 200, "sweeps": 4000}
    coarse = temper(model, betas=np.linspace(0.2, 1, 5), **settings)
    fine = temper(model, betas=np.linspace(0.2, 1, 9), **settings)
    curves = coarse.thermodynamics(1 / fine.beta)
    for name in "ln_z", "energy", "heat_capacity", "magnetization_abs", "susceptibility":
        value, error = curves[name]  # The samples are the same, so most of their scatter cancels.
        assert np.all(np.abs(value - fine[name]) < 3 * error), name


def test_reweighting_many_samples_copes_with_frozen_rungs():
    spec, temperatures = lattice(3, 4, couplings="pm", samples=128), np.array([0.3, 0.4, 1.3])
    found = temper(spec, t_min=0.1, t_max=3, rungs=4, sweeps=4000).thermodynamics(temperatures)
    rungs = type("Rungs", (), {"beta": 1 / temperatures, "scale": np.ones(3)})
    exact = np.mean([exact_rungs(model_of(spec), rungs, sample)["heat_capacity"] for sample in range(128)], axis=0)
    np.testing.assert_allclose(found["heat_capacity"].value, exact, rtol=0.15)
    assert np.isfinite(found["binder"].value[-1])


def test_reweighting_matches_pymbar_and_enumeration():
    from pymbar import MBAR

    model, between = random_graph(), np.array([0.2, 0.45, 0.9, 1.2])
    result = temper(model, **LADDER)
    found = result.thermodynamics([*(1 / between), 0.01])
    energies = (result["series/energy"][:, 0] + result["series/reference"][..., None]).ravel()
    mbar = MBAR(np.outer(result.beta, energies), np.full(6, len(energies) // 6))
    theirs = mbar.compute_expectations(energies, np.outer(between, energies), compute_uncertainty=False)["mu"]
    entries = result.entries | {"results/ln_z": result.entries["results/ln_z"]._replace(values=-mbar.f_k)}
    with_their_ln_z = hpctherm.Result(result.path, entries, result.attributes).thermodynamics(1 / between)
    np.testing.assert_allclose(with_their_ln_z["energy"].value, theirs, atol=5e-3)  # Ours has its bias taken out.
    assert np.all(np.abs(result.ln_z - result.ln_z[0] + mbar.f_k) < 0.05)
    exact = exact_rungs(model, type("Rungs", (), {"beta": between, "scale": np.ones(4)}))
    for name, (value, error) in found.items():
        assert np.all(np.abs(value[:4] - exact[name]) < 4 * error[:4]) and np.isnan(value[4]), name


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


def test_the_binder_ratios_of_the_cubic_ferromagnet_cross_at_its_transition():
    assert cli("example", "binder-study").returncode == 0
    found = [each for each in hpctherm.crossings(hpctherm.run("binder-study.toml")) if each.quantity == "binder"]
    print(found)
    assert [each.sides for each in found] == [(8, 12), (12, 16)]
    assert all(1 / each.temperature == pytest.approx(0.2216546, rel=0.005) and each.error < 0.01 for each in found)


def test_saved_configurations_are_samples_and_survive_a_resume():
    model, job = random_graph(), {"seed": 1, "model": random_graph()}
    settings = {"betas": [0.3, 0.8], "save_every": 20}
    whole = hpctherm.run(job | {"output": "whole.h5", "tempering": settings | {"sweeps": 8000}})
    for sweeps in 3000, 8000:
        parts = hpctherm.run(job | {"output": "parts.h5", "tempering": settings | {"sweeps": sweeps}})
    saved = dict(whole.configurations())
    assert_identical(saved, dict(parts.configurations()))
    assert list(saved) == list(range(20, 8001, 20))
    energies = [model.energy(spins) for states in saved.values() for spins in states[1, 0]]
    assert abs(np.mean(energies) - whole.energy[1]) < 4 * np.std(energies) / np.sqrt(len(energies))


@pytest.mark.parametrize(("t_min", "t_max"), [(1, 5), (1.5, 3.5), (2, 2.5)])
def test_a_coarse_ladder_gives_a_crossing_with_an_error_to_match(t_min, t_max):
    """The Binder ratios of sides 4 and 8 cross at T = 2.234, as a fine ladder shows."""
    found = hpctherm.crossings(temper(lattice(side, side), t_min=t_min, t_max=t_max, sweeps=400_000) for side in (4, 8))
    print(found)
    assert found[0].quantity == "binder" and abs(found[0].temperature - 2.234) < 4 * found[0].error


def test_copies_stuck_in_different_directions_fail_their_check():
    result = temper(lattice(24, 24, field=1e-5), 2, t_min=1.5, t_max=1.9, sweeps=10_000)
    assert [check.name for check in result.checks if not check.passed] == ["mixing", "copies"]


def test_each_samples_ln_z_is_bridged_to_beta_zero():
    spec = lattice(4, 4, couplings="pm", samples=16)
    result = temper(spec, betas=[0.6, 0.9, 1.2], sweeps=10_000)
    exact = [[enumerate_states(model_of(spec), k).boltzmann(beta)[2] for beta in result.beta] for k in range(16)]
    assert_agrees(result, "samples/ln_z", np.array(exact))
