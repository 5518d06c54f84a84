"""What an observable is given to form its estimates with."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hpctherm.analysis.unseen import Excitations
from hpctherm.core.entries import Entries, reason
from hpctherm.methods.tempering.estimates.averages import Measured, contribution, identity, measure, not_measured
from hpctherm.methods.tempering.estimates.rare_states import BURST, RareStates
from hpctherm.methods.tempering.estimates.record import Record

TOO_OLD = "it needs measurements that the version which began this run did not take; start a new run"


class Estimator:
    def __init__(self, record: Record, rare: RareStates, excitations: Excitations) -> None:
        self.record = record
        self.rare = rare
        self.excitations = excitations
        self.beta = record.grid.beta[:, None]
        self.unseen = excitations.allowances(self.beta, record.count("energy"))

    def measure(self, formula: Callable[..., Any], *rows: str) -> Measured:
        """Form a formula of the rows' means within each sample. It is NaN if they were not all measured throughout."""
        if self.why_missing(*rows):
            return not_measured(self.record)
        return measure(self.record, formula, *rows, rare=self.rare)

    def mean(self, row: str) -> Measured:
        return self.measure(identity, row)

    def chances(self, row: str) -> np.ndarray:
        """Count a row's measurements, as [rung][sample]. Behind a wide gap, fewer of them can meet a new state."""
        return self.record.count(row) * BURST / self.rare.burst.reshape(self.record.reference.shape)

    def why_missing(self, *rows: str) -> str:
        if not self.record.late.isdisjoint(rows):
            return TOO_OLD
        copies = max(self.record.rows[row].copies for row in rows)
        return f"it needs {copies} copies; raise tempering.copies" if copies > self.record.settings.copies else ""

    def entries(
        self, name: str, description: str, found: Measured, *rows: str, keeps_replicates: bool = False
    ) -> Entries:
        """Return what becomes an estimate's datasets. If it is NaN for want of one of these rows, they say so."""
        entries = {f"results/{name}": contribution(self.record, description, found, keeps_replicates)}
        why = self.why_missing(*rows) if rows else ""
        return entries | reason(name, why) if why else entries
