"""From the state of one cohort to its estimates and findings, on the rank that holds it."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from hpctherm.analysis import order
from hpctherm.analysis.unseen import Excitations
from hpctherm.core.entries import Entries
from hpctherm.core.state import Arrays
from hpctherm.core.trace import Traces
from hpctherm.methods.tempering.course import Course
from hpctherm.methods.tempering.estimates.estimator import Estimator
from hpctherm.methods.tempering.estimates.findings import Findings, examine
from hpctherm.methods.tempering.estimates.partition import Tie, partition_function
from hpctherm.methods.tempering.estimates.pool import Share
from hpctherm.methods.tempering.estimates.rare_states import RareStates
from hpctherm.methods.tempering.estimates.record import Record
from hpctherm.methods.tempering.estimates.series import series_entries
from hpctherm.methods.tempering.estimates.spans import bin_totals
from hpctherm.methods.tempering.family import ThermalFamily
from hpctherm.methods.tempering.traffic import Counters, Traffic


class Report(NamedTuple):
    """What rank 0 keeps of a cohort, beside its share of the pool."""

    findings: Findings
    excitations: Excitations
    bin_totals: dict[str, np.ndarray]


class Cohort:
    def __init__(self, family: ThermalFamily, course: Course, record: Record, arrays: Arrays) -> None:
        self.family, self.course, self.record, self.arrays = family, course, record, arrays
        roster, numbers = course.roster, record.numbers
        self.clock = int(roster.stage_starts[numbers[0]]), int(roster.rounds[numbers[0]])
        self.traffic = Traffic(record.grid, Counters.of(arrays), roster.stage_starts[numbers], roster.rounds[numbers])

    @cached_property
    def findings(self) -> Findings:
        company = int(self.course.roster.company[self.record.numbers].max())
        return examine(self.family, self.record, self.traffic, Traces.of(self.arrays), company)

    def report(self, tie: Tie, lengths: list[int] | None) -> tuple[Share, Report]:
        """Give ln Z, and all other estimates too if there are `lengths`: the rounds that any sample has measured."""
        family, record = self.family, self.record
        excitations = family.excitations(record)
        ln_z, entries = partition_function(family, record, tie, excitations)
        if lengths:
            rare = RareStates(record, ln_z.value, self.traffic.narrowest_gaps(), self.course.first_samples)
            estimator = Estimator(record, rare, excitations)
            entries |= thermal_entries(estimator) | series_entries(record, lengths)
            for observable in family.observables:
                entries |= observable.estimates(estimator)
        share = Share(record.numbers, self.clock, {row: record.count(row) for row in record.rows}, entries)
        return share, Report(self.findings, excitations, bin_totals(record) if lengths else {})


def thermal_entries(estimator: Estimator) -> Entries:
    energy = estimator.measure(lambda excess: excess + estimator.record.reference, "energy")
    capacity = estimator.measure(lambda *means: order.heat_capacity(estimator.beta, *means), "energy", "energy2")
    entries = estimator.entries("energy", "<E>", energy.widened(estimator.unseen["energy"]))
    description = "beta^2 (<E^2> - <E>^2)"
    return entries | estimator.entries(
        "heat_capacity", description, capacity.widened(estimator.unseen["heat_capacity"])
    )
