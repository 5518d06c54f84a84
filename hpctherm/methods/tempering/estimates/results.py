"""From the state of a ladder to all that the output says of it."""

from functools import cached_property

import numpy as np

from hpctherm.analysis import order
from hpctherm.analysis.unseen import Excitations
from hpctherm.core.best import best_entries
from hpctherm.core.entries import Check, Entries, Entry
from hpctherm.core.state import Arrays
from hpctherm.core.trace import Traces
from hpctherm.job.methods import Tempering
from hpctherm.methods.tempering.block import BestEnergies
from hpctherm.methods.tempering.estimates.averages import RUNG
from hpctherm.methods.tempering.estimates.course import course_entries
from hpctherm.methods.tempering.estimates.estimator import Estimator
from hpctherm.methods.tempering.estimates.partition import Partition, partition_function
from hpctherm.methods.tempering.estimates.rare_states import RareStates
from hpctherm.methods.tempering.estimates.record import Record
from hpctherm.methods.tempering.estimates.series import series_entries
from hpctherm.methods.tempering.estimates.verdict import Verdict
from hpctherm.methods.tempering.family import ThermalFamily, rows_of
from hpctherm.methods.tempering.ladder import Epochs
from hpctherm.methods.tempering.population import Best
from hpctherm.methods.tempering.rows import RowNames, Sums, costly_period
from hpctherm.methods.tempering.traffic import Traffic


class Summary:
    def __init__(
        self,
        family: ThermalFamily,
        settings: Tempering,
        traffic: Traffic,
        arrays: Arrays,
        measured: int,
        hot_ln_z: np.ndarray | None,
    ) -> None:
        self.family = family
        self.traffic = traffic
        self.arrays = arrays
        self.hot_ln_z = hot_ln_z
        sums, names = Sums.of(arrays), RowNames.of(arrays)
        period = costly_period(family.costly_sweeps, settings.swap_every)
        self.record = Record(
            settings, traffic.grid, rows_of(family), sums, names, measured, family.sample_group, period
        )

    @cached_property
    def excitations(self) -> Excitations:
        return self.family.excitations(self.record)

    def partition(self) -> Partition:
        return partition_function(self.family, self.record, self.traffic, self.excitations, self.hot_ln_z)

    def verdict(self) -> Verdict:
        return Verdict(self.family, self.record, self.traffic, Traces.of(self.arrays))

    @np.errstate(all="ignore")
    def coldest_ln_z(self) -> np.ndarray:
        """Return [value, error][scale][sample] on the coldest rungs, for a bridge. They are NaN if a check fails."""
        ln_z, across = self.partition().ln_z, len(self.record.grid.scales)
        found = np.array([ln_z.value[-across:], ln_z.error[-across:]])
        return found if self.verdict().is_steady else np.full_like(found, np.nan)

    @np.errstate(all="ignore")
    def whole(self, epochs: Epochs, warmup: int) -> tuple[Entries, list[Check]]:
        grid = self.record.grid
        entries = {
            "results/beta": Entry(grid.beta, "inverse temperature", RUNG),
            "results/scale": Entry(grid.scale, "the factor of the couplings: E = scale E_J + E_h", RUNG),
            "ladder/warmup": Entry(warmup, "sweeps spent on tuning and settling"),
        }
        entries |= ladder_entries(epochs, self.traffic) | self.best_entries()
        if not self.record.rounds:
            return entries, []
        partition, verdict = self.partition(), self.verdict()
        rare = RareStates(self.record, partition.ln_z.value, self.traffic.beta_rates)
        estimator = Estimator(self.record, rare, self.excitations)
        entries |= partition.entries | thermal_entries(estimator) | verdict.entries()
        entries |= series_entries(self.record, self.excitations)
        for observable in self.family.observables:
            entries |= observable.estimates(estimator)
        return entries | course_entries(self.record, entries), verdict.checks

    def best_entries(self) -> Entries:
        lowest = BestEnergies.of(self.arrays).best_energies.min(axis=0)
        if not np.isfinite(lowest).all():
            return {}
        return best_entries(self.family, Best.of(self.arrays).best[np.arange(len(lowest)), lowest.argmin(axis=1)])


def ladder_entries(epochs: Epochs, traffic: Traffic) -> Entries:
    betas, rates = epochs.epoch_betas, epochs.epoch_rates[:, :-1]
    spread = np.array([np.nanmax(row) - np.nanmin(row) for row in rates])
    flow = "the share of replicas that last touched the hot end, not the cold"
    return {
        "ladder/swap_rate": Entry(traffic.rates, "the mean of min(1, exp D) over the latest stage", ("pair",)),
        "ladder/pairs": Entry(traffic.pairs[:, :2], "the two rungs of each pair; beta pairs first", ("pair", "end")),
        "ladder/round_trips": Entry(traffic.round_trips.sum(), "trips from the hot end to the cold end and back"),
        "ladder/flow": Entry(traffic.flow, flow, RUNG),
        "ladder/epoch_beta": Entry(betas, "the betas of each epoch, padded with NaN", ("epoch", "position")),
        "ladder/epoch_swap_rate": Entry(rates, "each gap's rate on its worst row, padded with NaN", ("epoch", "gap")),
        "ladder/epoch_spread": Entry(spread, "the largest rate of an epoch less the smallest", ("epoch",)),
    }


def thermal_entries(estimator: Estimator) -> Entries:
    energy = estimator.measure(lambda excess: excess + estimator.record.reference, "energy")
    capacity = estimator.measure(lambda *means: order.heat_capacity(estimator.beta, *means), "energy", "energy2")
    entries = estimator.entries("energy", "<E>", energy.widened(estimator.unseen["energy"]))
    description = "beta^2 (<E^2> - <E>^2)"
    return entries | estimator.entries(
        "heat_capacity", description, capacity.widened(estimator.unseen["heat_capacity"])
    )
