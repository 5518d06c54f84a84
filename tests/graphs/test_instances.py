"""Instance files, as people save them."""

import gzip
import itertools
from pathlib import Path

import networkx
import numpy as np
import pytest
from helpers import lattice, model_of
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy import sparse

from hpctherm import InputError, Ising
from hpctherm.graphs.files.instances import FORMATS, read_instance

CLEAN = "4 3\n1 2 1.5\n2 3 -2\n1 3 0.25\n"


def read(content, format="maxcut", **options):
    Path("instance").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_instance(Path("instance"), format, **options)


def by_definition(format, lines, values):
    if format == "maxcut":
        return sum(w for i, j, w in lines if values[i] != values[j])
    factor = 2 if format in ("qubo-symmetric", "orlib") else 1
    total = sum(w * values[i] if i == j else factor * w * values[i] * values[j] for i, j, w in lines)
    return -total if format == "ising-minus" else total


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(list(FORMATS)),
    st.dictionaries(
        st.tuples(st.integers(1, 5), st.integers(1, 5)).map(sorted).map(tuple), st.floats(-9, 9), min_size=1
    ),
    st.booleans(),
)
def test_energy_and_objective_follow_each_formats_definition(format, terms, maximize):
    lines = [(i, j, w) for (i, j), w in terms.items() if i != j or format != "maxcut"]
    text = "1\n" * (format == "orlib") + f"5 {len(lines)}\n" + "".join(f"{i} {j} {w!r}\n" for i, j, w in lines)
    model = read(text, format, maximize=maximize)
    objective = model.objective
    assert objective.binary == (format in ("qubo", "qubo-symmetric", "orlib"))
    assert (objective.factor < 0) == (maximize or format in ("maxcut", "orlib"))
    for spins in map(np.array, itertools.product([-1, 1], repeat=5)):
        expected = by_definition(format, lines, dict(enumerate((spins + 1) // 2 if objective.binary else spins, 1)))
        assert objective.evaluate(spins) == pytest.approx(expected, abs=1e-9)
        assert objective.offset + objective.factor * model.energy(spins) == pytest.approx(expected, abs=1e-9)


SAVED = {
    "byte-order mark": b"\xef\xbb\xbf" + CLEAN.encode(),
    "UTF-16": CLEAN.encode("utf-16"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "gzip": gzip.compress(CLEAN.encode()),
    "tabs": CLEAN.replace(" ", "\t"),
    "commas": "4,3,\n1,2,1.5\n2, 3, -2\n1,3,0.25\n,,\n",
    "semicolons and quotes": '4;3\n"1";"2";"1.5"\n2;3;-2\n1;3;.25',
    "names and a title": "My graph, version 2\n4 3\nfrom to weight\n" + CLEAN[4:],
    "comments and blanks": "# caf\xe9\n\n4 3\n1 2 1.5 # first\n\nc note\n2 3 -2\n% so\n1 3 0.25\n\n".encode("latin-1"),
    "spelling": "4 3\n1.0e0 2.000 +15e-1\n  3   2  \N{MINUS SIGN}2  \n1 3 2.5E-01\n",
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(name):
    model = read(SAVED[name])
    assert model.labels.tolist() == [1, 2, 3, 4] and model.fingerprint() == read(CLEAN).fingerprint()


def test_the_fast_path_reads_what_the_careful_one_does_and_counts_lines_alike():
    rng = np.random.default_rng(1)
    lines = [f"{i} {i + 1 + rng.integers(50)} {rng.normal()!r}" for i in range(40_000)]
    assert read("\n".join(lines)).fingerprint() == read(" # x\n".join(lines)).fingerprint()
    lines[33_333] = "1 2 inf"
    with pytest.raises(InputError, match="line 33334: "):
        read("\n".join(lines))


@pytest.mark.parametrize(
    ("text", "labels"),
    [("3 1\n0 1 1", [0, 1, 2]), ("10 700 1\n700 -3 1", [-3, 10, 700]), ("2 1\n10 20 1", [10, 20]), ("1 0", [1])],
)
def test_labels_survive(text, labels):
    assert read(text).labels.tolist() == labels


def test_repeated_pairs_add_where_the_format_says_so():
    assert read("# vartype=SPIN\n0 1 1\n1 0 2\n0 1 4", "ising-plus").couplings.tolist() == [-7]


@pytest.mark.parametrize(
    ("content", "format", "message"),
    [
        (CLEAN, None, "give a format"),
        (CLEAN + "3 4 1", "maxcut", "line 1: the header counts 3 lines of data, but 4 follow"),
        (CLEAN[:-9], "maxcut", "line 1: the header counts 3 lines of data, but 2 follow"),
        ("1;2;1\n2;3;0,5", "maxcut", "line 2: .*decimal comma"),
        ("1 2 0,5", "maxcut", "line 1: .*decimal comma"),
        ("1,2,0,5", "maxcut", "line 1: .*decimal comma"),
        ("1 2 1\n3 4 1\n2 1 1", "maxcut", "line 3: 2 1 mirrors line 1"),
        ("1 2 1\n2 1 1", "qubo-symmetric", "line 2: 2 1 mirrors line 1"),
        ("1 2 1\n2 3 NaN", "qubo", "line 2: the weight of 2 3 is nan"),
        ("1 2 1e999", "qubo", "line 1: .*finite"),
        ("1 2 one\n2 3 1", "maxcut", "line 1: expected three numbers"),
        ("1 2 1\n2 3\n3 4 1", "maxcut", "line 2: expected three numbers"),
        ("1 2 1\nTotal 1", "maxcut", "line 2: expected three numbers"),
        ("1 2.5 1", "maxcut", "line 1: labels must be whole"),
        ("3 3\n1 2 1\n2 3 1\n3 9 1", "maxcut", "line 4: 3 9 lies outside the 3 vertices"),
        ("1 1 2", "maxcut", "line 1: vertex 1 is joined to itself"),
        ("weight,i,j\n1,2,3", "maxcut", "weight must come last"),
        ("J,i,j\n1,2,3", "maxcut", "weight must come last"),
        ("1 2 50%", "maxcut", "line 1: expected three numbers"),
        ("1 2x 5 7\n2 3 1", "maxcut", "line 1: expected three numbers"),
        ("1000000000 1\n1 2 1", "maxcut", "line 1: the header claims 1,000,000,000 vertices"),
        ("# vartype=BINARY\n0 1 1", "ising-plus", "line 1: vartype BINARY"),
        ("2\n2 1\n1 2 1\n2 1\n1 2 5", "orlib", "holds 2 problems; pick one"),
        ("", "maxcut", "holds no vertices"),
        ("x" * 10**6, "maxcut", "a line of over"),
        (gzip.compress(CLEAN.encode())[:-5], "maxcut", "cannot read instance"),
    ],
    ids=range(26),
)
def test_what_is_damaged_or_ambiguous_is_refused_with_its_line_and_cause(content, format, message):
    with pytest.raises(InputError, match=message):
        read(content, format)


def test_matrices_and_graphs_give_the_same_model_as_edges():
    model = Ising.from_edges([(0, 1), (2, 1)], [1.5, -2], [0, 0.5, 0])
    upper = np.array([[0, 1.5, 0], [0, 0, -2], [0, 0, 0]])
    graph = networkx.Graph([("a", "b", {"weight": 1.5}), ("b", "c", {"weight": -2})])
    graph.nodes["b"]["field"] = 0.5
    others = [Ising.from_matrix(each, model.fields) for each in (upper, upper.T, sparse.csr_array(upper + upper.T))]
    assert {each.fingerprint() for each in (*others, Ising.from_networkx(graph))} == {model.fingerprint()}
    for bad, message in (upper + 2 * upper.T, "symmetric"), (np.eye(2), "diagonal"), (upper * np.nan, "finite"):
        with pytest.raises(InputError, match=message):
            Ising.from_matrix(bad)


@pytest.mark.parametrize(
    ("spec", "bonds"),
    [
        (lattice(3, 4), 24),
        (lattice(3, 4, periodic=False), 17),
        (lattice(3, 4, geometry="triangular", periodic=False), 23),
        (lattice(2, 1, 5), 20),
    ],
)
def test_lattices_have_their_bonds(spec, bonds):
    assert len(model_of(spec).bonds) == bonds
