"""Estimates between the rungs, against enumeration and pymbar."""

import numpy as np
import pytest
from helpers import (
    exact_rungs,
    lattice,
    model_of,
    random_graph,
    temper,
)

from hpctherm import Result
from hpctherm.analysis.mixture import Mixture, Source

LADDER = {"betas": [0.1, 0.3, 0.5, 0.75, 1.0, 1.4], "sweeps": 20_000}


@pytest.mark.long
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
    with_their_ln_z = Result(result.path, entries, result.attributes)
    mixture = Mixture(with_their_ln_z, Source("series", 1), np.arange(6), 5, slice(1), bins=2)
    ours = mixture.means(["energy"], between).rows["energy"][0, :, 0] + mixture.origin
    np.testing.assert_allclose(ours, theirs, atol=1e-6)
    assert np.all(np.abs(result.ln_z - result.ln_z[0] + mbar.f_k) < 0.05)
    exact = exact_rungs(model, type("Rungs", (), {"beta": between, "scale": np.ones(4)}))
    for name in "ln_z", "energy", "heat_capacity", "magnetization_abs", "susceptibility", "binder":
        value, error = found[name]
        assert np.all(np.abs(value[:4] - exact[name]) < 4 * error[:4]) and np.isnan(value[4]), name
