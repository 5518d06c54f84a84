"""Random models have the distributions that they were given, and the traits that they declare."""

import collections
import pickle

import networkx as nx
import numpy as np
import pytest
from helpers import lattice, model_of
from scipy import stats

from hpctherm.graphs.exact import enumerate_states
from hpctherm.job.reading import validate

BIASED = {"kind": "pm", "p": 0.8, "size": 2}
SHIFTED = {"kind": "gaussian", "mean": 0.5, "width": 2}
BOX = {"kind": "uniform", "low": -3, "high": 1}


def network(sites, degree, **more):
    return {"kind": "random-graph", "sites": sites, "degree": degree, **more}


def samples_of(spec, count):
    model = model_of(spec | {"samples": count})
    return [model.terms(k) for k in range(count)]


@pytest.mark.parametrize("key", ["couplings", "field"])
def test_values_follow_their_distributions(key):
    def drawn(table):
        model = model_of(lattice(5000) | {key: table})
        return model.couplings if key == "couplings" else model.fields

    assert stats.kstest(drawn(SHIFTED), stats.norm(0.5, 2).cdf).pvalue > 0.001
    assert stats.kstest(drawn(BOX), stats.uniform(-3, 4).cdf).pvalue > 0.001
    assert set(drawn(BIASED)) == {-2, 2} and stats.binomtest(int(sum(drawn(BIASED) > 0)), 5000, 0.8).pvalue > 0.001


@pytest.mark.parametrize("name", ["pm", "gaussian"])
def test_a_name_is_its_default_table_and_is_stored_as_it_always_was(name):
    job = validate({"model": lattice(4, couplings={"kind": name}, spins="ising"), "tempering": {"betas": [1, 2]}}, "")
    stored = {"shape": [4], "couplings": name, "field": 0, "periodic": True, "geometry": "hypercubic", "samples": 1}
    assert job.resolved()["model"] == {"kind": "lattice"} | stored


@pytest.mark.parametrize(
    "spec",
    [
        lattice(3, 3, couplings=[BIASED, -1], bond_occupancy=0.7),
        lattice(2, 2, geometry="kagome", couplings={"directions": [BOX, SHIFTED, 0]}, site_occupancy=0.8, field=1),
        lattice(3, 3, field="pm"),
        lattice(4, couplings=0, field=BOX),
        {"kind": "complete", "sites": 7, "couplings": BIASED, "site_occupancy": 0.9},
        network(12, 2.5, couplings=BIASED, bond_occupancy=0.5),
        network(10, 3, regular=True, couplings="gaussian", site_occupancy=0.8, field="gaussian"),
    ],
)
def test_samples_have_the_declared_traits(spec):
    count, samples = 1000, samples_of(spec, 1000)
    traits = pickle.loads(pickle.dumps(model_of(spec))).ensemble.traits
    assert not any(traits.fault_in(each, samples[0]) for each in samples)
    assert max(np.abs(each.fields).max() for each in samples) <= traits.strongest_field
    couplings = np.array([each.couplings for each in samples])
    for values, declared in (couplings, traits.means), (couplings**2, traits.squares):
        assert np.all(np.abs(values.mean(axis=0) - declared) <= 4.5 * values.std(axis=0) / count**0.5 + 1e-3)


@pytest.mark.parametrize("couplings", [-1, BIASED | {"p": 1}, SHIFTED | {"width": 0}, BOX | {"low": 1}])
def test_a_model_with_nothing_random_has_no_ensemble(couplings):
    model = model_of(lattice(4, couplings=couplings))
    assert model.ensemble is None and len(set(model.couplings)) == 1


@pytest.mark.parametrize("spec", [lattice(30, 30), network(900, 4)])
def test_dilution_and_fields_leave_the_couplings_as_they_were(spec):
    spec = spec | {"couplings": "gaussian"}
    whole = samples_of(spec, 3)[2]
    bonds, couplings, fields, occupied = samples_of(
        spec | {"bond_occupancy": 0.7, "site_occupancy": 0.8, "field": "pm"}, 5
    )[2]
    present, possible = couplings != 0, occupied[bonds].all(axis=1)
    assert np.array_equal(bonds, whole.bonds) and np.array_equal(couplings[present], whole.couplings[present])
    assert np.array_equal(fields != 0, occupied) and not present[~possible].any()
    assert abs(occupied.mean() - 0.8) < 0.05 and abs(present[possible].mean() - 0.7) < 0.05


def test_a_sample_has_at_least_one_site():
    found = collections.Counter(tuple(each.occupied) for each in samples_of(lattice(3, site_occupancy=0.3), 4000))
    chances = np.array([0.3 ** sum(sites) * 0.7 ** (3 - sum(sites)) for sites in found]) / (1 - 0.7**3)
    assert len(found) == 7 and stats.chisquare(list(found.values()), 4000 * chances).pvalue > 0.001
    assert model_of(lattice(4, 4, site_occupancy=1e-30)).occupied.sum() == 1


def test_the_complete_graph_divides_its_couplings_but_not_its_fields():
    model = model_of({"kind": "complete", "sites": 9, "couplings": "pm", "field": 2})
    assert len(np.unique(np.sort(model.bonds), axis=0)) == len(model.bonds) == 36
    assert set(model.couplings) == {-1 / 3, 1 / 3} and set(model.fields) == {2}


@pytest.mark.parametrize("regular", [False, True])
@pytest.mark.parametrize(("sites", "degree"), [(2, 1), (5, 2), (5, 4), (8, 3), (9, 4), (10, 7), (60, 29), (512, 6)])
def test_random_graphs_are_simple(sites, degree, regular):
    for bonds, *_ in samples_of(network(sites, degree, regular=regular), 50):
        assert len(np.unique(np.sort(bonds), axis=0)) == len(bonds) == sites * degree // 2
        assert np.all(bonds[:, 0] != bonds[:, 1]) and bonds.dtype == np.uint32
        degrees = np.bincount(bonds.ravel(), minlength=sites)
        assert np.all(degrees == degree) if regular else np.all(np.diff(degrees) >= 0)


@pytest.mark.parametrize(("sites", "degree", "graphs"), [(6, 2, 70), (6, 3, 70), (7, 2, 465)])
def test_all_regular_graphs_are_equally_likely(sites, degree, graphs):
    samples = samples_of(network(sites, degree, regular=True), 5000)
    found = collections.Counter(frozenset(map(tuple, np.sort(each.bonds).tolist())) for each in samples)
    assert len(found) == graphs and stats.chisquare(list(found.values())).pvalue > 0.001


def test_all_graphs_of_a_mean_degree_are_equally_likely():
    """Of the 20 graphs of 4 sites and 3 bonds, 4 are triangles, 4 are stars and 12 are paths."""
    found = collections.Counter(
        tuple(np.bincount(each.bonds.ravel(), minlength=4)) for each in samples_of(network(4, 1.5), 3000)
    )
    counts = [found[0, 2, 2, 2], found[1, 1, 1, 3], found[1, 1, 2, 2]]
    assert stats.chisquare(counts, [600, 600, 1800]).pvalue > 0.001


def test_large_regular_graphs_have_the_known_number_of_triangles():
    graphs = [nx.Graph(each.bonds.tolist()) for each in samples_of(network(200, 4, regular=True), 300)]
    mean = np.mean([sum(nx.triangles(graph).values()) / 3 for graph in graphs])
    assert abs(mean - 3**3 / 6) < 0.5


def test_a_job_may_name_one_sample():
    spec = network(10, 3, couplings="gaussian", field="pm", site_occupancy=0.7, samples=6)
    whole, one = model_of(spec), model_of(spec | {"sample": 4})
    assert one.samples == 1 and one.ensemble.keys() == whole.ensemble.keys()[4]
    assert one.sample(0).fingerprint() == whole.sample(4).fingerprint()


def test_enumeration_leaves_out_vacant_sites():
    model = model_of(network(8, 3, couplings="gaussian", field="pm", site_occupancy=0.6, samples=3))
    states, occupied = enumerate_states(model, 2), model.terms(2).occupied
    spins = np.zeros((2 ** occupied.sum(), 8))
    spins[:, occupied] = states.spins
    np.testing.assert_allclose(states.bond_energy + states.field_energy, [model.energy(each, 2) for each in spins])
