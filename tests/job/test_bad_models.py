"""A model that cannot be gets one message, which names the cause."""

import re
from pathlib import Path

import pytest
from helpers import lattice, model_of

from hpctherm import InputError


def square(**keys):
    return lattice(4, 4, **keys)


def cell(**keys):
    return square(geometry={"vectors": [[1, 0], [0, 1]]} | keys)


def graph(sites, degree, **keys):
    return {"kind": "random-graph", "sites": sites, "degree": degree, **keys}


def files(path, **keys):
    return {"kind": "file", "path": path, "format": "maxcut", **keys}


def function(sample=None, **keys):
    return {"kind": "function", "sample": sample, **keys}


RIGHT, LEFT = ({"sites": [0, 0], "offset": [along, 0]} for along in (1, -1))
BAD = [
    (square(couplings="pn"), "model.couplings = 'pn': must be a number, \"ferro\""),
    (square(couplings={"p": 0.3}), '{ directions = [...] }, or a table whose kind is "pm"'),
    (square(couplings=[1, {"kind": "pm", "p": 2}]), "model.couplings[1].p = 2: must be less than or equal to 1"),
    (square(couplings=[]), "model.couplings = []: must not be empty"),
    (square(couplings={"directions": []}), "2, not 0. In units of the lattice vectors, they are (1, 0), (0, 1)"),
    (square(field={"kind": "gaussian", "sigma": 2}), "model.field: this distribution takes mean and width, not sigma"),
    (square(field={"kind": "uniform", "low": 2}), "low (2) must not be above high (1)"),
    (square(periodic=[True]), "one for each of the 2 sides"),
    (square(geometry="fcc"), "the fcc lattice needs a shape of 3 sides"),
    (square(site_occupancy=80), "model.site_occupancy = 80"),
    (square(samples=2), "samples need something random"),
    (square(couplings="pm", samples=3, sample=3), "there is no sample 3"),
    (square(spins="xy"), "model.spins = 'xy': must be 'ising'"),
    (cell(vectors=[[1, 0], [2, 0]]), "model.geometry: the cell has no volume"),
    (cell(vectors=[[1, 0, 0], [0, 1, 0]]), "needs 2 numbers for each lattice vector"),
    (cell(vectors=[[1, 0], [0.5, 0.87]]), "may or may not be meant as one shell"),
    (cell(basis=[[0, 0], [1, 1]]), "sites 0 and 1 of the basis coincide"),
    (cell(bais=[]), "model.geometry.bais: unknown key; did you mean basis?"),
    (cell(bonds=[{"sites": [0, 1]}]), "names a site that the basis lacks"),
    (cell(bonds=[{"sites": [0, 0]}]), "joins a site to itself"),
    (cell(bonds=[RIGHT, LEFT]), "is listed twice"),
    (cell(bonds=[RIGHT | {"shell": 2}]), "no bond is in shell 1"),
    (cell(bonds=[RIGHT]) | {"couplings": [1, 1]}, "an entry for each shell of the cell's bonds: 1, not 2"),
    ({"kind": "complete", "sites": 10**7}, "model.sites = 10000000 would need"),
    (graph(5, 3, regular=True), "sites x degree must be even"),
    (graph(6, 2.5, regular=True), "it must be a whole number"),
    (graph(5, 5), "a site has only 4 others"),
    (graph(10**8, 10**6), "would need"),
    (files("none*.txt"), "no file matches none*.txt"),
    (files("*.txt"), "two.txt has 2 spins and three.txt has 3, so they cannot be samples of one model"),
    (files(["two.txt", "tw*"]), "names two.txt twice"),
    (files(["two.txt", 3]), "model.path[1] = 3: must be the name of a file"),
    (files(""), "model.path is empty or names a folder"),
    (files("t*.txt", sites=3), "two.txt has 2 spins, but model.sites is 3; a file needs a header"),
    (files("three.txt", shape=[2]), "three.txt has 3 spins, which do not fill the cells"),
    (square(couplings=1e101), "must be less than or equal to 1e+100"),
    (files("a\0"), "null character"),
    ([square(), square(field="x")], "model[1].field = 'x'"),
    ([square(), square(couplings="pm", samples=2)], "model[1] must be one sample, but has 2"),
    ([{"kind": "potts", "shape": [4], "states": 3}], "a sample must be an Ising model"),
    (lambda k: square(), 'give a function as {"kind": "function"'),
    (iter([square()]), "give several models as a list"),
    (function(), "give one of path"),
    (function(path="faulty.py"), "line 2, in sample"),
    (function(path="empty.py"), "empty.py must define a function sample()"),
    (function(lambda k: None), "sample(0) returned None"),
    (function(lambda k, width: square()), "missing a required argument: 'width'"),
    (function(lambda k: square(), sites=3), "it has no argument `sites`"),
    (function(lambda k: files("three.txt"), shape=[2]), "do not fill the cells of model.shape = [2]"),
    (function(lambda k: lattice(k + 3), samples=2), "sample(1) has 4 spins and sample(0) has 3"),
]


@pytest.mark.parametrize(("model", "message"), BAD, ids=[message for _, message in BAD])
def test_the_message_names_the_cause(model, message):
    Path("two.txt").write_text("1 2 1\n")
    Path("three.txt").write_text("1 2 1\n2 3 1\n")
    Path("faulty.py").write_text("def sample(k):\n    return 1 / 0\n")
    Path("empty.py").touch()
    with pytest.raises(InputError, match=re.escape(message)):
        model_of(model)
