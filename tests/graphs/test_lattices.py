"""Lattices have the neighbours that the textbooks give them."""

import ast
import itertools
import re

import numpy as np
import pytest
from helpers import ROOT, lattice, model_of

from hpctherm.graphs import geometries

# Axes, sites of a cell, and for the first shells the neighbours and their squared distances, in units of the nearest.
TEXTBOOK = [
    ("hypercubic", 1, 1, [2, 2, 2], [1, 4, 9]),
    ("hypercubic", 2, 1, [4, 4, 4, 8], [1, 2, 4, 5]),
    ("hypercubic", 3, 1, [6, 12, 8, 6], [1, 2, 3, 4]),
    ("hypercubic", 4, 1, [8, 24, 32], [1, 2, 3]),
    ("triangular", 2, 1, [6, 6, 6, 12], [1, 3, 4, 7]),
    ("honeycomb", 2, 2, [3, 6, 3, 6], [1, 3, 4, 7]),
    ("kagome", 2, 3, [4, 4, 6], [1, 3, 4]),
    ("bcc", 3, 1, [8, 6, 12, 24], [1, 4 / 3, 8 / 3, 11 / 3]),
    ("fcc", 3, 1, [12, 6, 24, 12], [1, 2, 3, 4]),
    ("diamond", 3, 2, [4, 12, 12, 6], [1, 8 / 3, 11 / 3, 16 / 3]),
    ("pyrochlore", 3, 4, [6, 12, 12], [1, 3, 4]),
]


def pairs(model):
    return sorted(zip(map(tuple, np.sort(model.bonds).tolist()), model.couplings.tolist(), strict=True))


@pytest.mark.parametrize(("name", "axes", "per_cell", "neighbours", "squares"), TEXTBOOK)
def test_shells_match_the_textbook(name, axes, per_cell, neighbours, squares):
    side, lengths = 7, []
    for shell, count in enumerate(neighbours):
        model = model_of(lattice(*[side] * axes, geometry=name, couplings=[0] * shell + [1]))
        assert model.size == per_cell * side**axes and model.ensemble is None
        assert np.all(np.bincount(model.bonds.ravel()) == count)
        assert len(set(pairs(model))) == len(model.bonds) == model.size * count // 2
        apart = np.diff(model.positions()[model.bonds], axis=1)[:, 0]
        apart -= side * np.round(apart / side)
        lengths.append(np.sum((apart @ geometries.named(name, axes).vectors) ** 2, axis=1))
        np.testing.assert_allclose(lengths[-1] / lengths[0][0], squares[shell])


@pytest.mark.parametrize("seed", range(5))
def test_an_open_lattice_of_any_cell_joins_the_pairs_that_are_nearest(seed):
    rng = np.random.default_rng(seed)
    cell = {"vectors": [[3, 0], [rng.integers(-7, 8), 2]], "basis": [[0, 0], [0.5, 1.5], [-0.5, rng.integers(2)]]}
    model = model_of(lattice(9, 8, geometry=cell, periodic=False, couplings=[1, 2, 3]))
    points = model.positions() @ cell["vectors"]
    squares = np.sum((points[:, None] - points) ** 2, axis=-1).round(6)
    shell = np.searchsorted(np.unique(squares), squares)
    assert pairs(model) == [((i, j), shell[i, j]) for i, j in np.argwhere(np.triu(shell <= 3, 1)).tolist()]


def test_bonds_keep_the_order_on_which_stored_runs_depend():
    assert model_of(lattice(2, 2, geometry="triangular")).bonds.tolist() == [
        *([0, 2], [1, 3], [2, 0], [3, 1]),
        *([0, 1], [1, 0], [2, 3], [3, 2]),
        *([0, 3], [1, 2], [2, 1], [3, 0]),
    ]
    assert model_of(lattice(1, 3)).bonds.tolist() == [[0, 1], [1, 2], [2, 0]]


def test_each_axis_has_its_own_boundary_and_coupling():
    model = model_of(lattice(3, 2, periodic=[True, False], couplings={"directions": [1, -0.5]}))
    legs = [((i, j), 1) for i, j in itertools.combinations(range(6), 2) if (j - i) % 2 == 0]
    assert pairs(model) == sorted(legs + [((i, i + 1), -0.5) for i in (0, 2, 4)])


def test_a_direction_of_the_kagome_lattice_is_a_set_of_chains():
    model = model_of(lattice(4, 4, geometry="kagome", couplings={"directions": [0, 1, 0]}))
    assert np.bincount(model.bonds.ravel()).tolist() == [0, 2, 2] * 16
    assert not np.diff(model.positions()[model.bonds, 0]).any()


def test_a_cell_typed_with_three_digits_is_the_named_one():
    cell = {"vectors": [[1, 0], [-0.5, 0.866]], "basis": [[0, 0], [0.667, 0.333]]}
    couplings = [{"directions": [1, 2, 3]}, "gaussian", -1]
    own, named = (model_of(lattice(4, 5, geometry=each, couplings=couplings)) for each in (cell, "honeycomb"))
    assert own.fingerprint() == named.fingerprint()


def test_a_cell_may_list_its_bonds():
    bonds = [{"sites": [0, 1]}, {"sites": [1, 0], "offset": [1], "shell": 2}]
    model = model_of(lattice(3, geometry={"vectors": [[1]], "basis": [[0], [0.5]], "bonds": bonds}, couplings=[1, -2]))
    assert pairs(model) == [((0, 1), 1), ((0, 5), -2), ((1, 2), -2), ((2, 3), 1), ((3, 4), -2), ((4, 5), 1)]


@pytest.mark.parametrize("name", ["triangular", "honeycomb", "kagome", "bcc", "fcc", "diamond"])
def test_the_manual_lists_the_directions_in_their_order(name):
    row = re.search(rf"^\| `{name}` .*\| (.*) \|$", (ROOT / "docs/models.md").read_text(), re.MULTILINE)
    listed = np.array(ast.literal_eval(row[1]))
    (shell,) = geometries.named(name, listed.shape[1]).shells(1)
    np.testing.assert_allclose([each.along for each in shell], listed / np.abs(listed).max(axis=1, keepdims=True))
