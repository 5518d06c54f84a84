"""Drawing Ising models: graphs in instance files, small lattices, and larger ferromagnets."""

import functools
import itertools
import math

import numpy as np

import hpctherm
from validation.enumeration import Enumerated
from validation.spins import Order, Spins, lattice_bonds
from validation.subject import Subject, log_uniform, pick, rounded
from validation.transfer import Transferred

SHAPES = [[4], [5], [7], [10], [13], [2, 2], [2, 3], [3, 3], [3, 3], [4, 2], [2, 5], [4, 3], [2, 2, 2], [2, 3, 2]]
LARGEST_SHAPES = [[4, 4], [4, 4], [3, 5], [16], [2, 2, 2, 2]]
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
MOST_STATES = 1 << 15  # Of all samples together. It keeps the answers cheaper than the run.


def cells(shape):
    return np.array(list(np.ndindex(*shape)))


def subject_of(table, spins, **others):
    """The melting beta is set by the site with the strongest couplings and field, in any sample."""
    strongest = 0.0
    for sample in spins.samples:
        squares = np.bincount(sample.bonds.ravel(), np.repeat(sample.couplings**2, 2), spins.size) + sample.fields**2
        strongest = max(strongest, math.sqrt(squares.max()))
    terms = np.abs(np.concatenate([spins.samples[0].couplings, spins.samples[0].fields]))
    weakest = np.quantile(terms[terms > 0], 0.2)
    return Subject(table, spins, 0.7 / strongest, float(1 / weakest), **others)


def draw_bonds(rng, size):
    pairs = np.array(list(itertools.combinations(range(size), 2)))
    kind = pick(rng, "ring", "tree", "star", "sparse", "dense", "complete")
    if kind == "ring":
        return lattice_bonds([size])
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
    terms = [*zip(bonds.tolist(), sample.couplings.tolist(), strict=True)]
    terms += [((site, site), value) for site, value in enumerate(sample.fields.tolist()) if value]
    lines = [f"{size} {len(terms)}"] + [f"{i + 1} {j + 1} {sign * value!r}" for (i, j), value in terms]
    table = {"kind": "file", "path": f"{name}.txt", "format": form}
    return subject_of(table, Spins([sample]), files={table["path"]: "\n".join(lines) + "\n"})


def draw_graph(rng, name):
    return draw_instance(rng, name, ["equal", "signs", "whole", "decimal", "gaussian"])


def draw_decades(rng, name):
    return draw_instance(rng, name, ["decades", "penalties"])


def draw_field(rng):
    size = pick(rng, 0.5, 1.0, rounded(log_uniform(rng, 0.02, 3)), rounded(log_uniform(rng, 1e-6, 1e3)))
    return pick(rng, 0.0, 0.0, 0.0, size, size, -size)


def lattice_subject(rng, shape, couplings, samples):
    table = {"kind": "lattice", "shape": shape, "couplings": couplings, "periodic": bool(rng.random() < 0.75)}
    triangular = len(shape) == 2 and rng.random() < 0.25
    if triangular:
        table["geometry"] = "triangular"
    if field := draw_field(rng):
        table["field"] = field
    bonds = lattice_bonds(shape, table["periodic"], triangular)
    drawn = [np.ones(len(bonds))]
    if couplings != "ferro":
        table |= {"samples": samples, "seed": int(rng.integers(1 << 31))}
        model = hpctherm.model({"model": table, "tempering": {"betas": [0, 1]}})
        pairs = np.sort(model.bonds, axis=1)
        order = np.lexsort(pairs.T[::-1])
        if not np.array_equal(pairs[order], bonds):
            raise AssertionError(f"hpctherm.model has the wrong bonds for {table}")
        drawn = [np.array(model.couplings_of(sample), float)[order] for sample in range(samples)]
    fields = np.full(math.prod(shape), field)
    order = Order("uniform" if couplings == "ferro" else "overlap")
    return subject_of(table, Spins([Enumerated(bonds, each, fields) for each in drawn], shape, cells(shape), order))


def draw_lattice(rng, name):
    shape = pick(rng, *(LARGEST_SHAPES if rng.random() < 0.1 else SHAPES))
    return lattice_subject(rng, shape, pick(rng, "ferro", "pm", "gaussian"), 1)


def draw_samples(rng, name):
    samples = pick(rng, 2, 3, 5, 8, 16, 16, 20, 70)
    shape = pick(rng, *(shape for shape in SHAPES if samples << math.prod(shape) <= MOST_STATES))
    return lattice_subject(rng, shape, pick(rng, "pm", "gaussian"), samples)


@functools.cache
def state_counts(shape, periodic):
    bonds = lattice_bonds(shape, periodic)
    return Transferred(bonds, np.ones(len(bonds)), np.zeros(math.prod(shape))).counts


def draw_large(rng, name):
    shape, periodic, has_overlaps = pick(rng, *LARGE_LATTICES)
    table = {"kind": "lattice", "shape": shape, "periodic": periodic, "field": draw_field(rng)}
    bonds = lattice_bonds(shape, periodic)
    sample = Transferred(bonds, np.ones(len(bonds)), np.full(math.prod(shape), table["field"]))
    sample.counts = state_counts(tuple(shape), periodic)
    return subject_of(table, Spins([sample], shape, cells(shape)), most_copies=64 if has_overlaps else 1)
