"""Drawing lattices, and holding hpctherm's bonds and positions against those that the distances give."""

import itertools
import math
import re

import numpy as np

import hpctherm
from validation.draw_ensembles import (
    Style,
    check_disorder,
    draw_count,
    drawn_samples,
    ensemble_subject,
    is_random,
    model_of,
    most_sites,
)
from validation.enumeration import Enumerated
from validation.lattices import CELLS, Cell
from validation.spins import Spins
from validation.subject import pick, require

GEOMETRIES = ["hypercubic", "hypercubic", "hypercubic", *CELLS, "own cell", "own bonds"]
FEWEST_SITES = 4
CLEAR_GAP = 0.03  # Between shells, in shortest distances. One of under 2% is rightly refused.
MOST_DIRECTIONS = 8  # Of a shell whose couplings differ by direction.


def draw_cell(rng, count):
    """Return an oblique cell of up to three sites, whose first shells are clearly apart."""
    axes, sites = pick(rng, 1, 2, 2, 3), pick(rng, 1, 2, 3)
    while True:
        vectors = np.eye(axes) + rng.uniform(-0.25, 0.25, (axes, axes))
        cell = Cell(vectors.round(3) * pick(rng, 1, 1, 5.43e-3), rng.uniform(-0.2, 1, (sites, axes)).round(3))
        distances, _ = cell.shells(count + 1)
        if np.diff(distances, prepend=0).min() > CLEAR_GAP * distances[0] > 1e-6:
            return cell


def draw_geometry(rng, name, count):
    """Return the job's geometry, the cell, and the steps of each of about so many shells."""
    if not name.startswith("own"):
        cell = Cell.named(name, pick(rng, 1, 2, 2, 2, 3, 3, 4))
        return name, cell, cell.shells(count)[1]
    count += name == "own cell"  # A shell of an oblique cell has only one bond.
    cell = draw_cell(rng, count)
    geometry = {"vectors": cell.vectors.tolist(), "basis": cell.basis.tolist()}
    if name == "own cell":
        return geometry, cell, cell.shells(count)[1]
    steps = cell.steps(reach=3 if len(cell.vectors) == 1 else 1)
    chosen = [steps[each] for each in rng.permutation(len(steps))[: count + int(rng.integers(4))]]
    shells = [chosen[shell::count] for shell in range(count)]
    geometry["bonds"] = [
        {"sites": [source, target], "offset": list(offset), "shell": shell}
        for shell, steps in enumerate(shells, 1)
        for source, target, offset in steps
    ]
    return geometry, cell, shells


def draw_shape(rng, cell, most):
    """Sides of 1 and 2 are common, since more than one axis leaves little room. Larger models are preferred."""
    cells = most // len(cell.basis)
    shapes = itertools.product(range(1, cells + 1), repeat=len(cell.vectors))
    shapes = [shape for shape in shapes if FEWEST_SITES / len(cell.basis) <= math.prod(shape) <= cells]
    weights = np.array([min(shape) ** 3 * 8.0 ** np.sum(np.greater(shape, 1)) for shape in shapes])
    return list(shapes[rng.choice(len(shapes), p=weights / weights.sum())])


def listed_directions(table, shell, count):
    """Ask in which order a shell's directions are to be given, as the manual says: with an empty list."""
    couplings = [{"directions": []} if each == shell else 1 for each in range(count)]
    try:
        model_of(table | {"couplings": couplings})
    except hpctherm.InputError as error:
        listed = re.findall(r"\(([^)]*)\)", str(error).partition("they are")[2])
        return np.array([vector.split(",") for vector in listed], float)
    raise AssertionError(f"hpctherm takes an empty list of directions for {table}")


def by_direction(cell, steps, directions):
    """Sort the steps by the direction to which each is most nearly parallel."""
    apart = np.array([cell.apart(step) for step in steps])
    nearest = np.abs(apart @ directions.T / np.linalg.norm(directions, axis=1)).argmax(axis=1)
    return [[steps[each] for each in np.flatnonzero(nearest == number)] for number in range(len(directions))]


def draw_couplings(rng, style, table, cell, shells):
    """Return `couplings`, the same with the numbers 1, 2, ... for its values, and the value and the steps of each."""
    given, numbered, values, groups = [], [], [], []
    for shell, steps in enumerate(shells):
        if shell < len(shells) - 1 and rng.random() < 0.1:
            given.append(0)
            numbered.append(0)
            continue
        parts = [steps]
        if len(steps) <= MOST_DIRECTIONS * len(cell.basis) ** 0.5 and rng.random() < 0.3:
            parts = by_direction(cell, steps, listed_directions(table, shell, len(shells)))
            require(all(parts), "a direction without a bond", table)
        drawn = [style.coupling() for _ in parts]
        numbers = [len(values) + 1 + each for each in range(len(parts))]
        given.append({"directions": drawn} if len(parts) > 1 else drawn[0])
        numbered.append({"directions": numbers} if len(parts) > 1 else numbers[0])
        values += drawn
        groups += parts
    return given if len(given) > 1 else given[0], numbered, values, groups


def checked_bonds(table, cell, groups):
    """Return hpctherm's bonds and the group of each, from a table whose couplings number the groups."""
    model = model_of(table)
    found = sorted(zip(map(tuple, np.sort(model.bonds).tolist()), model.couplings.tolist(), strict=True))
    pairs = [cell.pairs(steps, table["shape"], np.array(table["periodic"])) for steps in groups]
    expected = sorted((pair, number) for number, group in enumerate(pairs, 1) for pair in group)
    require(found == expected, "the wrong bonds", table)
    require(np.allclose(model.positions(), cell.positions(table["shape"])), "the wrong positions", table)
    return model.bonds, model.couplings.astype(int) - 1


def lattice_subject(rng, samples):
    name, style = pick(rng, *GEOMETRIES), Style(rng, samples)
    geometry, cell, shells = draw_geometry(rng, name, pick(rng, 1, 1, 1, 2, *([] if style.aims_at_bits else [2, 3])))
    shape = draw_shape(rng, cell, most_sites(rng, samples))
    periodic = pick(rng, True, True, False, (rng.random(len(shape)) < 0.5).tolist())
    table = {"kind": "lattice", "geometry": geometry, "shape": shape, "periodic": periodic}
    couplings, numbered, values, groups = draw_couplings(rng, style, table, cell, shells)
    bonds, group_of_bond = checked_bonds(table | {"couplings": numbered}, cell, groups)
    if len(set(group_of_bond)) < len(groups):  # On so small a lattice, some value would have no bond.
        return lattice_subject(rng, samples)
    table |= {"couplings": couplings} | style.disorder(is_random(values))
    drawn = drawn_samples(table)
    require(all(np.array_equal(sample.bonds, bonds) for sample in drawn), "bonds that depend on the disorder", table)
    check_disorder(table, drawn, values, group_of_bond)

    features = [f"lattice: {name}"]
    features += ["lattice with further shells"] * (len(shells) > 1)
    features += ["lattice with directions"] * ("directions" in str(numbered))
    features += ["lattice with open sides"] * (not np.all(periodic))
    spins = Spins([Enumerated(*sample) for sample in drawn], shape, cell.positions(shape))
    return ensemble_subject(table, spins, values, bonds, features) or lattice_subject(rng, samples)


def draw_lattice(rng, name, may_be_many):
    return lattice_subject(rng, 1)


def draw_samples(rng, name, may_be_many):
    return lattice_subject(rng, draw_count(rng))
