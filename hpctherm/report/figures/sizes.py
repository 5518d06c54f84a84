"""The figures of a study: its sizes together, and the scaling fit."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from hpctherm.analysis.jackknife import from_replicates
from hpctherm.report import study
from hpctherm.report.figures.course import equilibration
from hpctherm.report.figures.drawing import (
    Figures,
    legend_above,
    panels,
    per_spin,
    points,
    shades,
    shared_legend,
    temperature_axis,
)
from hpctherm.report.quantities import THERMAL, label_of, order_estimates
from hpctherm.report.runs import LENGTH, binder_of, power_of, side_of
from hpctherm.report.scaling import Scaling
from hpctherm.report.study import Size
from hpctherm.report.tables import letter_of, with_error
from hpctherm.storage.result import Result

Styled = list[tuple[Result, dict]]


def styled(sizes: list[Size]) -> Styled:
    """Give each size its colour and its label, which are the same in every figure."""
    found = []
    for (result, _), shade in zip(sizes, shades(len(sizes)), strict=True):
        label = f"{letter_of(result)} = {side_of(result)}" + ("" if result.passed else ", NOT converged")
        found.append((result, {"color": shade, "label": label}))
    return found


def ratio_label(name: str) -> str:
    return r"$\xi / L$" if name == LENGTH else label_of(name)


def mark_transition(span: Any, fit: Scaling) -> None:
    """`span` draws a band along one axis."""
    if np.isfinite(fit.t_c):
        label = f"fitted $T_c$ = {with_error(fit.t_c, fit.t_c_error)}"
        span(fit.t_c - fit.t_c_error, fit.t_c + fit.t_c_error, color="0.87", zorder=0, label=label)


def ratios(sizes: list[Size], fit: Scaling) -> Figure:
    names = study.ratios_of(sizes)
    figure, made = panels(len(names))
    for axes, name in zip(made, names, strict=True):
        for result, style in styled(sizes):
            if name in result:
                betas, replicates = study.scaled_curve(result, name)
                points(axes, 1 / betas, *from_replicates(replicates), fmt="o-", **style)
        temperature_axis(axes, 1 / sizes[0].result.beta, ratio_label(name))
        mark_transition(axes.axvspan, fit)
    shared_legend(figure)
    return figure


def collapse(sizes: list[Size], fit: Scaling) -> Figure:
    """The points are as measured. What is left between the sizes is the correction to scaling."""
    first, letter = sizes[0].result, letter_of(sizes[0].result)
    labels = {name: ratio_label(name) for name in reversed(fit.ratios)}
    if np.isfinite(fit.eta):
        labels[power_of(first)] = rf"$\chi \, / \, {letter}^{{2 - \eta}}$"
    figure, made = panels(len(labels))
    for axes, (name, label) in zip(made, labels.items(), strict=True):
        for result, style in styled(sizes):
            if name in result:
                betas, replicates = study.scaled_curve(result, name)
                side = side_of(result)
                factor = 1 if name in fit.ratios else result["model/sites"] / side ** (2 - fit.eta)
                x = (1 - betas * fit.t_c) * side ** (1 / fit.nu)
                points(axes, x, *from_replicates(factor * replicates), **style)
        axes.set(xlabel=rf"$(1 - T_c / T) \, {letter}^{{1 / \nu}}$", ylabel=label)
    shared_legend(figure)
    return figure


def drift(sizes: list[Size], fit: Scaling) -> Figure:
    """Draw every pair's crossing, and the fitted limit, against the inverse of their size."""
    figure, (axes,) = panels(1)
    for index, name in enumerate(study.ratios_of(sizes)):
        if found := [each for each in fit.crossings if each.quantity == name]:
            inverse = np.array([np.prod(each.sides) ** -0.5 for each in found]) * 1.01**index
            temperatures, errors = np.array([(each.temperature, each.error) for each in found]).T
            axes.errorbar(inverse, temperatures, errors, fmt="os"[index], ms=4, linewidth=1, label=ratio_label(name))
    mark_transition(axes.axhspan, fit)
    letter = letter_of(sizes[0].result)
    axes.set(xlabel=rf"$1 / \sqrt{{{letter}_1 {letter}_2}}$", ylabel="temperature of the crossing", xlim=(0, None))
    legend_above(axes, 3)
    return figure


def together(sizes: list[Size], fit: Scaling) -> Figure:
    first = sizes[0].result
    names = [name for name in THERMAL + order_estimates(first) if name not in (binder_of(first), LENGTH)]
    figure, made = panels(len(names))
    for axes, name in zip(made, names, strict=True):
        for result, style in styled(sizes):
            if name in result:
                rungs, (unit, label) = result.scale == 1, per_spin(result, name)
                value, error = result[name][rungs] / unit, result[f"{name}_error"][rungs] / unit
                points(axes, 1 / result.beta[rungs], value, error, fmt="o-", **style)
        temperature_axis(axes, 1 / first.beta, label)
        mark_transition(axes.axvspan, fit)
    shared_legend(figure)
    return figure


@np.errstate(divide="ignore")  # A rung may be at beta = 0.
def figures_of_study(sizes: list[Size], fit: Scaling) -> Figures:
    found = {}
    if study.ratios_of(sizes):
        found["Crossings"] = ratios(sizes, fit)
    if np.isfinite(fit.nu):
        found["Collapse"] = collapse(sizes, fit)
    if len(sizes) > 2 and fit.crossings:
        found["Drift of the crossings"] = drift(sizes, fit)
    if timed := [(result, style) for result, style in styled(sizes) if "course/energy" in result]:
        found["Equilibration"] = equilibration(timed)
    return found | {"All sizes": together(sizes, fit)}
