"""What all figures are drawn with."""

import math
from typing import Any

import numpy as np
from matplotlib import colormaps, ticker
from matplotlib.figure import Figure

from hpctherm.report.quantities import EXTENSIVE, label_of, spins_in
from hpctherm.storage.result import Result

MOST_POINTS = 120  # On one curve. More rungs than this run together, are slow to draw, and need no curve between them.
WIDE_RANGE = 12  # Temperatures that span a larger factor get a logarithmic axis.
Figures = dict[str, Figure]


def panels(count: int) -> tuple[Figure, list[Any]]:
    across = count if count <= 3 else 2 if count == 4 else 3
    down = -(-count // across)
    height = 3.1 * down + (0.9 if across < 3 else 0.5)  # Inches.
    figure = Figure(figsize=(11 if count > 1 else 7, height), layout="constrained")
    made = [figure.add_subplot(down, across, index + 1) for index in range(count)]
    for axes in made:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, made


def legend_above(axes: Any, columns: int = 2) -> None:
    """A legend goes outside the axes, where it can cover no data."""
    axes.legend(
        loc="lower left", bbox_to_anchor=(0, 1.02), ncols=columns, frameon=False, fontsize="small", borderaxespad=0
    )


def shared_legend(figure: Figure) -> None:
    """Give all panels one legend, above them."""
    handles: dict[str, Any] = {}
    for axes in figure.axes:
        handles |= {label: handle for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    if handles:
        width = sum(0.7 + 0.07 * len(label) for label in handles)  # Inches, for each handle and each letter.
        lines = math.ceil(width / figure.get_figwidth())
        columns = math.ceil(len(handles) / lines)
        figure.legend(list(handles.values()), list(handles), loc="outside upper center", ncols=columns, frameon=False)


def shades(count: int) -> list[Any]:
    """Return colours in an order, from light to dark."""
    return list(colormaps["plasma"](np.linspace(0.82, 0, count)))


def per_spin(result: Result, name: str) -> tuple[float, str]:
    """Return what a quantity is divided by when it is drawn, and its label then."""
    spins = spins_in(result)
    return (spins, f"{label_of(name)} per spin") if spins and name in EXTENSIVE else (1, label_of(name))


def temperature_axis(axes: Any, temperatures: np.ndarray, label: str) -> None:
    finite = temperatures[np.isfinite(temperatures)]
    axes.set(xlabel="temperature", ylabel=label)
    if finite.max() > WIDE_RANGE * finite.min():
        axes.set_xscale("log")
        if finite.max() < WIDE_RANGE**2 * finite.min():
            axes.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter(ticker.FormatStrFormatter("%g"))


def band(axes: Any, x: np.ndarray, value: np.ndarray, error: np.ndarray, **style: Any) -> None:
    (line,) = axes.plot(x, value, linewidth=1, **style)
    axes.fill_between(x, value - error, value + error, color=line.get_color(), alpha=0.25, linewidth=0)


def points(axes: Any, x: np.ndarray, value: np.ndarray, error: np.ndarray, fmt: str = "o", **style: Any) -> None:
    if len(x) > MOST_POINTS:
        band(axes, x, value, error, **style)
    else:
        axes.errorbar(x, value, error, fmt=fmt, markersize=3, linewidth=1, **style)
