"""A study of several sizes, and where their curves cross."""

import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from hpctherm.report import merging
from hpctherm.report.merging import curve_of, grouped, is_disordered, model_without, samples_in, side_of
from hpctherm.storage.result import Result


class Crossing(NamedTuple):
    quantity: str
    sides: tuple[int, int]
    temperature: float
    error: float
    passed: bool  # Whether all the runs behind it have finished, and passed their checks.
    remarks: tuple[str, ...]  # Which have not, and which runs of these sizes could not be used.


class Size(NamedTuple):
    result: Result  # The runs of one side, pooled.
    remarks: list[str]


def size_series(results: Iterable[Result]) -> list[list[Size]]:
    """Return each set of two or more sizes of one lattice model, from small to large."""
    lattices = [each for each in results if merging.has_estimates(each) and each.job["model"]["kind"] == "lattice"]
    series = []
    for group in grouped(lattices, lambda result: (model_without(result, "shape"), len(result.job["model"]["shape"]))):
        sides = grouped(sorted(group, key=side_of), side_of)
        if len(sides) > 1:
            series.append([pool_side(runs) for runs in sides])
    return series


def pool_side(runs: list[Result]) -> Size:
    """Pool the largest set of runs that can be pooled, and name the others."""

    def amount(group: list[Result]) -> tuple[int, int]:
        return sum(map(samples_in, group)), sum(each.progress.done for each in group)

    alike = max(grouped(runs, merging.traits), key=amount)
    first = max(alike, key=lambda run: amount([run]))
    used = [first]
    remarks = []
    for run in runs:
        if run is first:
            continue
        if differences := merging.differences(first, run):
            remarks.append(f"{run.path} is left out: it differs from {first.path} in {', '.join(differences)}")
        elif overlap := merging.overlap_in([*used, run]):
            remarks.append(f"{run.path} is left out: of it and {', '.join(str(each.path) for each in used)}, {overlap}")
        else:
            used.append(run)
    for run in used:
        if not run.passed:
            remarks.append(f"{run.path} {'failed its checks' if run.status == 'finished' else 'is not finished'}")
    return Size(merging.pooled(used), remarks)


def ratios_of(sizes: list[Size]) -> list[str]:
    """Return the ratios that at least two of the sizes have estimates of."""
    names = ["overlap_binder" if is_disordered(sizes[0].result) else "binder", "correlation_length"]
    return [name for name in names if len(having(sizes, name)) > 1]


def having(sizes: list[Size], name: str) -> list[Size]:
    return [size for size in sizes if name in size.result and len(scaled_curve(size.result, name)[0]) > 1]


def scaled_curve(result: Result, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the betas at scale 1 that have an estimate, and replicates of what is the same for all sizes at T_c."""
    curve = curve_of(result, name)
    if name == "correlation_length":
        curve = curve / side_of(result)
    rungs = (result.scale == 1) & np.isfinite(curve).all(axis=0)
    return result.beta[rungs], curve[:, rungs]


def crossings(results: Iterable[Result]) -> list[Crossing]:
    """Return the crossings of successive sizes. Errors are statistical: the drift with size is not in them."""
    return [each for sizes in size_series(results) for each in crossings_of(sizes)]


def crossings_of(sizes: list[Size]) -> list[Crossing]:
    from hpctherm.analysis.crossings import Curve, crossing

    found = []
    for name in ratios_of(sizes):
        for small, large in itertools.pairwise(having(sizes, name)):
            if met := crossing(Curve(*scaled_curve(small.result, name)), Curve(*scaled_curve(large.result, name))):
                beta, error = met
                sides = side_of(small.result), side_of(large.result)
                passed = small.result.passed and large.result.passed
                found.append(Crossing(name, sides, 1 / beta, error / beta**2, passed, (*small.remarks, *large.remarks)))
    return found
