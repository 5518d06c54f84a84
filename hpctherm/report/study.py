"""A study of several sizes, and where their curves cross."""

import itertools
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from hpctherm.analysis.crossings import Curve, crossing, swap_places
from hpctherm.report import merging
from hpctherm.report.merging import grouped
from hpctherm.report.pinning import is_pinned, with_moment_ratio
from hpctherm.report.runs import (
    LENGTH,
    MOMENT_RATIO,
    binder_of,
    has_order,
    model_without,
    samples_in,
    side_of,
    widened_curve_of,
)
from hpctherm.storage.result import Result


class Crossing(NamedTuple):
    quantity: str
    sides: tuple[int, int]
    temperature: float  # NaN if these sizes do not cross.
    error: float
    passed: bool  # Whether all the runs behind it have finished, and passed their checks.
    remarks: tuple[str, ...]  # Which have not, and which runs of these sizes could not be used.


class Size(NamedTuple):
    result: Result  # The runs of one side, pooled.
    remarks: list[str]


def apart_from_size(result: Result) -> Any:
    """Return what all sizes of a study share. A user's weights are not in it, since each size has its own."""
    wave_vector = np.asarray(result.get("order/wave_vector")).tolist()
    model = model_without(result, "shape", "sites", "path")
    return model, int(result["model/dimension"]), str(result["order/kind"]), wave_vector


def size_series(results: Iterable[Result]) -> list[list[Size]]:
    """Return each set of two or more sizes of one model, from small to large."""
    series = []
    for group in grouped(filter(has_order, results), apart_from_size):
        sides = grouped(sorted(group, key=side_of), side_of)
        if len(sides) > 1:
            series.append([pool_side(runs) for runs in sides])
    return series


def as_one_series(results: list[Result]) -> list[list[Size]]:
    """Return runs as one study although their models differ, if no two have the same size.

    A model may need its own parameters at each size, as couplings of 1 / N do.
    """
    runs = sorted(filter(has_order, results), key=side_of)
    kinds = {(str(run["order/kind"]), int(run["model/dimension"])) for run in runs}
    if len(kinds) != 1 or not 1 < len(runs) == len(set(map(side_of, runs))):
        return []
    sizes = [pool_side([run]) for run in runs]
    sizes[0].remarks.append("the models differ in more than their sizes, and were taken for one study as given")
    return [sizes]


def pool_side(runs: list[Result]) -> Size:
    """Pool the largest set of runs that can be pooled, and name the others."""

    def amount(group: list[Result]) -> tuple[int, int]:
        return sum(map(samples_in, group)), sum(each.progress.measured for each in group)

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
    return Size(with_moment_ratio(merging.pooled(used)), remarks)


def ratios_of(sizes: list[Size]) -> list[str]:
    """Return the ratios that at least two of the sizes have estimates of."""
    first = sizes[0].result
    names = [MOMENT_RATIO] if is_pinned(first) else [binder_of(first), LENGTH]
    return [name for name in names if len(having(sizes, name)) > 1]


def having(sizes: list[Size], name: str) -> list[Size]:
    return [size for size in sizes if name in size.result and len(scaled_curve(size.result, name).betas) > 1]


def unit_of(result: Result, name: str) -> int:
    """Return what an estimate is divided by, to be compared between sizes."""
    return side_of(result) if name == LENGTH else 1


def scaled_curve(result: Result, name: str) -> Curve:
    """Return an estimate in its unit, on the rungs at scale 1 that have it."""
    curve = widened_curve_of(result, name) / unit_of(result, name)
    rungs = (result.scale == 1) & np.isfinite(curve).all(axis=0)
    return Curve(result.beta[rungs], curve[:, rungs])


def crossings(results: Iterable[Result]) -> list[Crossing]:
    """Return the crossings of successive sizes. Errors are statistical: `scaling` allows for the drift with size."""
    found = [
        meeting(name, *pair)
        for sizes in size_series(results)
        for name in ratios_of(sizes)
        for pair in itertools.pairwise(having(sizes, name))
    ]
    return [each for each in found if np.isfinite(each.temperature)]


def all_meetings(sizes: list[Size]) -> list[Crossing]:
    """Compare every pair of sizes, in each ratio."""
    return [
        meeting(name, *pair) for name in ratios_of(sizes) for pair in itertools.combinations(having(sizes, name), 2)
    ]


def meeting(name: str, small: Size, large: Size) -> Crossing:
    beta, error = crossing(scaled_curve(small.result, name), scaled_curve(large.result, name)) or (np.nan, np.nan)
    sides = side_of(small.result), side_of(large.result)
    passed = small.result.passed and large.result.passed
    return Crossing(name, sides, 1 / beta, error / beta**2, passed, (*small.remarks, *large.remarks))


def shows_transition(sizes: list[Size], name: str) -> bool:
    """Say whether some pair of sizes swaps places beyond doubt. Curves that only merge cross by their noise."""
    curves = [scaled_curve(size.result, name) for size in having(sizes, name)]
    return any(swap_places(*pair) for pair in itertools.combinations(curves, 2))
