"""Choosing the first bins of a general system, from the energies that a survey has met."""

import math

import numpy as np

from hpctherm.analysis.units import common_unit
from hpctherm.job.methods import WangLandau
from hpctherm.methods.wang_landau.bins import (
    FRESH_ROUNDING,
    LEVEL_ROUNDING,
    NEARLY_WHOLE,
    SUMMED_ROUNDING,
    Bins,
    distinct,
    round_width,
)
from hpctherm.systems.flat.regrid import MOST_SPLIT_BINS, open_ends
from hpctherm.systems.system import System

PARTS = 16  # A bin may be split down to one in so many of its width.
MAX_LEVELS = 100_000  # A unit that makes more is taken to be an accident, unless few energies were met.
SPARSE = 4  # Levels are listed if their unit would make this many times as many bins as there are levels.
FEW_BINS = 64  # So many are cheap, however few of them hold a level.
OWN_MOVE_BINS = 50  # The fewest by default, for a user's own move, which cannot be tuned to the bins.
TUNED_MOVE_BINS = 10  # For the built-in moves, which are. Their bins are split where that is needed.
MARGIN = 1.001  # A survey stops just short of the ends, which must not push the width down to the next round one.


def gap_between(levels: np.ndarray) -> float | None:
    """Return the unit of which all differences are whole multiples, if there is one."""
    rises = levels[1:] - levels[0]
    if not len(rises):
        return abs(levels[0]) or 1.0
    steps = rises / np.diff(levels).min()
    if np.all(np.abs(steps - np.rint(steps)) < NEARLY_WHOLE):
        return rises[-1] / np.rint(steps[-1])
    # `common_unit` reads decimal digits, so very large or small energies are first scaled by a power of ten.
    decade = 1.0 if 1e-3 < rises[-1] < 1e5 else 10.0 ** np.floor(np.log10(rises[-1]))
    unit = common_unit(np.round(rises / decade, 9))
    return unit and unit * decade


def limits_of(energies: np.ndarray, settings: WangLandau) -> tuple[float, float]:
    low, high = settings.energy_min, settings.energy_max
    return energies.min() if low is None else low, energies.max() if high is None else high


def levels_of(energies: np.ndarray, system: System, settings: WangLandau) -> Bins | None:
    """Return a bin for each level, if the energies have a common unit."""
    if settings.bin_width or not system.has_own_move:
        return None
    levels = distinct(energies, LEVEL_ROUNDING * np.abs(energies).max())
    gap = gap_between(levels)
    if not gap or ((levels[-1] - levels[0]) / gap >= MAX_LEVELS and len(levels) > FEW_BINS):
        return None
    low, high = limits_of(energies, settings)
    if (high - low) / gap < max(SPARSE * len(levels), FEW_BINS):
        return Bins.of_levels(low, high, gap, levels[0])
    # The ends are half a gap from any level.
    lowest = levels[0] + gap * (np.ceil((low - levels[0]) / gap - NEARLY_WHOLE) - 0.5)
    highest = levels[0] + gap * (np.floor((high - levels[0]) / gap + NEARLY_WHOLE) + 0.5)
    ends = open_ends((lowest, highest), settings)
    return Bins.of_levels(levels[0], levels[0], gap, levels[0]).listing(levels, ends)


def grid_for(energies: np.ndarray, system: System, settings: WangLandau) -> Bins:
    is_own = system.has_own_move
    low, high = settings.energy_min, settings.energy_max
    bottom, top = limits_of(energies, settings)
    count = OWN_MOVE_BINS if is_own else TUNED_MOVE_BINS
    width = settings.bin_width or (round_width((top - bottom) / count * MARGIN) if top > bottom else 1.0)
    anchor = low if low is not None else high or 0.0
    parts = PARTS if settings.split_bins and system.start.dtype.kind == "f" else 1
    exact_top = high is not None and bool(settings.bin_width or not is_own or energies.max() < high)
    rounding = SUMMED_ROUNDING if is_own else FRESH_ROUNDING
    return Bins.covering((bottom, top), width, anchor, np.abs(energies).max(), rounding, parts, exact_top)


def refined(bins: Bins, energies: np.ndarray, system: System, settings: WangLandau) -> Bins:
    """Walk a discrete system's wide bins in parts as narrow as its default ones, since no tuning helps it across."""
    if not (settings.bin_width and settings.split_bins) or system.start.dtype.kind == "f":
        return bins
    default = settings.model_copy(update={"bin_width": None})
    natural = levels_of(energies, system, default) or grid_for(energies, system, default)
    width = np.diff(natural.levels).min(initial=bins.width) if natural.is_listed else natural.width
    parts = min(math.ceil(bins.width / width - NEARLY_WHOLE), MOST_SPLIT_BINS // len(bins))
    return bins.divided(parts) if parts > 1 else bins
