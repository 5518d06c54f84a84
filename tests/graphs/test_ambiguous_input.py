"""Input that could be taken for another problem is read rightly, or is refused."""

import itertools
from pathlib import Path

import dimod
import networkx
import numpy as np
import pytest
from scipy import sparse

import hpctherm
from hpctherm import InputError, Ising
from hpctherm.graphs.files.instances import read_instance
from hpctherm.runtime.solve import read_problem
from hpctherm.sampler import HpcthermSampler

TERMS = "2 3\n1 1 -1\n2 2 -2\n1 2 4\n"  # As a QUBO, its values are -2, -1, 0 and 1.


def read(text, format="qubo", **options):
    Path("instance").write_text(text)
    return read_instance(Path("instance"), format, **options)


def optimum(model):
    """Return the objective of the ground state. A target is turned into an energy, so the two must agree."""
    states = [np.array(spins, np.int8) for spins in itertools.product([-1, 1], repeat=model.size)]
    if objective := model.objective:
        from_energies = [objective.offset + objective.factor * model.energy(spins) for spins in states]
        assert from_energies == pytest.approx([model.value_of(spins) for spins in states], abs=1e-12)
    return model.value_of(min(states, key=model.energy))


@pytest.mark.parametrize(
    ("comments", "lowest", "highest"),
    [
        ("# ObjectiveOffset 7", 5, 8),
        ("c scale : 2.0\nc offset : 10.0", 16, 22),
        ("c scale : 0.5", -1, 0.5),
        ("% offset=-1.5e1", -17, -14),
        ('"# Constant term: 3",,', 1, 4),
        ("offset,3,", 1, 4),
        ("# param scale := 10;\n# ObjectiveOffset 1", -1, 2),
        ("# a scale-free graph of 2 nodes\n# large-scale 3\n# lattice constant 2", -2, 1),
    ],
)
def test_a_stated_offset_and_scale_are_in_the_objective_and_not_in_the_couplings(comments, lowest, highest):
    model = read(f"{comments}\n{TERMS}")
    assert optimum(model) == lowest
    assert optimum(read(f"{comments}\n{TERMS}", maximize=True)) == highest
    assert model.fingerprint() == read(TERMS).fingerprint()


@pytest.mark.parametrize(("format", "lowest"), [("ising-plus", 3), ("ising-minus", 1), ("qubo-symmetric", 6)])
def test_an_offset_below_the_data_is_added_whatever_the_sign_of_the_terms(format, lowest):
    assert optimum(read(TERMS + "# offset 8", format)) == lowest


def test_a_target_is_held_against_the_objective_with_its_offset():
    Path("instance").write_text("c scale : 2\nc offset : 10\n" + TERMS)
    for target, reached in (16, True), (15, False):
        found = hpctherm.solve("instance", "qubo", target=target, time_limit=0.05, seed=1)
        assert (found.objective, found.reached_target) == (16, reached)


@pytest.mark.parametrize(
    ("text", "format", "message"),
    [
        ("# scale = 1000\n" + TERMS, "qubo", "line 1: .*seems to state"),
        ("# scaling factor 10\n" + TERMS, "qubo", "line 1: .*seems to state"),
        ("# offset: 1,5\n" + TERMS, "qubo", "line 1: .*seems to state"),
        ("# offset = 3/2\n" + TERMS, "qubo", "line 1: .*seems to state"),
        ("# offset: nan\n" + TERMS, "qubo", "line 1: .*seems to state"),
        ("# n=2, offset=3\n" + TERMS, "qubo", "line 1: .*seems to state"),
        ("Energy shift is 3\n" + TERMS, "qubo", "line 1: .*seems to state"),
        ("1 2 1 # offset 3", "qubo", "line 1: .*seems to state"),
        ("# offset 1\n# offset 2\n" + TERMS, "qubo", "line 2: line 1 has stated the offset"),
        ("c scale : -1\n" + TERMS, "qubo", "line 1: the scale must be"),
        ("# offset 1e999\n" + TERMS, "qubo", "line 1: the offset must be"),
        ("c scale : 2\n# ObjectiveOffset 1\n" + TERMS, "qubo", "line 2: does the scale multiply"),
        ("# offset 1\n1 2 1", "maxcut", "line 1: maxcut has no offset"),
        ("-3,4,0\n0,-2,1\n0,0,-1", "qubo", "line 1: .*3 x 3 matrix"),
        ("1 0 0\n2 3 0\n4 5 -6", "qubo", "line 1: .*3 x 3 matrix"),
        ("1 2 -3\n2 1 4\n-3 4 1", "ising-plus", "line 1: .*3 x 3 matrix"),
        ("1 2 3\n2 1 4\n3 4 -1", "qubo", "line 1: .*3 x 3 matrix"),
        ("-1 2 3\n4 5 6\n7 8 9", "qubo", "line 1: .*3 x 3 matrix"),
        ("0 1 2\n0 0 3\n0 0 0", "maxcut", "line 1: .*3 x 3 matrix"),
        ("3\n1 2 0\n0 1 2\n0 0 -1", "qubo", "line 2: .*3 x 3 matrix"),
        ("3 3\n1 2 0\n0 1 2\n0 0 -1", "qubo", "line 2: .*3 x 3 matrix"),
        ("a,b,c\n-3,4,0\n0,-2,1\n0,0,-1", "qubo", "line 2: .*3 x 3 matrix"),
        ("0,1,2\n-3,4,0\n0,-2,1\n0,0,-1", "qubo", "line 2: .*3 x 3 matrix"),
        ("% sparse\n3 3 2\n1 2 -1\n3 3 -1", "qubo", "line 2: `3 3 2` looks like a size line; if so, write `3 2`"),
        ("4 4 1\n0 3 1", "maxcut", "line 1: .*size line"),
        ("5 5 5\n1 2 1\n2 3 1\n3 3 1", "ising-minus", "line 1: .*size line"),
        ("%MatrixMarket matrix coordinate real symmetric\n3 3 2\n2 1 1\n3 2 1", "ising-minus", "Matrix Market"),
        ("\ufeff %%matrixmarket matrix coordinate real general\n2 3 1\n1 2 1", "qubo", "Matrix Market"),
        ("1;2;25\n2;3;-1.500", "maxcut", "line 2: the point in -1.500 may mark thousands"),
        ("1,2,\n2,3,1", "maxcut", "line 1: a weight or a label is empty"),
        ("0\t1\t\n1\t2\t1", "maxcut", "line 1: a weight or a label is empty"),
        ("1;2;\n2;3;1\n3;4;1", "maxcut", "line 1: a weight or a label is empty"),
        ("1 2\n2 3 1", "maxcut", "line 1: .*its weight is missing"),
        ("1,2,#N/A\n2,3,1", "maxcut", "line 1: a cell holds #N/A"),
        ("1,2,1\n#REF!,3,1", "maxcut", "line 2: a cell holds #REF!"),
        ("3 1 #DIV/0!\n2 3 1", "maxcut", "line 1: a cell holds #DIV/0!"),
    ],
)
def test_a_file_that_may_mean_something_else_is_refused(text, format, message):
    with pytest.raises(InputError, match=message):
        read(text, format)


@pytest.mark.parametrize(
    ("text", "format", "best", "remark"),
    [
        ("1 2 1\n2 3 1\n1 3 2", "maxcut", 3, None),
        ("3 3\n1 2 1\n2 3 1\n1 1 4", "ising-minus", -6, None),
        ("i j weight\n1 1 -1\n0 1 2\n0 0 -3", "qubo", -3, "taken as a title"),
        ("1;2;1.500\n2;3;0.250", "maxcut", 1.75, None),
        ("1 1 1\n0 1 -2", "qubo", -1, None),
        ("0 0 -1\n0 1 2\n1 1 -2", "qubo", -2, "not as a 3 x 3 matrix"),
        ("3 3 7\n1 2 -1", "qubo", -1, "is taken as a term"),
        ("# weights were scaled by 100\n1 2 -1", "qubo", -1, "no offset or scale is taken"),
    ],
)
def test_terms_that_only_resemble_something_else_are_read(text, format, best, remark, caplog):
    assert optimum(read(text, format)) == best
    assert [remark in message for message in caplog.messages] == ([True] if remark else [])


def problem(given, format=None, maximize=False):
    return read_problem(given, format, maximize, None)


@pytest.mark.parametrize("kind", [np.array, list, sparse.csr_matrix, sparse.dok_array])
def test_a_qubo_matrix_is_x_q_x(kind):
    matrix = np.array([[-3, 4, 0, 0], [-6, -2, 1, 0], [2, 0, 5, 0], [0, 0, 0, 0]])
    values = [x @ matrix @ x for x in map(np.array, itertools.product([0, 1], repeat=4))]
    assert problem(kind(matrix), "qubo").size == 4
    assert optimum(problem(kind(matrix), "qubo")) == min(values)
    assert optimum(problem(kind(matrix), "qubo", maximize=True)) == max(values)


def test_a_qubo_dictionary_keeps_its_labels():
    terms = {("a", "a"): -1, ("a", (1, 2)): -2, ((1, 2), "a"): -1, (7, 7): 1}
    found = hpctherm.solve(terms, "qubo", target=-4, seed=1)
    assert (found.objective, found.assignment) == (-4, {"a": 1, (1, 2): 1, 7: 0})


@pytest.mark.parametrize("dtype", [object, np.float32, np.float64])
@pytest.mark.parametrize("vartype", ["SPIN", "BINARY"])
def test_a_bqm_of_any_type_and_its_graph_keep_their_biases_and_offset(vartype, dtype):
    bqm = dimod.BQM({0: 200, 1: -1}, {(0, 1): 500, (1, 2): -5}, -1.5, vartype, dtype=dtype)
    lowest = {"SPIN": -707.5, "BINARY": -7.5}[vartype]
    assert optimum(problem(bqm)) == lowest
    assert optimum(problem(dimod.to_networkx_graph(bqm))) == lowest
    assert HpcthermSampler().sample(bqm, seed=1).first.energy == lowest


def test_the_attributes_of_a_graph_are_read_as_named():
    graph = networkx.Graph([(0, 1, {"bias": 5}), (1, 2, {"bias": -7})])
    graph.nodes[0]["h"] = 0.5
    assert optimum(Ising.from_networkx(graph, "bias", "h")) == -12.5
    assert optimum(Ising.from_networkx(graph, None, None)) == -2
    assert optimum(problem(networkx.Graph([(0, 1, {"colour": "red"}), (1, 2, {"weight": 3, "length": 9})]))) == -4
    for names, message in (("bias",), "node 0 has 'h'"), (("J", "h"), "has 'bias' but no 'J'"):
        with pytest.raises(InputError, match=message):
            Ising.from_networkx(graph, *names)
    with pytest.raises(InputError, match="no edge of the graph has the attribute 'J'"):
        Ising.from_networkx(networkx.path_graph(3), "J")


BQM = dimod.BQM.from_ising({0: 2}, {(0, 1): 5})
NOT_BINARY_QUADRATIC = [
    dimod.CQM(),
    dimod.Integer("n", upper_bound=5) ** 2,
    dimod.BinaryPolynomial({(0, 1, 2): 1}, "SPIN"),
    dimod.DQM(),
]


@pytest.mark.parametrize("model", NOT_BINARY_QUADRATIC, ids=lambda model: type(model).__name__)
def test_other_models_of_dimod_are_refused(model):
    with pytest.raises(InputError, match="BQM"):
        hpctherm.solve(model)
    with pytest.raises(InputError, match="not a binary quadratic model"):
        HpcthermSampler().sample(model)


@pytest.mark.parametrize(
    ("given", "format", "message"),
    [
        (networkx.Graph([(0, 1, {"bias": 5})]), None, "has 'bias' but no 'weight'"),
        (networkx.Graph([(0, 1, {"weight": 2}), (1, 2, {"Weight": "5"})]), None, "has 'Weight' but no 'weight'"),
        (dimod.to_networkx_graph(BQM).copy(), None, "has 'bias' but no 'weight'"),
        (dimod.to_networkx_graph(BQM, edge_attribute_name="J"), None, "lacks a `bias`"),
        (BQM + np.nan, None, "offset must be finite"),
        (BQM, "qubo", "with no format"),
        (np.eye(2), None, "for a QUBO"),
        (np.eye(2), "maxcut", "with no format"),
        (np.zeros((2, 2, 2)), None, "square"),
        (np.zeros((2, 3)), "qubo", "square"),
        ({(0, 1): 1}, None, 'the format "qubo"'),
        ({0: 1}, "qubo", "pairs of labels"),
        ({(0, 1): None}, "qubo", "finite"),
        ({}, "qubo", "needs 1 to"),
    ],
)
def test_objects_that_cannot_be_read_rightly_are_refused(given, format, message):
    with pytest.raises(InputError, match=message):
        hpctherm.solve(given, format)


def test_the_heading_of_unnamed_columns_is_not_taken_for_a_term():
    terms = "0,2,-1.0\n1,2,-1.0\n2,3,1.0\n3,4,1.0\n"
    with pytest.raises(InputError, match=r"line 1: `0,1,2` may be how pandas"):
        read("0,1,2\n" + terms)
    assert optimum(read("i,j,weight\n" + terms)) == -2 and optimum(read("i,j,weight\n0,1,2\n" + terms)) == -1
