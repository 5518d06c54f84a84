"""Drawing the distribution of a coupling or a field, and testing hpctherm's values against it."""

import math

import numpy as np
from scipy import stats

from validation.subject import log_uniform, pick, rounded

UNLIKELY = 1e-8  # The chance that a test refuses sound values.
NUMBERS = {"ferro": 1, "antiferro": -1}
DEFAULTS = {"pm": {"p": 0.5, "size": 1}, "gaussian": {"mean": 0, "width": 1}, "uniform": {"low": -1, "high": 1}}


def draw_distribution(rng, kind, unit):
    """Return a value for a job: a number, a name, or a table that may leave out its defaults."""
    size = unit * pick(rng, 1, 1, 1, 2, 0.5, rounded(log_uniform(rng, 0.1, 3)))
    if kind == "fixed":
        return pick(rng, size, -size, *(NUMBERS if size == 1 else ()))
    centre = pick(rng, 0, rounded(rng.uniform(-2, 2), 2)) * size
    parameters = {
        "pm": {"p": pick(rng, 0.5, 0.5, 0.9, rounded(rng.uniform(0.05, 0.95), 2)), "size": size},
        "gaussian": {"mean": centre, "width": size},
        "uniform": {"low": centre - size, "high": centre + size},
    }[kind]
    given = {key: value for key, value in parameters.items() if value != DEFAULTS[kind][key]}
    return {"kind": kind, **given} if given or kind == "uniform" else kind


def spelt_out(value):
    """Return the kind and all its parameters."""
    if isinstance(value, dict):
        return DEFAULTS[value["kind"]] | value
    return spelt_out({"kind": value}) if value in DEFAULTS else {"kind": "fixed", "value": NUMBERS.get(value, value)}


def mean_of(value):
    match spelt_out(value):
        case {"p": p, "size": size}:
            return (2 * p - 1) * size
        case {"low": low, "high": high}:
            return (low + high) / 2
        case {"mean": mean} | {"value": mean}:
            return mean


def has_chance(events, chance):
    return not len(events) or stats.binomtest(int(np.sum(events)), len(events), chance).pvalue > UNLIKELY


def could_give(value, drawn):
    """Return whether these could be independent draws from a job's number or distribution."""
    match spelt_out(value):
        case {"value": number}:
            return np.allclose(drawn, number, rtol=1e-14, atol=0)
        case {"p": p, "size": size}:
            return could_give(size, np.abs(drawn)) and has_chance(drawn > 0, p)
        case {"mean": mean, "width": width}:
            quantiles = stats.norm.cdf(drawn, mean, width)
        case {"low": low, "high": high}:
            quantiles = (drawn - low) / (high - low)
    if not len(drawn):
        return True
    # The bound of Dvoretzky, Kiefer and Wolfowitz on how far an empirical distribution strays.
    allowed = math.sqrt(math.log(2 / UNLIKELY) / (2 * len(drawn)))
    strays = np.abs(np.sort(quantiles) - (np.arange(len(drawn)) + 0.5) / len(drawn)).max()
    return strays < allowed and quantiles.min() >= 0 and quantiles.max() <= 1 and len(set(drawn)) == len(drawn)
