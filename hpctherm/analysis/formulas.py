"""How each estimate of a tempering run follows from the means of rows, and which rows follow from others."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np

from hpctherm.analysis import order

M, REAL, IMAGINARY = "magnetization", "order_real", "order_imaginary"
SQUARE, FOURTH = "order_square", "order_fourth"  # Of |F|.

# Rows that need no series of their own: each has the rows from which it follows, and the function of those.
DERIVED_ROWS: dict[str, tuple[tuple[str, ...], Callable[..., np.ndarray]]] = {
    "energy2": (("energy",), np.square),
    "magnetization_abs": ((M,), np.abs),
    "magnetization2": ((M,), np.square),
    "magnetization3": ((M, "magnetization2"), np.multiply),
    "magnetization4": (("magnetization2",), np.square),
    "overlap2": (("overlap",), np.square),
    "overlap4": (("overlap2",), np.square),
    "order_abs": ((REAL, IMAGINARY), np.hypot),
    SQUARE: (("order_abs",), np.square),
    FOURTH: ((SQUARE,), np.square),
    "order_real2": ((REAL,), np.square),
    "order_real_imaginary": ((REAL, IMAGINARY), np.multiply),
    "order_square_real": ((SQUARE, REAL), np.multiply),
    "order_square_imaginary": ((SQUARE, IMAGINARY), np.multiply),
}


class Formula(NamedTuple):
    """An estimate within one sample: a function of the means of some rows, times powers of beta and of N."""

    rows: tuple[str, ...]
    of_means: Callable[..., Any] = np.positive
    beta_power: int = 0
    sites_power: int = 0
    denominator: "Formula | None" = None  # Of Binder's ratio, which means nothing where that is loose.

    def evaluate(self, beta: Any, sites: Any, *means: np.ndarray) -> np.ndarray:
        return self.of_means(*means) * (beta**self.beta_power * sites ** float(self.sites_power))


def mean_power(*parts: np.ndarray) -> Any:
    """Take the means of the real and the imaginary part of some F, and return |<F>|^2."""
    return sum(part**2 for part in parts)


def connected_power(square: np.ndarray, *parts: np.ndarray) -> np.ndarray:
    """Take <|F|^2>, and the means of the parts of F."""
    return square - mean_power(*parts)


def connected_order_binder(*means: np.ndarray) -> np.ndarray:
    """Return Binder's ratio of F - <F>, where F = x + iy."""
    x, y, square, fourth, xx, xy, square_x, square_y = means
    offset = mean_power(x, y)
    along_the_mean = x**2 * xx + 2 * x * y * xy + y**2 * (square - xx)
    central = fourth - 4 * (x * square_x + y * square_y) + 4 * along_the_mean + 2 * offset * square - 3 * offset**2
    return order.binder(square - offset, central)


def of_magnetization(in_field: bool) -> dict[str, Formula]:
    square, fourth = "magnetization2", "magnetization4"
    if in_field:
        variance = Formula((M, square), order.variance)
        return {
            "susceptibility": variance._replace(beta_power=1),
            "binder": Formula((M, square, "magnetization3", fourth), order.connected_binder, denominator=variance),
            "order2": variance._replace(sites_power=-2),
            "disconnected_susceptibility": Formula((M,), mean_power),
        }
    return {
        "susceptibility": Formula(("magnetization_abs", square), order.variance, beta_power=1),
        "binder": Formula((square, fourth), order.binder, denominator=Formula((square,))),
        "order2": Formula((square,), sites_power=-2),
    }


def of_weighted_order(in_field: bool) -> dict[str, Formula]:
    if in_field:
        variance = Formula((SQUARE, REAL, IMAGINARY), connected_power)
        mixed = "order_real2", "order_real_imaginary", "order_square_real", "order_square_imaginary"
        rows = REAL, IMAGINARY, SQUARE, FOURTH, *mixed
        return {
            "order_susceptibility": variance._replace(beta_power=1),
            "order_binder": Formula(rows, connected_order_binder, denominator=variance),
            "order2": variance._replace(sites_power=-2),
            "disconnected_susceptibility": Formula((REAL, IMAGINARY), mean_power),
        }
    return {
        "order_susceptibility": Formula(("order_abs", SQUARE), order.variance, beta_power=1),
        "order_binder": Formula((SQUARE, FOURTH), order.binder, denominator=Formula((SQUARE,))),
        "order2": Formula((SQUARE,), sites_power=-2),
    }


def of_spin_waves(rows: Collection[str]) -> Formula:
    """In a field each wave has a mean, with a row for either part, which is taken out."""
    parts = [row for row in rows if row.startswith(("wave_real", "wave_imaginary"))]
    waves = max(sum(row.startswith("wave_real") for row in rows), 1)
    return Formula(("wave", *parts), lambda square, *means: square - mean_power(*means) / waves)


def formulas(rows: Collection[str], order_kind: str, in_field: bool) -> dict[str, Formula]:
    """Return the estimates that are more than the mean of the row of their name, for a run with these rows."""
    table = {"heat_capacity": Formula(("energy", "energy2"), order.variance, beta_power=2)}
    table |= of_magnetization(in_field)
    if order_kind not in ("uniform", "overlap"):
        table |= of_weighted_order(in_field)
    table["spin_glass_susceptibility"] = Formula(("replicon" if in_field else "overlap2",), sites_power=1)
    table["wave_power"] = Formula(("replicon_wave",)) if in_field and order_kind == "overlap" else of_spin_waves(rows)
    return table
