"""What a run of spins says of its model and its order, and which estimates it must have."""

import numpy as np

from validation.spectrum import Exact
from validation.spins import Order


def check_description(comparison, result, job):
    """Also adopt what is hpctherm's to choose: the natural order, and the points along a path."""
    subject, spins = job.subject, job.subject.exact
    comparison.same("model/sites", result["model/sites"], Exact(np.mean([each.size for each in spins.samples])))
    comparison.same("model/side", result["model/side"], Exact(max(spins.shape, default=spins.size)))
    comparison.same("model/dimension", result["model/dimension"], Exact(len(spins.shape)))

    kind = str(result["order/kind"])
    expected = spins.order.kind if "order" in subject.measure else subject.natural_order
    if expected not in (None, kind):
        comparison.fail("order/kind", f"is {kind}, not {expected}")
    if kind in ("uniform", "overlap"):
        spins.order = Order(kind)
    elif kind == "staggered":
        spins.order = Order(kind, result["order/weights"].astype(float))
        check_signs(comparison, spins, must_alternate=subject.natural_order == "staggered")

    if corners := subject.measure.get("path"):
        spins.wave_vectors = result["structure_factor/wave_vector"]
        if not all(np.isclose(spins.wave_vectors, corner).all(axis=1).any() for corner in corners):
            comparison.fail("structure_factor/wave_vector", "leaves out a corner of the path")
    for name in promised(spins, job.settings.get("copies", 4)):
        if f"results/{name}" not in result:
            comparison.fail(f"results/{name}", "is missing")


def check_signs(comparison, spins, must_alternate):
    signs = spins.order.weights
    if np.any(np.abs(signs) != 1):
        comparison.fail("order/weights", f"are not all signs: {signs}")
    if must_alternate and any(np.any(signs[each.sites[each.bonds]].prod(axis=1) > 0) for each in spins.samples):
        comparison.fail("order/weights", f"do not differ across every bond of an antiferromagnet: {signs}")


def promised(spins, copies):
    """An estimate that is left out could not be found wrong."""
    is_glass = spins.order.kind == "overlap"
    names = ["energy", "heat_capacity", "ln_z", "magnetization_abs", "susceptibility", "binder"]
    names += ["magnetization"] * spins.has_field + ["observable_0"] * bool(spins.observables)
    if copies > 1:
        names += ["overlap2", "overlap4", "link_overlap", "spin_glass_susceptibility"]
    if spins.order.weights is not None:
        names += ["order_abs", "order_susceptibility", "order_binder"]
    if copies > 1 or not is_glass:
        names += [spins.power] + ["wave_power", "correlation_length"] * (max(spins.shape, default=0) > 1)
    return names


def check_export(comparison, model, spins, rng):
    """`model.sample(k)` is what `hpctherm export` prints."""

    def matrix(sample):
        terms = np.diag(sample.fields)
        np.add.at(terms, tuple(np.sort(sample.bonds).T), sample.couplings)
        return terms

    number = int(rng.integers(len(spins.samples)))
    found, expected = matrix(model.sample(number)), spins.samples[number]
    if len(found) != expected.size or not np.allclose(found, matrix(expected), 0, 1e-14 * expected.magnitude):
        comparison.fail("export", f"gives other terms for sample {number}")
