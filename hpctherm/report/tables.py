"""Results as text, JSON and CSV."""

import csv
import json
import math
import time
from pathlib import Path
from typing import Any

import numpy as np
from tabulate import tabulate

from hpctherm.errors import InputError
from hpctherm.report.study import Crossing, crossings
from hpctherm.storage.result import Result

SHOWN = "energy", "heat_capacity", "magnetization_abs", "susceptibility", "binder", "overlap2", "overlap_binder"
CROSSINGS = "Crossings of successive sizes (the errors leave out the drift with size)"
REASONS = "Why some estimates are missing, or not absolute"
MOST_ROWS = 40
IN_JSON = "results", "ladder", "best", "thermodynamics", "summary", "windows", "reasons"


def with_error(value: float, error: float) -> str:
    """Write 1.2345(67): the error has two digits, in the value's last two places."""
    if not (math.isfinite(value) and math.isfinite(error)) or error <= 1e-10 * abs(value):
        return f"{value:.8g}"
    places = 1 - math.floor(math.log10(error))
    if not -4 <= places <= 9:
        return f"{value:.6g} +- {error:.1e}"
    return f"{value:.{max(places, 0)}f}({round(error * 10 ** max(places, 0))})"


def columns(result: Result, group: str, names: list[str], rows: Any = slice(None)) -> dict[str, list[str]]:
    table, entries = {}, result.group(group)
    for name in names:
        if name in entries:
            values = np.atleast_1d(entries[name].values)[rows]
            errors = np.atleast_1d(entries[f"{name}_error"].values)[rows] if f"{name}_error" in entries else None
            table[name] = (
                [f"{value:.6g}" for value in values] if errors is None else list(map(with_error, values, errors))
            )
    return table


def spaced(count: int, most: int) -> np.ndarray:
    return np.unique(np.linspace(0, count - 1, min(count, most)).round().astype(int))


def tables(result: Result) -> dict[str, dict[str, list[str]]]:
    """Return the tables that a reader wants first, by title."""
    if result.method == "tempering":
        names = ["beta", *["scale"] * (np.ptp(result["scale"]) > 0).item(), *SHOWN, "correlation_length", "ln_z"]
        names += [name for name in result.group("results") if name.startswith("observable") and "error" not in name]
        table = columns(result, "results", names)
        if "ladder/swap_rate" in result:
            rates = result["ladder/swap_rate"][: np.count_nonzero(result["beta"] < result["beta"][-1])]
            table["swap_rate"] = [f"{rate:.3f}" for rate in rates] + [""] * (len(result["beta"]) - len(rates))
        relative = not result.get("ladder/ln_z_absolute", True)
        return {"Rungs" + " (ln_z is relative to the hottest)" * relative: table}
    found: dict[str, dict[str, list[str]]] = {}
    if result.method != "wang_landau":
        return found
    relative = not result.get("density/absolute", True)
    if "ln_g" in result:
        rows = spaced(len(result["ln_g"]), MOST_ROWS // 2)
        names = ["energy", "ln_g", "temperature", "magnetization_abs"]
        names += [name for name in result.group("results") if name.startswith("observable") and "error" not in name]
        found[f"Density of states ({len(rows)} of {len(result['ln_g']):,} bins)" + "; g sums to 1" * relative] = (
            columns(result, "results", names, rows)
        )
    if len(result.get("thermodynamics/temperature", [])):
        rows = spaced(len(result["thermodynamics/temperature"]), MOST_ROWS // 2)
        names = ["temperature", "ln_z", "free_energy", "energy", "entropy", "heat_capacity"]
        found["Thermodynamics" + " (g sums to 1, so ln_z, free_energy and entropy are relative)" * relative] = columns(
            result, "thermodynamics", names, rows
        )
    names = ["energy_min", "energy_max", "increment", "flat_histograms", "steps", "swap_rate", "fewest_crossings"]
    found["Windows (from the lowest level or bin centre to the highest)"] = {
        "phase": list(result["windows/phase"])
    } | columns(result, "windows", names)
    return found


def facts(result: Result) -> dict[str, str]:
    progress = result.progress
    found = {
        "model": result.attributes["model"],
        "method": f"{result.method}, {result.attributes['kernel']}, seed {result.seed}",
        "status": f"{result.status}; {progress.phase}, {progress.done:,}"
        + (f" of {progress.total:,}" if progress.total else "")
        + f" {progress.unit}",
    }
    if result.status == "running":
        found["as of"] = f"its last save, {time.ctime(result.location.stat().st_mtime)}"
    if "ln_g" in result and not len(result["thermodynamics/temperature"]):
        found["thermodynamics"] = "none: the range is too narrow, or the bins too wide, for any temperature"
    if "best/energy" in result:
        best = result["best/energy"]
        found["best energy"] = f"{np.mean(best):.12g}" + ", on average over samples" * (np.ndim(best) > 0)
    if "best/objective" in result:
        found["best objective"] = f"{result['best/objective']:.15g}"
    names = [name for name in result.group("summary") if name.removesuffix("_error") == name or name == "rms_error"]
    return found | {name.replace("_", " "): cells[0] for name, cells in columns(result, "summary", names).items()}


def reasons(result: Result) -> dict[str, str]:
    return {name: str(entry.values) for name, entry in result.group("reasons").items()}


def verdict(result: Result) -> str:
    failed = [check.name for check in result.checks if not check.passed]
    if result.status != "finished":
        return "not finished"
    if result.method == "search":
        return "the target was missed" if failed else "finished"
    return f"NOT converged: {', '.join(failed)} failed" if failed else "converged: all checks passed"


def as_text(result: Result) -> str:
    head = tabulate(facts(result).items(), tablefmt="plain", disable_numparse=True)
    checks = [("ok" if check.passed else "FAILED", check.name, check.message) for check in result.checks]
    parts = [f"{result.path}: {verdict(result)}", head, tabulate(checks, tablefmt="plain")]
    for title, table in tables(result).items():
        parts.append(f"{title}\n{tabulate(table, 'keys', disable_numparse=True, stralign='right')}")
    if found := reasons(result):
        parts.append(f"{REASONS}\n{tabulate(found.items(), tablefmt='plain', disable_numparse=True)}")
    return "\n\n".join(filter(None, parts))


def crossing_table(found: list[Crossing]) -> dict[str, list[str]]:
    return {
        "quantity": [each.quantity for each in found],
        "sides": ["{} and {}".format(*each.sides) for each in found],
        "T_c": [with_error(each.temperature, each.error) for each in found],
        "beta_c": [with_error(1 / each.temperature, each.error / each.temperature**2) for each in found],
        "checks": ["passed" if each.passed else "NOT passed" for each in found],
    }


def crossing_remarks(found: list[Crossing]) -> list[str]:
    return list(dict.fromkeys(remark for each in found for remark in each.remarks))


def all_as_text(results: list[Result]) -> str:
    parts = [as_text(result) for result in results]
    if found := crossings(results):
        table = tabulate(crossing_table(found), "keys", disable_numparse=True)
        parts.append("\n".join([CROSSINGS, table, *crossing_remarks(found)]))
    return "\n\n\n".join(parts)


def plain(values: Any) -> Any:
    """JSON has no NaN, so what could not be estimated is null."""
    array = np.asarray(values)
    return np.where(np.isfinite(array), array, None).tolist() if array.dtype.kind == "f" else array.tolist()  # type: ignore[call-overload]


def as_object(result: Result) -> dict[str, Any]:
    head = {"file": str(result.path), "status": result.status, "passed": result.passed, "method": result.method}
    head |= {"seed": result.seed, "job": result.job, "progress": result.progress._asdict()}
    head |= {"checks": [check._asdict() for check in result.checks]}
    groups = {group: {name: plain(entry.values) for name, entry in result.group(group).items()} for group in IN_JSON}
    return head | {group: values for group, values in groups.items() if values}


def as_json(results: list[Result]) -> str:
    if len(results) == 1:
        return json.dumps(as_object(results[0]), allow_nan=False)
    found = [each._asdict() for each in crossings(results)]
    return json.dumps({"runs": [as_object(result) for result in results], "crossings": found}, allow_nan=False)


def write_csv(results: list[Result], path: Path, group: str = "results") -> None:
    """Write a row for each rung, bin or temperature of each file."""
    rows = []
    for result in results:
        entries = result.group(group)
        axes = next((entries[name].axes for name in ("energy", "beta") if name in entries), ())
        table = {name: np.ravel(entry.values).tolist() for name, entry in entries.items() if entry.axes == axes != ()}
        if len(axes) > 1:
            table = (
                dict(zip(axes, np.indices(entries["energy"].values.shape).reshape(len(axes), -1).tolist(), strict=True))
                | table
            )
        # A spreadsheet would run a name such as "=run.h5" as a formula.
        name = str(result.path) if str(result.path)[0] not in "=+-@\t\r" else f"./{result.path}"
        rows += [{"file": name} | dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
    if not rows:
        raise InputError(f"these runs have no {group} table")
    with path.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
        writer = csv.DictWriter(file, list({key: None for row in rows for key in row}))
        writer.writeheader()
        writer.writerows(rows)
