"""Drawing a method's settings. A sensible job has default lengths; a careless one may fail a check."""

import math

import numpy as np

from validation.spins import Spins
from validation.subject import log_uniform, pick, rounded

MOST_LISTED_RUNGS = 48
BINS_PER_WINDOW = 3
# Caps that a run of this size needs only if something is amiss. A general system's step costs far more.
SPIN_STEPS = 300_000_000
SYSTEM_STEPS = 30_000_000
MOST_SWEEPS = 1_000_000


def tempering(rng, subject, is_sensible):
    exact = subject.exact
    fault = None if is_sensible else pick(rng, "short", "short", "ladder", "cold start")
    settings = {}
    if exact.takes_scales and rng.random() < 0.15:
        settings["scales"] = pick(rng, [0.5, 1.0], [0.0, 0.5, 1.0], [0.8, 1.0, 1.25])
    hot = subject.melting * rng.uniform(0.1, 1)
    if fault == "cold start":
        hot = subject.melting * log_uniform(rng, 2, 100)
    cold = pick(rng, subject.freezing, subject.freezing, subject.melting) * log_uniform(rng, 0.5, pick(rng, 5, 5, 1000))
    cold = max(min(cold, subject.coldest), 2 * hot)
    # Only from beta = 0 is a general system's ln Z absolute.
    zero_share = 0.35 if isinstance(exact, Spins) else 0.65
    from_zero = exact.has_volume and fault != "cold start" and rng.random() < zero_share
    settings |= ladder(rng, exact.size, rounded(hot), rounded(cold), from_zero, fault == "ladder")
    copies = min(pick(rng, 4, 4, 4, 4, 4, 1, 2, 3, 6, 8), subject.most_copies)
    if subject.measure.get("order") == "overlap":
        copies = max(copies, 2)
    if copies != 4:
        settings["copies"] = copies
    if rng.random() < 0.25:
        settings["swap_every"] = pick(rng, 2, 3, 10)
    if isinstance(exact, Spins) and rng.random() < (0.4 if subject.takes_wolff else 0.2):
        if subject.takes_wolff and rng.random() < 0.75:
            settings["clusters"] = "wolff"
        elif copies > 1:
            settings["clusters"] = "houdayer"
    if fault:
        settings["sweeps"] = int(log_uniform(rng, 100, 5000) if fault == "short" else log_uniform(rng, 3000, 50_000))
        if rng.random() < 0.4:
            settings["warmup"] = int(log_uniform(rng, 200, 3000))
    return settings


def automatic_length(rng, subject, settings):
    """Return the same job, with `sweeps = "auto"`. Half of the careless ones keep their short length as a ceiling."""
    ceiling = pick(rng, settings.get("sweeps", MOST_SWEEPS), MOST_SWEEPS)
    settings = settings | {"sweeps": "auto", "max_sweeps": ceiling}
    is_one = not isinstance(subject.exact, Spins) or len(subject.exact.samples) == 1
    if is_one and rng.random() < 0.35:
        settings["target_error"] = rounded(log_uniform(rng, 0.01, 0.2), 1)
    return settings


def ladder(rng, size, hot, cold, from_zero, is_sparse):
    """A given ladder is geometric, with a ratio that suits the size unless it is meant to be too sparse."""
    needed = 2 + math.ceil(math.log(cold / hot) / math.log1p(2.5 / math.sqrt(size)))
    rungs = int(rng.integers(2, 5)) if is_sparse else needed
    way = pick(rng, "list", "count") if is_sparse else pick(rng, "auto", "auto", "auto", "list", "count")
    if rungs > MOST_LISTED_RUNGS:
        way = "auto"
    if way == "list":
        betas = [rounded(beta, 4) for beta in np.geomspace(hot, cold, rungs)]
        if from_zero:
            return {"betas": [0.0, *betas]}
        return pick(rng, {"betas": betas}, {"temperatures": [rounded(1 / beta, 4) for beta in betas]})
    settings = {"beta_min": 0.0 if from_zero else hot, "beta_max": cold}
    if not from_zero and rng.random() < 0.5:
        settings = {"t_min": rounded(1 / cold), "t_max": rounded(1 / hot)}
    if way == "count":
        settings["rungs"] = rungs + from_zero
        settings["adapt"] = pick(rng, "length", "length", "inverse-rate", "length" if from_zero else "none")
    return settings


def wang_landau(rng, subject, is_sensible):
    exact = subject.exact
    is_spins = isinstance(exact, Spins)
    settings = discrete_range(rng, exact) if exact.is_discrete else continuous_range(rng, exact)
    if subject.must_be_refused:
        settings.pop("energy_min", None)
    windows = pick(rng, 2, 2, 3, 4)
    if rng.random() < 0.45 and occupied_bins(exact, settings) >= BINS_PER_WINDOW * windows:
        settings["windows"] = windows
        if rng.random() < 0.3:
            settings["overlap"] = pick(rng, 0.3, 0.5, 0.75)
    if rng.random() < 0.15:
        settings["walkers"] = pick(rng, 64, 96) if is_spins else pick(rng, 16, 24, 64)
    if rng.random() < 0.3:
        temperatures = np.geomspace(0.1 / subject.freezing, 10 / subject.melting, 6) * rng.uniform(0.5, 2)
        settings["temperatures"] = [rounded(each) for each in temperatures]
    cap = SPIN_STEPS if is_spins else SYSTEM_STEPS
    if is_sensible:
        return settings | {"target_error": rounded(log_uniform(rng, 0.02, 0.1), 1), "steps": cap}
    if rng.random() < 0.2:
        settings["schedule"] = "halving"
    if rng.random() < 0.2:
        settings["flatness"] = pick(rng, 0.02, 0.5, 0.8)
    return settings | {"steps": int(log_uniform(rng, 3e4, 3e6))}


def occupied_bins(exact, settings):
    """Return a low guess at how many bins hold states. More windows than that are rightly refused."""
    energies = exact.spectrum().energy.astype(float)
    low, high = settings.get("energy_min", -np.inf), settings.get("energy_max", np.inf)
    inside = energies[(energies >= low) & (energies < high)]
    width = settings.get("bin_width", np.ptp(energies if exact.is_discrete else inside) / 20)
    return len(np.unique(inside // width))


def discrete_range(rng, exact):
    """Cut at a level, or between two, so that at least three levels are left."""
    spectrum = exact.spectrum()
    levels = np.unique(spectrum.energy.astype(float))
    levels = levels[np.diff(levels, prepend=-np.inf) > 1e-9 * spectrum.magnitude]
    first, last = 0, len(levels) - 1
    settings = {}
    if len(levels) > 3 and rng.random() < (0.35 if isinstance(exact, Spins) else 0.6):
        last = max(2, int(last * 0.8 * rng.random() ** 2))  # Valleys lie low.
        settings["energy_max"] = float(levels[last] + pick(rng, 0, 0.3, 0.5) * (levels[last + 1] - levels[last]))
    if last > 3 and rng.random() < 0.12:
        first = int(rng.integers(1, last // 2 + 1))
        settings["energy_min"] = float(levels[first] - pick(rng, 0, 0.3, 0.5) * (levels[first] - levels[first - 1]))
    if rng.random() < 0.3:
        span = levels[last] - levels[first]
        if isinstance(exact, Spins):  # Their walk goes on to the middle, and too many bins are rightly refused.
            span = max(span, np.ptp(levels) / 100)
        settings["bin_width"] = rounded(span / log_uniform(rng, 4, 100), pick(rng, 1, 3))
    return settings


def continuous_range(rng, exact):
    top = exact.reach or rng.uniform(3, 20)
    settings = {}
    if not exact.reach or rng.random() < 0.3:
        top *= rng.uniform(0.4, 0.95)
        settings["energy_max"] = exact.offset + rounded(top * exact.unit, 2)
    if rng.random() < 0.15:
        settings["energy_min"] = exact.offset + rounded(pick(rng, 0, rng.uniform(0.05, 0.4)) * top * exact.unit, 2)
    if rng.random() < 0.6:
        settings["bin_width"] = rounded(top * exact.unit / log_uniform(rng, 6, 40), pick(rng, 1, 2))
    if rng.random() < 0.15:
        settings["split_bins"] = False
    return settings
