"""Order parameters, the structure factor and a user's function of the spins, against enumeration."""

from pathlib import Path

import numpy as np
import pytest
from helpers import assert_agrees, invoke, lattice, long, model_of, refusal

import hpctherm
from hpctherm.errors import InputError
from hpctherm.graphs.exact import enumerate_states
from hpctherm.spins.ising.family import SpinFamily

LADDER = {"betas": [0.1, 0.25, 0.4, 0.6], "sweeps": 40_000}
X, Y = np.indices((4, 4)).reshape(2, 16)


def measured(spec, tempering=None, **measure):
    job = {"seed": 1, "model": spec, "tempering": LADDER | (tempering or {}), "measure": measure}
    return hpctherm.run(job, quiet=True)


def chances(spec, result, sample=0):
    """Return the states as [state][site], and their probabilities as [rung][state]."""
    states = enumerate_states(model_of(spec), sample)
    return states.spins, np.array([states.boltzmann(beta)[1] for beta in result.beta])


@pytest.mark.parametrize(
    ("spec", "kind"),
    [
        (lattice(4, 4), "uniform"),
        (lattice(4, 4, couplings=-1), "staggered"),
        (lattice(4, 4, couplings=-1, geometry="honeycomb"), "staggered"),
        (lattice(4, 4, 4, couplings=-1, geometry="bcc"), "staggered"),
        (lattice(4, 4, couplings={"directions": [1, -1]}), "staggered"),
        (lattice(6, 6, couplings=-1, geometry="triangular"), "overlap"),
        (lattice(4, 4, couplings=-1, geometry="kagome"), "overlap"),
        (lattice(4, 4, 4, couplings="pm"), "overlap"),
        (lattice(4, 4, 4, couplings={"kind": "pm", "p": 0.6}), "overlap"),
        (lattice(4, 4, 4, couplings={"kind": "pm", "p": 0.9}), "uniform"),
        (lattice(4, 4, 4, site_occupancy=0.5, field="gaussian"), "uniform"),
        ({"kind": "complete", "sites": 50, "couplings": "gaussian"}, "overlap"),
        ({"kind": "random-graph", "sites": 50, "degree": 3}, "uniform"),
        ({"kind": "random-graph", "sites": 50, "degree": 3, "couplings": -1}, "overlap"),
    ],
)
def test_the_natural_order_parameter_is_chosen(spec, kind):
    assert SpinFamily(model_of(spec)).order.kind == kind


@pytest.mark.parametrize(
    ("spec", "order", "weights"),
    [
        (lattice(4, 4, couplings=-1), "auto", (-1.0) ** (X + Y)),
        (lattice(4, 4, couplings=-1, field=0.7), {"wave_vector": [0.25, 0.5]}, 1j**X * (-1.0) ** Y),
        long(lattice(4, 4, couplings="gaussian", field="gaussian"), {"weights": list(X + 0.5)}, X + 0.5),
    ],
    ids=["staggered", "wave vector in a field", "weights in random fields"],
)
def test_an_order_parameter_brings_its_susceptibility_binder_ratio_and_length(spec, order, weights):
    result = measured(spec, order=order)
    spins, p = chances(spec, result)

    def fluctuation(weights):
        values = np.broadcast_to(spins @ weights, p.shape)
        return np.abs(values - np.sum(p * values, axis=1, keepdims=True))

    size, (second, fourth) = p @ np.abs(spins @ weights), (np.sum(p * fluctuation(weights) ** k, 1) for k in (2, 4))
    turns = [phase**axis for phase in (1j, -1j) for axis in (X, Y)]
    beside = np.mean([np.sum(p * fluctuation(weights * turn) ** 2, axis=1) for turn in turns], axis=0)
    assert result.passed
    assert_agrees(result, "order_abs", size)
    assert_agrees(result, "order2", second / 16**2)
    assert_agrees(result, "order_susceptibility", result.beta * (second - size**2 * ("field" not in spec)))
    assert_agrees(result, "order_binder", 1 - fourth / (3 * second**2))
    assert_agrees(result, "wave_power", beside / 16**2)
    assert np.all(result["order2_error"] < 0.03 * result["order2"])
    if order == "auto":
        assert_agrees(result, "correlation_length", np.sqrt(second / beside - 1) / (2 * np.sin(np.pi / 4)))


def test_random_fields_have_a_connected_and_a_disconnected_susceptibility():
    spec = lattice(3, 4, couplings="gaussian", field="gaussian", site_occupancy=0.8, samples=5)
    result, connected, disconnected = measured(spec, order="uniform"), [], []
    for sample in range(5):
        spins, p = chances(spec, result, sample)
        mean, square = p @ spins.sum(axis=1), p @ spins.sum(axis=1) ** 2
        connected.append(result.beta * (square - mean**2))
        disconnected.append(mean**2)
    assert_agrees(result, "samples/susceptibility", np.array(connected))
    assert_agrees(result, "samples/disconnected_susceptibility", np.array(disconnected))


def test_the_structure_factor_follows_its_path_through_the_wave_vectors_of_the_lattice():
    spec = lattice(4, 4, couplings=-1)
    result = measured(spec, path=[[0, 0], [0.5, 0], [0.5, 0.5], [0, 0]])
    points = np.array([[0, 0], [1, 0], [2, 0], [2, 1], [2, 2], [1, 1], [0, 0]])
    np.testing.assert_allclose(result["structure_factor/wave_vector"], points / 4)
    spins, p = chances(spec, result)
    assert_agrees(result, "structure_factor/value", p @ np.abs(spins @ 1j ** (points @ [X, Y]).T) ** 2 / 16)
    assert np.all(result["structure_factor/value_error"][0] < 0.03)


def test_a_plain_function_of_the_spins_is_an_observable():
    spec = lattice(4, 4, couplings=-1)
    result = measured(spec, function=lambda s: [s[0] * s[5], np.abs(s[:4].sum())], every=20)
    spins, p = chances(spec, result)
    assert_agrees(result, "observable_0", p @ (spins[:, 0] * spins[:, 5]))
    assert_agrees(result, "observable_1", p @ np.abs(spins[:, :4].sum(axis=1)))
    assert np.all(result["observable_0_error"] < 0.03)


def test_an_odd_function_has_no_mean_even_if_the_replicas_never_turn_over():
    result = measured(lattice(4, 4, couplings=-1), {"betas": [3, 4], "sweeps": 2000}, function=lambda s: s[0] + 2)
    np.testing.assert_array_equal(result.observable_0, 2)


def test_a_run_does_not_resume_with_a_function_that_has_changed():
    Path("job.toml").write_text(
        'model = { kind = "lattice", shape = [4, 4], couplings = -1 }\nmeasure.function = "mine.py"\n'
        "tempering = { betas = [0.1, 0.2], sweeps = 2000 }"
    )
    Path("mine.py").write_text("def observables(s):\n    return s[0] * s[1]")
    invoke("run", "job.toml")
    Path("mine.py").write_text("def observables(s):\n    return s[1] * s[0]  # The same.")
    invoke("run", "job.toml", "--set=tempering.sweeps=3000")
    Path("mine.py").write_text("def observables(s):\n    return s[0] * s[2]")
    assert "what measure.function" in refusal("run", "job.toml", "--set=tempering.sweeps=4000")


def fails_when_ordered(spins):
    return 1 // int(16 - abs(spins @ (-1) ** (X + Y)))


@pytest.mark.parametrize(
    ("measure", "message"),
    [
        ({"order": "neel"}, 'measure.order.* must be one of "auto"'),
        ({"order": {}}, "give wave_vector or weights"),
        ({"order": {"wave_vector": [0.5]}}, "has 1 numbers, and the lattice 2 axes"),
        ({"order": {"weights": [1, -1, 1]}}, "has 3 numbers; give one for each of the 16 sites"),
        ({"order": {"weights": [0] * 16}}, "the largest of the weights"),
        ({"path": [[0, 0], [0.5]]}, "measure.path"),
        ({"function": "missing.py"}, "cannot read missing.py"),
        ({"function": lambda s: "up"}, "must return a real number"),
        ({"function": lambda s: np.nan}, r"returned nan for the spins \["),
        ({"function": lambda s: np.random.default_rng().random()}, "two answers for the same spins"),
        ({"function": fails_when_ordered}, "(?s)in measure.function.*ZeroDivisionError"),
    ],
)
def test_a_bad_request_is_named(measure, message):
    with pytest.raises(InputError, match=message):
        measured(lattice(4, 4, couplings=-1), **measure)
