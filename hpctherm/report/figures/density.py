"""The figures of a Wang-Landau run."""

import numpy as np
from matplotlib import colors
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure

from hpctherm.analysis import transitions
from hpctherm.report.figures.drawing import band, legend_above, panels, per_spin, temperature_axis
from hpctherm.report.quantities import further_estimates
from hpctherm.report.tables import spaced
from hpctherm.storage.result import Result

MOST_PANELS = 9  # A system may have hundreds of observables.


def density_of_states(result: Result) -> Figure:
    figure, (ln_g, errors) = panels(2)
    ln_g.plot(result.energy, result.ln_g, ".-" if len(result.energy) < 100 else "-", linewidth=1)
    ln_g.set(xlabel="energy", ylabel="ln g")
    for error, label, alpha in (result.ln_g_wang_landau_error, "Wang-Landau", 0.2), (result.ln_g_error, "result", 0.5):
        errors.fill_between(
            result.energy, -error, error, color="C0", alpha=alpha, linewidth=0, label=f"error of {label}"
        )
    difference = result.ln_g_wang_landau - result.ln_g_transition_matrix
    errors.plot(result.energy, difference, color="C1", linewidth=1, label="Wang-Landau less transition matrix")
    errors.set(xlabel="energy", ylabel="difference in ln g")
    legend_above(errors)
    return figure


def thermodynamics(result: Result) -> Figure:
    temperatures = result["thermodynamics/temperature"]
    curves = result.group("thermodynamics")
    names = ["energy", "heat_capacity", "entropy", "magnetization_abs", *further_estimates(result)]
    names = [name for name in names if name in curves][:MOST_PANELS]
    figure, made = panels(len(names))
    for axes, name in zip(made, names, strict=True):
        unit, label = per_spin(result, name)
        band(axes, temperatures, curves[name].values / unit, curves[f"{name}_error"].values / unit)
        temperature_axis(axes, temperatures, label)
    return figure


def averages(result: Result) -> Figure:
    """Draw the user's observables against the energy."""
    names = further_estimates(result)[:MOST_PANELS]
    figure, made = panels(len(names))
    for axes, name in zip(made, names, strict=True):
        band(axes, result.energy, result[name], result[f"{name}_error"])
        axes.set(xlabel="energy", ylabel=per_spin(result, name)[1])
    return figure


def convergence(result: Result) -> Figure:
    low, high = result["windows/energy_min"], result["windows/energy_max"]
    figure, (*first, errors, times) = panels(3 if len(low) > 1 else 2)
    for windows in first:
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
        legend_above(errors)
    errors.set(xlabel="steps", ylabel="RMS error of ln g")
    for name in "climb", "descent":
        if np.isfinite(taken := result.get(f"snapshots/{name}_steps", np.zeros(0))).any():
            times.semilogx(steps, taken, "o-", markersize=3, linewidth=1, label=name)
            legend_above(times)
    times.set(xlabel="steps", ylabel="steps to cross the range", ylim=(0, None))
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
