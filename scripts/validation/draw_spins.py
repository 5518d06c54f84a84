"""Drawing Ising models: graphs in instance files, and ferromagnets that are too large to list."""

import functools
import itertools
import math

import numpy as np

from validation.enumeration import Enumerated
from validation.lattices import hypercubic
from validation.spins import Spins
from validation.subject import Subject, log_uniform, pick, rounded
from validation.transfer import Transferred

# Shape, whether it is periodic, and whether two copies of it can be transferred together.
LARGE_LATTICES = [
    ([24], True, True),
    ([32], True, True),
    ([64], True, True),
    ([40], False, True),
    ([12, 2], True, True),
    ([10, 3], False, True),
    ([6, 4], True, False),
    ([8, 8], False, False),
]


def couplings_matrix(sample):
    """A short side joins a pair more than once, and its couplings may cancel."""
    matrix = np.zeros((sample.size, sample.size))
    np.add.at(matrix, tuple(sample.bonds.T), sample.couplings)
    return matrix + matrix.T


def subject_of(table, spins, **others):
    """The melting beta is set by the site with the strongest couplings and field, in any sample."""
    strongest = 0.0
    for sample in spins.samples:
        squares = np.sum(couplings_matrix(sample) ** 2, axis=1) + sample.fields**2
        strongest = max(strongest, math.sqrt(squares.max()))
    terms = np.abs(np.concatenate([np.append(sample.couplings, sample.fields) for sample in spins.samples]))
    weakest = np.quantile(terms[terms > 0], 0.2)
    are_equal = len(np.unique(np.concatenate([sample.couplings for sample in spins.samples]))) == 1
    takes_wolff = are_equal and not spins.has_field
    return Subject(table, spins, 0.7 / strongest, float(1 / weakest), takes_wolff=takes_wolff, **others)


def draw_bonds(rng, size):
    pairs = np.array(list(itertools.combinations(range(size), 2)))
    kind = pick(rng, "ring", "tree", "star", "sparse", "dense", "complete")
    if kind == "ring":
        return hypercubic([size])[0]
    if kind == "tree":
        return np.array([(rng.integers(site), site) for site in range(1, size)])
    if kind == "star":
        return pairs[: size - 1]
    # A sparse graph may fall into pieces, and have sites with no bond.
    count = {"sparse": size, "dense": len(pairs) // 2, "complete": len(pairs)}[kind]
    return pairs[np.sort(rng.choice(len(pairs), count, replace=False))]


def draw_terms(rng, kind, count):
    signs = rng.choice([-1.0, 1.0], count)
    if kind == "equal":
        return np.full(count, signs[0])
    if kind == "signs":
        return signs
    if kind == "whole":
        return signs * rng.integers(1, pick(rng, 3, 6, 200), count)
    if kind == "decimal":
        return signs * rng.integers(1, 20, count) / 10
    if kind == "gaussian":
        return rng.standard_normal(count)
    if kind == "decades":
        return signs * 10 ** rng.uniform(0, pick(rng, 2, 4, 8, 12), count)
    signs[rng.choice(count, pick(rng, 1, 1, 2), replace=False)] *= 10.0 ** rng.integers(2, 13)  # Penalties.
    return signs


def draw_instance(rng, name, kinds):
    size = int(rng.integers(15, 17) if rng.random() < 0.04 else rng.integers(4, 15 if rng.random() < 0.4 else 11))
    bonds = draw_bonds(rng, size)
    kind = pick(rng, *kinds)
    couplings = draw_terms(rng, kind, len(bonds))
    fields = np.zeros(size)
    if rng.random() < 0.5:
        fields = draw_terms(rng, pick(rng, kind, "equal", "gaussian"), size) * pick(rng, 1, 1, 0.5, 0.1)
        fields *= rng.random(size) < pick(rng, 1, 1, 0.3)
    unit = pick(rng, 1.0, 10.0 ** rng.integers(-6, 7), log_uniform(rng, 1e-6, 1e6))
    sample = Enumerated(bonds, unit * couplings, unit * fields)
    form, sign = pick(rng, ("ising-minus", 1), ("ising-plus", -1))
    table = {"kind": "file", "path": f"{name}.txt", "format": form}
    files = {table["path"]: instance_text(sample, sign)}
    return subject_of(table, Spins([sample]), files=files, features=["graph: from a file"])


def instance_text(sample, sign):
    terms = [*zip(sample.bonds.tolist(), sample.couplings.tolist(), strict=True)]
    terms += [((site, site), value) for site, value in enumerate(sample.fields.tolist()) if value]
    lines = [f"{sample.size} {len(terms)}"] + [f"{i + 1} {j + 1} {sign * value!r}" for (i, j), value in terms]
    return "\n".join(lines) + "\n"


def draw_graph(rng, name, may_be_many):
    return draw_instance(rng, name, ["equal", "signs", "whole", "decimal", "gaussian"])


def draw_decades(rng, name, may_be_many):
    return draw_instance(rng, name, ["decades", "penalties"])


def draw_field(rng):
    size = pick(rng, 0.5, 1.0, rounded(log_uniform(rng, 0.02, 3)), rounded(log_uniform(rng, 1e-6, 1e3)))
    return pick(rng, 0.0, 0.0, 0.0, size, size, -size)


@functools.cache
def state_counts(shape, periodic):
    bonds, _ = hypercubic(shape, periodic)
    return Transferred(bonds, np.ones(len(bonds)), np.zeros(math.prod(shape))).counts


def draw_large(rng, name, may_be_many):
    shape, periodic, has_overlaps = pick(rng, *LARGE_LATTICES)
    table = {"kind": "lattice", "shape": shape, "periodic": periodic, "field": draw_field(rng)}
    bonds, positions = hypercubic(shape, periodic)
    sample = Transferred(bonds, np.ones(len(bonds)), np.full(math.prod(shape), table["field"]))
    sample.counts = state_counts(tuple(shape), periodic)
    spins, most_copies = Spins([sample], shape, positions), 64 if has_overlaps else 1
    return subject_of(table, spins, most_copies=most_copies, natural_order="uniform", features=["lattice: large"])
