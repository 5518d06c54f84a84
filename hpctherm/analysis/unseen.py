"""What scatter cannot show: events so rare that a run has met few of them, or none, and the rounding of energies."""

from typing import NamedTuple

import numpy as np

from hpctherm.analysis.rare import REACH

MISSED = 3  # The effect of so many events is added to each error, in quadrature.
LOOSEST = 0.15  # A ratio is NaN if its denominator's relative error is larger, since no error would then describe it.


class Excitations(NamedTuple):
    """The size of a model's rare events."""

    dearest: float  # The most energy that one costs.
    flipped: int  # The most spins that one turns over.
    size: int  # The number of sites where one can happen.
    rounding: float  # Of a computed energy.

    def allowances(self, beta: np.ndarray, count: int) -> dict[str, np.ndarray]:
        """Return what is added to the error of each estimate from `count` measurements."""
        with np.errstate(divide="ignore"):
            cost = np.minimum(self.dearest, np.log(count * self.size + 1) / beta)  # Dearer ones are rarer still.
        cost = np.where(np.isfinite(cost), cost, 0)
        share = np.full_like(beta, MISSED / count)
        step = 2 * self.flipped  # Of the magnetization.
        return {
            "ln_z": share * (beta > 0) + beta * self.rounding,
            "energy": share * cost + self.rounding,
            "heat_capacity": share * (beta * cost) ** 2 + (beta * self.rounding) ** 2,
            "magnetization": share * step,
            "magnetization_abs": share * step,
            "susceptibility": share * beta * step**2,
            "second_moment": share * step**2,
            "fourth_moment": share * step**4,
        }


def ratio_error(error: np.ndarray, looseness: np.ndarray) -> np.ndarray:
    """Widen the error of a ratio whose denominator has this relative error. It is NaN if that is too large."""
    return np.where((looseness >= 0) & (looseness < LOOSEST), error / (1 - REACH * looseness), np.nan)


def binder_error(
    value: np.ndarray, error: np.ndarray, second: np.ndarray, second_error: np.ndarray, unseen: dict[str, np.ndarray]
) -> np.ndarray:
    missed = 4 * np.abs(1 - value) * unseen["second_moment"] / second + unseen["fourth_moment"] / (3 * second**2)
    return ratio_error(np.hypot(error, missed), second_error / second)


def root_error(square: np.ndarray, error: np.ndarray) -> np.ndarray:
    """Return the error of the root of an estimate, which may be near zero, or have fallen below it."""
    square = np.maximum(square, 0)
    above = np.sqrt(square + error) - np.sqrt(square)
    errors_above_zero = np.clip(square / error, 1, REACH)
    below = (np.sqrt(square) - np.sqrt(np.maximum(square - REACH * error, 0))) / errors_above_zero
    return np.maximum(above, below)
