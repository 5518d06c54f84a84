"""The figures of a report. They are plain matplotlib figures, made without pyplot."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib import colormaps, colors
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure

from hpctherm.analysis import transitions
from hpctherm.analysis.jackknife import from_replicates
from hpctherm.analysis.reweighting import reweight
from hpctherm.methods.tempering.ladder import DEAD_RATE
from hpctherm.report import study
from hpctherm.report.merging import side_of
from hpctherm.report.tables import further_estimates, spaced, with_error
from hpctherm.storage.result import Result

LABELS = {
    "energy": "energy",
    "heat_capacity": "heat capacity",
    "magnetization_abs": r"$\langle|M|\rangle$",
    "susceptibility": "susceptibility",
    "binder": "Binder ratio",
    "overlap2": r"$\langle q^2\rangle$",
    "overlap_binder": "overlap Binder ratio",
    "correlation_length": r"correlation length $\xi$",
    "link_overlap": "link overlap",
}
MOST_POINTS = 120  # On one curve. More rungs than this run together, are slow to draw, and need no curve between them.
MOST_FURTHER_PANELS = 7  # A system may have hundreds of observables.
SHORTEST_SERIES = 16  # Points. Fewer give no reweighted curve worth drawing.
WIDE_RANGE = 12  # Temperatures that span a larger factor get a logarithmic axis.
Figures = dict[str, Figure]


def panels(count: int) -> tuple[Figure, list[Any]]:
    across = 2 if count in (1, 2, 4) else 3
    down = -(-count // across)
    height = 3.4 * down + (0.5 if across == 2 else 0)  # Inches.
    figure = Figure(figsize=(11 if count > 1 else 6, height), layout="constrained")
    made = [figure.add_subplot(down, min(across, count), index + 1) for index in range(count)]
    for axes in made:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, made


def temperature_axis(axes: Any, temperatures: np.ndarray, label: str) -> None:
    finite = temperatures[np.isfinite(temperatures)]
    axes.set(xlabel="temperature", ylabel=label, xscale="log" if finite.max() > WIDE_RANGE * finite.min() else "linear")


def band(axes: Any, x: np.ndarray, value: np.ndarray, error: np.ndarray, **style: Any) -> None:
    (line,) = axes.plot(x, value, linewidth=1, **style)
    axes.fill_between(x, value - error, value + error, color=line.get_color(), alpha=0.25, linewidth=0)


def points(axes: Any, x: np.ndarray, value: np.ndarray, error: np.ndarray, fmt: str = "o", **style: Any) -> None:
    if len(x) > MOST_POINTS:
        band(axes, x, value, error, **style)
    else:
        axes.errorbar(x, value, error, fmt=fmt, markersize=3, linewidth=1, **style)


def observables(result: Result) -> Figure:
    names = [name for name in LABELS if name in result]
    names += further_estimates(result)[:MOST_FURTHER_PANELS]
    names = [name for name in names if name == "energy" or np.isfinite(result[name]).any()]
    figure, made = panels(len(names))
    temperatures = 1 / result.beta
    scales = np.unique(result.scale)
    between = np.geomspace(result.beta[result.beta > 0][0], result.beta[-1], MOST_POINTS)
    curves = {}
    has_series = "series/energy" in result and result["series/energy"].shape[-1] >= SHORTEST_SERIES
    if has_series and "samples/energy" not in result and len(result.beta) <= MOST_POINTS * len(scales):
        curves = reweight(result, between)
    for axes, name in zip(made, names, strict=True):
        for index, scale in enumerate(scales):
            rungs = result.scale == scale
            color = f"C{index}"
            value, error = result[name][rungs], result[f"{name}_error"][rungs]
            points(axes, temperatures[rungs], value, error, color=color, label=f"scale {scale:g}")
            if scale == 1 and name in curves:
                band(axes, 1 / between, *curves[name], color=color, label="reweighted")
        temperature_axis(axes, temperatures, LABELS.get(name, name.replace("_", " ")))
    if len(scales) > 1 or curves:
        made[0].legend(frameon=False)
    return figure


def ladder(result: Result) -> Figure:
    figure, (moves, rates, flow) = panels(3)
    history = result["ladder/epoch_beta"]
    kept = np.unique(result.beta)
    for epoch, betas in enumerate([*history, kept], 1):
        moves.plot(1 / betas, np.full(len(betas), epoch), "|", color="C0" if epoch <= len(history) else "C1")
    temperature_axis(moves, 1 / kept, "epoch")
    marks = spaced(len(history) + 1, 8)
    moves.set_yticks(marks + 1, [str(mark + 1) if mark < len(history) else "final" for mark in marks])
    lower, upper = result["ladder/pairs"].T
    along = result.beta[lower] != result.beta[upper]
    middle = 2 / (result.beta[lower] + result.beta[upper])
    if len(history):
        rates.plot(
            2 / (history[0, 1:] + history[0, :-1]),
            result["ladder/epoch_swap_rate"][0],
            ".",
            color="0.7",
            label="first epoch",
        )
    for pairs, label in (along, "beta pairs"), (~along, "scale pairs"):
        if pairs.any():
            rates.plot(middle[pairs], result["ladder/swap_rate"][pairs], "o", markersize=3, label=label)
    rates.axhline(DEAD_RATE, color="C3", linewidth=1, linestyle=":", label="dead")
    temperature_axis(rates, 1 / kept, "swap rate")
    rates.set_ylim(-0.02, 1.02)
    rates.legend(frameon=False)
    flow.plot([0, len(kept) - 1], [1, 0], color="0.7", linewidth=1, label="free diffusion")
    flow.plot(result["ladder/flow"][result.scale == 1], "o", markersize=3, label="measured")
    flow.set(xlabel="rung, from hot to cold", ylabel="share of replicas from the hot end")
    flow.legend(frameon=False)
    if len(result.beta) > MOST_POINTS:
        for line in *moves.lines, *rates.lines, *flow.lines:
            line.set_rasterized(True)
    return figure


def overlap_distribution(result: Result) -> Figure:
    figure, (axes,) = panels(1)
    rungs = np.flatnonzero(result.scale == 1)
    rungs = rungs[spaced(len(rungs), 5)]
    for rung, shade in zip(rungs, colormaps["plasma"](np.linspace(0.85, 0, len(rungs))), strict=True):
        density = result["overlap/distribution"][rung], result["overlap/distribution_error"][rung]
        band(axes, result["overlap/q"], *density, color=shade, label=f"T = {1 / result.beta[rung]:.3g}")
    axes.set(xlabel="overlap q", ylabel="P(q)", ylim=(0, None))
    figure.legend(frameon=False, loc="outside right upper")
    return figure


def density_of_states(result: Result) -> Figure:
    figure, (ln_g, errors, heat) = panels(3)
    ln_g.plot(result.energy, result.ln_g, ".-" if len(result.energy) < 100 else "-", linewidth=1)
    ln_g.set(xlabel="energy", ylabel="ln g")
    for error, label, alpha in (result.ln_g_wang_landau_error, "Wang-Landau", 0.2), (result.ln_g_error, "result", 0.5):
        errors.fill_between(
            result.energy, -error, error, color="C0", alpha=alpha, linewidth=0, label=f"error of {label}"
        )
    difference = result.ln_g_wang_landau - result.ln_g_transition_matrix
    errors.plot(result.energy, difference, color="C1", linewidth=1, label="Wang-Landau less transition matrix")
    errors.set(xlabel="energy", ylabel="difference in ln g")
    errors.legend(frameon=False, fontsize="small")
    temperatures = result["thermodynamics/temperature"]
    if len(temperatures):
        band(heat, temperatures, result["thermodynamics/heat_capacity"], result["thermodynamics/heat_capacity_error"])
        temperature_axis(heat, temperatures, "heat capacity")
    else:
        heat.set_axis_off()
        heat.text(0.5, 0.5, "the range and bins\nsupport no temperature", ha="center", color="0.4")
    return figure


def convergence(result: Result) -> Figure:
    figure, (windows, errors, times) = panels(3)
    low, high = result["windows/energy_min"], result["windows/energy_max"]
    windows.barh(np.arange(len(low)), high - low, 0.6, low)
    windows.set(xlabel="energy", ylabel="window", yticks=spaced(len(low), 8), ylim=(-1, len(low)))
    steps, error = result.get("snapshots/steps", np.zeros(0)), result.get("snapshots/error", np.zeros(0))
    if (known := error > 0).any():
        errors.loglog(steps[known], error[known], "o", markersize=3, label="estimated")
        errors.plot(
            steps[known],
            error[known][-1] * np.sqrt(steps[known][-1] / steps[known]),
            color="0.7",
            label=r"steps$^{-1/2}$",
        )
        errors.legend(frameon=False)
    errors.set(xlabel="steps", ylabel="RMS error of ln g")
    for name in "climb", "descent":
        if np.isfinite(taken := result.get(f"snapshots/{name}_steps", np.zeros(0))).any():
            times.semilogx(steps, taken, "o-", markersize=3, linewidth=1, label=name)
            times.legend(frameon=False)
    times.set(xlabel="steps", ylabel="steps of a replica across the range", ylim=(0, None))
    for axes in errors, times:
        axes.tick_params("x", which="minor", labelbottom=False)
        if len(steps):
            axes.set_xlim(min(steps[np.append(known[:-1], True)][0], steps[-1] / 20) / 2, 1.5 * steps[-1])
    return figure


def transition_matrices(result: Result) -> Figure:
    figure, made = panels(2)
    bins, jumps = result["transitions/bin"], result["transitions/jump"]
    scale = ScalarMappable(colors.LogNorm(1e-4, 1), "viridis")
    reach = np.abs(jumps[np.nanmax(np.nan_to_num(result["transitions/proposed"]), axis=0) > 0]).max(initial=1) + 0.5
    for axes, name in zip(made, ("proposed", "accepted"), strict=True):
        extent = -0.5, len(bins) - 0.5, jumps[0] - 0.5, jumps[-1] + 0.5
        axes.imshow(
            result[f"transitions/{name}"].T,
            scale.cmap,
            scale.norm,
            aspect="auto",
            origin="lower",
            extent=extent,
            interpolation="none",
        )
        axes.set(xlabel="bin, from the lowest", ylabel="jump, in bins", title=name, ylim=(-reach, reach))
        axes.locator_params(integer=True)
    matrix = transitions.unband(bins, result["transitions/accepted"])
    condition, relaxation = transitions.condition_number(matrix), transitions.relaxation_time(matrix)
    made[1].set_title(
        f"accepted: condition number {condition:.3g}, relaxation time {relaxation:.3g} steps", fontsize="medium"
    )
    figure.colorbar(scale, ax=made, label="probability")
    return figure


def crossing_figure(sizes: list[study.Size]) -> Figure:
    names = study.ratios_of(sizes)
    figure, made = panels(len(names))
    found = {each.quantity: each for each in study.crossings_of(sizes)}  # That of the two largest sizes stays.
    for axes, name in zip(made, names, strict=True):
        for result, _ in study.having(sizes, name):
            betas, replicates = study.scaled_curve(result, name)
            label = f"L = {side_of(result)}" if result.passed else f"L = {side_of(result)}, NOT converged"
            points(axes, 1 / betas, *from_replicates(replicates), fmt="o-", label=label)
        if met := found.get(name):
            label = f"crossing of L = {met.sides[0]} and {met.sides[1]}: T = {with_error(met.temperature, met.error)}"
            axes.axvspan(met.temperature - met.error, met.temperature + met.error, color="0.85", zorder=0, label=label)
        temperature_axis(axes, 1 / betas, r"$\xi / L$" if name == "correlation_length" else LABELS[name])
        axes.legend(frameon=False)
    return figure


def figures_of_run(result: Result) -> Figures:
    makers: dict[str, Any] = {}
    if "ln_g" in result:
        makers = {
            "Density of states": density_of_states,
            "Convergence": convergence,
            "Transition matrices": transition_matrices,
        }
    elif result.has_rungs:
        if "energy" in result:
            makers["Observables"] = observables
        makers["Ladder"] = ladder
        if "overlap/q" in result:
            makers["Overlap distribution"] = overlap_distribution
    with np.errstate(divide="ignore"):  # A rung may be at beta = 0.
        return {title: make(result) for title, make in makers.items()}


def figures_of_study(results: Iterable[Result]) -> Figures:
    series = [sizes for sizes in study.size_series(results) if study.ratios_of(sizes)]
    with np.errstate(divide="ignore"):
        return {
            f"Crossings {number}" if len(series) > 1 else "Crossings": crossing_figure(sizes)
            for number, sizes in enumerate(series, 1)
        }


def figures(*results: Result) -> Figures:
    """Return the report's figures by title. Those of several runs are prefixed with the file's name."""
    found = figures_of_study(results)
    for result in results:
        prefix = f"{result.path}: " if len(results) > 1 else ""
        found |= {prefix + title: each for title, each in figures_of_run(result).items()}
    return found
