"""In a field, lengths, susceptibilities and ratios are those of connected correlations."""

import numpy as np
import pytest
from helpers import assert_agrees, lattice, model_of, scores, temper

from hpctherm.graphs.exact import enumerate_states

BETAS = [0.2, 0.35, 0.5]


def exact_connected(spec, sample=0, connected=True):
    """The lattice's last side is its only longest one."""
    model, rows = model_of(spec), []
    states, side = enumerate_states(model, sample), spec["shape"][-1]
    spins, phases = states.spins.astype(float), np.exp(2j * np.pi * (np.arange(model.size) % side) / side)
    for beta in BETAS:
        p = states.boltzmann(beta)[1]
        excess = spins - p @ spins * connected
        correlation, total = (excess.T * p) @ excess, excess.sum(axis=1)
        ordering = correlation if spec["couplings"] == "ferro" else correlation**2
        at_wave = (phases.conj() @ ordering @ phases).real
        rows.append(
            {
                "susceptibility": beta * correlation.sum(),
                "binder": 1 - p @ total**4 / (3 * (p @ total**2) ** 2),
                "spin_glass_susceptibility": np.sum(correlation**2) / model.size,
                "wave_power": at_wave / model.size**2,
                "correlation_length": np.sqrt(max(ordering.sum() / at_wave - 1, 0)) / (2 * np.sin(np.pi / side)),
            }
        )
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


@pytest.mark.parametrize(("couplings", "copies"), [("ferro", 4), ("pm", 30)])
def test_connected_quantities_agree_with_enumeration_and_plain_ones_do_not(couplings, copies):
    """Open edges give the wave a mean too. Thirty copies straddle the words that hold them."""
    spec = lattice(3, 4, couplings=couplings, field=0.7, periodic=False)
    result = temper(spec, betas=BETAS, copies=copies, sweeps=400_000 // copies)
    assert result.passed
    for name, exact in exact_connected(spec).items():
        assert_agrees(result, name, exact)
    for name, plain in exact_connected(spec, connected=False).items():
        assert name == "wave_power" or np.abs(scores(result, name, plain)).max() > 8, name
    curves = result.thermodynamics(1 / result.beta)
    for name in "susceptibility", "binder":
        assert np.all(np.abs(curves[name].value - exact_connected(spec)[name]) < 4 * curves[name].error)


def test_each_of_many_samples_has_its_own_connected_correlations():
    spec = lattice(2, 4, couplings="pm", field=0.7, samples=70)
    result = temper(spec, betas=BETAS, sweeps=20_000)
    exact = [exact_connected(spec, sample) for sample in range(70)]
    for name in "spin_glass_susceptibility", "wave_power":
        assert_agrees(result, f"samples/{name}", np.array([each[name] for each in exact]), limit=4.5)  # Of 420 values.


def test_a_long_ring_in_a_field_has_a_short_correlation_length():
    result = temper(lattice(256, field=0.3), temperatures=[2, 2.2], sweeps=20_000, warmup=500)
    assert result.passed and np.all(result.correlation_length_error < 10)
    assert_agrees(result, "correlation_length", [1.076, 1.170])


def test_a_paramagnet_in_a_field_does_not_look_like_a_glass():
    settings = {"temperatures": [3, 4], "sweeps": 4000, "warmup": 500}
    small, large = (temper(lattice(*[side] * 3, couplings="pm", field=1, samples=16), **settings) for side in (4, 6))
    assert large.correlation_length[-1] / 6 < small.correlation_length[-1] / 4 < 0.2
    assert np.all(np.abs(large.spin_glass_susceptibility / small.spin_glass_susceptibility - 1) < 0.1)
    assert np.isnan(large.overlap_binder).all() and "has a mean" in large["reasons/overlap_binder"]


def test_too_few_copies_give_nan_and_say_so():
    result = temper(lattice(3, 4, couplings="pm", field=0.7), betas=BETAS, copies=3, sweeps=2000)
    assert np.isfinite(result.susceptibility).all()
    for name in "spin_glass_susceptibility", "wave_power", "correlation_length":
        assert np.isnan(result[name]).all() and "4 copies" in result[f"reasons/{name}"]
