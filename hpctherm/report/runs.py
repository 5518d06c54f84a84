"""What an output says of itself: its size, its samples, its order parameter, and the replicates of its curves."""

from typing import Any

import numpy as np

from hpctherm.analysis import order
from hpctherm.analysis.jackknife import Estimate, from_replicates, replicates
from hpctherm.analysis.scaling_noise import deviations, with_deviations
from hpctherm.storage.result import Result

LENGTH = "correlation_length"
MOMENT_RATIO = "moment_ratio"  # It takes the place of the other ratios in random fields.
RATIOS_OF_AVERAGES = {"overlap_binder", LENGTH}  # Formed from moments that are averaged over samples.
BATCHES = 64  # Of samples, for the jackknife of a whole curve.


def has_estimates(result: Result) -> bool:
    return result.has_rungs and "energy" in result


def has_order(result: Result) -> bool:
    """Say whether this is a tempering run of spins that has measured something."""
    return has_estimates(result) and "order/kind" in result


def estimates_in(result: Result) -> list[str]:
    return [name for name in result.group("results") if f"{name}_error" in result]


def samples_in(result: Result) -> int:
    return len(result["samples/energy"]) if "samples/energy" in result else 1


def is_disordered(result: Result) -> bool:
    return "model/sample_keys" in result


def keys_of(result: Result) -> np.ndarray:
    """Return the keys of the samples that have results. While a run grows, its new samples have none."""
    return result["model/sample_keys"][: samples_in(result)]


def lengths_differ(result: Result) -> bool:
    return "samples/sweeps" in result and np.ptp(result["samples/sweeps"]) > 0


def is_glassy(result: Result) -> bool:
    return str(result.get("order/kind")) == "overlap"


def has_field(result: Result) -> bool:
    return "magnetization" in result  # Without one it is zero, and is not estimated.


def side_of(result: Result) -> int:
    return round(float(result["model/side"]))


def is_on_lattice(result: Result) -> bool:
    return bool(result["model/dimension"])


def binder_of(result: Result) -> str:
    """Return the name of the Binder ratio of the job's order parameter."""
    return str(result["order/binder"])


def power_of(result: Result) -> str:
    """Return the name of the mean square of the job's order parameter."""
    return str(result["order/power"])


def model_without(result: Result, *keys: str) -> dict[str, Any]:
    """Return the keys of the model, but for these and for those that only choose samples."""
    return {key: value for key, value in result.job["model"].items() if key not in (*keys, "seed", "samples")}


def reweighted(result: Result, betas: np.ndarray) -> dict[str, Estimate]:
    """As `Result.thermodynamics`, but without a warning of estimates that a report does not need."""
    from hpctherm.analysis.reweighting import Ladder

    return Ladder(result).at(betas)


def curve_of(result: Result, name: str) -> np.ndarray:
    """Return the jackknife replicates of an estimate on every rung. They are NaN where the estimate is."""
    if f"replicates/{name}" in result:
        curve = result[f"replicates/{name}"]
    elif samples_in(result) > 1:
        curve = over_samples(result, name)
    else:  # These two have the right error on each rung, but know nothing of how the rungs are correlated.
        curve = result[name] + np.outer([0, -1, 1], result[f"{name}_error"])
    return np.where(np.isnan(result[name]), np.nan, curve)


@np.errstate(invalid="ignore", divide="ignore")
def widened_curve_of(result: Result, name: str) -> np.ndarray:
    """As `curve_of`, but as wide as the run's own errors typically are: those allow for correlation in time."""
    curve = curve_of(result, name)
    factors = result[f"{name}_error"] / from_replicates(curve).error
    factors = factors[np.isfinite(factors)]
    return with_deviations(curve[0], deviations(curve) * (max(np.median(factors), 1) if len(factors) else 1))


@np.errstate(invalid="ignore", divide="ignore")
def over_samples(result: Result, name: str) -> np.ndarray:
    """Return the replicates of an average over samples, or of a ratio of those. Each leaves out a batch."""

    def mean(key: str) -> np.ndarray:
        batches = np.array_split(result[f"samples/{key}"], min(BATCHES, samples_in(result)))
        sums = np.array([batch.sum(axis=0) for batch in batches])
        return replicates(sums, np.array([[len(batch)] for batch in batches]))

    if name == "overlap_binder":
        return order.overlap_binder(mean("overlap2"), mean("overlap4"))
    if name != LENGTH:
        return mean(name)
    if f"samples/{power_of(result)}" not in result:  # Format 1 has none for a ferromagnet, and then no samples differ.
        return np.full((2, len(result.beta)), np.nan)
    return order.correlation_length(mean(power_of(result)), mean("wave_power"), side_of(result))
