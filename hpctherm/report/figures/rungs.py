"""The figures of one tempering run."""

import numpy as np
from matplotlib.figure import Figure

from hpctherm.methods.tempering.ladder import DEAD_RATE
from hpctherm.report.figures.drawing import (
    MOST_POINTS,
    band,
    legend_above,
    panels,
    per_spin,
    points,
    shades,
    shared_legend,
    temperature_axis,
)
from hpctherm.report.quantities import THERMAL, further_estimates, order_estimates
from hpctherm.report.runs import reweighted, samples_in
from hpctherm.report.tables import spaced
from hpctherm.storage.result import Result

MOST_FURTHER_PANELS = 9  # A system may have hundreds of observables.
SHORTEST_SERIES = 16  # Points. Fewer give no reweighted curve worth drawing.
SHOWN_RUNGS = 5  # In a figure that has a curve for each.
BRAGG_PEAK = 10  # Free spins have S(k) = 1. A peak above this gets a logarithmic axis,
FAINTEST = 1e-3  # which ends here, since a frozen mode is zero.
STRAIGHT = 1e-6  # A path of wave vectors that turns by less has no corner.


def between_rungs(result: Result) -> tuple[np.ndarray, dict]:
    """Return temperatures between the rungs, and the estimates there, if those are worth their cost."""
    between = 1 / np.geomspace(result.beta[result.beta > 0][0], result.beta[-1], MOST_POINTS)
    has_series = "series/energy" in result and result["series/energy"].shape[-1] >= SHORTEST_SERIES
    is_sparse = len(np.unique(result.beta)) <= MOST_POINTS
    return between, reweighted(result, 1 / between) if has_series and is_sparse and samples_in(result) == 1 else {}


def against_temperature(result: Result, names: list[str], between: np.ndarray, curves: dict) -> Figure:
    figure, made = panels(len(names))
    temperatures = 1 / result.beta
    scales = np.unique(result.scale)
    for axes, name in zip(made, names, strict=True):
        unit, label = per_spin(result, name)
        for index, scale in enumerate(scales):
            rungs = result.scale == scale
            color = f"C{index}"
            value, error = result[name][rungs] / unit, result[f"{name}_error"][rungs] / unit
            shown = f"scale {scale:g}" if len(scales) > 1 else "rungs"
            points(axes, temperatures[rungs], value, error, color=color, label=shown)
            if scale == 1 and name in curves:
                band(axes, between, *np.divide(curves[name], unit), color=color, label="reweighted")
        temperature_axis(axes, temperatures, label)
    if len(scales) > 1 or curves:
        shared_legend(figure)
    return figure


def observables(result: Result) -> dict[str, Figure]:
    """Draw the thermal quantities with the job's order parameter, and the user's own apart from those."""
    further = [name for name in further_estimates(result) if np.isfinite(result[name]).any()]
    groups = {"Observables": THERMAL + order_estimates(result), "Your observables": further[:MOST_FURTHER_PANELS]}
    between = between_rungs(result)
    return {title: against_temperature(result, names, *between) for title, names in groups.items() if names}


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
    legend_above(rates, 3)
    flow.plot([0, len(kept) - 1], [1, 0], color="0.7", linewidth=1, label="free diffusion")
    flow.plot(result["ladder/flow"][result.scale == 1], "o", markersize=3, label="measured")
    flow.set(xlabel="rung, from hot to cold", ylabel="share of replicas from the hot end")
    legend_above(flow)
    if len(result.beta) > MOST_POINTS:
        for line in *moves.lines, *rates.lines, *flow.lines:
            line.set_rasterized(True)
    return figure


def shown_rungs(result: Result) -> list[tuple[int, dict]]:
    """Return a few rungs from hot to cold, each with the style of its curve."""
    rungs = np.flatnonzero(result.scale == 1)
    rungs = rungs[spaced(len(rungs), SHOWN_RUNGS)]
    return [
        (rung, {"color": shade, "label": f"T = {1 / result.beta[rung]:.3g}"})
        for rung, shade in zip(rungs, shades(len(rungs)), strict=True)
    ]


def overlap_distribution(result: Result) -> Figure:
    figure, (axes,) = panels(1)
    for rung, style in shown_rungs(result):
        density = result["overlap/distribution"][rung], result["overlap/distribution_error"][rung]
        band(axes, result["overlap/q"], *density, **style)
    axes.set(xlabel="overlap q", ylabel="P(q)", ylim=(0, None))
    shared_legend(figure)
    return figure


def structure_factor(result: Result) -> Figure:
    figure, (axes,) = panels(1)
    path = result["structure_factor/wave_vector"]
    steps = np.diff(path, axis=0)
    lengths = np.linalg.norm(steps, axis=1)
    along = np.append(0, np.cumsum(lengths))
    values, errors = result["structure_factor/value"], result["structure_factor/value_error"]
    for rung, style in shown_rungs(result):
        points(axes, along, values[rung], errors[rung], fmt="o-", **style)
    directions = steps / np.maximum(lengths, 1e-300)[:, None]
    turns = np.flatnonzero(np.linalg.norm(np.diff(directions, axis=0), axis=1) > STRAIGHT) + 1
    corners = np.unique([0, *turns, len(path) - 1])
    corners = corners[spaced(len(corners), 8)]
    axes.set_xticks(along[corners], [f"({', '.join(f'{part:.3g}' for part in path[at])})" for at in corners])
    axes.grid(axis="x", color="0.9")
    axes.set(xlabel="wave vector k, in units of the reciprocal lattice", ylabel="S(k)")
    if values.max() > BRAGG_PEAK:
        axes.set_yscale("log")
        axes.set_ylim(max(values.min() / 2, FAINTEST), 2 * values.max())
    shared_legend(figure)
    return figure
