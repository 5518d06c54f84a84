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
from hpctherm.report.merging import estimates_in
from hpctherm.report.study import Crossing, crossings
from hpctherm.storage.result import Result

# A table shows these estimates first, and then any others that the file holds, but for the supporting ones.
OF_RUNGS = ["energy", "heat_capacity", "magnetization_abs", "susceptibility", "binder", "overlap2", "overlap_binder"]
OF_RUNGS += ["correlation_length", "ln_z"]
OF_BINS = ["energy", "ln_g", "temperature", "magnetization_abs"]
SUPPORTING = {"magnetization", "overlap", "overlap4", "link_overlap", "spin_glass_susceptibility", "wave_power"}
SUPPORTING |= {"beta", "mean_energy", "ln_volume", "ln_g_wang_landau", "ln_g_transition_matrix"}
CROSSINGS = "Crossings of successive sizes (the errors leave out the drift with size)"
REASONS = "Why some estimates are missing, or not absolute"
MOST_LINES = 20  # A longer table of bins or temperatures is thinned, so that it fits a screen.
EXACT = 1e-10  # A relative error below this is only rounding, and is not shown.
IN_JSON = "results", "ladder", "best", "thermodynamics", "summary", "windows", "reasons"
Table = dict[str, list[str]]  # Columns, by their headings.


def with_error(value: float, error: float) -> str:
    """Write 1.2345(67): the error has two digits, in the value's last two."""
    if not (math.isfinite(value) and math.isfinite(error)) or error <= EXACT * abs(value):
        return f"{value:.8g}"
    decimals = 1 - math.floor(math.log10(error))
    if not -4 <= decimals <= 9:
        return f"{value:.6g} +- {error:.1e}"
    return f"{value:.{max(decimals, 0)}f}({round(error * 10 ** max(decimals, 0))})"


def columns(result: Result, group: str, names: list[str], lines: Any = slice(None)) -> Table:
    table = {}
    entries = result.group(group)
    for name in names:
        if name in entries:
            values = np.atleast_1d(entries[name].values)[lines]
            errors = np.atleast_1d(entries[f"{name}_error"].values)[lines] if f"{name}_error" in entries else None
            table[name] = (
                [f"{value:.6g}" for value in values] if errors is None else list(map(with_error, values, errors))
            )
    return table


def spaced(count: int, most: int) -> np.ndarray:
    return np.unique(np.linspace(0, count - 1, min(count, most)).round().astype(int))


def further_estimates(result: Result) -> list[str]:
    """Return the estimates that the report knows nothing of, such as those of a system's own observables."""
    return [name for name in estimates_in(result) if name not in {*OF_RUNGS, *OF_BINS, *SUPPORTING}]


def tables(result: Result) -> dict[str, Table]:
    """Return the tables that a reader wants first, by title."""
    if result.has_rungs:
        return tables_of_rungs(result)
    return tables_of_bins(result) if result.has_windows else {}


def tables_of_rungs(result: Result) -> dict[str, Table]:
    coordinates = ["beta", "scale"] if np.ptp(result["scale"]) > 0 else ["beta"]
    table = columns(result, "results", coordinates + OF_RUNGS + further_estimates(result))
    if "ladder/swap_rate" in result:
        rates = result["ladder/swap_rate"][: np.count_nonzero(result["beta"] < result["beta"][-1])]
        table["swap_rate"] = [f"{rate:.3f}" for rate in rates] + [""] * (len(result["beta"]) - len(rates))
    is_absolute = result.get("ladder/ln_z_absolute", True)
    return {"Rungs" if is_absolute else "Rungs (ln_z is relative to the hottest)": table}


def tables_of_bins(result: Result) -> dict[str, Table]:
    found = {}
    is_absolute = result.get("density/absolute", True)
    if "ln_g" in result:
        lines = spaced(len(result["ln_g"]), MOST_LINES)
        title = f"Density of states ({len(lines)} of {len(result['ln_g']):,} bins)"
        if not is_absolute:
            title += "; g sums to 1"
        found[title] = columns(result, "results", OF_BINS + further_estimates(result), lines)
    if count := len(result.get("thermodynamics/temperature", [])):
        title = "Thermodynamics"
        if not is_absolute:
            title += " (g sums to 1, so ln_z, free_energy and entropy are relative)"
        names = ["temperature", "ln_z", "free_energy", "energy", "entropy", "heat_capacity"]
        found[title] = columns(result, "thermodynamics", names, spaced(count, MOST_LINES))
    names = ["energy_min", "energy_max", "increment", "flat_histograms", "steps", "swap_rate", "fewest_crossings"]
    windows = {"phase": list(result["windows/phase"])} | columns(result, "windows", names)
    return found | {"Windows (from the lowest level or bin centre to the highest)": windows}


def facts(result: Result) -> dict[str, str]:
    progress = result.progress
    done = f"{progress.done:,} of {progress.total:,}" if progress.total else f"{progress.done:,}"
    found = {
        "model": result.attributes["model"],
        "method": f"{result.method}, {result.attributes['kernel']}, seed {result.seed}",
        "status": f"{result.status}; {progress.phase}, {done} {progress.unit}",
    }
    if result.status == "running":
        found["as of"] = f"its last save, {time.ctime(result.location.stat().st_mtime)}"
    if "ln_g" in result and not len(result["thermodynamics/temperature"]):
        found["thermodynamics"] = "none: the range is too narrow, or the bins too wide, for any temperature"
    if "best/energy" in result:
        best = result["best/energy"]
        found["best energy"] = f"{np.mean(best):.12g}, on average over samples" if np.ndim(best) else f"{best:.12g}"
    if "best/objective" in result:
        found["best objective"] = f"{result['best/objective']:.15g}"
    summary = result.group("summary")
    errors = {f"{name}_error" for name in summary}  # They are shown with their values.
    names = [name for name in summary if name not in errors]
    return found | {name.replace("_", " "): column[0] for name, column in columns(result, "summary", names).items()}


def reasons(result: Result) -> dict[str, str]:
    return {name: str(entry.values) for name, entry in result.group("reasons").items()}


def verdict(result: Result) -> str:
    failed = [check.name for check in result.checks if not check.passed]
    if result.status != "finished":
        return "not finished"
    if not (result.has_rungs or result.has_windows):  # A search estimates nothing, so nothing converges.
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


def crossing_table(found: list[Crossing]) -> Table:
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
    """Write a line for each rung, bin or temperature of each file."""
    lines = []
    for result in results:
        entries = result.group(group)
        axes = next((entries[name].axes for name in ("energy", "beta") if name in entries), ())
        table = {name: np.ravel(entry.values).tolist() for name, entry in entries.items() if entry.axes == axes != ()}
        if len(axes) > 1:
            indices = np.indices(entries["energy"].values.shape).reshape(len(axes), -1).tolist()
            table = dict(zip(axes, indices, strict=True)) | table
        # A spreadsheet would run a name such as "=run.h5" as a formula.
        name = str(result.path) if str(result.path)[0] not in "=+-@\t\r" else f"./{result.path}"
        lines += [{"file": name} | dict(zip(table, line, strict=True)) for line in zip(*table.values(), strict=True)]
    if not lines:
        raise InputError(f"these runs have no {group} table")
    with path.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
        writer = csv.DictWriter(file, list({key: None for line in lines for key in line}))
        writer.writeheader()
        writer.writerows(lines)
