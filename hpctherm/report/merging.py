"""Pooling tempering runs that differ only in their seeds."""

import json
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from hpctherm.analysis import order
from hpctherm.analysis.jackknife import from_replicates, replicates
from hpctherm.errors import InputError
from hpctherm.method import Entry, estimate
from hpctherm.storage.result import Result

RATIOS = {"overlap_binder", "correlation_length"}  # Formed from moments that are averaged over samples.
BLOCKS = 64  # Of samples, for the jackknife of a whole curve.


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


def disorder_seed(result: Result) -> int:
    return result.job["model"].get("seed", result.seed)


def merge(results: Iterable[Result]) -> list[Result]:
    """Pool the tempering runs that differ only in their seeds. Other runs are returned as they are."""

    def key(result: Result) -> Any:
        if result.method != "tempering" or "energy" not in result:
            return str(result.path)
        identity = model_without(result) if is_disordered(result) else result.attributes["fingerprint"]
        return identity, result.beta[[0, -1]].tolist(), sorted(set(result.scale)), sorted(result.group("results"))

    return [group[0] if len(group) == 1 else pooled(group) for group in grouped(results, key)]


def on_ladder(values: np.ndarray, result: Result, first: Result) -> tuple[np.ndarray, np.ndarray]:
    """Carry [...][rung] values over to the first run's ladder, which has the same ends, with an error for that."""
    from hpctherm.analysis.crossings import interpolate

    if np.array_equal(result.beta, first.beta):
        return values, np.zeros_like(values)
    rows = np.nan_to_num(values).reshape(*values.shape[:-1], -1, len(set(result.scale))).swapaxes(-1, -2)
    moved, doubt = interpolate(np.unique(result.beta), rows, np.unique(first.beta))
    return moved.swapaxes(-1, -2).reshape(*values.shape[:-1], -1), doubt.swapaxes(-1, -2).reshape(
        *values.shape[:-1], -1
    )


def pooled(group: list[Result]) -> Result:
    first, seeds = group[0], [disorder_seed(result) if is_disordered(result) else None for result in group]
    same_model = len(set(seeds)) == 1
    if len(set(seeds)) not in (1, len(group)) or len({result.seed for result in group}) < len(group) * same_model:
        raise InputError(f"cannot merge {', '.join(str(each.path) for each in group)}: some have the same seed")
    if same_model and any("samples/energy" in result for result in group):
        raise InputError(f"cannot merge {', '.join(str(each.path) for each in group)}: they hold the same samples")
    entries = {
        name: entry
        for name, entry in first.entries.items()
        if name.startswith("ladder/") or name in ("results/beta", "results/scale")
    }
    names = [name for name in first.group("results") if f"{name}_error" in first]
    if len({bool(result["ladder/ln_z_absolute"]) for result in group}) > 1:
        names.remove("ln_z")
    sizes = np.array([each.progress.done if same_model else each.job["model"]["samples"] for each in group])
    shares, found = sizes / sizes.sum(), {}
    if not same_model:
        for name in set(names) - RATIOS:
            parts = [on_ladder(each.get(f"samples/{name}", each[name][None]), each, first)[0] for each in group]
            entries[f"samples/{name}"] = Entry(np.concatenate(parts), f"{name} of each sample", ("sample", "rung"))
            found[name] = replicates(np.concatenate(parts), 1)
        found |= {name: curve_of(Result(first.path, entries, first.attributes), name) for name in RATIOS & set(names)}
    for name in names:
        values, doubts = np.swapaxes([on_ladder(each[name], each, first) for each in group], 0, 1)
        errors = np.array([on_ladder(each[f"{name}_error"], each, first)[0] for each in group])
        value, error = (shares @ values, np.sqrt(shares**2 @ errors**2)) if same_model else from_replicates(found[name])
        description = first.entries[f"results/{name}"].description
        entries |= estimate(f"results/{name}", value, np.hypot(error, shares @ doubts), description, ("rung",))
    checks = [
        check._replace(name=f"{each.path.name}: {check.name}")._asdict() for each in group for check in each.checks
    ]
    model = first.attributes["model"]
    if not same_model:
        model = f"{model.partition(' bonds')[0]} bonds, {len(entries['samples/energy'].values):,} samples"
    status = next((result.status for result in group if result.status != "finished"), "finished")
    attributes = first.attributes | {
        "checks": json.dumps(checks),
        "status": status,
        "model": f"{model}, merged from {len(group)} runs",
    }
    return Result(first.path, entries, attributes)


def curve_of(result: Result, name: str) -> np.ndarray:
    """Return the jackknife replicates of a ratio on every rung."""
    if f"replicates/{name}" in result:
        return result[f"replicates/{name}"]
    if "samples/overlap2" not in result:  # Runs merged over time keep no replicates; these two have the right error.
        return result[name] + np.outer([0, -1, 1], result[f"{name}_error"])

    def moment(key: str) -> np.ndarray:
        blocks = np.array_split(result[f"samples/{key}"], min(BLOCKS, len(result[f"samples/{key}"])))
        return replicates(
            np.array([block.sum(axis=0) for block in blocks]), np.array([[len(block)] for block in blocks])
        )

    if name == "overlap_binder":
        return order.overlap_binder(moment("overlap2"), moment("overlap4"))
    return order.correlation_length(moment("overlap2"), moment("wave_power"), side_of(result))
