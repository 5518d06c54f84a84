"""What is made of the moments of a sum of spins F, whether that is the magnetisation or has weights of its own."""

import numpy as np

from hpctherm.analysis import order
from hpctherm.analysis.formulas import FOURTH, IMAGINARY, REAL, SQUARE, M, connected_power, formulas, mean_power
from hpctherm.analysis.unseen import binder_error
from hpctherm.core.entries import Entries, reason
from hpctherm.methods.tempering.estimates.averages import Measured
from hpctherm.methods.tempering.estimates.estimator import Estimator
from hpctherm.methods.tempering.estimates.record import Record, Watched
from hpctherm.spins.ising.family import SpinFamily
from hpctherm.spins.ising.thermal.estimates import TOO_FROZEN, formed, sites_in

NEGLIGIBLE = 1e-3  # A difference between copies, for each spin.
STRETCHES = 32  # Of the series, from whose means the check on the copies takes its errors.
POWERS = {"magnetization": 1, "magnetization_abs": 1, "susceptibility": 2, "second_moment": 2, "fourth_moment": 4}


class Moments:
    """In a field all but <|F|> are connected."""

    def __init__(self, estimator: Estimator, spins: SpinFamily, is_weighted: bool) -> None:
        self.estimator = estimator
        self.spins = spins
        self.is_weighted = is_weighted
        self.symbol, self.prefix = ("F", "order_") if is_weighted else ("M", "")
        weight = spins.order.largest_weight if is_weighted else 1.0
        self.unseen = {name: estimator.unseen[name] * weight**power for name, power in POWERS.items()}

    def second(self) -> Measured:
        rows = (SQUARE, REAL, IMAGINARY) if self.is_weighted else ("magnetization2", M)
        found = self.estimator.measure(connected_power, *(rows if self.spins.has_field else rows[:1]))
        return found.widened(self.unseen["second_moment"])

    def power(self) -> Measured:
        return self.second().times(sites_in(self.estimator, self.spins) ** -2.0)

    def entries(self) -> Entries:
        estimator, symbol = self.estimator, self.symbol
        size = "order_abs" if self.is_weighted else "magnetization_abs"
        found = estimator.mean(size).widened(self.unseen["magnetization_abs"])
        total = "sum w s" if self.is_weighted else "sum s"
        entries = estimator.entries(size, f"<|{symbol}|>, with {symbol} = {total}", found, size)
        name, mean = f"{self.prefix}susceptibility", f"|<{symbol}>|" if self.spins.has_field else f"<|{symbol}|>"
        found = formed(estimator, self.spins, name).widened(self.unseen["susceptibility"])
        entries |= estimator.entries(name, f"beta (<|{symbol}|^2> - {mean}^2)", found, size)
        return entries | self.binder()

    def binder(self) -> Entries:
        estimator, spins, name = self.estimator, self.spins, f"{self.prefix}binder"
        rows = formulas(estimator.record.rows, spins.order.kind, spins.has_field)[name].rows
        symbol = f"{self.symbol} - <{self.symbol}>" if spins.has_field else self.symbol
        description = f"1 - <|{symbol}|^4> / (3 <|{symbol}|^2>^2)"
        found, second = formed(estimator, spins, name), self.second()
        if estimator.why_missing(*rows):
            return estimator.entries(name, description, found, *rows)
        if spins.has_field:
            fourth = estimator.record.mean(FOURTH if self.is_weighted else "magnetization4")
            found = found.widened(order.CANCELLATION * fourth / second.value**2)
        error = binder_error(found.value, found.error, second.value, second.error, self.unseen)
        entries = estimator.entries(name, description, Measured(found.replicates, error), keeps_replicates=True)
        return entries | reason(name, TOO_FROZEN) if np.isnan(error).any() else entries

    def power_entries(self) -> Entries:
        symbol = f"{self.symbol} - <{self.symbol}>" if self.spins.has_field else self.symbol
        return self.estimator.entries("order2", f"<|{symbol}|^2> / N^2", self.power(), keeps_replicates=True)

    def disconnected_entries(self) -> Entries:
        """Only random fields have one. Where the mean is near zero, the square of its error is all the error."""
        if self.spins.declared.shares_fields:
            return {}
        rows = (REAL, IMAGINARY) if self.is_weighted else (M,)
        parts = [self.estimator.mean(row).widened(self.unseen["magnetization"]) for row in rows]
        error = sum(part.error * (2 * np.abs(part.value) + part.error) for part in parts)
        found = self.estimator.measure(mean_power, *rows)._replace(error=np.asarray(error))
        return self.estimator.entries("disconnected_susceptibility", f"|<{self.symbol}>|^2", found)


def directions_alike(record: Record, row: str, largest: float) -> tuple[np.ndarray, Watched]:
    """In a field, copies may be stuck in different directions at much the same energy."""
    series = record.series_of(row)
    stretches = np.array_split(series.mean(axis=2), min(series.shape[-1], STRETCHES), axis=-1)
    course = np.array([stretch.mean(axis=-1) for stretch in stretches])
    return series.mean(axis=-1), Watched(course, np.array(NEGLIGIBLE * largest))
