"""The exact counterpart of all that a Wang-Landau run reports."""

import numpy as np

import hpctherm
from validation.compare import curve_estimates, prefixed, stored_estimates
from validation.spectrum import ROUNDING, Canonical, Exact
from validation.subject import log_uniform

CURVE_POINTS = 6
TEMPERATURES_AT_ONCE = 16  # Bounds the memory of the weights.


class Binned:
    """The exact spectrum, sorted into the levels or bins that a result lists."""

    def __init__(self, result, exact, settings):
        self.listed = result["energy"]
        self.edges = result.get("bin_edges")
        limits = settings.get("energy_min", -np.inf), settings.get("energy_max", np.inf)
        self.spectrum = exact.spectrum(limits if self.edges is None else [*self.edges, *limits])
        self.energy = self.spectrum.energy
        slack = ROUNDING * self.spectrum.magnitude
        if self.edges is None:  # Levels include both limits.
            self.widths = np.ones(len(self.listed))
            self.bin = np.searchsorted((self.listed[1:] + self.listed[:-1]) / 2, self.energy)
            self.is_listed = np.abs(self.energy - self.listed[self.bin]) <= slack
            self.is_wanted = (self.energy >= limits[0] - slack) & (self.energy <= limits[1] + slack)
        else:  # Bins are [min, max), and a level that is on an edge but for rounding is on it.
            places = np.searchsorted(self.edges, self.listed) - 1
            self.widths = np.diff(self.edges)[places]
            raised = self.energy + slack if exact.is_discrete else self.energy
            found = np.searchsorted(self.edges, raised, side="right") - 1
            self.bin = np.minimum(np.searchsorted(places, found), len(places) - 1)
            self.is_listed = places[self.bin] == found
            self.is_wanted = (raised >= limits[0]) & (self.energy + slack < limits[1])
        self.mass = self.total(self.spectrum.mass)
        self.slack = slack

    def total(self, values):
        return np.bincount(self.bin[self.is_listed], values[self.is_listed].astype(float), len(self.listed))

    def mean(self, values):
        # Long doubles keep the sum over thousands of states within the rounding of one.
        sums = np.zeros(len(self.listed), np.longdouble)
        np.add.at(sums, self.bin[self.is_listed], (self.spectrum.mass * values.astype(np.longdouble))[self.is_listed])
        return (sums / self.mass).astype(float)


def judge(comparison, result, job, rng):
    if "results/energy" not in result:
        comparison.claim("results/energy", False, "is missing")
        return
    exact = job.subject.exact
    binned = Binned(result, exact, job.settings)
    is_absolute = bool(result["density/absolute"])
    is_whole = exact.has_volume and not {"energy_min", "energy_max"} & set(job.settings)
    is_uncounted = "infinite energy" in result.get("reasons/ln_g", "")  # A short run may say that it cannot tell.
    comparison.claim(
        "density/absolute", is_absolute or is_uncounted or not is_whole, "is false, though the range is not cut"
    )
    if comparison.passed:
        check_levels(comparison, result, binned, exact.is_discrete)

    ln_unit = 0.0 if is_absolute else np.log(binned.mass.sum())
    answers = density_answers(binned, is_absolute, ln_unit) | mean_answers(binned)
    # A failed run's table is only searched for estimates that have no counterpart.
    temperatures = result.get("thermodynamics/temperature", np.zeros(0))[: None if comparison.passed else 0]
    answers |= prefixed("thermodynamics", thermal_answers(binned.spectrum, temperatures, ln_unit))
    comparison.estimates(stored_estimates(result), answers)
    if not comparison.passed:
        return

    coldest, hottest = 0.03 / job.subject.freezing, 30 / job.subject.melting
    temperatures = np.array([log_uniform(rng, coldest, hottest) for _ in range(CURVE_POINTS)])
    answers = prefixed("thermodynamics()", thermal_answers(binned.spectrum, temperatures, ln_unit))
    comparison.estimates(curve_estimates(result, temperatures), answers)
    if "kept/states" in result:
        try:
            found = result.change_measure(exact.log_ratio)
        except hpctherm.InputError:  # A run may have kept no states of some bin.
            found = np.full((2, len(binned.listed)), np.nan)
        tilted = np.log(binned.mass * (1 + binned.mean(binned.spectrum.means["probe"]))) - ln_unit
        comparison.estimates({"change_measure()": found}, {"change_measure()": Exact(tilted, 1 + abs(ln_unit))})


def check_levels(comparison, result, binned, is_discrete):
    missing = binned.energy[binned.is_wanted & ~binned.is_listed].astype(float)
    # Rounding in an edge leaves a sliver of a continuum, which is no bin.
    if len(missing) and (is_discrete or np.ptp(missing) > binned.slack):
        share = binned.spectrum.mass[binned.is_wanted & ~binned.is_listed].sum() / binned.mass.sum()
        where = f"from {missing.min():.16g} to {missing.max():.16g}"
        comparison.fail("missing levels", f"states {where} are in no listed level or bin; their share is {share:.3g}")
    empty = binned.listed[binned.mass == 0]
    comparison.claim("empty levels", not len(empty), f"are listed, but hold no states: {empty[:5].tolist()}")
    if "summary/ground_state_energy" in result:
        ground = Exact(float(binned.energy.min()), binned.spectrum.magnitude)
        comparison.same("summary/ground_state_energy", result["summary/ground_state_energy"], ground)


def density_answers(binned, is_absolute, ln_unit):
    ln_g = Exact(np.log(binned.mass) - ln_unit, 1 + np.abs(np.log(binned.mass.sum())))
    answers = {f"results/{name}": ln_g for name in ("ln_g", "ln_g_wang_landau", "ln_g_transition_matrix")}
    is_ground = binned.energy <= binned.energy.min() + binned.slack
    answers["summary/ground_state_degeneracy"] = Exact(binned.spectrum.mass[is_ground].sum())
    if binned.spectrum.volume is not None:
        volume = binned.total(binned.spectrum.volume)
        answers["results/ln_volume"] = Exact(np.log(volume if is_absolute else volume / volume.sum()))
    if len(binned.listed) > 1:  # The manual defines these by differences between neighbours.
        beta = np.gradient(ln_g.value - np.log(binned.widths), binned.listed)
        magnitude = (ln_g.magnitude + np.abs(ln_g.value)) / np.gradient(binned.listed)
        answers["results/beta"] = Exact(beta, magnitude)
        answers["results/temperature"] = Exact(1 / beta, magnitude / beta**2)
    return answers


def mean_answers(binned):
    """Means under the base density, and integrals, are over the range that is listed."""
    answers = {}
    for name, values in ({"energy": binned.energy} | binned.spectrum.means).items():
        means = binned.mean(values)
        magnitude = binned.spectrum.magnitude if name == "energy" else np.nanmax(np.abs(means), initial=0)
        total = binned.mass.sum()
        integral = np.nansum(binned.mass * means)
        answers["results/mean_energy" if name == "energy" else f"results/{name}"] = Exact(means, magnitude)
        answers[f"summary/mean_{name}"] = Exact(integral / total, magnitude)
        answers[f"summary/integral_{name}"] = Exact(integral, magnitude * total)
    return answers


def thermal_answers(spectrum, temperatures, ln_unit):
    """These are of the whole system, however the range was cut."""
    chunks = np.array_split(1 / temperatures, 1 + len(temperatures) // TEMPERATURES_AT_ONCE)
    parts = [Canonical(spectrum, betas, np.ones(len(betas))).answers() for betas in chunks]
    answers = {name: Exact(*np.concatenate([part[name] for part in parts], axis=1)) for name in parts[0]}
    ln_z = answers["ln_z"].value - ln_unit
    magnitude = answers["ln_z"].magnitude + abs(ln_unit)
    return answers | {
        "ln_z": Exact(ln_z, magnitude),
        "free_energy": Exact(-temperatures * ln_z, temperatures * magnitude),
        "entropy": Exact(ln_z + answers["energy"].value / temperatures, 2 * magnitude),
    }
