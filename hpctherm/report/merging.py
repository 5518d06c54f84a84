"""Pooling tempering runs that differ only in their seeds."""

import json
import logging
import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from hpctherm.analysis import order
from hpctherm.analysis.jackknife import from_replicates, replicates
from hpctherm.core.entries import Entries, Entry, estimate
from hpctherm.errors import InputError
from hpctherm.storage.result import Result

log = logging.getLogger("hpctherm")
RATIOS = {"overlap_binder", "correlation_length"}  # Formed from moments that are averaged over samples.
BATCHES = 64  # Of samples, for the jackknife of a whole curve.


def grouped(results: Iterable[Result], key: Callable[[Result], Any]) -> list[list[Result]]:
    groups: dict[str, list[Result]] = {}
    for result in results:
        groups.setdefault(json.dumps(key(result), sort_keys=True), []).append(result)
    return list(groups.values())


def model_without(result: Result, *keys: str) -> dict[str, Any]:
    return {key: value for key, value in result.job["model"].items() if key not in (*keys, "seed", "samples")}


def side_of(result: Result) -> int:
    return max(result.job["model"]["shape"])


def is_disordered(result: Result) -> bool:
    return result.job["model"].get("couplings") in ("pm", "gaussian")


def has_estimates(result: Result) -> bool:
    return result.has_rungs and "energy" in result


def estimates_in(result: Result) -> list[str]:
    return [name for name in result.group("results") if f"{name}_error" in result]


def samples_in(result: Result) -> int:
    return len(result["samples/energy"]) if "samples/energy" in result else 1


def seeds_in(result: Result) -> list[tuple[int | None, int]]:
    """Return the seed of the couplings, if they are drawn, and that of the job, for each run that a result holds."""
    if "merged_seeds" in result.attributes:
        return [tuple(pair) for pair in json.loads(result.attributes["merged_seeds"])]
    return [(result.job["model"].get("seed", result.seed) if is_disordered(result) else None, result.seed)]


def traits(result: Result) -> dict[str, Any]:
    """Return, by name, all that runs must share to be pooled."""
    found = {f"model.{key}": value for key, value in model_without(result, "path").items()}
    return found | {
        "the content of the model": None if is_disordered(result) else result.attributes["fingerprint"],
        "the ends of the ladder": result.beta[[0, -1]].tolist(),
        "tempering.scales": sorted(set(result.scale)),
        "the quantities measured": sorted(estimates_in(result)),
        "the format version": result.attributes["format_version"],  # An estimate's definition may change with it.
    }


def differences(one: Result, other: Result) -> list[str]:
    ours, theirs = traits(one), traits(other)
    return [name for name in ours | theirs if ours.get(name) != theirs.get(name)]


def overlap_in(group: list[Result]) -> str | None:
    """Say why these runs of one model are not independent, if they are not."""
    seeds = [pair for result in group for pair in seeds_in(result)]
    couplings = [{each for each, _ in seeds_in(result)} for result in group]
    distinct = len(set().union(*couplings))
    if len(set(seeds)) < len(seeds):
        return "some have the same seed"
    if 1 < distinct < sum(map(len, couplings)):
        return "some have the same seed for their couplings"
    if distinct == 1 and len(group) > 1 and any(samples_in(result) > 1 for result in group):
        return "they hold the same samples"
    return None


def merge(results: Iterable[Result]) -> list[Result]:
    """Pool the tempering runs that differ only in their seeds. Other runs are returned as they are, with a warning."""
    results = list(results)
    groups = grouped(results, lambda result: traits(result) if has_estimates(result) else id(result))
    for first, *others in groups:
        if not others or not has_estimates(first):
            log.warning(f"{first.path} is merged with no other run: {why_alone(first, results)}")
    return [pooled(group) if has_estimates(group[0]) else group[0] for group in groups]


def why_alone(result: Result, results: list[Result]) -> str:
    if not result.has_rungs:
        return "only tempering runs can be merged"
    if not has_estimates(result):
        return "it has measured nothing yet"
    others = [other for other in results if other is not result and has_estimates(other)]
    if not others:
        return "no other tempering run has results"
    nearest = min(others, key=lambda other: len(differences(result, other)))
    return f"it differs from {nearest.path} in {', '.join(differences(result, nearest))}"


def on_ladder(values: np.ndarray, result: Result, first: Result) -> tuple[np.ndarray, np.ndarray]:
    """Carry [...][rung] values over to the first run's ladder, which has the same ends, with an error for that.

    A value that would rest on a NaN is NaN.
    """
    from hpctherm.analysis.crossings import interpolate

    if np.array_equal(result.beta, first.beta):
        return values, np.zeros_like(values)
    betas, targets = np.unique(result.beta), np.unique(first.beta)
    curves = values.reshape(*values.shape[:-1], len(betas), -1).swapaxes(-1, -2).copy()
    known = np.isfinite(curves)
    for curve in map(tuple, np.argwhere(~known.all(axis=-1))):  # The spline needs numbers. They are masked below.
        curves[curve] = np.interp(betas, betas[known[curve]], curves[curve][known[curve]]) if known[curve].any() else 0
    below, above = np.searchsorted(betas, targets, "right") - 1, np.searchsorted(betas, targets, "left")
    moved, doubt = (
        np.where(known[..., below] & known[..., above], each, np.nan).swapaxes(-1, -2).reshape(*values.shape[:-1], -1)
        for each in interpolate(betas, curves, targets)
    )
    return moved, doubt


def pooled(group: list[Result]) -> Result:
    first = group[0]
    if len(group) == 1:
        return first
    if overlap := overlap_in(group):
        raise InputError(f"cannot merge {', '.join(str(each.path) for each in group)}: {overlap}")
    seeds = [pair for result in group for pair in seeds_in(result)]
    same_model = len({couplings for couplings, _ in seeds}) == 1
    entries = {
        name: entry
        for name, entry in first.entries.items()
        if name.startswith("ladder/") or name in ("results/beta", "results/scale")
    }
    entries |= pooled_reasons(group)
    names = estimates_in(first)
    if len({bool(result["ladder/ln_z_absolute"]) for result in group}) > 1:
        names.remove("ln_z")
        entries["reasons/ln_z"] = Entry("it is absolute in only some of the merged runs", "why ln_z is left out")
    sizes = np.array([each.progress.done if same_model else samples_in(each) for each in group])
    shares = sizes / sizes.sum()
    found = {}  # The replicates of each estimate over the pooled samples.
    if not same_model:
        for name in set(names) - RATIOS:
            parts = [on_ladder(each.get(f"samples/{name}", each[name][None]), each, first)[0] for each in group]
            entries[f"samples/{name}"] = Entry(np.concatenate(parts), f"{name} of each sample", ("sample", "rung"))
            found[name] = replicates(np.concatenate(parts), 1)
        samples = Result(first.path, entries, first.attributes)
        found |= {name: ratio_of_samples(samples, name) for name in RATIOS & set(names)}
    for name in names:
        values, doubts = np.swapaxes([on_ladder(each[name], each, first) for each in group], 0, 1)
        errors = np.array([on_ladder(each[f"{name}_error"], each, first)[0] for each in group])
        if same_model:
            value, error = shares @ values, np.sqrt(shares**2 @ errors**2)
        else:
            value, error = from_replicates(np.where(np.isnan(values).any(axis=0), np.nan, found[name]))
        description = first.entries[f"results/{name}"].description
        entries |= estimate(f"results/{name}", value, np.hypot(error, shares @ doubts), description, ("rung",))
    return Result(first.path, entries, pooled_attributes(group, seeds, None if same_model else sizes.sum()))


def pooled_attributes(group: list[Result], seeds: list[tuple[int | None, int]], samples: int | None) -> dict[str, Any]:
    """`samples` is their new number, if the runs have different ones."""
    first = group[0]
    checks = [
        check._replace(name=f"{each.path.name}: {check.name}")._asdict() for each in group for check in each.checks
    ]
    model = first.attributes["model"].partition(", merged from")[0]
    if samples is not None:
        model = f"{model.partition(' bonds')[0]} bonds, {samples:,} samples"
    status = next((result.status for result in group if result.status != "finished"), "finished")
    return first.attributes | {
        "checks": json.dumps(checks),
        "status": status,
        "model": f"{model}, merged from {len(seeds)} runs",
        "merged_seeds": json.dumps(seeds),
    }


def pooled_reasons(group: list[Result]) -> Entries:
    entries = {}
    for result in group:
        for name, entry in result.group("reasons").items():
            sentences = dict.fromkeys(str(each[f"reasons/{name}"]) for each in group if f"reasons/{name}" in each)
            entries[f"reasons/{name}"] = entry._replace(values="; ".join(sentences))
    return entries


def curve_of(result: Result, name: str) -> np.ndarray:
    """Return the jackknife replicates of a ratio on every rung. They are NaN where its estimate is."""
    if f"replicates/{name}" in result:
        curve = result[f"replicates/{name}"]
    elif "samples/overlap2" in result:
        curve = ratio_of_samples(result, name)
    else:  # Runs merged over time keep no replicates; these two have the right error.
        curve = result[name] + np.outer([0, -1, 1], result[f"{name}_error"])
    return np.where(np.isnan(result[name]), np.nan, curve)


@np.errstate(invalid="ignore", divide="ignore")
def ratio_of_samples(result: Result, name: str) -> np.ndarray:
    def moment(key: str) -> np.ndarray:
        values = result[f"samples/{key}"]
        batches = np.array_split(values, min(BATCHES, len(values)))
        sums = np.array([batch.sum(axis=0) for batch in batches])
        return replicates(sums, np.array([[len(batch)] for batch in batches]))

    if name == "overlap_binder":
        return order.overlap_binder(moment("overlap2"), moment("overlap4"))
    # In a field the susceptibility is connected, as the wave's power is, and <q^2> is not.
    at_zero = moment("spin_glass_susceptibility") / math.prod(result.job["model"]["shape"])
    return order.correlation_length(at_zero, moment("wave_power"), side_of(result))
