"""How the bins are shared among windows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hpctherm.job.methods import WangLandau
from hpctherm.methods.wang_landau.bins import Bins
from hpctherm.methods.wang_landau.family import FlatFamily

FLOW_BUDGET = 1 << 18  # Bins times jumps, for each group.
GROUPS = 32
MANY_BINS = 1 << 15  # With more, half as many groups save memory.


@dataclass(frozen=True)
class Layout:
    bins: Bins
    bounds: np.ndarray  # [window][first bin, stop bin]
    band: int  # The longest jump that is counted.
    groups: int

    @classmethod
    def of(cls, bins: Bins, bounds: np.ndarray, longest_jump: int, walkers: int) -> "Layout":
        # Where bins may be split the state is continuous, and its moves are tuned to reach the nearest bins.
        affordable = max(FLOW_BUDGET // (2 * len(bins)), 2 if bins.parts > 1 else 8)
        groups = GROUPS if len(bins) <= MANY_BINS else GROUPS // 2
        if walkers < groups:
            groups -= groups % walkers
        return cls(bins, bounds, max(min(longest_jump, len(bins) - 1, affordable), 1), groups)

    @classmethod
    def whole(cls, bins: Bins, longest_jump: int, walkers: int) -> "Layout":
        return cls.of(bins, np.array([[0, len(bins)]]), longest_jump, walkers)

    @cached_property
    def offsets(self) -> np.ndarray:
        """Each window's first cell, and the number of cells."""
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
        return np.repeat(np.arange(len(self.bounds)), np.diff(self.offsets))


def shown_range(family: FlatFamily, settings: WangLandau, bins: Bins) -> tuple[float, float]:
    """The walk may go beyond the user's range. The results are those of the bins whose centres are within this."""
    low, high = max(family.shown[0], bins.limits[0]), min(family.shown[1], bins.limits[1])
    if bins.is_listed and settings.energy_min is not None:
        low = max(low, settings.energy_min - bins.level_tolerance)
    if bins.is_listed and settings.energy_max is not None:
        high = min(high, settings.energy_max + bins.level_tolerance)
    return low, high


def size_windows(
    seen: np.ndarray, travel: np.ndarray, visits: np.ndarray, count: int, overlap: float, narrowest: int
) -> np.ndarray:
    """Choose windows that take equally long to cross. A bin's length is one over the walkers' speed in it."""
    levels = np.flatnonzero(seen)
    if count == 1:
        return np.array([[0, len(seen)]])
    speed = np.sqrt(travel[levels] / np.maximum(visits[levels], 1))
    walked = np.cumsum(1 / np.maximum(speed, 0.3 * np.median(speed) + 1e-9))
    walked = (walked - walked[0]) / (walked[-1] - walked[0])
    width, index = 1 / (1 + (count - 1) * (1 - overlap)), np.arange(count)
    starts = index * width * (1 - overlap)
    first, last = (
        np.rint(np.interp(marks, walked, np.arange(len(levels)))).astype(int) for marks in (starts, starts + width)
    )
    # Each window starts after the one before, and reaches at least to where the next starts.
    first = np.minimum(np.maximum.accumulate(first - index), len(levels) - 1 - count) + index
    last = np.maximum(last, np.append(first[1:], len(levels) - 1))
    bounds = np.stack([levels[first], levels[last] + 1], axis=1)
    bounds[:, 1] = np.minimum(np.maximum(bounds[:, 1], bounds[:, 0] + narrowest), len(seen))
    bounds[:, 0] = np.maximum(np.minimum(bounds[:, 0], np.minimum(bounds[:, 1], levels[-1] + 1) - narrowest), 0)
    bounds[0, 0], bounds[-1, 1] = 0, len(seen)  # The ends stay open to levels that are yet to be found.
    return bounds
