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
from hpctherm.job.methods import MAX_SWEEPS
from hpctherm.report import study
from hpctherm.report.quantities import EXTENSIVE, OF_BINS, THERMAL, further_estimates, order_estimates, spins_in
from hpctherm.report.runs import LENGTH, is_on_lattice, lengths_differ, samples_in, side_of
from hpctherm.report.scaling import NO_STUDY, WANTED, Scaling, scaling_of, undetermined
from hpctherm.report.study import Crossing, Size
from hpctherm.storage.result import Result

CROSSINGS = "Crossings of every pair of sizes (these errors leave out the drift with size)"
REASONS = "Why some estimates are missing, or not absolute"
MOST_LINES = 20  # A longer table of bins or temperatures is thinned, so that it fits a screen.
EXACT = 1e-10  # A relative error below this is only rounding, and is not shown.
IN_JSON = "results", "ladder", "best", "thermodynamics", "summary", "windows", "reasons", "structure_factor"
Table = dict[str, list[str]]  # Columns, by their headings.


def with_error(value: float, error: float) -> str:
    """Write 1.2345(67): the error has two digits, in the value's last two."""
    if not (math.isfinite(value) and math.isfinite(error)) or error <= EXACT * abs(value):
        return f"{value:.8g}"
    decimals = 1 - math.floor(math.log10(error))
    if not -4 <= decimals <= 9:
        return f"{value:.6g} +- {error:.1e}"
    return f"{value:.{max(decimals, 0)}f}({round(error * 10 ** max(decimals, 0))})"


def columns(result: Result, group: str, names: list[str], lines: Any = slice(None), per_spin: bool = False) -> Table:
    """With `per_spin`, each total over the spins is followed by its share."""
    table = {}
    entries, spins = result.group(group), spins_in(result)

    def column(name: str, unit: float) -> list[str]:
        values = np.atleast_1d(entries[name].values)[lines] / unit
        if "energy" in name and "ln_g" in result:  # A level at zero is a sum of steps, and has their rounding.
            values[np.abs(values) < EXACT * np.abs(result.energy).max() / unit] = 0
        if f"{name}_error" not in entries:
            return [f"{value:.6g}" for value in values]
        return list(map(with_error, values, np.atleast_1d(entries[f"{name}_error"].values)[lines] / unit))

    for name in names:
        if name in entries:
            table[name] = column(name, 1)
            if per_spin and spins and name in EXTENSIVE:
                table[f"{name}/N"] = column(name, spins)
    return table


def spaced(count: int, most: int) -> np.ndarray:
    return np.unique(np.linspace(0, count - 1, min(count, most)).round().astype(int))


def tables(result: Result) -> dict[str, Table]:
    """Return the tables that a reader wants first, by title."""
    if result.has_rungs:
        return tables_of_rungs(result)
    return tables_of_bins(result) if result.has_windows else {}


def gave_temperatures(result: Result) -> bool:
    return not {"t_min", "t_max", "temperatures"}.isdisjoint(result.job.get("tempering", {}))


@np.errstate(divide="ignore")
def rung_columns(result: Result, names: list[str]) -> Table:
    """Lead with each rung's temperature or beta, as the job gave it."""
    if gave_temperatures(result):
        table = {"T": [f"{temperature:.6g}" for temperature in 1 / result.beta]}
    else:
        table = columns(result, "results", ["beta"])
    scale = ["scale"] if np.ptp(result["scale"]) > 0 else []
    return table | columns(result, "results", scale + names, per_spin=True)


def tables_of_rungs(result: Result) -> dict[str, Table]:
    table = rung_columns(result, [*THERMAL, "ln_z"])
    if "ladder/swap_rate" in result:
        rates = result["ladder/swap_rate"][: np.count_nonzero(result["beta"] < result["beta"][-1])]
        table["swap_rate"] = [f"{rate:.3f}" for rate in rates] + [""] * (len(result["beta"]) - len(rates))
    is_absolute = result.get("ladder/ln_z_absolute", True)
    found = {"Rungs" if is_absolute else "Rungs (ln_z is relative to the hottest)": table}
    if names := order_estimates(result):
        found[f"Order ({result['order/kind']})"] = rung_columns(result, names)
    if names := further_estimates(result):
        found["Your observables"] = rung_columns(result, names)
    return found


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
        names += further_estimates(result)
        found[title] = columns(result, "thermodynamics", names, spaced(count, MOST_LINES), per_spin=True)
    names = ["energy_min", "energy_max", "increment", "flat_histograms", "steps", "swap_rate", "fewest_crossings"]
    windows = {"phase": list(result["windows/phase"])} | columns(result, "windows", names)
    return found | {"Windows (from the lowest level or bin centre to the highest)": windows}


def best_energy(result: Result) -> str:
    best, spins = np.atleast_1d(result["best/energy"]), spins_in(result)
    if len(best) == 1:
        return f"{best[0]:.12g}" + (f", or {best[0] / spins:.8g} per spin" if spins else "")
    mean, error = best.mean(), best.std(ddof=1) / math.sqrt(len(best))
    share = f", or {with_error(mean / spins, error / spins)} per spin" if spins else ""
    return f"{with_error(mean, error)}{share}, on average over samples"


def lengths(result: Result) -> str:
    """Say how long the samples were measured, where each ran as long as it needed."""
    sweeps, ceiling = result["samples/sweeps"], result.job["tempering"].get("max_sweeps") or MAX_SWEEPS
    text = f"least {sweeps.min():,}, median {np.median(sweeps):,.0f}, most {sweeps.max():,}"
    return f"{text}; {np.count_nonzero(sweeps >= ceiling):,} at the ceiling"


def has_own_lengths(result: Result) -> bool:
    is_automatic = result.job.get("tempering", {}).get("sweeps") == "auto"
    return lengths_differ(result) or (is_automatic and "samples/sweeps" in result and samples_in(result) > 1)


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
    if has_own_lengths(result):
        found["sweeps of a sample"] = lengths(result)
    if "best/energy" in result:
        found["best energy"] = best_energy(result)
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


def letter_of(result: Result) -> str:
    return "L" if is_on_lattice(result) else "N"


def study_title(sizes: list[Size]) -> str:
    first = sizes[0].result
    sides = ", ".join(str(side_of(size.result)) for size in sizes)
    return f"Finite-size scaling of the {first['order/kind']} order, from {letter_of(first)} = {sides}".replace(
        "overlap order", "overlap"
    )


def study_model(sizes: list[Size]) -> str:
    return f"The largest size has {sizes[-1].result.attributes['model']}."


def scaling_table(fit: Scaling) -> Table:
    """Show what was determined, and where each error comes from. It is empty if nothing was."""
    names = [name for name in WANTED if name in fit.error_parts]
    table = {
        "": [name.replace("t_c", "T_c") for name in names],
        "value": [with_error(fit[name], fit[f"{name}_error"]) for name in names],
    }
    for part in "noise", "drift", "smoothing":
        table[f"error from {part}"] = [f"{fit.error_parts[name][part]:.2g}" for name in names]
    return table if names else {}


def scaling_notes(sizes: list[Size], fit: Scaling) -> list[str]:
    """Return what a reader must know beside the fitted values."""
    notes = []
    if fit.ratios:
        levels = ", ".join(f"{name}{'/L' * (name == LENGTH)} = {level:.3f}" for name, level in fit.ratios.items())
        notes.append(
            f"beta_c = {with_error(1 / fit.t_c, fit.t_c_error / fit.t_c**2)}. There, large sizes have {levels}"
        )
        if not is_on_lattice(sizes[0].result):
            notes.append("The size is the number of sites: slopes grow as N^(1 / nu), and chi as N^(2 - eta)")
    for why in dict.fromkeys(fit.reasons.values()):
        names = ", ".join(name.replace("t_c", "T_c") for name in WANTED if fit.reasons.get(name) == why)
        notes.append(f"No {names}: {why}")
    return [f"{note}." for note in notes + fit.remarks]


def crossing_table(fit: Scaling) -> Table:
    """Show a line for each pair of sizes, and a column for each ratio."""

    def cell(met: Crossing | None) -> str:
        if met is None:
            return ""
        return "do not cross" if math.isnan(met.temperature) else with_error(met.temperature, met.error)

    found = {(each.sides, each.quantity): each for each in fit.crossings + fit.not_crossing}
    pairs, names = (sorted(set(each)) for each in zip(*found, strict=True)) if found else ([], [])
    passed = {each.sides: each.passed for each in found.values()}
    table = {"sizes": ["{} and {}".format(*pair) for pair in pairs]}
    table |= {f"T, by {name}": [cell(found.get((pair, name))) for pair in pairs] for name in names}
    return table | {"checks": ["passed" if passed[pair] else "NOT passed" for pair in pairs]} if found else {}


def length_table(sizes: list[Size]) -> Table:
    runs = [result for result, _ in sizes if has_own_lengths(result)]
    return {"size": [str(side_of(run)) for run in runs], "sweeps of a sample": list(map(lengths, runs))} if runs else {}


def study_as_text(sizes: list[Size]) -> str:
    fit = scaling_of(sizes)
    parts = [study_title(sizes) + ("" if fit.passed else ": NOT all runs converged")]
    if table := scaling_table(fit):
        parts.append(tabulate(table, "keys", disable_numparse=True))
    parts += scaling_notes(sizes, fit)
    if table := crossing_table(fit):
        parts += ["", CROSSINGS, tabulate(table, "keys", disable_numparse=True)]
    return "\n".join(parts)


def all_as_text(results: list[Result]) -> str:
    """A study comes last, since that is the end of the text which a terminal leaves in view."""
    return "\n\n\n".join([*map(as_text, results), *map(study_as_text, study.size_series(results))])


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


def scaling_object(fit: Scaling) -> dict[str, Any]:
    return dict(fit) | {
        **{key: plain(fit[key]) for name in WANTED for key in (name, f"{name}_error")},
        "crossings": [each._asdict() for each in fit.crossings],
        "not_crossing": [{"quantity": each.quantity, "sides": each.sides} for each in fit.not_crossing],
    }


def as_json(results: list[Result]) -> str:
    if len(results) == 1:
        return json.dumps(as_object(results[0]), allow_nan=False)
    series = study.size_series(results)
    fits = [scaling_object(scaling_of(sizes)) for sizes in series]
    why = f"these runs hold {len(fits)} studies, whose fits are in 'studies'" if fits else NO_STUDY
    found = {
        "runs": [as_object(result) for result in results],
        "crossings": [each._asdict() for each in study.crossings(results)],
        "scaling": fits[0] if len(fits) == 1 else scaling_object(undetermined(why)),
    }
    if len(fits) > 1:
        files = [{"files": [str(size.result.path) for size in sizes]} for sizes in series]
        found["studies"] = [named | fit for named, fit in zip(files, fits, strict=True)]
    return json.dumps(found, allow_nan=False)


def write_csv(results: list[Result], path: Path, group: str = "results") -> None:
    """Write a line for each rung, bin or temperature of each file."""
    lines = []
    for result in results:
        entries = result.group(group)
        axes = next((entries[name].axes for name in ("energy", "beta") if name in entries), ())
        table = {name: np.ravel(entry.values).tolist() for name, entry in entries.items() if entry.axes == axes != ()}
        if "beta" in table and gave_temperatures(result):
            table["temperature"] = [1 / beta if beta else math.inf for beta in table["beta"]]
        if len(axes) > 1:
            indices = np.indices(entries["energy"].values.shape).reshape(len(axes), -1).tolist()
            table = dict(zip(axes, indices, strict=True)) | table
            table |= {name: each.values[indices[0]].tolist() for name, each in entries.items() if each.axes == axes[:1]}
        # A spreadsheet would run a name such as "=run.h5" as a formula.
        name = str(result.path) if str(result.path)[0] not in "=+-@\t\r" else f"./{result.path}"
        lines += [{"file": name} | dict(zip(table, line, strict=True)) for line in zip(*table.values(), strict=True)]
    if not lines:
        raise InputError(f"these runs have no {group} table")
    with path.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
        writer = csv.DictWriter(file, list({key: None for line in lines for key in line}))
        writer.writeheader()
        writer.writerows(lines)
