"""How the bins are divided among windows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hpctherm.core.state import State
from hpctherm.job.methods import WangLandau
from hpctherm.methods.wang_landau.bins import Bins

FLOW_BUDGET = 1 << 18  # Bins times jumps, for each group. It bounds the memory of the flows.
NARROWEST_BAND = 8  # Jumps of so many bins are counted whatever the budget, lest the flows fall into pieces.
NARROWEST_TUNED_BAND = 2  # Bins that may be split are of a continuous system, whose moves are tuned to stay near.
GROUPS = 32  # Enough for the jackknife to know an error to an eighth of itself.
MANY_BINS = 1 << 15  # With more, half as many groups save memory.
SLOWEST = 0.3  # Of the median speed. The speed in a bin is noisy, and one slow bin must not take a whole window.


@dataclass
class Layout(State):
    bins: Bins
    bounds: np.ndarray  # [window][first bin, stop bin]
    band: int  # The longest jump that is counted.
    groups: int

    @classmethod
    def fitted(cls, bins: Bins, bounds: np.ndarray, longest_jump: int, walkers: int) -> "Layout":
        """Choose the band and the groups to suit the bins."""
        narrowest = NARROWEST_TUNED_BAND if bins.parts > 1 else NARROWEST_BAND
        affordable = max(FLOW_BUDGET // (2 * len(bins)), narrowest)
        band = max(min(longest_jump, len(bins) - 1, affordable), 1)
        groups = GROUPS if len(bins) <= MANY_BINS else GROUPS // 2
        if walkers < groups:
            groups -= groups % walkers
        return cls(bins, bounds, band, groups)

    @classmethod
    def whole(cls, bins: Bins, longest_jump: int, walkers: int) -> "Layout":
        """Put all the bins in one window."""
        return cls.fitted(bins, np.array([[0, len(bins)]]), longest_jump, walkers)

    @property
    def windows(self) -> int:
        return len(self.bounds)

    @property
    def jumps(self) -> int:
        """The number of jumps that are counted, from -band to band."""
        return 2 * self.band + 1

    @cached_property
    def offsets(self) -> np.ndarray:
        """Each window's first cell, and then the number of cells."""
        return np.concatenate([[0], np.cumsum(self.bounds[:, 1] - self.bounds[:, 0])])

    def cells(self, windows: range) -> slice:
        return slice(self.offsets[windows.start], self.offsets[windows.stop])

    @cached_property
    def bin(self) -> np.ndarray:
        """Of each cell."""
        return np.concatenate([np.arange(*bounds) for bounds in self.bounds])

    @cached_property
    def window(self) -> np.ndarray:
        """Of each cell."""
        return np.repeat(np.arange(self.windows), np.diff(self.offsets))


def shown_range(shown: tuple[float, float], settings: WangLandau, bins: Bins) -> tuple[float, float]:
    """The walk may go beyond the user's range. The results are those of the bins whose centres are within this."""
    low, high = max(shown[0], bins.limits[0]), min(shown[1], bins.limits[1])
    if bins.is_listed and settings.energy_min is not None:
        low = max(low, settings.energy_min - bins.level_tolerance)
    if bins.is_listed and settings.energy_max is not None:
        high = min(high, settings.energy_max + bins.level_tolerance)
    return low, high


def window_share(count: int, overlap: float) -> float:
    """Return the share of the range that each of so many equal windows covers."""
    return 1 / (1 + (count - 1) * (1 - overlap))


def size_windows(
    seen: np.ndarray, travel: np.ndarray, visits: np.ndarray, count: int, overlap: float, narrowest: int
) -> np.ndarray:
    """Return the bounds of windows that take equally long to cross. A bin's length is one over the speed in it."""
    if count == 1:
        return np.array([[0, len(seen)]])
    levels = np.flatnonzero(seen)
    speed = np.sqrt(travel[levels] / np.maximum(visits[levels], 1))
    walked = np.cumsum(1 / np.maximum(speed, SLOWEST * np.median(speed) + 1e-9))
    walked = (walked - walked[0]) / (walked[-1] - walked[0])
    width = window_share(count, overlap)
    index = np.arange(count)
    starts = index * width * (1 - overlap)
    first, last = (
        np.rint(np.interp(marks, walked, np.arange(len(levels)))).astype(int) for marks in (starts, starts + width)
    )
    # Each window starts after the one before, and reaches at least to where the next starts.
    first = np.minimum(np.maximum.accumulate(first - index), len(levels) - 1 - count) + index
    last = np.maximum(last, np.append(first[1:], len(levels) - 1))
    bounds = np.stack([levels[first], levels[last] + 1], axis=1)
    # One that is too narrow is widened upwards, or downwards where there is no room.
    bounds[:, 1] = np.minimum(np.maximum(bounds[:, 1], bounds[:, 0] + narrowest), len(seen))
    bounds[:, 0] = np.maximum(np.minimum(bounds[:, 0], np.minimum(bounds[:, 1], levels[-1] + 1) - narrowest), 0)
    return with_open_ends(bounds, len(seen))


def with_open_ends(bounds: np.ndarray, bins: int) -> np.ndarray:
    """Stretch the two outer windows over all the bins, where levels may yet be found."""
    bounds[0, 0] = 0
    bounds[-1, 1] = bins
    return bounds
