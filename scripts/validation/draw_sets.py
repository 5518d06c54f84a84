"""Drawing sets of samples: files, a list of models, or a function. Sample 0 is often unlike the rest."""

import json

import numpy as np

import hpctherm
from validation.draw_ensembles import draw_count, draw_unit, drawn_samples, most_sites
from validation.draw_spins import draw_bonds, draw_terms, instance_text, subject_of
from validation.enumeration import Enumerated
from validation.lattices import hypercubic
from validation.mean_field import Grouped
from validation.spins import Spins
from validation.subject import defined_in, pick, rounded

DENSE_SITES = 200  # A complete graph has the dense kernel from 194 on.
# The kind of couplings in sample 0, and that in the others.
KINDS = [
    *((kind, kind) for kind in ("signs", "signs", "signs", "whole", "gaussian")),
    ("equal", "signs"),
    ("signs", "whole"),
    ("signs", "gaussian"),
    ("whole", "decimal"),
    ("gaussian", "signs"),
]
LISTING = """import hpctherm

SAMPLES = {samples}


def sample(k, unit):
    bonds, couplings, fields = SAMPLES[k]
    return hpctherm.Ising.from_edges(bonds, [unit * each for each in couplings], [unit * each for each in fields])
"""
DILUTING = """def sample(k, shape, couplings):
    occupancy = 0.7 if k else 1.0
    return {"kind": "lattice", "shape": shape, "couplings": couplings, "site_occupancy": occupancy, "seed": k}
"""
MATTIS = """import numpy as np


def sample(k, rng, sites, coupling):
    signs = rng.choice([-1.0, 1.0], sites)
    return np.triu(coupling * np.outer(signs, signs), 1)
"""


def draw_members(rng, size, count):
    """Return the bonds, couplings and fields of each sample, and the features of the set."""
    graphs = pick(rng, "one graph", "one graph", "own graphs", "gaps after sample 0")
    fielded = pick(rng, "", "", "", "", "own fields", "one field", "fields after sample 0")
    kinds, bonds, members = pick(rng, *KINDS), draw_bonds(rng, size), []
    for number in range(count):
        own = draw_bonds(rng, size) if graphs == "own graphs" else bonds
        if graphs == "gaps after sample 0" and number:
            own = own[rng.permutation(len(own))[: len(own) - int(rng.integers(3))]]
        fields = np.full(size, 0.5 if fielded == "one field" else 0.0)
        if fielded == "own fields" or (fielded == "fields after sample 0" and number):
            fields = draw_terms(rng, kinds[1], size)
        members.append((own, draw_terms(rng, kinds[number > 0], len(own)), fields))
    features = [graphs, fielded, "other values after sample 0" * (kinds[0] != kinds[1])]
    return members, [f"set with {feature}" for feature in features if feature]


def draw_set(rng, name, may_be_many):
    form = pick(rng, "files", "files", "models", "models", "function", "function", "function of lattices")
    count = draw_count(rng)
    # Wang-Landau takes one sample of the set, which a list of models cannot say.
    picked = {} if may_be_many else {"sample": int(rng.integers(count))}
    if form == "function of lattices":
        return draw_lattice_function(rng, name, count, picked)
    size, unit = int(rng.integers(4, most_sites(rng, count) + 1)), draw_unit(rng)
    members, features = draw_members(rng, size, count)
    samples = [Enumerated(bonds, unit * couplings, unit * fields) for bonds, couplings, fields in members]
    spins = Spins([samples[picked["sample"]]] if picked else samples)
    in_python = None
    if form == "function":
        source = LISTING.format(samples=json.dumps([[part.tolist() for part in member] for member in members]))
        files = {f"{name}-samples.py": source}
        table = {"kind": "function", "path": f"{name}-samples.py", "samples": count, "parameters": {"unit": unit}}
        if not picked and rng.random() < 0.5:
            in_python = table | {"path": None, "sample": defined_in(source, "sample")}
    else:
        convention, sign = pick(rng, ("ising-minus", 1), ("ising-plus", -1))
        files = {f"{name}-{number}.txt": instance_text(sample, sign) for number, sample in enumerate(samples)}
        table = {"kind": "file", "path": pick(rng, list(files), f"{name}-*.txt"), "format": convention}
        if form == "models" and not picked:
            in_python = [hpctherm.Ising.from_edges(each.bonds, each.couplings, each.fields) for each in samples]
    features.append(f"set: {'files' if form == 'models' and picked else form}")
    return subject_of(table | picked, spins, files=files, features=features, in_python=in_python)


def function_samples(table, source):
    """Return what hpctherm makes of a function that draws its samples."""
    return drawn_samples(table | {"path": None, "function": defined_in(source, "sample")})


def draw_lattice_function(rng, name, count, picked):
    shape, parameters = pick(rng, [8], [3, 3], [4, 2], [2, 2, 2]), {"couplings": pick(rng, "ferro", "pm", "gaussian")}
    table = {"kind": "function", "path": f"{name}-samples.py", "shape": shape, "samples": count, **picked}
    table["parameters"] = parameters
    spins = Spins([Enumerated(*each) for each in function_samples(table, DILUTING)], shape, hypercubic(shape)[1])
    if not any(len(sample.bonds) for sample in spins.samples):
        return draw_lattice_function(rng, name, count, picked)
    return subject_of(table, spins, files={table["path"]: DILUTING}, features=["set: function of lattices"])


def draw_dense(rng, name, may_be_many):
    """Complete graphs that are large enough for the dense kernel, and still have a closed form."""
    kind, coupling, files = pick(rng, "Mattis", "vacancies", "random fields"), pick(rng, 1, 1, 0.37), {}
    table = {"sites": DENSE_SITES, "samples": pick(rng, 1, 2, 3), "seed": int(rng.integers(1 << 31))}
    mean_field = coupling * DENSE_SITES**0.5
    if kind == "Mattis":
        table |= {"kind": "function", "path": f"{name}-samples.py", "parameters": {"coupling": coupling}}
        files, samples, mean_field = {table["path"]: MATTIS}, function_samples(table, MATTIS), coupling * DENSE_SITES
    else:
        table |= {"kind": "complete", "couplings": coupling}
        if kind == "vacancies":
            table |= {"site_occupancy": 0.9, "field": pick(rng, 0, 0, rounded(0.01 * mean_field))}
        else:
            table["field"] = {"kind": "pm", "size": rounded(rng.uniform(0.02, 0.3) * mean_field)}
        samples = drawn_samples(table)
    subject = subject_of(table, Spins([Grouped(*each) for each in samples]), files=files, features=[f"dense: {kind}"])
    # All bonds act together, so the transition is at beta = 1 / mean_field. Far below it, nothing moves.
    subject.melting, subject.freezing, subject.coldest = 0.5 / mean_field, 1.2 / mean_field, 2.5 / mean_field
    subject.most_copies, subject.takes_wolff = 4, subject.takes_wolff and kind == "vacancies"
    return subject
