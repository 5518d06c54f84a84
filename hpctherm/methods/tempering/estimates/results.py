"""From the state of the ladders to all that the output says of them. All ranks make each call together."""

from collections.abc import Iterator
from dataclasses import fields
from typing import NamedTuple

import numpy as np

from hpctherm.analysis.unseen import Excitations
from hpctherm.core.best import Bests, best_entries, gather_bests
from hpctherm.core.entries import Check, Entries, Entry
from hpctherm.core.pieces import Region, redistributed
from hpctherm.job.methods import Tempering
from hpctherm.methods.tempering import bridge, stages
from hpctherm.methods.tempering.course import Course
from hpctherm.methods.tempering.estimates.averages import RUNG
from hpctherm.methods.tempering.estimates.cohort import Cohort, Report
from hpctherm.methods.tempering.estimates.partition import Tie
from hpctherm.methods.tempering.estimates.pool import Pool
from hpctherm.methods.tempering.estimates.record import Record
from hpctherm.methods.tempering.estimates.spans import span_entries
from hpctherm.methods.tempering.estimates.verdict import Verdict
from hpctherm.methods.tempering.family import ThermalFamily
from hpctherm.methods.tempering.ladder import Epochs, Grid
from hpctherm.methods.tempering.population import Ladders
from hpctherm.methods.tempering.roster import Standing
from hpctherm.methods.tempering.rows import Sums, costly_period
from hpctherm.methods.tempering.traffic import Counters, Traffic

COUNTERS = tuple(field.name for field in fields(Counters))


class Pooled(NamedTuple):
    pool: Pool
    verdict: Verdict
    tie: Tie
    reports: list[Report]


class Summary:
    def __init__(
        self, family: ThermalFamily, settings: Tempering, grid: Grid, course: Course, population: Ladders
    ) -> None:
        self.family, self.settings, self.grid, self.course = family, settings, grid, course
        self.population, self.team, self.roster = population, population.team, course.roster
        self.measured = course.measured
        # While a run grows, its results are those of the samples that have measurements, which come first.
        self.shown = leading(self.measured > 0)

    def traffic(self) -> Traffic | None:
        """Return that of the samples that are shown, or before there are any, of those that have run. On rank 0."""
        starts, stops = self.roster.stage_starts, self.roster.rounds
        chosen = slice(self.shown or leading(stops > starts) or None)
        if not (counters := self.population.collect(COUNTERS)):
            return None
        counters = {name: values[:, chosen] for name, values in counters.items()}
        return Traffic(self.grid, Counters.of(counters), starts[chosen], stops[chosen])

    def cohorts(self, chosen: np.ndarray) -> Iterator[Cohort]:
        """Yield those that this rank summarises: the ones whose first slot it holds."""
        population, is_first = self.population, np.zeros(len(self.roster), bool)
        pieces = population.pieces(light=True)
        for piece in pieces:
            is_first[piece.region.samples] |= piece.region.rungs.start == 0
        wanted = [Region(range(self.grid.rungs), each) for each in self.roster.cohorts(chosen) if is_first[each[0]]]
        period = costly_period(self.family.costly_sweeps, self.settings.swap_every)
        for (_, numbers), arrays in zip(wanted, redistributed(self.team, pieces, wanted), strict=True):
            measurements = population.rows, Sums.of(arrays), population.names, int(self.measured[numbers[0]])
            record = Record(self.settings, self.grid, *measurements, period, numbers, self.family.samples == 1)
            yield Cohort(self.family, self.course, record, arrays)

    @np.errstate(all="ignore")
    def settling(self, due: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return whether each due sample has settled in its stage, and the round trips that it needed over its own."""
        needed = stages.trips_needed(self.grid.rungs * self.settings.copies)
        settled, trips = found = np.zeros((2, len(due)))
        for cohort in self.cohorts(due):
            trips[cohort.record.numbers] = made = cohort.traffic.round_trips
            if made.max() >= needed:
                settled[cohort.record.numbers] = (made >= needed) & cohort.findings.passing
        settled, trips = self.team.highest(found)
        return settled > 0, needed / np.maximum(trips, 1)

    def tie(self, traffic: Traffic | None) -> Tie:
        def decide() -> bool:
            assert traffic
            is_bridged = np.isfinite(self.course.hot_ln_z[..., : self.shown]).all(axis=(0, 1))
            return bool(is_bridged.all() or np.all(is_bridged | traffic.near_zero(self.family)))

        return Tie(self.course.hot_ln_z, self.team.at_root(decide))

    def pooled(self, traffic: Traffic | None, in_full: bool) -> Pooled | None:
        """Summarise the cohorts where they are, and pool them on rank 0. Unless `in_full`, only ln Z is estimated."""
        tie = self.tie(traffic)
        lengths = np.unique(self.measured[: self.shown]).tolist() if in_full else None
        own = [cohort.report(tie, lengths) for cohort in self.cohorts(np.arange(len(self.roster)) < self.shown)]
        pool, reports = Pool(self.grid, self.shown, self.family.sample_group), []
        for share, report in self.team.to_root(own.pop() for _ in range(len(own))):
            pool.add(share)
            reports.append(report)
        if traffic is None:
            return None
        reports.sort(key=lambda report: report.findings.numbers[0])
        findings = [report.findings for report in reports]
        return Pooled(
            pool, Verdict(traffic, findings, "sweeps" if self.settings.sweeps else "max_sweeps"), tie, reports
        )

    @np.errstate(all="ignore")
    def coldest_ln_z(self) -> np.ndarray:
        """Return [value, error][scale][sample] on the coldest rungs, for a bridge. They are NaN if a check fails."""
        pooled = self.pooled(self.traffic(), in_full=False)

        def pick() -> np.ndarray:
            assert pooled
            ln_z = pooled.pool["ln_z"]
            found = np.array([ln_z.values, ln_z.errors])[:, -len(self.grid.scales) :]
            return found if pooled.verdict.is_steady else np.full_like(found, np.nan)

        return self.team.at_root(pick)

    @np.errstate(all="ignore")
    def shortfall(self, target: float) -> float:
        """Return how many times as long one sample should be measured, for errors of ln Z that leave room for a bridge.

        It is above 1 in any case if the sample fails a check.
        """
        pooled = self.pooled(self.traffic(), in_full=False)

        def judge() -> float:
            assert pooled
            needs_bridge = not pooled.tie.is_absolute and bridge.is_possible(self.family, self.grid)
            allowed = target * (bridge.ERROR_SHARE if needs_bridge else 1)
            ratio = np.nan_to_num((pooled.pool["ln_z"].errors.max() / allowed) ** 2, nan=stages.LONGER)
            return float(ratio if pooled.verdict.passing.all() else max(ratio, stages.LONGER))

        return self.team.at_root(judge)

    @np.errstate(all="ignore")
    def whole(self) -> tuple[Entries, list[Check]] | None:
        traffic, bests = self.traffic(), gather_bests(self.population, self.family)
        pooled = self.pooled(traffic, in_full=True) if self.shown else None
        return self.team.only_at_root(lambda: self.results(traffic, bests, pooled))

    def results(
        self, traffic: Traffic | None, bests: Bests | None, pooled: Pooled | None
    ) -> tuple[Entries, list[Check]]:
        assert traffic and bests
        clock, every = self.course.clock, self.settings.swap_every
        entries = ladder_entries(self.grid, self.course.epochs, traffic)
        warmup = clock.measuring_from if clock.is_measuring else clock.round
        entries["ladder/warmup"] = Entry(warmup * every, "sweeps spent on tuning and settling")
        if count := min(leading(np.isfinite(bests.tracked[:, 0])), self.shown or len(self.roster)):
            entries |= best_entries(self.family, bests.packed[:count, 0], bests.summed[:count, 0])
        if not pooled:
            return entries, []
        pool, verdict, tie, reports = pooled
        entries |= pool.entries() | self.length_entries()
        entries |= span_entries([report.bin_totals for report in reports], pool)
        if tie.is_absolute and pool.group > 1:  # The scatter of samples misses noise that they share in the bridge.
            common = np.tile(tie.bridge_errors[:, : self.shown].mean(axis=1), len(self.grid.betas))
            error = entries["results/ln_z_error"]
            entries["results/ln_z_error"] = error._replace(values=np.hypot(error.values, common))
        sizes = f"for the errors of curves: {', '.join(Excitations._fields)}"
        entries["series/excitations"] = Entry(np.max([report.excitations for report in reports], axis=0), sizes)
        checks = [*verdict.checks]
        for observable in self.family.observables:
            entries |= observable.averages(pool)
            checks += observable.checks(pool)
        if self.settings.is_staged:
            is_short = self.roster.standings[: self.shown] < Standing.READY
            needed = np.max(self.roster.forecasts[: self.shown], where=is_short, initial=0)
            checks.append(verdict.lengths(is_short, int(needed) * every))
        if target := self.settings.target_error:
            checks.append(target_check(entries["results/ln_z_error"].values.max(), target, verdict.longer, tie))
        return entries | verdict.entries(), checks

    def length_entries(self) -> Entries:
        if self.shown == 1 and not self.settings.is_staged:
            return {}
        measured, before = (
            each[: self.shown] * self.settings.swap_every for each in (self.measured, self.roster.stage_starts)
        )
        return {
            "samples/sweeps": Entry(measured, "the sweeps that were measured", ("sample",)),
            "samples/warmup": Entry(before, "the sweeps that went before those", ("sample",)),
        }


def leading(flags: np.ndarray) -> int:
    """Count the samples before the first that is not flagged. One of many counts as none, having no scatter."""
    count = len(flags) if flags.all() else int(flags.argmin())
    return count if count > 1 or len(flags) == 1 else 0


def target_check(error: float, target: float, longer: str, tie: Tie) -> Check:
    message = f"the largest error of ln Z is {error:.2g}, for a target of {target:g}"
    if error <= target:
        return Check("target", True, message)
    is_bridge_loose = tie.bridge_errors.max() > bridge.ERROR_SHARE * target
    return Check(
        "target", False, f"{message}; {'set beta_min = 0, which needs no bridge' if is_bridge_loose else longer}"
    )


def ladder_entries(grid: Grid, epochs: Epochs, traffic: Traffic) -> Entries:
    betas, rates = epochs.epoch_betas, epochs.epoch_rates[:, :-1]
    spread = np.array([np.nanmax(row) - np.nanmin(row) for row in rates])
    flow = "the share of replicas that last touched the hot end, not the cold"
    return {
        "results/beta": Entry(grid.beta, "inverse temperature", RUNG),
        "results/scale": Entry(grid.scale, "the factor of the couplings: E = scale E_J + E_h", RUNG),
        "ladder/swap_rate": Entry(traffic.rates, "the mean of min(1, exp D) over the latest stage", ("pair",)),
        "ladder/pairs": Entry(traffic.pairs[:, :2], "the two rungs of each pair; beta pairs first", ("pair", "end")),
        "ladder/round_trips": Entry(traffic.round_trips.sum(), "trips from the hot end to the cold end and back"),
        "ladder/flow": Entry(traffic.flow, flow, RUNG),
        "ladder/epoch_beta": Entry(betas, "the betas of each epoch, padded with NaN", ("epoch", "position")),
        "ladder/epoch_swap_rate": Entry(rates, "each gap's rate on its worst row, padded with NaN", ("epoch", "gap")),
        "ladder/epoch_spread": Entry(spread, "the largest rate of an epoch less the smallest", ("epoch",)),
    }
