"""Coarse bins beyond a cut, through which walkers reach the energies at which all valleys meet."""

from dataclasses import replace

import numpy as np

from hpctherm.methods.wang_landau.bins import Bins
from hpctherm.methods.wang_landau.books import FAR
from hpctherm.systems.flat.survey import Descent, Survey

ENTROPY_STEP = 1.5  # The rise of ln g over one bin. Walkers seldom get back across a much steeper one.
MOST_BINS = 4096  # Beyond each cut, so that the outskirts cannot take all the time.
ROUGH = 1e6  # Times the range's largest energy. A sum of changes that has been higher is spoilt by rounding.


def steps_out(descent: Descent, cut: float, sign: int, unit: float) -> np.ndarray:
    """Return the distances of edges from the cut, up to the middle of the spectrum. Annealing tells dS = beta dE."""
    distances = np.maximum(np.minimum.accumulate(sign * (np.median(descent.energies, axis=1) - cut)), 0)
    distances = np.append(distances, 0)[::-1]
    entropies = np.append(0, np.cumsum(np.diff(distances) * descent.betas[::-1]))
    count = min(int(np.ceil(entropies[-1] / ENTROPY_STEP)), MOST_BINS)
    units = np.rint(np.interp(np.linspace(0, entropies[-1], count + 1), entropies, distances) / unit)
    return unit * np.unique(units[units > 0])


def with_outskirts(bins: Bins, found: Survey, is_summed: bool, has_volume: bool) -> Bins:
    """Add bins beyond each cut that hides states. The last catches all the rest, if their volume is known."""
    edges = []
    unit = bins.width / bins.parts
    farthest = ROUGH * max(np.abs(found.energies).max(), bins.width) if is_summed else FAR
    for cut, sign, hides in zip(bins.limits, (-1, 1), found.beyond, strict=True):
        reach = farthest
        if not has_volume:  # Whole numbers may have no bound, so go only as far as the survey went.
            reach = min(unit * np.ceil(np.max(sign * (found.descent.energies - cut)) / unit), farthest)
        distances = steps_out(found.descent, cut, sign, unit) if hides else np.zeros(0)
        if hides and reach > 0:
            distances = np.append(distances[distances < reach], reach)
        edges.append(np.sort(cut + sign * distances))
    return replace(bins, below=edges[0], above=edges[1])
