"""The rungs, and how they are respaced to equal thermodynamic lengths (Nulton and Salamon, 1988)."""

import math
from dataclasses import dataclass, field

import numpy as np

from hpctherm.core.block import Pairing
from hpctherm.core.state import State
from hpctherm.job.methods import MAX_RUNGS, Tempering

DEAD_RATE = 0.01  # A pair that swaps more seldom than this cuts the ladder in two.
AIMED_RATE = 0.4  # Round trips are about quickest there, for the work that they cost.
FEWEST_GUESSED, MOST_GUESSED = 8, 64  # Rungs of the first ladder, which only has to show how many are needed.
ZERO_SHIFT = 50  # A ladder from zero is even up to about this fraction of its coldest beta, and geometric beyond.
RATE_FLOOR = 0.02  # It keeps the length of a dead gap finite, under the rule "inverse-rate".
LONGEST_GAP = 1e3  # A longer estimate only says that the model freezes somewhere inside the gap.
FAR_FROM_ZERO = 1e4  # Beta times the fall in energy, over the first gap of a ladder that starts at zero.


@dataclass(frozen=True)
class Grid:
    """Rungs are numbered [beta][scale], both rising."""

    betas: np.ndarray
    scales: np.ndarray

    @property
    def rungs(self) -> int:
        return len(self.betas) * len(self.scales)

    @property
    def beta(self) -> np.ndarray:
        return np.repeat(self.betas, len(self.scales))

    @property
    def scale(self) -> np.ndarray:
        return np.tile(self.scales, len(self.betas))

    def axes(self) -> list[tuple[int, np.ndarray, int]]:
        """Return (rungs between neighbours, each rung's position, length) for each axis with pairs."""
        along, across = np.divmod(np.arange(self.rungs), len(self.scales))
        axes = [(len(self.scales), along, len(self.betas))]
        if len(self.scales) > 1:
            axes.append((1, across, len(self.scales)))
        return axes

    def pairings(self) -> list[Pairing]:
        """Even pairs, then odd pairs, on each axis."""
        return [
            (step, (position % 2 == parity) & (position < length - 1))
            for step, position, length in self.axes()
            for parity in (0, 1)
        ]

    def pairs(self) -> np.ndarray:
        """Return (lower rung, upper rung, axis, parity) for every neighbouring pair."""
        return np.array(
            [
                (rung, rung + step, axis, position[rung] % 2)
                for axis, (step, position, length) in enumerate(self.axes())
                for rung in np.flatnonzero(position < length - 1)
            ]
        )


@dataclass
class Epochs(State):
    """The betas and swap rates of each epoch of tuning, padded with NaN to the longest ladder."""

    epoch_betas: np.ndarray = field(default_factory=lambda: np.zeros((0, 1)))
    epoch_rates: np.ndarray = field(default_factory=lambda: np.zeros((0, 1)))

    def followed_by(self, betas: np.ndarray, rates: np.ndarray) -> "Epochs":
        width = max(self.epoch_betas.shape[1], len(betas))

        def extended(table: np.ndarray, row: np.ndarray) -> np.ndarray:
            table = np.pad(table, [(0, 1), (0, width - table.shape[1])], constant_values=np.nan)
            table[-1, : len(row)] = row
            return table

        return Epochs(extended(self.epoch_betas, betas), extended(self.epoch_rates, rates))


def first_betas(settings: Tempering, size: int) -> np.ndarray:
    if settings.is_listed:
        return np.array(settings.points)
    hottest, coldest = settings.points
    # With a heat capacity proportional to the size, the rungs needed grow as its root.
    guess = 0.2 * math.sqrt(size) * math.log(coldest / (hottest or coldest / 10))
    return geometric(hottest, coldest, settings.rungs or int(np.clip(guess, FEWEST_GUESSED, MOST_GUESSED)))


def bridge_factors(betas: np.ndarray) -> np.ndarray:
    """Each beta reweights halfway to its two neighbours, and the hottest all the way to beta = 0."""
    half_gaps = np.diff(betas) / 2
    return np.stack([np.append(betas[0], half_gaps), np.append(-half_gaps, 0)])


def shift_for(betas: np.ndarray) -> float:
    """Spacing is in ln(beta + shift), and only a ladder that starts at zero needs a shift."""
    return 0.0 if betas[0] else min(betas[-1] / ZERO_SHIFT, 10 * betas[1])


def geometric(low: float, high: float, count: int) -> np.ndarray:
    shift = shift_for(np.array([low, high]))
    return np.concatenate([[low], np.geomspace(low + shift, high + shift, count)[1:-1] - shift, [high]])


def thermal_lengths(betas: np.ndarray, rates: np.ndarray, energies: np.ndarray) -> np.ndarray:
    """Return each gap's length on its worst row. With Gaussian energies, rate = erfc(length), and lengths add.

    `rates` is [gap][scale] and `energies` is [beta][scale].
    """
    from scipy.special import erfcinv

    from_rates = erfcinv(np.clip(rates, DEAD_RATE, 1))
    from_energies = np.sqrt(np.abs(np.diff(betas)[:, None] * np.diff(energies, axis=0))) / 2
    lengths = np.where(rates < DEAD_RATE, np.clip(from_energies, from_rates, LONGEST_GAP), from_rates).max(axis=1)
    return np.maximum(lengths, 0.01 * np.median(lengths) + 1e-4)  # Frozen pairs always swap.


def rungs_needed(length: float) -> int:
    from scipy.special import erfcinv

    return min(max(math.ceil(length / erfcinv(AIMED_RATE)) + 1, 4), MAX_RUNGS)


def respace(betas: np.ndarray, lengths: np.ndarray, count: int, cubic: bool) -> np.ndarray:
    """Place `count` betas at equal steps of summed length. The ends stay where they are."""
    from scipy.interpolate import PchipInterpolator

    shift, walked = shift_for(betas), np.concatenate([[0], np.cumsum(lengths)])
    marks, logs = np.linspace(0, walked[-1], count)[1:-1], np.log(betas + shift)
    inner = np.exp(PchipInterpolator(walked, logs)(marks) if cubic else np.interp(marks, walked, logs)) - shift
    return np.concatenate([betas[:1], inner, betas[-1:]])


def adapt(rule: str, betas: np.ndarray, rates: np.ndarray, energies: np.ndarray, resize: bool) -> np.ndarray:
    lengths = thermal_lengths(betas, rates, energies)
    count = len(betas)
    if resize:
        needed = rungs_needed(lengths.max() * len(lengths) if rule == "none" else lengths.sum())
        if not 0.9 * count <= needed <= 1.05 * count:  # Noise alone is no reason to change.
            count = min(needed, 4 * count)
    if rule == "none":
        return geometric(betas[0], betas[-1], count)
    if betas[0] == 0 and betas[1] * (fall := np.abs(energies[0] - energies[1]).max()) > FAR_FROM_ZERO and count > 2:
        # Cutting that gap into equal parts would take an epoch for each decade or two.
        return np.append(0, geometric(1 / fall, betas[-1], count - 1))
    if rule == "inverse-rate":
        return respace(betas, 1 / (rates.min(axis=1) + RATE_FLOOR), count, cubic=False)
    return respace(betas, lengths, count, cubic=True)
