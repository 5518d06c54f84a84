"""Drawing what lattices, complete graphs and random graphs have in common: disorder, dilution and samples."""

import itertools
import math

import networkx as nx
import numpy as np

import hpctherm
from validation.distributions import could_give, draw_distribution, has_chance, mean_of, spelt_out
from validation.draw_spins import couplings_matrix, draw_field, subject_of
from validation.enumeration import Enumerated
from validation.spins import Spins
from validation.subject import log_uniform, pick, require, rounded

MOST_STATES = 1 << 15  # Of all samples together. It keeps the answers cheaper than the run.
MOST_SITES = 16
BIT_KERNEL_SAMPLES = 16


def model_of(table):
    return hpctherm.model({"model": table, "tempering": {"betas": [0, 1]}})


def draw_count(rng):
    """The counts lie on both sides of 8, 16 and 64, where the kernel or the layout of its words changes."""
    return pick(rng, 2, 3, 5, 8, 11, 16, 16, 20, 33, 70)


def most_sites(rng, samples):
    if samples == 1:
        return MOST_SITES if rng.random() < 0.1 else 13
    return min(int(math.log2(MOST_STATES / samples)), 12)


def draw_unit(rng):
    return pick(rng, 1, 1, 1, 1, 10.0 ** int(rng.integers(-6, 7)), rounded(log_uniform(rng, 1e-6, 1e6)))


class Style:
    """How the terms of one model are drawn. Left to chance, few models would suit the bit kernel or Wolff's move."""

    def __init__(self, rng, samples):
        self.rng, self.samples, self.unit = rng, samples, draw_unit(rng)
        self.aims_at_bits = samples >= BIT_KERNEL_SAMPLES and rng.random() < 0.5
        self.name = "signs" if self.aims_at_bits else pick(rng, "equal", "signs", "any", "any", "any")
        self.equal = draw_distribution(rng, "fixed", self.unit)

    def coupling(self):
        if self.name == "equal":
            return self.equal
        if self.name == "signs":
            signs = {"kind": "pm", "p": pick(self.rng, 0.5, 0.5, 0.2, 0.89), "size": self.unit}
            return pick(self.rng, signs, signs, signs, self.unit, -self.unit)
        return draw_distribution(self.rng, pick(self.rng, "fixed", "pm", "gaussian", "gaussian", "uniform"), self.unit)

    def disorder(self, has_random_bonds):
        """Return the keys for fields, dilution and samples."""
        rng, table = self.rng, {}
        if not self.aims_at_bits and rng.random() < (0.7 if self.name == "any" else 0.25):
            random = draw_distribution(rng, pick(rng, "pm", "gaussian", "uniform"), self.unit)
            table["field"] = pick(rng, self.unit * draw_field(rng), random)
        keys = [key for key in ("bond_occupancy", "site_occupancy") if rng.random() < 0.25]
        has_random_field = spelt_out(table.get("field", 0))["kind"] != "fixed"
        if self.samples > 1 and not (keys or has_random_bonds or has_random_field):
            keys = [pick(rng, "bond_occupancy", "site_occupancy")]
        table |= {key: pick(rng, 0.9, 0.8, rounded(rng.uniform(0.4, 1), 2)) for key in keys}
        if keys or has_random_bonds or has_random_field:
            table |= {"samples": self.samples, "seed": int(rng.integers(1 << 31))}
            if self.samples == 1 and rng.random() < 0.4:
                table |= {"samples": 9, "sample": int(rng.integers(9))}
        return table


def is_random(values):
    return any(spelt_out(value)["kind"] != "fixed" for value in values)


def drawn_samples(table):
    """Return hpctherm's terms of the samples that a job runs. One that is picked out is taken from the whole."""
    model = model_of({key: value for key, value in table.items() if key != "sample"})
    return [model.terms(number) for number in ([table["sample"]] if "sample" in table else range(model.samples))]


def check_disorder(table, samples, values, value_of_bond, divisor=1.0):
    """Hold drawn terms against the job. Bond b draws from `values[value_of_bond[b]]`, and is divided by `divisor`."""
    couplings = np.array([sample.couplings for sample in samples]) * divisor
    fields = np.array([sample.fields for sample in samples])
    occupied = np.array(
        [np.ones(fields.shape[1], bool) if each.occupied is None else each.occupied for each in samples]
    )
    joins = np.array([sites[sample.bonds].all(axis=1) for sample, sites in zip(samples, occupied, strict=True)])
    require(not couplings[~joins].any() and not fields[~occupied].any(), "terms at vacant sites", table)
    require(has_chance(occupied.ravel(), table.get("site_occupancy", 1)), "the wrong share of sites", table)
    require(has_chance(couplings[joins] != 0, table.get("bond_occupancy", 1)), "the wrong share of bonds", table)
    require(could_give(table.get("field", 0), fields[occupied]), "the wrong fields", table)
    for number, value in enumerate(values):
        drawn = couplings[:, value_of_bond == number]
        require(could_give(value, drawn[drawn != 0]), f"the wrong couplings in place of {value}", table)


def natural_order(values, bonds):
    """Return the kind of order that a model must be given, or None where that is a matter of judgement."""
    means = np.array([mean_of(value) for value in values])
    if is_random(values):
        return None if means.any() else "overlap"
    if np.all(means > 0):
        return "uniform"
    return "staggered" if np.all(means < 0) and is_bipartite(bonds) else None


def is_bipartite(bonds):
    return bonds is not None and nx.is_bipartite(nx.Graph(bonds.tolist()))


def ensemble_subject(table, spins, values, shared_bonds, features):
    """Return None if nothing was drawn that has an energy."""
    if not any(couplings_matrix(sample).any() for sample in spins.samples):
        return None
    features = [*features, *{f"couplings: {spelt_out(value)['kind']}" for value in values}]
    features += [f"dilution: {key}" for key in ("bond_occupancy", "site_occupancy") if table.get(key, 1) < 1]
    if table.get("field"):
        features.append(f"field: {spelt_out(table['field'])['kind']}")
    if "sample" in table:
        features.append("one sample, picked out")
    subject = subject_of(table, spins, features=features, natural_order=natural_order(values, shared_bonds))
    subject.is_bipartite = is_bipartite(shared_bonds)
    subject.takes_wolff &= not is_random(values) and len(set(map(mean_of, values))) == 1
    return subject


def draw_network(rng, name, may_be_many):
    style = Style(rng, draw_count(rng) if may_be_many and rng.random() < 0.7 else 1)
    sites = int(rng.integers(4, most_sites(rng, style.samples) + 1))
    graph, coupling = pick(rng, "complete", "regular", "random"), style.coupling()
    table = {"kind": "complete", "sites": sites, "couplings": coupling}
    if graph == "regular":
        degree = pick(rng, *(degree for degree in range(2, min(sites, 7)) if sites * degree % 2 == 0))
        table |= {"kind": "random-graph", "degree": degree, "regular": True}
    if graph == "random":
        table |= {"kind": "random-graph", "degree": rounded(rng.uniform(1, min(sites - 1, 6)), 2)}
    table |= style.disorder(graph != "complete" or is_random([coupling]))
    samples = drawn_samples(table)
    for sample in samples:
        check_graph(table, sample.bonds)
    divisor = math.sqrt(sites) if graph == "complete" else 1
    check_disorder(table, samples, [coupling], np.zeros(len(samples[0].bonds)), divisor)
    spins = Spins([Enumerated(*sample) for sample in samples])
    subject = ensemble_subject(table, spins, [coupling], None, [f"graph: {graph}"])
    return subject or draw_network(rng, name, may_be_many)


def check_graph(table, bonds):
    sites = table["sites"]
    degree = table.get("degree", sites - 1)
    pairs = set(map(tuple, np.sort(bonds).tolist()))
    is_simple = len(pairs) == len(bonds) and pairs <= set(itertools.combinations(range(sites), 2))
    require(is_simple, "loops or double bonds", table)
    require(abs(len(bonds) - sites * degree / 2) < 0.501, "the wrong number of bonds", table)
    require("regular" not in table or np.all(np.bincount(bonds.ravel()) == degree), "the wrong degrees", table)
