"""Equilibration against time."""

import numpy as np
from matplotlib import ticker
from matplotlib.figure import Figure

from hpctherm.report.figures.drawing import panels, per_spin, shared_legend
from hpctherm.report.quantities import label_of
from hpctherm.report.runs import is_glassy
from hpctherm.storage.result import Result


def followed(result: Result) -> list[str]:
    """Return the energy, and the size of the job's order parameter or else the user's first observable."""
    slow = ["overlap2"] if is_glassy(result) else []
    slow += ["order_abs", "magnetization_abs", "observable_0"]
    return ["energy", *[name for name in slow if f"course/{name}" in result][:1]]


def equilibration(runs: list[tuple[Result, dict]]) -> Figure:
    """Take runs, each with the style of its curve. A run in equilibrium is level, and lies on zero."""
    names = followed(runs[0][0])
    figure, made = panels(len(names))
    for axes, name in zip(made, names, strict=True):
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
            axes.set(xscale="log", xlabel="sweeps after the warm-up", ylabel=f"change of {label}")
        axes.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 3)))
        axes.xaxis.set_major_formatter(ticker.EngFormatter(sep=""))
        axes.xaxis.set_minor_formatter(ticker.NullFormatter())
        axes.set_title("on the coldest rung, relative to the last half of the run", fontsize="small", color="0.4")
    shared_legend(figure)
    return figure
