"""Files, lists and functions as the samples of one model."""

import itertools
from pathlib import Path

import dimod
import networkx as nx
import numpy as np
import pytest
from helpers import invoke, lattice, model_of, random_graph

import hpctherm
from hpctherm import InputError, Ising
from hpctherm.graphs.exact import enumerate_states
from hpctherm.graphs.files.instances import instance_lines
from hpctherm.job.reading import jobs_in, read_jobs

LADDER = {"betas": [0.2, 0.5], "sweeps": 200}
TOML_LADDER = "\n[tempering]\nbetas = [0.2, 0.5]\n"


def energies(model, sample=0):
    states = enumerate_states(model, sample)
    return states.bond_energy + states.field_energy


def ring(k, sites=6, rng=None):
    edges = [(i, (i + 1) % sites) for i in range(sites)]
    return Ising.from_edges(edges, rng.normal(size=sites) if rng else k + 1)


def function(sample, **more):
    return {"kind": "function", "sample": sample, "samples": 3, **more}


def write_files(folder, numbers=(1, 2, 10)):
    Path(folder).mkdir(exist_ok=True)
    for number in numbers:
        Path(folder, f"g{number}.txt").write_text(f"1 2 {number}\n2 3 -1\n3 4 2\n")


@pytest.mark.parametrize(
    ("members", "is_shared", "degree"),
    [
        ([lattice(2, 3, couplings="pm", seed=k) for k in range(5)], True, 0),
        ([lattice(3, 3, couplings="gaussian", site_occupancy=0.8, field=1, seed=k) for k in range(5)], True, 0),
        ([random_graph(12, seed) for seed in range(20)], False, 0),
        ([{"kind": "random-graph", "sites": 12, "degree": 3, "regular": True, "seed": k} for k in range(9)], False, 3),
        ([Ising.from_edges([], fields=[k, 1]) for k in range(2)], True, 0),
    ],
)
def test_a_list_gives_its_models_and_true_traits(members, is_shared, degree):
    model = model_of(members)
    traits, samples = model.ensemble.traits, [model.terms(k) for k in range(len(members))]
    assert (traits.shares_bonds, traits.degree) == (is_shared, degree)
    assert not any(traits.fault_in(each, samples[0]) for each in samples)
    couplings = [each.couplings for each in samples]
    np.testing.assert_allclose(traits.means, np.mean(couplings if is_shared else np.concatenate(couplings), axis=0))
    for k, member in enumerate(members):
        alone = model_of(member)
        np.testing.assert_allclose(energies(model, k), energies(alone), atol=1e-12)
        spins = np.random.default_rng(k).choice([-1, 1], model.size)
        assert model.energy(spins, k) == pytest.approx(alone.energy(spins))


def test_a_set_knows_how_diluted_it_is():
    spec = lattice(8, 8, couplings=2, bond_occupancy=0.7)
    declared, found = (model_of(each).ensemble.traits for each in (spec, function(lambda k: spec, samples=100)))
    assert found.presence == pytest.approx(declared.presence, abs=4 * np.sqrt(0.7 * 0.3 / (100 * 128)))
    assert found.squares.mean() / found.presence == pytest.approx(2**2)


def test_sites_are_matched_by_label_and_each_sample_keeps_its_objective():
    first = dimod.BQM({"a": 1, "b": 2, "c": 3}, {"ab": 1, "bc": -2}, 5, "BINARY")
    second = dimod.BQM({"c": -1, "a": 4, "b": 0}, {"bc": 3, "ab": 1}, -7, "SPIN")
    model = model_of([first, second])
    assert model.labels == list(first.variables) and len(model.bonds) == 2 and model.objective is None
    stored = model.datasets()
    for (k, bqm), spins in itertools.product(enumerate([first, second]), itertools.product([-1, 1], repeat=3)):
        spins, sample = np.array(spins), model.sample(k)
        value = bqm.energy(dict(zip(model.labels, sample.variables(spins), strict=True)))
        assert sample.value_of(spins) == value
        assert stored["objective_offset"][0][k] + stored["objective_factor"][0][k] * model.energy(spins, k) == value


def test_models_with_other_labels_keep_their_order():
    model = model_of([nx.path_graph("abc"), nx.path_graph("xyz")])
    assert model.labels is None and model.sample(1).labels == list("xyz")


def test_random_members_without_a_seed_differ_and_depend_on_the_jobs():
    model = model_of([lattice(4, 4, couplings="gaussian")] * 2, seed=5)
    assert len(set(model.ensemble.keys())) == 2 and model.ensemble.seed == 5 and model.shape == (4, 4)
    assert model_of([ring(0), ring(1)]).ensemble.seed is None


@pytest.mark.parametrize(
    ("path", "order"),
    [('"g*.txt"', [1, 2, 10]), ('["g10.txt", "g?.txt"]', [10, 1, 2]), ('"../**/g1*"', [1, 10]), ('"g[2].txt"', [2])],
)
def test_files_come_in_natural_order_from_beside_the_job(path, order):
    write_files("run[1]")
    Path("run[1]/job.toml").write_text(f'[model]\nkind = "file"\nformat = "ising-minus"\npath = {path}{TOML_LADDER}')
    assert hpctherm.model("run[1]/job.toml").samples == len(order)
    for k, number in enumerate(order):
        assert invoke("export", "run[1]/job.toml", "--sample", k).splitlines()[1] == f"1 2 {number}.0"


def test_a_name_that_exists_is_no_pattern():
    write_files(".")
    Path("g[12].txt").write_text("1 2 7\n")
    model = model_of({"kind": "file", "path": "g[12].txt", "format": "ising-minus"})
    assert model.ensemble is None and model.couplings.tolist() == [7]


def test_a_set_is_known_by_its_content_and_not_by_its_place():
    def read(folder, **more):
        return model_of({"kind": "file", "path": f"{folder}/*", "format": "maxcut", **more})

    write_files("here")
    write_files("there")
    assert read("here").fingerprint() == read("there").fingerprint()
    Path("there/g10.txt").write_text("1 2 9\n2 3 -1\n3 4 2\n")
    assert (read("here").sample_keys() == read("there").sample_keys()).tolist() == [True, True, False]
    one = read("here", sample=2)
    assert one.ensemble.keys() == read("here").ensemble.keys()[2] and one.value_of(np.array([1, -1, -1, -1])) == 10


def test_a_function_gets_its_parameters_its_size_and_a_stream_for_each_sample():
    model = model_of(function(ring, sites=8), seed=3)
    assert model.size == 8 and model.ensemble.seed == 3 and len(set(model.ensemble.keys())) == 3
    one = model_of({"kind": "function", "function": ring, "sample": 2, "samples": 9, "sites": 8, "seed": 3})
    assert np.array_equal(one.couplings, model.couplings_of(2)) and one.ensemble.keys() == model.ensemble.keys()[2]
    plain = model_of(function(lambda k, size: ring(k, size), parameters={"size": 4}))
    assert plain.couplings_of(2).tolist() == [3] * 4 and plain.ensemble.seed is None


def test_a_shape_puts_a_graphs_nodes_on_a_lattice():
    def sample(k, shape):
        return nx.Graph(reversed(list(nx.grid_2d_graph(*shape).edges)))

    model = model_of(function(sample, shape=[3, 4]))
    assert np.array_equal(model.positions(), model.labels)
    assert np.all(np.abs(np.diff(model.positions()[model.bonds], axis=1)).sum(axis=-1) == 1)


def test_a_function_in_a_file_makes_a_study():
    Path("jobs").mkdir()
    Path("jobs/strength_of_ring.py").write_text("J = 2")
    Path("jobs/ring.py").write_text(
        "def sample(k, sites):\n    from strength_of_ring import J\n"
        "    return {'kind': 'lattice', 'shape': [sites], 'couplings': J + k}"
    )
    Path("jobs/ring.toml").write_text(f'model = {{ kind = "function", path = "ring.py", sites = [4, 6] }}{TOML_LADDER}')
    jobs = read_jobs(Path("jobs/ring.toml"))
    assert [job.output.name for job in jobs] == ["ring-4.h5", "ring-6.h5"]
    assert hpctherm.model(jobs[1]).couplings.tolist() == [2] * 6


@pytest.mark.parametrize(("key", "sizes"), [("shape", [[3, 3], [4, 4]]), ("sites", [9, 16])])
def test_files_make_a_study(key, sizes):
    glasses = [model_of(lattice(side, side, couplings="pm", samples=2)) for side in (3, 4)]
    for glass, k in itertools.product(glasses, range(2)):
        size = glass.shape[0] if key == "shape" else glass.size
        Path(f"{size}-{k}.txt").write_text("".join(instance_lines(glass, k)))
    files = {"kind": "file", "path": "{size}-*.txt", "format": "ising-minus", key: sizes}
    for job, glass in zip(jobs_in({"model": files, "tempering": LADDER}, "job"), glasses, strict=True):
        model = hpctherm.model(job)
        assert model.shape == (glass.shape if key == "shape" else ())
        np.testing.assert_array_equal(energies(model, 1), energies(glass, 1))
    with pytest.raises(InputError, match="two sizes would read the same files"):
        jobs_in({"model": files | {"path": "*.txt"}, "tempering": LADDER}, "job")


def test_one_fixed_model_on_a_lattice_is_no_ensemble():
    write_files("set", [4])
    named = {"kind": "file", "path": "set/g{size}.txt", "format": "ising-minus", "shape": [4]}
    for spec in named, function(lambda k: ring(k, 4), samples=1, shape=[4]):
        model = model_of(spec)
        assert model.ensemble is None and model.shape == (4,)
    assert model_of(function(ring, samples=1)).ensemble  # It takes `rng`.


def test_a_study_may_not_write_one_output_twice():
    with pytest.raises(InputError, match=r"lists a size twice, and both runs would write a-4\.h5"):
        jobs_in({"output": "a.h5", "model": {"kind": "complete", "sites": [4, 4]}, "tempering": LADDER}, "job")


def test_any_parameter_can_be_stored():
    parameters = {"graph": nx.path_graph(2), "weights": np.arange(2), "table": {(0, 1): np.float32(2)}}
    (job,) = jobs_in({"model": function(ring, parameters=parameters), "tempering": LADDER}, "job")
    assert job.resolved()["model"]["parameters"] == {"graph": "<Graph>", "weights": [0, 1], "table": {"(0, 1)": 2}}


def test_a_function_that_is_not_repeatable_is_refused():
    rng = np.random.default_rng(0)
    with pytest.raises(InputError, match=r"sample\(0\) has changed.*`rng`"):
        model_of(function(lambda k: ring(k, rng=rng)))


def test_export_leaves_out_vacant_sites():
    Path("job.toml").write_text(
        'seed = 1\n[model]\nkind = "random-graph"\nsites = 12\ndegree = 3\ncouplings = "gaussian"\nfield = "pm"\n'
        f"site_occupancy = 0.7\nsamples = 3{TOML_LADDER}"
    )
    Path("sample.txt").write_text(invoke("export", "job.toml", "--sample", 2))
    exported = model_of({"kind": "file", "path": "sample.txt", "format": "ising-minus"})
    assert exported.size < 12
    np.testing.assert_allclose(energies(exported), energies(hpctherm.model("job.toml"), 2), atol=1e-12)


def test_export_gives_any_sample_of_a_job_that_runs_one():
    Path("job.toml").write_text(
        f'seed = 1\n[model]\nkind = "complete"\nsites = 4\ncouplings = "gaussian"\nsamples = 3{TOML_LADDER}'
    )
    each = [invoke("export", "job.toml", "--sample", k) for k in range(3)]
    assert invoke("export", "job.toml", "--set", "model.sample=1") == each[1]
    assert invoke("export", "job.toml", "--set", "model.sample=1", "--sample", 2) == each[2] != each[1]
