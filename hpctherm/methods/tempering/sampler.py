"""Parallel tempering (Hukushima and Nemoto, 1996): tune the ladder, let it settle, measure, and tie ln Z to beta = 0.

Even and odd pairs take turns to swap, which carries replicas further than a random choice (Okabe and others, 2001).
Each crew of ranks runs its samples to the end of their stage by itself. Then all meet, and decide what comes next.
"""

import logging
import math
from collections.abc import Iterator

import numpy as np

from hpctherm.core.entries import Check, Entries, Progress
from hpctherm.core.method import Plan
from hpctherm.core.pieces import Piece
from hpctherm.core.sampler import Sampler
from hpctherm.core.state import Arrays
from hpctherm.core.team import Team
from hpctherm.errors import InputError
from hpctherm.job.methods import Tempering
from hpctherm.methods.tempering import bridge, ladder, stages
from hpctherm.methods.tempering.costs import plan_ladder
from hpctherm.methods.tempering.course import NOT_YET, Course, LadderClock
from hpctherm.methods.tempering.estimates.results import Summary
from hpctherm.methods.tempering.family import ThermalFamily
from hpctherm.methods.tempering.ladder import Epochs, Grid
from hpctherm.methods.tempering.population import Ladders
from hpctherm.methods.tempering.progress import progress_of
from hpctherm.methods.tempering.roster import UNSEEDED, Roster, Standing
from hpctherm.methods.tempering.rounds import NEVER
from hpctherm.methods.tempering.rows import RowNames
from hpctherm.methods.tempering.traffic import Traffic
from hpctherm.methods.tempering.warmup import Warmup, is_settled

log = logging.getLogger("hpctherm")


class TemperingSampler(Sampler[Course, Ladders]):
    name = "tempering"
    common_type = Course
    family: ThermalFamily

    def __init__(self, family: ThermalFamily, settings: Tempering, seed: int, team: Team) -> None:
        super().__init__(seed, team)
        self.family = family
        self.settings = settings
        if settings.target_error and family.samples > 1:
            raise InputError(
                "tempering.target_error is for one sample; the error of an average falls with model.samples"
            )
        self.first_betas = ladder.first_betas(settings, family.size)
        self.warmup = self.warmup_for(family.samples)
        self.course = self.first_course()
        self.done = False
        self.stop = 0  # The round at which the running samples wait for a meeting.
        self.put_by: list[Arrays] = []

    def warmup_for(self, samples: int) -> Warmup:
        slots = len(self.first_betas) * len(self.settings.scales) * self.settings.copies * samples
        return Warmup(self.settings, slots * self.family.size * self.family.update_cost)

    def first_course(self) -> Course:
        samples = self.family.samples
        roster = Roster.fresh(samples, samples, 0, Standing.OPEN, stages.first_length(self.warmup_for(samples).limit))
        return Course(self.first_betas, roster, samples, np.full((2, len(self.settings.scales), samples), NOT_YET))

    @property
    def clock(self) -> LadderClock:
        """Its round is that of this rank's running samples, or after a meeting that of the last of them all."""
        return self.course.clock

    @property
    def roster(self) -> Roster:
        return self.course.roster

    @property
    def grid(self) -> Grid:
        return Grid(self.course.betas, np.sort(self.settings.scales))

    @property
    def crew(self) -> range:
        return self.population.crew

    @property
    def is_waiting(self) -> bool:
        return min(self.own_rounds(), default=NEVER) >= self.stop

    def own_rounds(self) -> list[int]:
        """Of each block. They may differ if the run has resumed on other ranks."""
        return [int(self.roster.rounds[block.patch.samples[0]]) for block in self.population.blocks]

    def plan(self) -> Plan:
        settings, betas, expected = self.settings, self.course.betas, 0
        if self.clock.stage == 0 and settings.adapts and not settings.rungs:
            expected = ladder.rungs_needed(self.family.thermal_length(betas[0], betas[-1]))
        shape = self.grid, settings.copies, settings.swap_every
        return plan_ladder(
            self.family, *shape, self.team.size, self.course.first_samples, expected, settings.most_rounds
        )

    def fingerprint(self) -> str:
        parts = super().fingerprint(), *(observable.fingerprint() for observable in self.family.observables)
        return "-".join(filter(None, parts))

    def common(self) -> Course:
        self.compare_clocks()
        return self.course

    def adopt(self, common: Course) -> None:
        self.course = common
        self.put_by = []
        self.warmup = self.warmup_for(common.first_samples)
        common.grow(self.family.samples, stages.first_length(self.warmup.limit))
        if self.clock.capped and self.clock.measuring_from < self.warmup.limit:
            self.resume_warmup()
        running = self.next_to_run()
        if not running.any():  # There must be blocks, to check the state.
            running = self.roster.rounds == self.roster.rounds.max()
        self.lay_out(running)

    def start(self) -> None:
        self.adopt(self.first_course())
        self.heat()
        self.team.everywhere(self.scatter)
        self.begin_stage(settled=False)
        self.meet()

    def go_on(self) -> None:
        if self.settings.target_error:  # It may have been lowered.
            self.course.hot_ln_z[:] = NOT_YET
        self.meet()

    def resume_warmup(self) -> None:
        """Go on settling, now that the run is longer. What was measured so far came too early, and is warm-up too."""
        log.warning("the warm-up had ended before the ladder settled; it now goes on, and measuring will start again")
        clock = self.clock
        clock.measuring_from = NEVER
        clock.capped = False
        clock.put_by = 0
        clock.stage_end = self.warmup.next_end(clock.stage, clock.stage_start, settled=False) or NEVER

    def next_to_run(self) -> np.ndarray:
        """Mark the samples whose stage ends first. Those that are ahead rest until the others have caught up."""
        ends = self.course.ends(self.settings)
        has_work = self.roster.rounds < ends
        return has_work & (ends == ends.min(where=has_work, initial=NEVER))

    def lay_out(self, running: np.ndarray) -> None:
        if (unseeded := running & (self.roster.layouts == UNSEEDED)).any():
            self.clock.layout += 1
            self.roster.layouts[unseeded] = self.clock.layout
        self.team.everywhere(self.plan)
        vars(self).pop("population", None)  # Frees the old one first.
        self.population = Ladders(self.family, self.settings, self.grid, self.course, running, self.seed, self.team)

    def lay_out_anew(self, running: np.ndarray) -> Iterator[Piece]:
        """Return the pieces of the old layout. Any fault in them is kept for the next check."""
        old = self.population
        faults = old.faults + [fault for block in old.blocks for fault in block.audit()]
        pieces = list(old.give_up())
        self.lay_out(running)
        self.population.names, self.population.faults = old.names, faults
        return (pieces.pop() for _ in range(len(pieces)))

    def scatter(self) -> None:
        for block in self.population.blocks:
            block.store.scatter(self.grid.beta)

    def heat(self) -> None:
        clock = self.clock
        self.population.heat(
            self.grid, not clock.is_measuring and self.warmup.tunes_moves(clock.stage, clock.stage_start)
        )

    def advance(self, rounds: int) -> int:
        clock, roster = self.clock, self.roster
        if self.is_waiting:
            return 0
        before = self.own_rounds()
        clock.round = min(min(before) + rounds, self.stop)
        for block, begun in zip(self.population.blocks, before, strict=True):
            samples = block.patch.region.samples
            is_measuring = clock.is_measuring and roster.standings[samples[0]] != Standing.LATE
            block.run(begun, clock.round, int(roster.stage_starts[samples[0]]) if is_measuring else NEVER)
            roster.rounds[samples] = max(begun, clock.round)
        return math.ceil((sum(self.own_rounds()) - sum(before)) / len(before))

    def compare_clocks(self) -> None:
        self.roster.rounds[:] = self.team.highest(self.roster.rounds)
        self.clock.round = int(self.roster.rounds[self.population.running].min())

    def meet(self) -> None:
        """What it does follows from the state alone, so a run that resumes just meets."""
        course, clock, roster = self.course, self.clock, self.roster
        self.compare_clocks()
        caught_up = course.is_late & (roster.rounds == clock.stage_start)
        roster.standings[caught_up] = Standing.OPEN
        roster.stage_starts[caught_up] = clock.stage_start
        ends = course.ends(self.settings)
        arrived = ~np.isin(ends, ends[roster.rounds < ends])  # A stage ends for all at once, even after a resume.
        if not clock.is_measuring and arrived.all():
            self.end_stage()
        elif clock.is_measuring and self.settings.is_staged:
            self.review_samples(arrived & (roster.stage_lengths < self.settings.most_rounds))
        elif clock.round == course.next_put_by(self.settings):
            self.put_configurations_by()
        running = self.next_to_run()
        self.done = not running.any()
        if self.done:
            self.tie_to_zero()
        else:
            self.set_off(running)

    def set_off(self, running: np.ndarray) -> None:
        roster = self.roster
        self.course.hot_ln_z[..., running] = NOT_YET  # A longer run can afford a longer bridge.
        unseeded = roster.layouts == UNSEEDED
        if unseeded[running].any() or not np.array_equal(running, self.population.running):
            pieces = self.lay_out_anew(running)
            self.population.regroup(pieces, unseeded)
        self.heat()
        if not self.course.measured.any():
            self.population.names = RowNames.fresh(self.population.rows, self.population.sizes.sparse_points)
        self.population.begin_stage(roster.rounds == roster.stage_starts)
        self.clock.round = int(roster.rounds[running].min())
        self.stop = min(int(self.course.ends(self.settings)[running][0]), self.course.next_put_by(self.settings))
        if self.settings.is_staged and self.course.measured.any():
            self.advance(1)  # So that a save finds something measured of every sample.

    def begin_stage(self, settled: bool) -> None:
        clock = self.clock
        end = self.warmup.next_end(clock.stage, clock.round, settled)
        clock.stage_start = self.roster.stage_starts[:] = clock.round
        clock.stage_end = end or NEVER
        if end is None:
            clock.measuring_from = clock.round
            clock.capped = self.warmup.is_automatic and not settled

    def end_stage(self) -> None:
        traffic = self.summary().traffic()
        betas, self.course.epochs, settled = self.team.at_root(lambda: self.review_ladder(traffic))
        old, self.course.betas = self.course.betas, betas
        if len(betas) != len(old):
            self.roster.layouts[:] = UNSEEDED
            pieces = self.lay_out_anew(np.ones(len(self.roster), bool))
            self.population.inherit(pieces, np.rint(np.interp(betas, old, np.arange(len(old)))).astype(int))
        self.clock.stage += 1
        self.begin_stage(settled)

    def review_ladder(self, traffic: Traffic | None) -> tuple[np.ndarray, Epochs, bool]:
        """Return the betas for the next stage, the epochs so far, and whether more warming up would be pointless."""
        assert traffic
        settings, betas, epochs = self.settings, self.course.betas, self.course.epochs
        epochs_left = len(self.warmup.epochs) - self.clock.stage
        if epochs_left > 0:
            epochs = epochs.followed_by(betas, traffic.beta_rates.min(axis=1))
        if epochs_left > 1:  # The last epoch reports on the ladder that is kept.
            betas = ladder.adapt(settings.adapt, betas, traffic.beta_rates, traffic.energies, not settings.rungs)
            return betas, epochs, False
        return betas, epochs, is_settled(traffic.round_trips / traffic.replicas) or traffic.is_hopeless

    def review_samples(self, due: np.ndarray) -> None:
        """These samples have ended a stage, and the ceiling leaves room for more."""
        roster, target = self.roster, self.settings.target_error
        if (is_open := due & (roster.standings != Standing.CLOSED)).any() and not self.is_cut():
            stages.promote(roster, is_open, *self.summary().settling(is_open))
        if target and due[0] and roster.standings[0] == Standing.CLOSED:
            stages.prolong(roster, self.summary().shortfall(target), self.settings.most_rounds)

    def is_cut(self) -> bool:
        """Say whether a dead pair makes it pointless to go on. The check on the swap rates will name it."""
        traffic = self.summary().traffic()
        return self.team.at_root(lambda: bool(traffic and traffic.is_hopeless))

    def tie_to_zero(self) -> None:
        """Samples that were tied before the run grew keep what they have."""
        course = self.course
        if not (untied := course.hot_ln_z == NOT_YET).any():
            return
        course.hot_ln_z[untied] = np.nan
        summary, first = self.summary(), course.first_samples
        if not bridge.is_possible(self.family, self.grid) or summary.tie(summary.traffic()).is_absolute:
            return
        sweeps = int(course.measured[:first].mean()) * self.settings.swap_every
        if short := bridge.bridge_settings(self.family, self.settings, self.grid, sweeps, first):
            found = TemperingSampler(self.family, short, self.seed ^ bridge.SEED_BIT, self.team).coldest_ln_z()
            course.hot_ln_z[untied] = found[untied]

    def coldest_ln_z(self) -> np.ndarray:
        """Run as a bridge. That takes a few seconds at most, and is done in one go, so that it need never be saved."""
        self.start()
        while not self.done:
            self.advance(NEVER)
            self.meet()
        return self.summary().coldest_ln_z()

    def put_configurations_by(self) -> None:
        self.clock.put_by = self.clock.round - self.clock.measuring_from
        if packed := self.population.collect(["configurations"]):
            configurations = self.family.configuration(packed["configurations"].swapaxes(0, 1)).swapaxes(0, 1)
            sweep = self.clock.put_by * self.settings.swap_every
            self.put_by.append({"sweep": np.array(sweep), "configurations": configurations})

    def take_configurations(self) -> list[Arrays]:
        taken, self.put_by = self.put_by, []
        return taken

    def progress(self) -> Progress:
        return progress_of(self.course, self.settings, self.warmup, self.population.running, self.family.sample_group)

    def summary(self) -> Summary:
        return Summary(self.family, self.settings, self.grid, self.course, self.population)

    def summarise(self) -> tuple[Entries, list[Check]] | None:
        self.compare_clocks()
        return self.summary().whole()
