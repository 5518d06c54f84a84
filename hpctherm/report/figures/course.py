"""Equilibration against time."""

from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.figure import Figure

from hpctherm.report.figures.drawing import panels, per_spin, shared_legend
from hpctherm.report.quantities import label_of
from hpctherm.report.runs import is_glassy, lengths_differ
from hpctherm.storage.result import Result

MANY_DECADES = 1000  # Sweeps that span a larger factor get one mark in each decade.


def followed(result: Result) -> list[str]:
    """Return the energy, and the size of the job's order parameter or else the user's first observable."""
    slow = ["overlap2"] if is_glassy(result) else []
    slow += ["order_abs", "magnetization_abs", "observable_0"]
    return ["energy", *[name for name in slow if f"course/{name}" in result][:1]]


def sweeps_axis(axes: Any, label: str) -> None:
    axes.set(xscale="log", xlabel=label)
    low, high = axes.get_xlim()
    axes.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 3) if high < MANY_DECADES * low else (1,)))
    axes.xaxis.set_major_formatter(ticker.EngFormatter(sep=""))
    axes.xaxis.set_minor_formatter(ticker.NullFormatter())


def draw_lengths(axes: Any, runs: list[tuple[Result, dict]]) -> None:
    for result, style in runs:
        sweeps, counts = np.unique(result["samples/sweeps"], return_counts=True)
        axes.plot(sweeps, counts, "o-", ms=3, linewidth=1, color=style.get("color"))
    axes.set(yscale="log", ylabel="samples")
    sweeps_axis(axes, "sweeps that a sample was measured")


def equilibration(runs: list[tuple[Result, dict]]) -> Figure:
    """Take runs, each with the style of its curve. A run in equilibrium is level, and lies on zero."""
    names = followed(runs[0][0])
    uneven = [(result, style) for result, style in runs if lengths_differ(result)]
    figure, made = panels(len(names) + bool(uneven))
    for axes, name in zip(made, names, strict=False):
        axes.axhline(0, color="0.7", linewidth=1)
        for index, (result, style) in enumerate(runs):
            if f"course/{name}" not in result:
                continue
            coldest = np.flatnonzero(result.scale == 1)[-1]
            values, errors = result[f"course/{name}"][:, coldest], result[f"course/{name}_error"][:, coldest]
            unit, label = per_spin(result, name)
            if name.endswith(("2", "_abs")) and values[-1] > 0:
                unit, label = values[-1] / 100, f"{label_of(name)}, in %"
            sweeps = result["course/sweeps"] * 1.03**index  # So that the bars of several runs do not hide each other.
            axes.errorbar(sweeps, (values - values[-1]) / unit, errors / unit, fmt="o-", ms=3, linewidth=1, **style)
            axes.set_ylabel(f"change of {label}")
        sweeps_axis(axes, "sweeps after the warm-up" + ", on average" * bool(uneven))
        axes.set_title("coldest rung, relative to the last half", fontsize="small", color="0.4")
    if uneven:
        draw_lengths(made[-1], uneven)
    shared_legend(figure)
    return figure
