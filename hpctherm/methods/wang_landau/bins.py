"""The energy axis of a Wang-Landau run."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from hpctherm.core.state import State
from hpctherm.errors import InputError
from hpctherm.methods.wang_landau.books import Axis

MAX_BINS = 1_000_000  # With more, the books would fill the memory and never be flat.
# These three are relative to the largest energy.
SUMMED_ROUNDING = 1e-11  # What a sum of many changes may be off by.
FRESH_ROUNDING = 1e-14  # What an energy that is computed anew may be off by.
LEVEL_ROUNDING = 100 * SUMMED_ROUNDING  # Energies that differ by less are one level.
MOST_SLACK = 1e-5  # Of a bin, so that it cannot be seen in the bin's mass.
NEARLY_WHOLE = 1e-6  # A number of gaps that is this near to a whole one is taken to be it.
WIDEST = 100  # Times the largest energy. A position within a wider bin would lose the energy to rounding.


def nothing() -> np.ndarray:
    return np.zeros(0)


@dataclass
class Bins(State):
    """The bins that are walked: those of the range, and any coarse ones beyond it.

    The range is the user's grid, each bin of which has `parts` units and may be split between them. Or it is a list
    of levels, each with the energies that are nearest to it. Bins are never changed, but replaced.
    """

    origin: float
    width: float
    count: float  # Not whole if energy_max cuts the last bin short.
    discrete: bool  # Each bin of the range holds one level, at its centre.
    parts: int
    cuts: np.ndarray  # The edges within the range, in units.
    slack: float = 0.0  # An energy that rounding has left this far below an edge still falls in the bin above.
    levels: np.ndarray = field(default_factory=nothing)  # Empty unless they are listed.
    ends: np.ndarray = field(default_factory=nothing)  # The two edges of the range of listed levels.
    below: np.ndarray = field(default_factory=nothing)  # The edges beyond the range, in rising order.
    above: np.ndarray = field(default_factory=nothing)

    @classmethod
    def of_levels(cls, low: float, high: float, gap: float, level: float) -> "Bins":
        """Give a bin to each energy in [low, high] that is a whole number of gaps from `level`."""
        require_few_bins(low, high, gap)
        first = math.ceil((low - level) / gap - NEARLY_WHOLE) - 0.5
        count = math.floor((high - level) / gap + NEARLY_WHOLE) + 0.5 - first if low <= high else 0
        return cls(level + first * gap, gap, count, True, 1, np.arange(math.ceil(count) + 1))

    @classmethod
    def covering(
        cls,
        limits: tuple[float, float],
        width: float,
        anchor: float,
        largest: float,
        rounding: float,
        parts: int = 1,
        exact_top: bool = False,
    ) -> "Bins":
        """Cover the limits with bins that have an edge at `anchor`. No energy is larger in size than `largest`.

        With `exact_top` the last bin is cut short at the upper limit.
        """
        low, high = limits
        reach = max(largest, abs(low), abs(high))
        if abs(anchor) > reach:
            anchor = math.remainder(anchor, width)
        if width > WIDEST * reach > 0:  # Narrower bins divide the states alike, since at most one edge is among them.
            width = round_width(10 * reach)
            anchor = anchor if abs(anchor) <= reach else -width / 2
        require_few_bins(low, high, width)
        slack = min(rounding * max(largest, width), MOST_SLACK * width)
        start, stop = (low - anchor) / width, (high - anchor) / width
        first = math.floor(start + slack / (2 * width))
        count: float = math.floor(stop + 2 * slack / width) + 1 - first
        if exact_top:
            count = stop - first
            count = round(count) if abs(count - round(count)) < 1e-9 else count
        count = count if low <= high else 0
        return cls(anchor + first * width, width, count, False, parts, parts * np.arange(math.ceil(count) + 1), slack)

    def listing(self, levels: np.ndarray, ends: np.ndarray) -> "Bins":
        return replace(self, count=len(levels), cuts=np.arange(len(levels) + 1), levels=levels, ends=ends)

    def __len__(self) -> int:
        return len(self.below) + len(self.cuts) - 1 + len(self.above)

    @property
    def is_listed(self) -> bool:
        return len(self.levels) > 0

    @property
    def inside(self) -> slice:
        """The bins of the range."""
        return slice(len(self.below), len(self) - len(self.above))

    @property
    def limits(self) -> tuple[float, float]:
        """The edges of the range."""
        return self.edges[self.inside.start], self.edges[self.inside.stop]

    @cached_property
    def level_tolerance(self) -> float:
        """Energies that differ by less are one level."""
        return max(MOST_SLACK * self.width, LEVEL_ROUNDING * np.abs(self.centres[self.inside]).max(initial=0))

    @cached_property
    def edges(self) -> np.ndarray:
        if self.is_listed:
            inner = np.concatenate([self.ends[:1], (self.levels[1:] + self.levels[:-1]) / 2, self.ends[1:]])
        else:
            inner = self.origin + self.width * np.minimum(self.cuts / self.parts, self.count)
        return np.concatenate([self.below, inner, self.above])

    @cached_property
    def centres(self) -> np.ndarray:
        edges = self.edges
        centres = (edges[1:] + edges[:-1]) / 2
        if self.is_listed:
            centres[self.inside] = self.levels
        if len(self.below):  # The outermost bins may have no end.
            centres[0] = max(centres[0], edges[1] - self.width / 2)
        if len(self.above):
            centres[-1] = min(centres[-1], edges[-2] + self.width / 2)
        return centres

    @property
    def parents(self) -> np.ndarray:
        """Each bin's number among the unsplit ones."""
        inner = len(self.below) + self.cuts[:-1] // self.parts
        upper = len(self.below) + math.ceil(self.count) + np.arange(len(self.above))
        return np.concatenate([np.arange(len(self.below)), inner, upper])

    def unsplit(self) -> "Bins":
        return replace(self, cuts=self.parts * np.arange(math.ceil(self.count) + 1))

    def divided(self, parts: int) -> "Bins":
        """Split each bin of an unsplit grid into so many equal parts."""
        return replace(self, parts=parts, cuts=np.arange(math.ceil(parts * self.count) + 1))

    @cached_property
    def axis(self) -> Axis:
        bin_of = np.repeat(np.arange(len(self))[self.inside], np.diff(self.cuts))
        end = 0.0 if self.is_listed else float(self.count * self.parts)
        marks = self.edges - self.slack
        return Axis(self.origin - self.slack, self.width / self.parts, end, bin_of, self.edges, self.centres, marks)

    def locate(self, energies: np.ndarray) -> np.ndarray:
        """Return the bin of each energy, or -1, exactly as the kernels do."""
        axis = self.axis
        index = np.searchsorted(axis.marks, energies, side="right") - 1
        index[index == len(self)] = -1
        position = (energies - axis.origin) * (1 / axis.unit)
        on_grid = (position >= 0) & (position < axis.end)
        index[on_grid] = axis.bin_of[position[on_grid].astype(int)]
        return index

    def grown(self, below: int, above: int) -> "Bins":
        """Add bins at the two ends. A last bin that was cut short is the user's limit, and takes none."""
        lower = self.parts * np.arange(below)
        upper = self.cuts[-1] + self.parts * (below + 1 + np.arange(above))
        cuts = np.concatenate([lower, self.cuts + self.parts * below, upper])
        return replace(self, origin=self.origin - below * self.width, count=self.count + below + above, cuts=cuts)


def distinct(energies: np.ndarray, tolerance: float) -> np.ndarray:
    """Return the levels among these energies, in rising order."""
    ordered = np.sort(energies)
    return ordered[np.diff(ordered, prepend=-np.inf) > tolerance]


def require_few_bins(low: float, high: float, width: float) -> None:
    if not (high - low) / width <= MAX_BINS:
        raise InputError(
            f"energies from {low:g} to {high:g} make over {MAX_BINS:,} bins of width {width:g}; "
            "raise wang_landau.bin_width, or narrow the range"
        )


def round_width(width: float) -> float:
    """Round down to 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(width))
    return max(step * power for step in (1, 2, 5) if step * power <= width * (1 + 1e-9))


def unreachable(low: float | None, high: float | None, energies: np.ndarray) -> InputError:
    bottom = -math.inf if low is None else low
    top = math.inf if high is None else high
    nearest = energies[np.argmin(np.maximum(bottom - energies, energies - top))]
    limits = [f"energy_{name} = {value:g}" for name, value in (("min", low), ("max", high)) if value is not None]
    return InputError(f"no state was found within {' and '.join(limits)}; the nearest energy reached is {nearest:.10g}")
