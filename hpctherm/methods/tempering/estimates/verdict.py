"""Whether a ladder's results can be trusted."""

from typing import Any

import numpy as np

from hpctherm.analysis import equilibration
from hpctherm.core.entries import Check, Entries, Entry
from hpctherm.methods.tempering import ladder
from hpctherm.methods.tempering.estimates.findings import Findings
from hpctherm.methods.tempering.ladder import Grid
from hpctherm.methods.tempering.traffic import Traffic

ENOUGH_SAMPLES = 16  # For tests on the average over samples.
NAMED_SAMPLES = 20  # In a message.
NAMED_RUNGS = 10
RUN_LONGER = "raise warmup and sweeps"


def by_rung(name: str, grid: Grid, failing: np.ndarray, good: str, bad: str) -> Check:
    if not failing.any():
        return Check(name, True, good)
    betas = ", ".join(f"{beta:.4g}" for beta in grid.beta[failing][:NAMED_RUNGS])
    return Check(name, False, f"{bad} at beta = {betas}; {RUN_LONGER}")


class Verdict:
    def __init__(self, traffic: Traffic, findings: list[Findings], length_key: str) -> None:
        """`length_key` is the key that makes the run longer."""
        self.grid, self.traffic = traffic.grid, traffic
        self.findings = findings
        self.samples = len(traffic.round_trips)
        self.passing = np.ones(self.samples, bool)  # The checks that apply to each sample by itself.
        self.longer = f"raise {length_key}"
        betas = self.grid.betas
        self.rungs_needed = ladder.rungs_needed(
            ladder.thermal_lengths(betas, traffic.beta_rates, traffic.energies).sum()
        )
        needs = f"this range needs about {self.rungs_needed} rungs for swap rates of {ladder.AIMED_RATE}"
        self.advice = f"{needs}, and has {len(betas)}"
        swaps, trips = self.swap_rates(), self.round_trips()
        steadiness = self.steadiness(RUN_LONGER if length_key == "sweeps" else self.longer)
        self.checks = [swaps, trips, *steadiness]
        self.is_steady = all(check.passed for check in (swaps, *steadiness))  # All that a short, hot ladder needs.

    def entries(self) -> Entries:
        entries = {
            "ladder/rungs_needed": Entry(self.rungs_needed, "how many betas this range needs for swap rates of 0.4")
        }
        if self.samples > 1:
            entries["samples/equilibrated"] = Entry(self.passing, "whether the sample passes its checks", ("sample",))
            entries["samples/round_trips"] = Entry(self.traffic.round_trips, "round trips while measuring", ("sample",))
        return entries

    def by_sample(self, name: str, failing: Any, good: str, bad: str, remedy: str) -> Check:
        if not failing.any():
            return Check(name, True, good)
        self.passing[failing] = False
        if self.samples > 1:
            numbers = np.flatnonzero(failing)
            named = ", ".join(map(str, numbers[:NAMED_SAMPLES])) + (", ..." if len(numbers) > NAMED_SAMPLES else "")
            bad += f" in {len(numbers)} of {self.samples} samples ({named})"
        return Check(name, False, f"{bad}; {remedy}")

    def swap_rates(self) -> Check:
        rates, grid = np.nan_to_num(self.traffic.rates, nan=1.0), self.grid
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
            "round trips", trips == 0, good, "no replica made a round trip", f"{self.longer}; {self.advice}"
        )

    def steadiness(self, run_longer: str) -> list[Check]:
        if unjudged := [each.numbers for each in self.findings if not each.failing]:
            self.passing[np.concatenate(unjudged)] = False
            return [Check("drift", False, f"the rounds are too few to judge; {self.longer}")]
        kept = self.findings[0].kept
        texts = {
            "mixing": (
                "replicas forget their past within the run",
                f"replicas keep their {kept} for much of the run",
                f"{self.longer}, or lower beta_min",
            ),
            "drift": (
                "the last three logarithmic time bins agree",
                "the energy, overlap or an observable changes with time",
                run_longer,
            ),
            "copies": (
                "the copies agree",
                "the copies disagree on the energy or magnetisation",
                f"{run_longer}, or lower beta_min",
            ),
        }
        checks = []
        for name in self.findings[0].failing:
            failing = np.zeros(self.samples, bool)
            for each in self.findings:
                failing[each.numbers] = each.failing[name]
            checks.append(self.by_sample(name, failing, *texts[name]))
        return [*checks, self.average_drift()] if self.samples >= ENOUGH_SAMPLES else checks

    def average_drift(self) -> Check:
        """Samples that have equally many time bins are averaged bin by bin, however long those are."""
        moving = np.zeros(self.grid.rungs, bool)
        for bins in {len(each.steady[0].means) for each in self.findings}:
            alike = [each for each in self.findings if len(each.steady[0].means) == bins]
            if sum(len(each.numbers) for each in alike) >= ENOUGH_SAMPLES:
                for watched in zip(*(each.steady for each in alike), strict=False):
                    moving |= equilibration.drifting(*(np.sum(each, axis=0) for each in zip(*watched, strict=True)))
        good, bad = "the average over samples is steady", "the average over samples changes with time"
        return by_rung("average drift", self.grid, moving, good, bad)

    def lengths(self, is_short: np.ndarray, needed: int) -> Check:
        good, bad = "every sample settled before it was measured", "the run has not been long enough to settle"
        return self.by_sample("length", is_short, good, bad, f"{self.longer} to {needed:,} or more")
