"""Whether a ladder's results can be trusted."""

from typing import Any

import numpy as np

from hpctherm.analysis import equilibration
from hpctherm.core.entries import Check, Entries, Entry
from hpctherm.core.trace import Traces
from hpctherm.methods.tempering import ladder
from hpctherm.methods.tempering.estimates.record import Record, Watched
from hpctherm.methods.tempering.family import ThermalFamily
from hpctherm.methods.tempering.traffic import Traffic

FEWEST_ROUNDS = 16  # Fewer make too few time bins to show a drift.
ENOUGH_SAMPLES = 16  # For tests on the average over samples.
NAMED_SAMPLES = 20  # In a message.
NAMED_RUNGS = 10
RUN_LONGER = "raise warmup and sweeps"


def by_rung(name: str, record: Record, failing: np.ndarray, good: str, bad: str) -> Check:
    if not failing.any():
        return Check(name, True, good)
    betas = ", ".join(f"{beta:.4g}" for beta in record.grid.beta[failing][:NAMED_RUNGS])
    return Check(name, False, f"{bad} at beta = {betas}; {RUN_LONGER}")


class Verdict:
    def __init__(self, family: ThermalFamily, record: Record, traffic: Traffic, traces: Traces) -> None:
        self.family = family
        self.record = record
        self.traffic = traffic
        self.passing = np.ones(record.samples, bool)  # The checks that apply to each sample by itself.
        betas = record.grid.betas
        self.rungs_needed = ladder.rungs_needed(
            ladder.thermal_lengths(betas, traffic.beta_rates, traffic.energies).sum()
        )
        needs = f"this range needs about {self.rungs_needed} rungs for swap rates of {ladder.AIMED_RATE}"
        self.advice = f"{needs}, and has {len(betas)}"
        swaps, trips = self.swap_rates(), self.round_trips()
        steadiness = self.steadiness(traces)
        self.checks = [swaps, trips, *steadiness]
        self.is_steady = all(check.passed for check in (swaps, *steadiness))  # All that a short, hot ladder needs.

    def entries(self) -> Entries:
        entries = {
            "ladder/rungs_needed": Entry(self.rungs_needed, "how many betas this range needs for swap rates of 0.4")
        }
        if self.record.samples > 1:
            entries["samples/equilibrated"] = Entry(self.passing, "whether the sample passes its checks", ("sample",))
            entries["samples/round_trips"] = Entry(self.traffic.round_trips, "round trips while measuring", ("sample",))
        return entries

    def by_sample(self, name: str, failing: Any, good: str, bad: str, remedy: str) -> Check:
        if not failing.any():
            return Check(name, True, good)
        self.passing[failing] = False
        if self.record.samples > 1:
            numbers = np.flatnonzero(failing)
            named = ", ".join(map(str, numbers[:NAMED_SAMPLES])) + (", ..." if len(numbers) > NAMED_SAMPLES else "")
            bad += f" in {len(numbers)} of {self.record.samples} samples ({named})"
        return Check(name, False, f"{bad}; {remedy}")

    def swap_rates(self) -> Check:
        rates, grid = np.nan_to_num(self.traffic.rates, nan=1.0), self.record.grid
        lower, upper, axis, _ = self.traffic.pairs[rates.argmin()]
        if rates.min() >= ladder.DEAD_RATE:
            return Check("swap rates", True, f"the worst pair swaps at a rate of {rates.min():.3f}")
        name, values = ("scale", grid.scale) if axis else ("beta", grid.beta)
        where = f"{name} = {values[lower]:.4g} and {values[upper]:.4g}"
        remedy = "put more scales between them" if axis else self.advice
        return Check("swap rates", False, f"dead pair: {where} swap at a rate of {rates.min():.2g}; {remedy}")

    def round_trips(self) -> Check:
        trips = self.traffic.round_trips
        good = f"{trips.sum():,} round trips"
        if len(trips) > 1:
            good += f", at least {trips.min():,} in each sample"
        return self.by_sample(
            "round trips", trips == 0, good, "no replica made a round trip", f"raise sweeps; {self.advice}"
        )

    def steadiness(self, traces: Traces) -> list[Check]:
        record, observables = self.record, self.family.observables
        if record.rounds < FEWEST_ROUNDS:
            self.passing[:] = False
            return [Check("drift", False, f"{record.rounds} rounds are too few to judge; raise sweeps")]
        # A thousandth of kT changes no result, and rounding alone moves a frozen rung that far.
        negligible = 1e-3 / np.maximum(record.grid.beta[:, None], 1e-300) + 1e-6 * np.abs(record.reference)
        energy = Watched(record.bin_means("energy"), negligible)
        steady = [energy, *(each for observable in observables for each in observable.steady(record))]
        checks = [self.mixing(traces), self.drift(steady)]
        if record.settings.copies >= 2 * self.family.copy_group:
            alike = [each for observable in observables for each in observable.alike(record)]
            checks.append(self.copies([(self.traffic.copy_energies, energy), *alike]))
        if record.samples >= ENOUGH_SAMPLES:
            checks.append(self.average_drift(steady))
        return checks + [check for observable in observables for check in observable.checks(record)]

    def mixing(self, traces: Traces) -> Check:
        stuck, what = self.family.stuck(traces)
        for observable in self.family.observables:
            stuck = stuck | observable.stuck(self.record)
        bad = f"replicas keep their {what} for much of the run"
        return self.by_sample(
            "mixing", stuck, "replicas forget their past within the run", bad, "raise sweeps, or lower beta_min"
        )

    def drift(self, steady: list[Watched]) -> Check:
        """All are tested as one, so that their number raises no false alarms."""
        means = np.concatenate([each.means for each in steady], axis=1)
        drifting = equilibration.drifting(means, np.concatenate([each.negligible for each in steady])).any(axis=0)
        bad = "the energy, overlap or an observable changes with time"
        return self.by_sample("drift", drifting, "the last three logarithmic time bins agree", bad, RUN_LONGER)

    def copies(self, compared: list[tuple[np.ndarray, Watched]]) -> Check:
        apart = [equilibration.disagreeing(self.independent(copies), *watched) for copies, watched in compared]
        bad = "the copies disagree on the energy or magnetisation"
        return self.by_sample(
            "copies", np.concatenate(apart).any(axis=0), "the copies agree", bad, f"{RUN_LONGER}, or lower beta_min"
        )

    def independent(self, copies: np.ndarray) -> np.ndarray:
        """Copies that are moved together count as one."""
        group = self.family.copy_group
        whole_groups = copies[..., : copies.shape[-1] // group * group]
        return whole_groups.reshape(*copies.shape[:-1], -1, group).mean(axis=-1)

    def average_drift(self, steady: list[Watched]) -> Check:
        moving = [equilibration.drifting(means.mean(axis=-1), negligible.mean(axis=-1)) for means, negligible in steady]
        good, bad = "the average over samples is steady", "the average over samples changes with time"
        return by_rung("average drift", self.record, np.any(moving, axis=0), good, bad)
