"""Drawing the pool of general systems. Each costs a compilation for each method, so many jobs share it."""

import functools
import itertools
import math
from importlib import resources

import numpy as np
from scipy import stats

from validation.lattices import hypercubic
from validation.sources import alloy, polymer
from validation.subject import Subject, log_uniform, pick, rounded
from validation.systems import Gaussian, Islands, Listed, Spring, Well


def from_source(source, parameters, exact, melting, freezing, **others):
    table = {"kind": "python", "path": f"{source}.py", "parameters": parameters}
    text = resources.files("validation.sources").joinpath(table["path"]).read_text()
    return Subject(table, exact, melting, freezing, {table["path"]: text}, **others)


def gaussian(rng, dimension, ratio, **form):
    """The widths of the principal axes span `ratio`."""
    widths = log_uniform(rng, 1e-3, 1e3) * ratio ** np.linspace(-0.5, 0.5, dimension)
    rotation = stats.ortho_group.rvs(dimension, random_state=rng) if dimension > 1 else np.eye(1)
    matrix = pick(rng, rotation, rotation, np.eye(dimension)) / widths[:, None]
    centre = rng.standard_normal(dimension) * widths.min() * pick(rng, 0, 1, 10)
    unit = pick(rng, 1.0, rounded(log_uniform(rng, 1e-3, 1e3)))
    form |= {"unit": unit, "offset": unit * pick(rng, 0.0, rounded(rng.uniform(-5, 5)), -1e4)}
    exact = Gaussian(matrix, centre, **form)
    parameters = form | {
        "matrix": matrix.tolist(),
        "centre": centre.tolist(),
        "first": (centre + np.linalg.solve(matrix, rng.uniform(0.01, 0.5, dimension))).tolist(),
        "has_gradient": bool(not exact.share and not exact.walls and rng.random() < 0.4),
    }
    if exact.has_volume:  # States of infinite energy count in it.
        parameters["ln_mass"] = math.log(exact.spectrum().mass.sum() * 2**exact.walls)
    return from_source("gaussian", parameters, exact, 1 / unit, 3 / unit)


def mild_gaussian(rng, **form):
    dimension = int(rng.integers(max(form.get("walls", 0), 1), 6))
    return gaussian(rng, dimension, log_uniform(rng, 1, 6), **form)


def draw_reach(rng):
    return rounded(rng.uniform(3, 30), 2)


def draw_warmth(rng):
    return rounded(rng.uniform(2, 8), 2)


def draw_gaussian(rng, member):
    form = [{}, {"reach": draw_reach(rng), "share": pick(rng, 0.25, 0.5)}, {"warmth": draw_warmth(rng)}][member]
    return mild_gaussian(rng, **form)


def draw_excluded(rng, member):
    form = [{"reach": draw_reach(rng)}, {"warmth": draw_warmth(rng)}][member]
    return mild_gaussian(rng, walls=pick(rng, 1, 2), **form)


def draw_islands(rng, member):
    parameters = {
        "dimension": int(rng.integers(2, 4)),
        "side": rounded(rng.uniform(4, 8), 2),
        "radius": rounded(rng.uniform(0.4, 0.9), 2),
        "lift": pick(rng, 0.0, 0.25),
    }
    return from_source("islands", parameters, Islands(**parameters), 1.0, 10.0)


def draw_stiff(rng, member):
    ratio = log_uniform(rng, *[(30, 300), (300, 1e4), (1e4, 1e6)][member])
    return gaussian(rng, int(rng.integers(2, 5)), ratio, **pick(rng, {}, {}, {"reach": draw_reach(rng)}))


def draw_spring(rng, member):
    stiffness = rounded(rng.uniform(1, 3) * 30**member)
    return from_source("spring", {"stiffness": stiffness}, Spring(stiffness), 1.0, 3.0)


def draw_undefined(rng, member):
    parameters = {"edge": rounded(rng.uniform(0.3, 1))}
    return from_source("undefined", parameters, Spring(1.0), 0.05, 0.1, must_be_refused=True)


def draw_well(rng, member):
    form = pick(rng, "single", "anisotropic", "double", "separate")
    table = {"dimension": 3 if form == "double" else int(rng.integers(2, 6)), "form": form}
    if rng.random() < 0.5:
        table["temperature"] = rounded(rng.uniform(0.2, 1), 2)
    return Subject({"kind": "well"} | table, Well(**table), 2.0, 10.0)


def draw_potts(rng, member):
    shape, colours = pick(rng, ([3, 3], 3), ([2, 3], 5), ([7], 4), ([2, 2], 10), ([2, 2, 2], 3), ([3, 4], 2))
    first, second = hypercubic(shape)[0].T
    states = np.array(list(itertools.product(range(colours), repeat=math.prod(shape))))
    exact = Listed(states, lambda x: -np.count_nonzero(x[first] == x[second]), lambda x: x[0] == x[1], False)
    return Subject({"kind": "potts", "shape": shape, "states": colours}, exact, 0.5, 2.0)


def draw_alloy(rng, member):
    diagonal = pick(rng, 0.25, 0.75, rng.uniform(-0.5, 1), rng.uniform(-0.5, 1))
    solute = pick(rng, 4, 6, 8)
    states = [[-1 if site in sites else 1 for site in range(16)] for sites in itertools.combinations(range(16), solute)]
    exact = Listed(states, lambda s: np.dot(alloy.bond_sums(s), [1, diagonal]), alloy.observables, True)
    return from_source("alloy", {"diagonal": diagonal, "solute": solute}, exact, 0.2, 1.0)


def draw_polymer(rng, member):
    sticky = (rng.random(rng.integers(8, 11)) < 0.7).astype(int).tolist()
    sticky[0] = sticky[3] = 1  # So that there is more than one level.
    energy = functools.partial(polymer.chain_energy, beads=sticky)
    states = [turns for turns in itertools.product((-1, 0, 1), repeat=len(sticky) - 2) if energy(turns) < np.inf]
    exact = Listed(states, energy, polymer.observables, True)
    return from_source("polymer", {"sticky": sticky, "ln_count": math.log(len(states))}, exact, 0.5, 3.0)


# Each family's way of drawing a member, and how many members the pool has.
POOL = {
    "gaussian": (draw_gaussian, 3),
    "excluded": (draw_excluded, 2),
    "islands": (draw_islands, 1),
    "stiff": (draw_stiff, 3),
    "spring": (draw_spring, 2),
    "undefined": (draw_undefined, 1),
    "well": (draw_well, 2),
    "potts": (draw_potts, 1),
    "alloy": (draw_alloy, 1),
    "polymer": (draw_polymer, 1),
}


@functools.cache
def pooled(seed, family, member):
    rng = np.random.default_rng([seed, *family.encode(), member])
    return POOL[family][0](rng, member)
