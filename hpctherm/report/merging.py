"""Pooling tempering runs that differ only in their seeds, or in their samples."""

import json
import logging
import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from hpctherm.analysis.crossings import interpolate
from hpctherm.analysis.jackknife import from_replicates, replicates
from hpctherm.analysis.scaling_noise import deviations, with_deviations
from hpctherm.core.entries import Entries, Entry, estimate
from hpctherm.errors import InputError
from hpctherm.report.runs import (
    RATIOS_OF_AVERAGES,
    estimates_in,
    has_estimates,
    is_disordered,
    keys_of,
    model_without,
    over_samples,
    samples_in,
)
from hpctherm.storage.result import Result

log = logging.getLogger("hpctherm")
STRUCTURE = "structure_factor/value"
LENGTHS = "samples/sweeps", "samples/warmup", "samples/equilibrated", "samples/round_trips"
# What a pool takes from its first run.
SHARED = "ladder/", "order/", "model/side", "model/dimension", "results/beta", "results/scale", "structure_factor/wave"


def grouped(results: Iterable[Result], key: Callable[[Result], Any]) -> list[list[Result]]:
    groups: dict[str, list[Result]] = {}
    for result in results:
        groups.setdefault(json.dumps(key(result), sort_keys=True), []).append(result)
    return list(groups.values())


def seeds_in(result: Result) -> list[tuple[int | None, int]]:
    """Return the key of the first sample, if samples differ, and the job's seed, for each run that a result holds."""
    if "merged_seeds" in result.attributes:
        return [tuple(pair) for pair in json.loads(result.attributes["merged_seeds"])]
    return [(int(result["model/sample_keys"][0]) if is_disordered(result) else None, result.seed)]


def traits(result: Result) -> dict[str, Any]:
    """Return, by name, all that runs must share to be pooled."""
    # A file is known by its content, wherever it lies. But only its path tells which function drew the samples.
    ignored = () if result.job["model"]["kind"] == "function" else ("path",)
    found = {f"model.{key}": value for key, value in model_without(result, *ignored).items()}
    found |= {f"measure.{key}": value for key, value in (result.job.get("measure") or {}).items() if key != "every"}
    return found | {
        "the content of the model": None if is_disordered(result) else result.attributes["fingerprint"],
        "the size": float(result.get("model/side", 0)),
        "the order parameter": str(result.get("order/kind")),
        "the ends of the ladder": result.beta[[0, -1]].tolist(),
        "tempering.scales": sorted(set(result.scale)),
        "the quantities measured": sorted(estimates_in(result)),
        "the format version": result.attributes["format_version"],  # An estimate's definition may change with it.
    }


def differences(one: Result, other: Result) -> list[str]:
    ours, theirs = traits(one), traits(other)
    return [name for name in ours | theirs if ours.get(name) != theirs.get(name)]


def is_one_model(group: list[Result]) -> bool:
    """Say whether these runs of one ensemble all have the same single sample, and so add up to a longer run."""
    firsts = {key for result in group for key, _ in seeds_in(result)}
    return len(firsts) == 1 and all(samples_in(result) == 1 for result in group)


def overlap_in(group: list[Result]) -> str | None:
    """Say why these runs of one ensemble are not independent, if they are not."""
    seeds = [pair for result in group for pair in seeds_in(result)]
    if len(set(seeds)) < len(seeds):
        return "some have the same seed"
    if is_one_model(group):
        return None
    keys = [set(keys_of(result).tolist()) if is_disordered(result) else {None} for result in group]
    return "some hold the same samples" if len(set().union(*keys)) < sum(map(len, keys)) else None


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
    entries = {name: entry for name, entry in first.entries.items() if name.startswith(SHARED)}
    entries |= pooled_reasons(group)
    names = estimates_in(first)
    if len({bool(result["ladder/ln_z_absolute"]) for result in group}) > 1:
        names.remove("ln_z")
        entries["reasons/ln_z"] = Entry("it is absolute in only some of the merged runs", "why ln_z is left out")
    entries |= pooled_course(group)
    if is_one_model(group):
        return Result(first.path, entries | over_time(group, names), pooled_attributes(group, None))
    entries |= joined_samples(group, names)
    entries |= over_all_samples(group, names, Result(first.path, entries, first.attributes))
    return Result(first.path, entries, pooled_attributes(group, sum(map(samples_in, group))))


def carried(group: list[Result], path: str) -> np.ndarray:
    """Return [value, the error of carrying it][run][...][rung] of a dataset, on the first run's ladder."""
    return np.swapaxes([on_ladder(each[path].T, each, group[0]) for each in group], 0, 1)


def paths_of(result: Result, names: list[str]) -> dict[str, str]:
    """Return where each estimate is, by its name in /samples."""
    paths = {name: f"results/{name}" for name in names}
    return paths | {"structure_factor": STRUCTURE} if STRUCTURE in result else paths


def like(first: Result, path: str, value: np.ndarray, error: np.ndarray) -> Entries:
    """Take [...][rung] values, and describe them as the first run does."""
    return estimate(path, value.T, error.T, first.entries[path].description, first.entries[path].axes)


def over_time(group: list[Result], names: list[str]) -> Entries:
    """Pool runs of one sample, weighted by their lengths."""
    first = group[0]
    lengths = np.array([each.progress.measured for each in group])
    shares = lengths / lengths.sum()
    entries = {name: first.entries[name] for name in ("model/sites", "model/sample_keys") if name in first}
    for path in paths_of(first, names).values():
        (values, doubts), (errors, _) = carried(group, path), carried(group, f"{path}_error")
        error = np.hypot(np.sqrt(np.tensordot(shares**2, errors**2, 1)), np.tensordot(shares, doubts, 1))
        entries |= like(first, path, np.tensordot(shares, values, 1), error)
    for name, entry in first.group("replicates").items():
        if name in names and all(f"replicates/{name}" in each for each in group):
            parts = [deviations(on_ladder(each[f"replicates/{name}"], each, first)[0]) for each in group]
            sources = np.concatenate([share * part for share, part in zip(shares, parts, strict=True)])
            curve = with_deviations(entries[f"results/{name}"].values, sources)
            entries[f"replicates/{name}"] = entry._replace(values=curve)
    if all("best/energy" in each for each in group):
        lowest = min(group, key=lambda each: each["best/energy"])
        entries |= {f"best/{name}": entry for name, entry in lowest.group("best").items()}
    return entries


def joined_samples(group: list[Result], names: list[str]) -> Entries:
    """Return the estimates of each sample of all runs."""
    first = group[0]

    def joined(name: str, path: str) -> np.ndarray:
        parts = []
        for each in group:
            values = np.moveaxis(each.get(f"samples/{name}", each[path][None]), 1, -1)
            parts.append(np.moveaxis(on_ladder(values, each, first)[0], -1, 1))
        return np.concatenate(parts)

    entries: Entries = {}
    for name, path in paths_of(first, names).items():
        if name not in RATIOS_OF_AVERAGES:
            values, errors = joined(name, path), joined(f"{name}_error", f"{path}_error")
            axes = "sample", *first.entries[path].axes
            entries |= estimate(f"samples/{name}", values, errors, f"{name} of each sample", axes)
    for path in "model/sample_keys", "best/energy", *LENGTHS:
        if all(path in each for each in group):
            values = np.concatenate([np.atleast_1d(each[path])[: samples_in(each)] for each in group])
            entries[path] = Entry(values, first.entries[path].description, ("sample",))
    sites = np.average([each["model/sites"] for each in group], weights=list(map(samples_in, group)))
    return entries | {"model/sites": first.entries["model/sites"]._replace(values=sites)}


def over_all_samples(group: list[Result], names: list[str], samples: Result) -> Entries:
    """Average the joined samples. An estimate that is NaN in one run is NaN in the pool."""
    shares = np.array([samples_in(each) / samples_in(samples) for each in group])
    entries: Entries = {}
    for name, path in paths_of(group[0], names).items():
        if name in RATIOS_OF_AVERAGES:
            found = over_samples(samples, name)
        else:
            found = np.moveaxis(replicates(samples[f"samples/{name}"], 1), 1, -1)
        values, doubts = carried(group, path)
        value, error = from_replicates(np.where(np.isnan(values).any(axis=0), np.nan, found))
        entries |= like(group[0], path, value, np.hypot(error, np.tensordot(shares, doubts, 1)))
    return entries


def pooled_course(group: list[Result]) -> Entries:
    """Average the means against time, if all runs have as many spans. Each is then about the same share of its run."""
    first, spans = group[0], [each.get("course/sweeps", ()) for each in group]
    if not len(spans[0]) or len(set(map(len, spans))) > 1:
        return {}
    shares = np.array(list(map(samples_in, group))) / sum(map(samples_in, group))
    entries = {"course/sweeps": first.entries["course/sweeps"]._replace(values=np.rint(shares @ spans).astype(int))}
    for path in (f"course/{name}" for name in first.group("course")):
        if all(f"{path}_error" in each for each in group):
            values, errors = (
                np.array([on_ladder(each[name], each, first)[0] for each in group]) for name in (path, f"{path}_error")
            )
            value, variance = np.tensordot(shares, values, 1), np.tensordot(shares**2, errors**2, 1)
            entries |= like(first, path, value.T, np.sqrt(variance).T)
    return entries


def pooled_attributes(group: list[Result], samples: int | None) -> dict[str, Any]:
    """`samples` is their new number, if the runs have different ones."""
    first = group[0]
    seeds = [pair for result in group for pair in seeds_in(result)]
    checks = [
        check._replace(name=f"{each.path.name}: {check.name}")._asdict() for each in group for check in each.checks
    ]
    model = first.attributes["model"].partition(", merged from")[0]
    if samples is not None:
        model = f"{re.sub(r', [0-9,]+ samples', '', model)}, {samples:,} samples"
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
