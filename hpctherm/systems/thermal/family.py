"""A general system on a ladder of temperatures."""

import math

import numpy as np

from hpctherm.analysis.jackknife import Estimate
from hpctherm.analysis.mixing import slow_numbers, stuck_numbers
from hpctherm.analysis.unseen import Excitations
from hpctherm.core.patch import Patch
from hpctherm.core.trace import Traces
from hpctherm.errors import InputError
from hpctherm.job.methods import Tempering
from hpctherm.methods.tempering.estimates.record import Record
from hpctherm.methods.tempering.family import Observable
from hpctherm.methods.tempering.rows import COSTLY_SWEEPS
from hpctherm.systems.family import SystemFamily
from hpctherm.systems.system import System
from hpctherm.systems.thermal.observables import ExcursionCounts, OwnObservables
from hpctherm.systems.thermal.store import ThermalSystemStore

ROUNDING = 1e-14  # Of an energy, relative to its size.


class ThermalSystem(SystemFamily):
    sample_group = copy_group = slots_per_rank = 1
    update_cost = 1000.0
    costly_sweeps = COSTLY_SWEEPS
    why_relative = (
        "ln_z is relative to the hottest rung: to be absolute it needs beta_min = 0, and log_volume with a domain"
    )

    def __init__(self, system: System, settings: Tempering) -> None:
        if settings.clusters not in ("auto", "none"):
            raise InputError("tempering.clusters is for Ising models")
        super().__init__(system, settings.move, has_bins=False)
        self.has_field = isinstance(system.evaluate("energy", system.start), tuple)
        self.excursions = ExcursionCounts() if self.may_exclude and settings.points[0] == 0 else None
        own = OwnObservables(self.observed_names) if self.observed else None
        self.observables: list[Observable] = [each for each in (own, self.excursions) if each]

    def widths(self, samples: int, slots_a_sample: int) -> list[int]:
        return [1]

    def store(self, patch: Patch, terms: np.ndarray, seed: int) -> ThermalSystemStore:
        return ThermalSystemStore(self, self.moves, patch, terms, seed, (-np.inf, np.inf), self.excursions is not None)

    def memory(self, slots: float, blocks: int) -> float:
        return 2.0 * slots * self.packed_size

    def thermal_length(self, hottest: float, coldest: float) -> float:
        """Each number of the state is taken to add a heat capacity of a half, as in a harmonic well."""
        return math.sqrt(self.size / 2) * math.log(coldest / (hottest or coldest / 100)) / 2

    def spread_at_zero(self, scale: float) -> float:
        """The energy may have no upper bound."""
        return math.inf

    def variances_at_zero(self, scales: np.ndarray) -> np.ndarray:
        return np.full((len(scales), self.samples), np.inf)

    def log_allowed_share(self, record: Record) -> Estimate | str:
        return self.excursions.log_allowed_share(record) if self.excursions else Estimate(np.zeros(()), np.zeros(()))

    def excitations(self, record: Record) -> Excitations:
        """A system's moves are not known, so an event may cost as much as the energies that were seen differ."""
        spread = np.ptp(record.series[..., 0] + record.reference[..., None, None])
        rounding = ROUNDING * np.abs(record.reference[-1]).max()
        return Excitations(spread if spread > 1e3 * rounding else np.inf, 0, self.size, rounding)

    def stuck(self, traces: Traces, company: int) -> tuple[np.ndarray, str]:
        (trace,) = traces.by_replica()
        if not trace.shape[1]:  # A finished run of format 1 has kept no trace.
            return np.zeros(1, bool), "energy"
        flags = stuck_numbers(trace) | slow_numbers(trace)
        if (index := self.confined(trace, flags[:-1])) is not None:
            return np.ones(1, bool), f"coordinate {index}"
        return flags[-1:], "energy"
