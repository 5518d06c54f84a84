"""A study of several sizes, and where their curves cross."""

import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from hpctherm.report.merging import curve_of, grouped, is_disordered, merge, model_without, side_of
from hpctherm.storage.result import Result


class Crossing(NamedTuple):
    quantity: str
    sides: tuple[int, int]
    temperature: float
    error: float


def size_series(results: Iterable[Result]) -> list[list[Result]]:
    """Return each set of two or more sizes of one lattice model, from small to large."""
    lattices = [
        each
        for each in results
        if each.method == "tempering" and each.job["model"]["kind"] == "lattice" and "energy" in each
    ]
    series = []
    for group in grouped(lattices, lambda result: (model_without(result, "shape"), len(result.job["model"]["shape"]))):
        if len({side_of(result) for result in group}) > 1:
            by_side = {
                side_of(result): result
                for result in merge({(each.seed, side_of(each)): each for each in group}.values())
            }
            series.append([by_side[side] for side in sorted(by_side)])
    return series


def ratios_of(sizes: list[Result]) -> list[str]:
    names = ["overlap_binder" if is_disordered(sizes[0]) else "binder", "correlation_length"]
    return [name for name in names if all(name in result for result in sizes)]


def scaled_curve(result: Result, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the betas at scale 1, and replicates of the quantity that is the same for all sizes at T_c."""
    rungs = result.scale == 1
    return result.beta[rungs], curve_of(result, name)[:, rungs] / (
        side_of(result) if name == "correlation_length" else 1
    )


def crossings(results: Iterable[Result]) -> list[Crossing]:
    """Return the crossings of successive sizes. Errors are statistical: the drift with size is not in them."""
    found = []
    for sizes in size_series(results):
        from hpctherm.analysis.crossings import Curve, crossing

        for name in ratios_of(sizes):
            for small, large in itertools.pairwise(sizes):
                if met := crossing(Curve(*scaled_curve(small, name)), Curve(*scaled_curve(large, name))):
                    found.append(Crossing(name, (side_of(small), side_of(large)), 1 / met[0], met[1] / met[0] ** 2))
    return found
