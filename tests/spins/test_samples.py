"""Many samples and cluster moves against enumeration."""

from pathlib import Path

import numpy as np
import pytest
from helpers import (
    assert_agrees,
    cli_here,
    exact_rungs,
    lattice,
    model_of,
    rms,
    scores,
    temper,
)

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
    Path("sample.txt").write_text(cli_here("export", "job.toml", "--sample=2").stdout)
    assert read_instance(Path("sample.txt"), "ising-minus").energy(few["best/state"][2]) == pytest.approx(
        few["best/energy"][2]
    )


def test_each_samples_ln_z_is_bridged_to_beta_zero():
    spec = lattice(4, 4, couplings="pm", samples=16)
    result = temper(spec, betas=[0.6, 0.9, 1.2], sweeps=10_000)
    exact = [[enumerate_states(model_of(spec), k).boltzmann(beta)[2] for beta in result.beta] for k in range(16)]
    assert_agrees(result, "samples/ln_z", np.array(exact))
