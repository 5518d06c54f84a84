"""The checks that apply to each sample by itself."""

from typing import NamedTuple

import numpy as np

from hpctherm.analysis import equilibration
from hpctherm.core.trace import Traces
from hpctherm.methods.tempering.estimates.record import Record, Watched
from hpctherm.methods.tempering.family import ThermalFamily
from hpctherm.methods.tempering.traffic import Traffic

FEWEST_ROUNDS = 16  # Fewer make too few time bins to show a drift.


class Findings(NamedTuple):
    numbers: np.ndarray  # Of the samples.
    failing: dict[str, np.ndarray]  # By the name of the check. None are made of too few rounds.
    kept: str  # What stuck replicas keep.
    steady: list[Watched]  # Summed over the samples.

    @property
    def passing(self) -> np.ndarray:
        return ~np.any([*self.failing.values()], axis=0) & bool(self.failing)


def examine(family: ThermalFamily, record: Record, traffic: Traffic, traces: Traces, company: int) -> Findings:
    """The limits allow for as many tests as a `company` of samples makes."""
    if record.rounds < FEWEST_ROUNDS:
        return Findings(record.numbers, {}, "", [])
    observables = family.observables
    cohorts = company / record.samples
    # A thousandth of kT changes no result, and rounding alone moves a frozen rung that far.
    negligible = 1e-3 / np.maximum(record.grid.beta[:, None], 1e-300) + 1e-6 * np.abs(record.reference)
    energy = Watched(record.bin_means("energy"), negligible)
    steady = [energy, *(each for observable in observables for each in observable.steady(record))]
    stuck, kept = family.stuck(traces, company)
    for observable in observables:
        stuck = stuck | observable.stuck(record)
    failing = {"mixing": stuck, "drift": drifting(steady, cohorts)}
    if record.settings.copies >= 2 * family.copy_group:
        alike = [(traffic.copy_energies, energy), *(each for one in observables for each in one.alike(record))]
        apart = [
            equilibration.disagreeing(independent(copies, family.copy_group), *watched, cohorts)
            for copies, watched in alike
        ]
        failing["copies"] = np.logical_or.reduce(np.concatenate(apart))
    return Findings(record.numbers, failing, kept, [Watched(*(part.sum(axis=-1) for part in each)) for each in steady])


def drifting(steady: list[Watched], cohorts: float) -> np.ndarray:
    """All are tested as one, so that their number raises no false alarms."""
    means = np.concatenate([each.means for each in steady], axis=1)
    negligible = np.concatenate([each.negligible for each in steady])
    return np.logical_or.reduce(equilibration.drifting(means, negligible, cohorts))


def independent(copies: np.ndarray, group: int) -> np.ndarray:
    """Copies that are moved together count as one."""
    whole_groups = copies[..., : copies.shape[-1] // group * group]
    return whole_groups.reshape(*copies.shape[:-1], -1, group).mean(axis=-1)
