"""The figures of a report. They are plain matplotlib figures, made without pyplot."""

import numpy as np

from hpctherm.report import study
from hpctherm.report.figures import course, density, rungs
from hpctherm.report.figures.drawing import Figures
from hpctherm.report.figures.sizes import figures_of_study
from hpctherm.report.quantities import further_estimates
from hpctherm.report.runs import is_glassy
from hpctherm.report.scaling import scaling_of
from hpctherm.storage.result import Result


def figures_of_rungs(result: Result) -> Figures:
    found = rungs.observables(result) if "energy" in result else {}
    if "structure_factor/value" in result:
        found["Structure factor"] = rungs.structure_factor(result)
    if "overlap/q" in result and is_glassy(result):
        found["Overlap distribution"] = rungs.overlap_distribution(result)
    if "course/energy" in result:
        found["Equilibration"] = course.equilibration([(result, {})])
    return found | {"Ladder": rungs.ladder(result)}


def figures_of_bins(result: Result) -> Figures:
    found = {"Density of states": density.density_of_states(result)}
    if len(result["thermodynamics/temperature"]):
        found["Thermodynamics"] = density.thermodynamics(result)
    if further_estimates(result):
        found["Your observables"] = density.averages(result)
    return found | {
        "Convergence": density.convergence(result),
        "Transition matrices": density.transition_matrices(result),
    }


@np.errstate(divide="ignore")  # A rung may be at beta = 0.
def figures_of_run(result: Result) -> Figures:
    if "ln_g" in result:
        return figures_of_bins(result)
    return figures_of_rungs(result) if result.has_rungs else {}


def figures(*results: Result) -> Figures:
    """Return the report's figures by title. Those of each of several runs are prefixed with the file's name."""
    found: Figures = {}
    series = study.size_series(results)
    for number, sizes in enumerate(series, 1):
        suffix = f" {number}" if len(series) > 1 else ""
        found |= {title + suffix: each for title, each in figures_of_study(sizes, scaling_of(sizes)).items()}
    are_named = len({result.path for result in results}) == len(results)  # Runs in memory are not.
    for number, result in enumerate(results, 1):
        prefix = "" if len(results) == 1 else f"{result.path}: " if are_named else f"run {number}: "
        found |= {prefix + title: each for title, each in figures_of_run(result).items()}
    return found
