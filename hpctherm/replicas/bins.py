"""The energy axis of a Wang-Landau run."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hpctherm.errors import InputError
from hpctherm.kernels.windows import Axis

MAX_BINS = 1_000_000
NUDGE = 1e-9  # Of a bin. An energy that should lie exactly on an edge then falls in the bin above, despite rounding.


@dataclass(frozen=True)
class Bins:
    """The user's grid, each bin of which has `parts` units and may be split between them."""

    origin: float
    width: float
    count: float  # Not whole if energy_max cuts the last bin short.
    discrete: bool  # Each bin holds one level, at its centre.
    parts: int
    cuts: np.ndarray  # The edges of the bins that are walked, in units.

    @classmethod
    def covering(
        cls,
        low: float,
        high: float,
        width: float,
        anchor: float,
        discrete: bool,
        parts: int = 1,
        exact_top: bool = False,
    ) -> "Bins":
        """Cover [low, high] with bins that have a level, or else an edge, at `anchor`."""
        require_few_bins(low, high, width)
        start, stop = (low - anchor) / width, (high - anchor) / width
        if discrete:
            first = math.ceil(start - 1e-6) - 0.5
            count: float = math.floor(stop + 1e-6) + 0.5 - first
        else:
            first = math.floor(start + 1e-6)
            count = round(stop - first, 6) if exact_top else math.floor(stop) + 1 - first
        count = count if low <= high else 0
        return cls(anchor + first * width, width, count, discrete, parts, parts * np.arange(math.ceil(count) + 1))

    def __len__(self) -> int:
        return len(self.cuts) - 1

    @cached_property
    def edges(self) -> np.ndarray:
        return self.origin + self.width * np.minimum(self.cuts / self.parts, self.count)

    @cached_property
    def centres(self) -> np.ndarray:
        return (self.edges[1:] + self.edges[:-1]) / 2

    @property
    def parents(self) -> np.ndarray:
        """Each bin's place on the user's grid."""
        return self.cuts[:-1] // self.parts

    def unsplit(self) -> "Bins":
        return replace(self, cuts=self.parts * np.arange(math.ceil(self.count) + 1))

    @cached_property
    def axis(self) -> Axis:
        origin = self.origin - (0 if self.discrete else NUDGE * self.width)
        bin_of = np.repeat(np.arange(len(self)), np.diff(self.cuts))
        return Axis(origin, self.width / self.parts, float(self.count * self.parts), bin_of, self.edges, self.centres)

    def locate(self, energies: np.ndarray) -> np.ndarray:
        """Return the bin of each energy, or -1, exactly as the kernels do."""
        axis = self.axis
        position = (energies - axis.origin) * (1 / axis.unit)
        inside = (position >= 0) & (position < axis.end)
        return np.where(inside, axis.bin_of[np.where(inside, position, 0).astype(int)], -1)

    def grown(self, below: int, above: int) -> "Bins":
        """Add bins at the two ends. A last bin that was cut short is the user's limit, and takes none."""
        steps = self.parts * np.arange(below), self.cuts[-1] + self.parts * (below + 1 + np.arange(above))
        cuts = np.concatenate([steps[0], self.cuts + self.parts * below, steps[1]])
        return replace(self, origin=self.origin - below * self.width, count=self.count + below + above, cuts=cuts)

    def to_state(self) -> dict[str, np.ndarray]:
        return {"grid": np.array([self.origin, self.width, self.count, self.discrete, self.parts]), "cuts": self.cuts}

    @classmethod
    def from_state(cls, state: dict[str, np.ndarray]) -> "Bins":
        origin, width, count, discrete, parts = state["grid"].tolist()
        return cls(origin, width, count, bool(discrete), int(parts), state["cuts"])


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
    bottom, top = -math.inf if low is None else low, math.inf if high is None else high
    nearest = energies[np.argmin(np.maximum(bottom - energies, energies - top))]
    limits = [f"energy_{name} = {value:g}" for name, value in (("min", low), ("max", high)) if value is not None]
    return InputError(f"no state was found within {' and '.join(limits)}; the nearest energy reached is {nearest:.10g}")
