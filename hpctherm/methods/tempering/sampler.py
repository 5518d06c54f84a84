"""Parallel tempering (Hukushima and Nemoto, 1996): tune the ladder, let it settle, measure, and tie ln Z to beta = 0.

Even and odd pairs take turns to swap, which carries replicas further than a random choice (Okabe and others, 2001).
"""

import logging
from dataclasses import dataclass, field

import numpy as np

from hpctherm.core.block import Configurations, Replicas
from hpctherm.core.entries import Check, Entries, Progress
from hpctherm.core.method import Plan
from hpctherm.core.sampler import Sampler
from hpctherm.core.state import Arrays, State, merged
from hpctherm.core.team import Team
from hpctherm.core.trace import next_moment
from hpctherm.job.methods import Tempering
from hpctherm.methods.tempering import bridge, ladder
from hpctherm.methods.tempering.block import BestEnergies, MeasuringBlock
from hpctherm.methods.tempering.costs import plan_ladder
from hpctherm.methods.tempering.estimates.results import Summary
from hpctherm.methods.tempering.family import ThermalFamily
from hpctherm.methods.tempering.ladder import Epochs, Grid
from hpctherm.methods.tempering.population import Best, MeasuringLadders
from hpctherm.methods.tempering.rounds import NEVER
from hpctherm.methods.tempering.traffic import Counters, Traffic
from hpctherm.methods.tempering.warmup import StageClock, Warmup, is_settled

log = logging.getLogger("hpctherm")


@dataclass
class LadderClock(StageClock):
    """Its stages are the epochs of tuning, the stages of settling, and last the measuring."""

    measuring_from: int = NEVER
    capped: bool = False  # Whether the automatic warm-up ended at its limit, before the ladder had settled.

    @property
    def is_measuring(self) -> bool:
        return self.measuring_from != NEVER

    @property
    def measured(self) -> int:
        return max(self.round - self.measuring_from, 0)


@dataclass
class Course(State):
    """Where a run stands."""

    betas: np.ndarray
    clock: LadderClock = field(default_factory=LadderClock)
    epochs: Epochs = field(default_factory=Epochs)
    hot_ln_z: np.ndarray | None = None  # [value, error][scale][sample], from the bridge; NaN if there could be none.


class TemperingSampler(Sampler[Course, MeasuringLadders]):
    name = "tempering"
    common_type = Course
    family: ThermalFamily

    def __init__(self, family: ThermalFamily, settings: Tempering, seed: int, team: Team) -> None:
        super().__init__(seed, team)
        self.family = family
        self.settings = settings
        self.course = Course(ladder.first_betas(settings, family.size))
        updates_a_sweep = self.grid.rungs * settings.copies * family.samples * family.size * family.update_cost
        self.warmup = Warmup(settings, updates_a_sweep)
        self.put_by: list[Arrays] = []

    @property
    def clock(self) -> LadderClock:
        return self.course.clock

    @property
    def grid(self) -> Grid:
        return Grid(self.course.betas, np.sort(self.settings.scales))

    @property
    def last_round(self) -> int:
        return self.clock.measuring_from + -(-self.settings.sweeps // self.settings.swap_every)

    @property
    def done(self) -> bool:
        return self.clock.round >= self.last_round

    def plan(self) -> Plan:
        settings, betas, expected = self.settings, self.course.betas, 0
        if self.clock.round == 0 and settings.adapts and not settings.rungs:
            expected = ladder.rungs_needed(self.family.thermal_length(betas[0], betas[-1]))
        return plan_ladder(self.family, self.grid, settings.copies, settings.swap_every, self.team.size, expected)

    def common(self) -> Course:
        return self.course

    def adopt(self, common: Course) -> None:
        self.course = common
        self.put_by = []
        self.lay_out()

    def lay_out(self) -> None:
        self.team.everywhere(self.plan)
        family, grid, seed = self.family, self.grid, self.clock.layout_seed(self.seed)
        vars(self).pop("population", None)  # Frees the old one first.
        self.population = MeasuringLadders(
            family,
            grid,
            self.settings.copies,
            self.team,
            lambda patch: MeasuringBlock(family, patch, grid, self.settings, seed, self.team),
        )

    def start(self) -> None:
        self.adopt(Course(ladder.first_betas(self.settings, self.family.size)))
        self.heat()
        self.team.everywhere(self.scatter)
        self.begin_stage(settled=False)

    def go_on(self) -> None:
        if self.clock.capped and self.clock.measuring_from < self.warmup.limit:
            self.resume_warmup()
        self.heat()
        if self.clock.round < self.last_round:
            self.course.hot_ln_z = None  # A longer run can afford a longer bridge.
        elif self.course.hot_ln_z is None:
            self.tie_to_zero()

    def scatter(self) -> None:
        for block in self.population.blocks:
            block.store.scatter(self.grid.beta)

    def heat(self) -> None:
        clock = self.clock
        self.population.heat(
            self.grid, not clock.is_measuring and self.warmup.tunes_moves(clock.stage, clock.stage_start)
        )

    def advance(self, rounds: int) -> int:
        clock = self.clock
        moment = clock.measuring_from + next_moment(clock.measured)
        keeping = self.next_keeping()
        stop = min(clock.round + rounds, clock.stage_end, self.last_round, moment, keeping)
        rounds = stop - clock.round
        for block in self.population.blocks:
            block.advance(clock.round, rounds, clock.measuring_from)
        clock.round = stop
        if stop == moment:
            for block in self.population.blocks:
                block.take_moment(clock.measured)
        if stop == keeping:
            self.put_configurations_by()
        if stop == clock.stage_end:
            self.end_stage()
        if stop == self.last_round:
            self.tie_to_zero()
        return rounds

    def begin_stage(self, settled: bool) -> None:
        clock = self.clock
        end = self.warmup.next_end(clock.stage, clock.round, settled)
        clock.stage_start = clock.round
        clock.stage_end = end or NEVER
        if end is None:
            clock.measuring_from = clock.round
            clock.capped = self.warmup.is_automatic and not settled
        self.heat()
        for block in self.population.blocks:
            block.ladder.counters[:] = 0
        self.population.fix_references(len(self.settings.scales))

    def end_stage(self) -> None:
        counters = self.collect_counters()
        betas, self.course.epochs, settled = self.team.at_root(lambda: self.review(Counters.of(counters)))
        if len(betas) == len(self.course.betas):
            self.course.betas = betas
        else:
            self.resize(betas)
        self.clock.stage += 1
        self.begin_stage(settled)

    def collect_counters(self) -> Arrays:
        return self.population.collect(lambda block: block.counters().arrays())

    def traffic(self, counters: Counters) -> Traffic:
        return Traffic(self.grid, counters, self.clock.stage_start, self.clock.round)

    def review(self, counters: Counters) -> tuple[np.ndarray, Epochs, bool]:
        """Return the betas for the next stage, the epochs so far, and whether more warming up would be pointless."""
        settings, betas, epochs = self.settings, self.course.betas, self.course.epochs
        traffic = self.traffic(counters)
        epochs_left = len(self.warmup.epochs) - self.clock.stage
        if epochs_left > 0:
            epochs = epochs.followed_by(betas, traffic.beta_rates.min(axis=1))
        if epochs_left > 1:  # The last epoch reports on the ladder that is kept.
            betas = ladder.adapt(settings.adapt, betas, traffic.beta_rates, traffic.energies, not settings.rungs)
            return betas, epochs, False
        is_hopeless = traffic.beta_rates.min() < ladder.DEAD_RATE / 10
        return betas, epochs, is_settled(counters.round_trips) or bool(is_hopeless)

    def resize(self, betas: np.ndarray) -> None:
        """Change the number of rungs. Each new rung starts from the replicas of the nearest old one."""
        old, across = self.snapshot(), len(self.settings.scales)
        nearest = np.rint(np.interp(betas, self.course.betas, np.arange(len(self.course.betas)))).astype(int)
        source = (nearest[:, None] * across + np.arange(across)).ravel()
        self.course.betas = betas
        self.clock.layout += 1
        self.lay_out()
        if new := self.snapshot():
            replicas, before = Replicas.of(new), Replicas.of(old)
            replicas.bond_energy[:] = before.bond_energy[source]
            replicas.field_energy[:] = before.field_energy[source]
            BestEnergies.of(new).best_energies[:] = BestEnergies.of(old).best_energies.min(axis=0)
            new |= Configurations(Configurations.of(old).configurations[source]).arrays() | Best.of(old).arrays()
            new |= {name: old[name][source] for name in merged(self.population.blocks[0].store.tuned())}
        self.population.load(new)

    def resume_warmup(self) -> None:
        """Go on settling, now that the run is longer. What was measured so far came too early, and is warm-up too."""
        log.warning("the warm-up had ended before the ladder settled; it now goes on, and measuring will start again")
        clock = self.clock
        clock.measuring_from = NEVER
        clock.capped = False
        clock.stage_end = self.warmup.next_end(clock.stage, clock.stage_start, settled=False) or NEVER
        self.population.forget_measurements()

    def tie_to_zero(self) -> None:
        family, grid = self.family, self.grid
        self.course.hot_ln_z = np.full((2, len(grid.scales), family.samples), np.nan)
        spread, counters = family.spread_at_zero(grid.scales[-1]), self.collect_counters()
        is_near = self.team.at_root(lambda: self.traffic(Counters.of(counters)).is_near_zero(family))
        if not is_near and np.isfinite(spread) and (short := bridge.bridge_settings(family, self.settings, grid)):
            self.course.hot_ln_z = TemperingSampler(
                family, short, self.seed ^ bridge.SEED_BIT, self.team
            ).coldest_ln_z()

    def coldest_ln_z(self) -> np.ndarray:
        """Run as a bridge. That takes a few seconds at most, and is done in one go, so that it need never be saved."""
        self.start()
        while not self.done:
            self.advance(NEVER)
        arrays = self.snapshot()
        return self.team.at_root(lambda: self.summary(arrays).coldest_ln_z())

    def next_keeping(self) -> int:
        """Return the round after which configurations are next put by for the user."""
        if not (self.settings.save_every and self.clock.is_measuring):
            return NEVER
        period = self.settings.save_every // self.settings.swap_every
        return self.clock.round + period - self.clock.measured % period

    def fingerprint(self) -> str:
        parts = super().fingerprint(), *(observable.fingerprint() for observable in self.family.observables)
        return "-".join(filter(None, parts))

    def put_configurations_by(self) -> None:
        if packed := self.population.collect(lambda block: block.packed().arrays()):
            by_sample = Configurations.of(packed).configurations.swapaxes(0, 1)
            configurations = self.family.configuration(by_sample).swapaxes(0, 1)
            self.put_by.append({"sweep": np.array(self.progress().measured), "configurations": configurations})

    def take_configurations(self) -> list[Arrays]:
        taken, self.put_by = self.put_by, []
        return taken

    def progress(self) -> Progress:
        clock, every = self.clock, self.settings.swap_every
        if clock.is_measuring:
            total = max(self.last_round, clock.round) - clock.measuring_from
            return Progress(
                "measuring", clock.measured * every, total * every, "sweeps", measured=clock.measured * every
            )
        if clock.stage < len(self.warmup.epochs):
            return Progress("tuning", clock.round * every, sum(self.warmup.epochs) * every, "sweeps")
        limit = None if self.warmup.is_automatic else self.warmup.limit * every
        return Progress("settling", clock.round * every, limit, "sweeps")

    def summary(self, arrays: Arrays) -> Summary:
        traffic = self.traffic(Counters.of(arrays))
        return Summary(self.family, self.settings, traffic, arrays, self.clock.measured, self.course.hot_ln_z)

    def summarise(self, arrays: Arrays) -> tuple[Entries, list[Check]]:
        warmup = min(self.clock.round, self.clock.measuring_from) * self.settings.swap_every
        return self.summary(arrays).whole(self.course.epochs, warmup)
