"""The exact counterpart of all that a tempering run reports."""

import numpy as np

from validation.compare import curve_estimates, prefixed, stored_estimates
from validation.spectrum import Exact

INSIDE = 8  # Temperatures within the ladder at which curves are asked for.


def judge(comparison, result, job, rng):
    exact = job.subject.exact
    betas, scales = result["beta"], result["scale"]
    is_absolute = bool(result["ladder/ln_z_absolute"])
    check_ladder(comparison, job.settings, betas, scales)
    is_uncounted = "infinite energy" in result.get("reasons/ln_z", "")  # A short run may say that it cannot tell.
    must_be_absolute = betas[0] == 0 and exact.has_volume and not is_uncounted
    comparison.claim("ladder/ln_z_absolute", is_absolute or not must_be_absolute, "is false, though beta starts at 0")
    if target := job.settings.get("target_error"):
        comparison.claim("target_error", np.all(result["ln_z_error"] <= target), "is not met by every rung's ln Z")

    copies = job.settings.get("copies", 4)
    samples, averages = exact_answers(exact, betas, scales, copies, is_absolute)
    answers = prefixed("samples", samples) | prefixed("results", averages)
    if "structure_factor" in averages:
        answers["structure_factor/value"] = averages["structure_factor"]
    if "overlap/width" in result:
        answers["overlap/distribution"] = overlap_density(averages["overlap_chances"], result["overlap/width"])
    found = stored_estimates(result)
    # The early spans of the course are there to show what is left of the start. The last is half the run.
    found |= {name: (value[-1], error[-1]) for name, (value, error) in found.items() if name.startswith("course/")}
    comparison.estimates(found, answers | prefixed("course", averages))

    if comparison.passed:
        wanted = np.append(betas[0], draw_betas(rng, np.unique(betas)))
        _, averages = exact_answers(exact, wanted, np.ones(len(wanted)), copies, is_absolute)
        curves = curve_estimates(result, 1 / wanted)
        comparison.estimates(curves, prefixed("thermodynamics()", averages))
        for name in stored_estimates(result):
            is_served = name.replace("results/", "thermodynamics()/") in curves or not name.startswith("results/")
            comparison.claim(name, is_served, "is missing from thermodynamics()")


def exact_answers(exact, betas, scales, copies, is_absolute):
    """Return the answers for each sample, and over the samples."""
    each, pooled = exact.thermal(betas, scales, copies)
    samples = stacked(each)
    if not is_absolute:
        samples["ln_z"] = relative(samples["ln_z"], [np.argmax(scales == scale) for scale in scales])
    return samples, averaged(samples) | pooled


def check_ladder(comparison, settings, betas, scales):
    asked = [settings[key] for key in ("beta_min", "beta_max") if key in settings] + settings.get("betas", [])
    asked += [1 / settings[key] for key in ("t_min", "t_max") if key in settings]
    asked += [1 / temperature for temperature in settings.get("temperatures", [])]
    is_listed = "betas" in settings or "temperatures" in settings
    comparison.same("results/beta", np.unique(betas) if is_listed else betas[[0, -1]], Exact(np.sort(asked), 0))
    comparison.same("results/scale", np.unique(scales), Exact(np.sort(settings.get("scales", [1.0])), 0))


def draw_betas(rng, betas):
    """Return betas in random gaps of the ladder, and beyond its ends."""
    gaps = rng.integers(len(betas) - 1, size=INSIDE)
    # All that happens in a wide, cold gap happens near its hot end.
    shares = rng.random(INSIDE) ** rng.choice([1, 4], INSIDE)
    inside = betas[gaps] + shares * np.diff(betas)[gaps]
    outside = np.array([betas[0] * rng.uniform(0.1, 1), betas[-1] * rng.uniform(1, 10)])
    return np.concatenate([inside, outside[outside > 0]])


def stacked(each):
    """Turn each sample's answers into arrays of [sample][rung]."""
    return {
        name: Exact(*np.stack([np.broadcast_arrays(*answers[name]) for answers in each], axis=1)) for name in each[0]
    }


def averaged(samples):
    return {name: Exact(value.mean(axis=0), magnitude.mean(axis=0)) for name, (value, magnitude) in samples.items()}


def relative(ln_z, hottest):
    return Exact(ln_z.value - ln_z.value[:, hottest], ln_z.magnitude + ln_z.magnitude[:, hottest])


def overlap_density(chances, widths):
    size = chances.value.shape[1] - 1
    members = np.rint(widths * size / 2).astype(int)
    return Exact(*np.add.reduceat(chances, np.cumsum(members) - members, axis=2) / widths)
