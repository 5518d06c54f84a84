"""Drawing a job's [measure]: an order parameter, a path of wave vectors, and observables in Python."""

import numpy as np

from validation.enumeration import Enumerated
from validation.mean_field import Grouped
from validation.spins import Order
from validation.subject import defined_in, log_uniform, pick, rounded

# Each works on one state, and on many that are the columns of an array.
OBSERVABLES = [
    "spins[0] * spins[-1]",
    "spins[1]",
    "abs(spins[::2].sum(axis=0))",
    "(spins == 0).sum(axis=0)",
    "(spins[1:] != spins[:-1]).mean(axis=0)",
    "1e-7 * (np.arange(len(spins)) @ spins) ** 2",
]
SOURCE = "import numpy as np\n\n\ndef observables(spins):\n    return {}\n"


def draw_wave_vector(rng, shape):
    """Most fit the lattice. Some lie beyond the first zone, where the basis matters."""
    if rng.random() < 0.25:
        return rng.uniform(-1, 1, len(shape)).round(2).tolist()
    return [int(rng.integers(-side, 2 * side + 1)) / side for side in shape]


def draw_order(rng, subject):
    """Return the job's value, and the order that it means. Staggering signs are hpctherm's to choose."""
    spins, first = subject.exact, subject.exact.samples[0]
    kinds = ["uniform"] + ["overlap"] * (subject.most_copies > 1)
    if isinstance(first, Enumerated):
        kinds += ["weights"] + ["wave vector"] * 2 * bool(spins.shape) + ["staggered"] * 2 * subject.is_bipartite
    elif isinstance(first, Grouped) and len(spins.samples) == 1:
        kinds.append("weights")
    kind = pick(rng, *kinds)
    if kind == "wave vector":
        vector = draw_wave_vector(rng, spins.shape)
        return {"wave_vector": vector}, Order(kind, np.exp(2j * np.pi * spins.positions @ vector))
    if kind != "weights":
        return kind, Order(kind)
    if isinstance(first, Grouped):
        weights = np.ones(spins.size)
        weights[first.sites] = 1 - 2 * first.group
    else:
        weights = pick(rng, rng.choice([-1.0, 1.0], spins.size), rng.normal(size=spins.size).round(3))
        weights[1:] *= rng.random(spins.size - 1) < pick(rng, 1, 1, 0.6)
        weights *= pick(rng, 1, 1, rounded(log_uniform(rng, 1e-6, 1e6)))
    return {"weights": weights.tolist()}, Order(kind, weights)


def add_measure(rng, subject, name):
    spins, measure = subject.exact, subject.measure
    if rng.random() < 0.45:
        measure["order"], spins.order = draw_order(rng, subject)
    if spins.shape and rng.random() < 0.2:
        measure["path"] = [draw_wave_vector(rng, spins.shape) for _ in range(pick(rng, 1, 2, 3))]
        subject.features.append("measure: path")
    # Python is called for each replica, which would be most of the cost with many samples.
    if isinstance(spins.samples[0], Enumerated) and len(spins.samples) <= 20 and rng.random() < 0.12:
        source = SOURCE.format(", ".join(rng.choice(OBSERVABLES, pick(rng, 1, 2, 3), replace=False)))
        measure["function"] = f"{name}-observables.py"
        subject.files[measure["function"]] = source
        spins.observables = defined_in(source, "observables")
        subject.features.append("measure: function")
        if len(spins.samples) > 1:
            measure["every"] = 100 * len(spins.samples)
    elif rng.random() < 0.1:
        measure["every"] = pick(rng, 1, 3, 37)
