"""Curves between the rungs, by multi-histogram reweighting (Ferrenberg and Swendsen, 1989).

The stored series of a dozen nearby rungs are taken as draws from the mixture of their ensembles. The mixture's
constants are the run's own ln Z, which rests on every measurement, so nothing is left to solve.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hpctherm.analysis import order
from hpctherm.analysis.jackknife import Estimate, disorder_variance, from_replicates, replicates
from hpctherm.analysis.unseen import Excitations, binder_error

THERMAL = "ln_z", "energy", "heat_capacity"
MAGNETIC = "magnetization_abs", "susceptibility", "binder"
NEARBY = 12  # Rungs in a mixture. Further ones add little.
TIME_BINS = 32  # For the jackknife.
ROUNDING = 1e-12  # A beta that lies so little beyond the ladder, as 1 / (1 / beta) may, counts as inside it.
FEWEST_POINTS = 30  # The effective number below which a temperature is NaN.
POINTS_AT_ONCE = 2**21  # It bounds the memory.


class Curve(NamedTuple):
    """One quantity at one beta."""

    values: np.ndarray  # [sample]
    errors: np.ndarray
    summed_replicates: np.ndarray  # Over the samples. They show the noise of samples that share random numbers.


class Mixture:
    """The pooled series of some rungs and samples, as [sample][time bin][point]."""

    def __init__(self, result: Mapping[str, Any], rungs: np.ndarray, samples: slice, excitations: Excitations) -> None:
        self.excitations = excitations
        self.in_field = "magnetization" in result  # Without a field it is zero, and is not estimated.
        reference = result["series/reference"][rungs, samples]
        self.origin = reference[-1]  # Counting from a cold energy keeps beta E small.
        self.energy = in_time_bins(result["series/energy"][rungs, samples] + (reference - self.origin)[..., None, None])
        self.spins = in_time_bins(result["series/magnetization"][rungs, samples]) if has_spins(result) else None
        self.ln_z, self.ln_z_error = (by_sample(result, name)[samples, rungs] for name in ("ln_z", "ln_z_error"))
        self.betas = result["beta"][rungs]
        self.log_density = self.log_density_for(self.ln_z)
        # In a short run the errors of ln Z matter too. They are tried by moving each step by its own.
        steps = np.sqrt(np.abs(np.diff(self.ln_z_error**2, axis=1, prepend=self.ln_z_error[:, :1] ** 2)))
        self.moved_log_density = self.log_density_for(self.ln_z + steps.cumsum(axis=1))

    def log_density_for(self, ln_z: np.ndarray) -> np.ndarray:
        """Return ln of the mixture's weight at each point."""
        total = np.full_like(self.energy, -np.inf)
        for beta, each in zip(self.betas, ln_z.T, strict=True):
            total = np.logaddexp(total, -beta * self.energy - (each + beta * self.origin)[:, None, None])
        return total - np.log(len(self.betas))

    def weights(self, beta: float, log_density: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each point's weight, and the replicates of ln Z + beta * origin."""
        weights, peak = order.relative_weights(-beta * self.energy - log_density, axis=(1, 2))
        return weights, np.log(replicates(weights.sum(axis=2).T, weights.shape[2])) + peak

    def nearest(self, beta: float) -> int:
        return int(np.abs(self.betas - beta).argmin())

    def curves(self, beta: float, log_density: np.ndarray) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """Return each quantity as [replicate][sample], and the effective number of points."""
        weights, ln_z = self.weights(beta, log_density)
        totals = weights.sum(axis=2).T
        effective = totals.sum(axis=0) ** 2 / np.sum(weights**2, axis=(1, 2))
        # The nearest rung knows its own ln Z far better than the series does, so only the step from there is taken.
        nearest = self.nearest(beta)
        step = ln_z - self.weights(self.betas[nearest], log_density)[1] - (beta - self.betas[nearest]) * self.origin

        def centred(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            centre = np.sum(weights * values, axis=(1, 2)) / totals.sum(axis=0)
            return centre, values - centre[:, None, None]

        def means(values: np.ndarray, highest: int) -> list[np.ndarray]:
            """Return the replicates of each power's mean."""
            found = []
            terms = weights
            for _ in range(highest):
                terms = terms * values
                found.append(replicates(terms.sum(axis=2).T, totals))
            return found

        centre, excess = centred(self.energy)
        first, second = means(excess, 2)
        curves = {
            "ln_z": self.ln_z[:, nearest] + step,
            "energy": first + centre + self.origin,
            "heat_capacity": order.heat_capacity(beta, first, second),
        }
        if self.spins is not None:
            size, excess = centred(np.abs(self.spins))
            first, second = means(excess, 2)
            curves["magnetization_abs"] = first + size
            if self.in_field:
                powers = means(centred(self.spins)[1], 4)
                first, second = powers[:2]
                curves |= {"second_moment": order.variance(first, second), "binder": order.connected_binder(*powers)}
            else:
                square, fourth = means(self.spins**2, 2)
                curves |= {"second_moment": square, "binder": order.binder(square, fourth)}
            curves["susceptibility"] = order.susceptibility(beta, first, second)
        return curves, effective

    def at(self, beta: float) -> dict[str, Curve]:
        curves, effective = self.curves(beta, self.log_density)
        moved, _ = self.curves(beta, self.moved_log_density)
        # Only hotter rungs see a rare excitation more often than this temperature does.
        count = self.energy[0].size // len(self.betas) * max(np.count_nonzero(self.betas <= beta), 1)
        unseen = self.excitations.allowances(np.array(beta), count)
        errors = {}
        for name, values in curves.items():
            scatter = from_replicates(values, in_time=True).error
            errors[name] = np.sqrt(scatter**2 + (moved[name][0] - values[0]) ** 2 + unseen.get(name, 0) ** 2)
        errors["ln_z"] = np.hypot(errors["ln_z"], self.ln_z_error[:, self.nearest(beta)])
        if "binder" in curves:
            second = curves.pop("second_moment")[0], errors["second_moment"]
            errors["binder"] = binder_error(curves["binder"][0], errors["binder"], *second, unseen)
        found = {}
        for name, values in curves.items():
            error = np.where(effective >= FEWEST_POINTS, errors[name], np.nan)
            bias = (len(values) - 2) * (values[1:].mean(axis=0) - values[0])  # The series of many samples are short.
            value = values[0] - np.clip(bias, -error, error)
            found[name] = Curve(value, error, values.sum(axis=1))
        return found


def in_time_bins(series: np.ndarray) -> np.ndarray:
    """Turn [rung][sample][copy][point] into [sample][time bin][point]. The few earliest points may not fit in."""
    bins = min(TIME_BINS, series.shape[-1])
    split = series[..., series.shape[-1] % bins :].reshape(*series.shape[:-1], bins, -1)
    return split.transpose(1, 3, 0, 2, 4).reshape(series.shape[1], bins, -1).astype(float)


def has_spins(result: Mapping[str, Any]) -> bool:
    return "series/magnetization" in result


def by_sample(result: Mapping[str, Any], name: str) -> np.ndarray:
    return result.get(f"samples/{name}", result[name][None])


def excitations_of(result: Mapping[str, Any]) -> Excitations:
    if "series/excitations" in result:
        return Excitations(*result["series/excitations"])
    return Excitations(np.inf, 1, result["best/state"].shape[-1], 0.0)  # Format 1 does not say.


def reweight(result: Mapping[str, Any], targets: ArrayLike) -> dict[str, Estimate]:
    """Estimate at any betas, at scale 1, from a run's stored series. Betas outside the ladder give NaN."""
    wanted = np.array(targets, float)
    rungs = np.flatnonzero(result["scale"] == 1)
    betas = result["beta"][rungs]
    _, samples, copies, points = result["series/energy"].shape
    names = THERMAL + MAGNETIC if has_spins(result) else THERMAL
    parts: dict[tuple[str, int], list[Curve]] = defaultdict(list)
    inside = (wanted >= betas[0] * (1 - ROUNDING)) & (wanted <= betas[-1] * (1 + ROUNDING))
    # A mixture serves the targets in its middle third.
    third = NEARBY // 3
    firsts = np.clip((np.searchsorted(betas, wanted) - 1) // third * third - third, 0, max(len(betas) - NEARBY, 0))
    at_once = max(POINTS_AT_ONCE // (NEARBY * copies * points), 1)
    with np.errstate(all="ignore"):
        for first in np.unique(firsts[inside]):
            for part in (slice(start, start + at_once) for start in range(0, samples, at_once)):
                mixture = Mixture(result, rungs[first : first + NEARBY], part, excitations_of(result))
                for target in np.flatnonzero(inside & (firsts == first)).tolist():
                    for name, each in mixture.at(wanted[target]).items():
                        parts[name, target].append(each)
        found = {name: np.full((2, len(wanted)), np.nan) for name in names}
        for (name, target), curves in parts.items():
            found[name][:, target] = over_samples(curves)
    # The samples' ln Z may have more noise in common than their series show.
    nearest = np.abs(betas - wanted[:, None]).argmin(axis=1)
    found["ln_z"][1] = np.maximum(found["ln_z"][1], result["ln_z_error"][rungs][nearest])
    return {name: Estimate(*each) for name, each in found.items()}


def over_samples(parts: list[Curve]) -> tuple[float, float]:
    """Return the average over the samples, and its error from both disorder and thermal noise."""
    values = np.concatenate([part.values for part in parts])
    errors = np.concatenate([part.errors for part in parts])
    if len(values) == 1:
        return values[0], errors[0]
    own_noise = np.sum(errors**2) / len(values) ** 2
    together = from_replicates(np.sum([part.summed_replicates for part in parts], axis=0) / len(values)).error ** 2
    return values.mean(), np.sqrt(disorder_variance(values, errors) + np.maximum(own_noise, together))
