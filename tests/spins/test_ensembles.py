"""Diluted, biased and random-field samples, and graphs of their own, on each kernel against enumeration."""

import numpy as np
import pytest
from helpers import assert_identical, exact_rungs, lattice, long, model_of, rms, scores, temper
from scipy import stats

from hpctherm import Ising
from hpctherm.errors import InputError
from hpctherm.graphs.disorder import Disorder
from hpctherm.spins.ising.thermal import family, layouts

LADDER = {"betas": [0.1, 0.3, 0.5, 0.75, 1.0, 1.4], "sweeps": 20_000}
DILUTED = lattice(3, 4, couplings="pm", bond_occupancy=0.7, site_occupancy=0.85, samples=20)
REGULAR = {"kind": "random-graph", "sites": 12, "degree": 3, "regular": True, "couplings": "gaussian", "samples": 9}
RANDOM_FIELDS = lattice(3, 4, couplings="gaussian", field="gaussian", site_occupancy=0.8, samples=5)
NAMES = "energy", "heat_capacity", "magnetization_abs", "susceptibility", "overlap2", "link_overlap", "ln_z"


def scores_by_sample(spec, **settings):
    result, model = temper(spec, **LADDER | settings), model_of(spec)
    exact = [exact_rungs(model, result, sample) for sample in range(model.samples)]
    found = {
        name: np.abs(scores(result, f"samples/{name}", np.array([each[name] for each in exact]), floor=2e-4))
        for name in NAMES
    }
    return result, found


@pytest.mark.parametrize(
    ("spec", "clusters", "kernel"),
    [
        (DILUTED, "none", "a bit a spin"),
        (RANDOM_FIELDS, "none", "float32 lanes"),
        (REGULAR, "none", "float32 lanes on each sample's own graph"),
        long(DILUTED, "houdayer", "a bit a spin, with Houdayer clusters"),
        long(DILUTED | {"samples": 7}, "none", "int8 lanes"),
        long(DILUTED | {"couplings": -1}, "wolff", "int8 lanes, with Wolff clusters"),
        long(DILUTED | {"couplings": {"kind": "pm", "p": 0.8, "size": 0.7}}, "none", "a bit a spin"),
        long(DILUTED | {"geometry": "triangular", "periodic": [True, False]}, "none", "a bit a spin"),
        long(DILUTED | {"couplings": [1, {"kind": "pm", "size": 0.5}]}, "none", "int8 lanes"),
        long(DILUTED | {"field": "pm"}, "none", "int8 lanes"),
        long(RANDOM_FIELDS, "houdayer", "float32 lanes, with Houdayer clusters"),
        long(REGULAR | {"samples": 3}, "houdayer", "float32 lanes on each sample's own graph, with Houdayer clusters"),
        long(REGULAR | {"regular": False, "couplings": "pm"}, "none", "int8 lanes on each sample's own graph"),
        long(
            REGULAR | {"field": "gaussian", "site_occupancy": 0.8}, "none", "float32 lanes on each sample's own graph"
        ),
        long({"kind": "complete", "sites": 12, "couplings": "gaussian", "samples": 6}, "none", "float32 lanes"),
    ],
)
def test_each_sample_agrees_with_enumeration(spec, clusters, kernel):
    result, found = scores_by_sample(spec, clusters=clusters)
    assert result.passed and result.attributes["kernel"] == kernel
    for name, each in found.items():
        assert each.max() < 5 and rms(each) < 1.3, name


def test_a_missing_bond_that_counts_as_a_satisfied_one_is_noticed(monkeypatch):
    bit_model = layouts.bit_model

    def without_halves(quenched, unit):
        model = bit_model(quenched, unit)
        return model._replace(negative=model.negative & model.present)

    monkeypatch.setattr("hpctherm.spins.ising.thermal.store.bit_model", without_halves)
    assert scores_by_sample(DILUTED)[1]["energy"].max() > 20


def test_a_sample_that_breaks_the_declaration_of_its_ensemble_is_refused(monkeypatch):
    draw = Disorder.draw

    def diluted(disorder, number):
        sample = draw(disorder, number)
        return sample._replace(couplings=sample.couplings * (np.arange(len(sample.couplings)) >= (number == 17)))

    monkeypatch.setattr(Disorder, "draw", diluted)
    with pytest.raises(InputError, match=r"sample 17 is not like the others .* a coupling of zero"):
        temper(lattice(4, 4, couplings="pm", samples=20), **LADDER)


@pytest.mark.parametrize("spec", [REGULAR, long(REGULAR | {"field": "gaussian", "site_occupancy": 0.8})])
def test_samples_give_the_same_bits_whether_or_not_they_are_transposed(spec, monkeypatch):
    settings = LADDER | {"sweeps": 300, "warmup": 100}
    together = temper(spec, **settings)
    monkeypatch.setattr(family, "FEWEST_TRANSPOSED", 64)
    assert_identical(together, temper(spec, **settings))


@pytest.mark.long
def test_large_samples_give_the_same_bits_whether_or_not_they_are_transposed(monkeypatch):
    settings = {"betas": list(np.linspace(0.1, 1, 16)), "copies": 4, "sweeps": 300, "warmup": 100}
    in_lanes = temper(RANDOM_FIELDS | {"samples": 9}, **settings)
    monkeypatch.setattr(family, "CACHED_COUPLINGS", 0)
    assert_identical(in_lanes, temper(RANDOM_FIELDS | {"samples": 9}, **settings))


def test_vacant_sites_are_zero_in_the_best_states():
    result, model = temper(DILUTED, **LADDER | {"sweeps": 200}), model_of(DILUTED)
    np.testing.assert_array_equal(result["best/state"] != 0, model.occupancy)
    np.testing.assert_array_equal(result["samples/sites"], model.occupancy.sum(axis=1))


def test_each_class_of_the_overlap_holds_what_lies_within_its_width():
    """With vacancies, q takes values between those from which the classes are made. At beta = 0 it is binomial."""
    result = temper(lattice(10, 10, couplings="pm", site_occupancy=0.9), betas=[0, 0.01], sweeps=20_000)
    sites, widths = int(result["model/sites"]), result["overlap/width"]
    edges = np.append(result["overlap/q"] - widths / 2, 2)
    exact = np.diff(stats.binom.cdf((edges + 1) * sites / 2, sites, 0.5)) / widths
    assert np.abs(scores(result, "overlap/distribution", exact)[0]).max() < 4


def test_wolff_turns_frozen_pieces_over_in_each_copy_by_itself():
    """Three rigid pairs have <q^2> = 1/3."""
    pairs = Ising.from_edges([(0, 1), (2, 3), (4, 5)], 1.0)
    result = temper(pairs, betas=[10, 11], clusters="wolff", sweeps=20_000)
    assert np.all(result.overlap2_error < 0.01)
    assert np.abs(scores(result, "overlap2", 1 / 3)).max() < 4


@pytest.mark.long
def test_errors_allow_for_rare_states_in_a_sample_whose_rungs_seldom_swap():
    """The mean swap rate passes its check. In sample 4, a state of weight 0.005 hardly reaches the cold rung."""
    size = {"kind": "pm", "size": 2}
    spec = lattice(2, 1, 1, geometry="pyrochlore", couplings=size, field=size, bond_occupancy=0.9, samples=11)
    spec["seed"] = 2090052614
    ladder = {"beta_min": 0.0313, "beta_max": 1.6, "rungs": 2, "copies": 8, "swap_every": 3, "clusters": "houdayer"}
    result = temper(spec, 1702800524, sweeps=26027, **ladder)
    exact = np.array([exact_rungs(model_of(spec), result, sample)["overlap2"] for sample in range(11)])
    assert result.passed and np.abs(scores(result, "samples/overlap2", exact)).max() < 4
