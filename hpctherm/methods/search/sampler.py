"""The search for a ground state, on tempering's ladders. Nothing is measured, and they are reheated now and then.

The first episode is plain tempering. Each later one is twice as long as the last: it melts every replica, lowers
the ladder slowly into place, which anneals them (Kirkpatrick, Gelatt and Vecchi, 1983), and then tempers on.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hpctherm.core.best import Bests, best_entries, gather_bests
from hpctherm.core.entries import Check, Entries, Entry, Progress
from hpctherm.core.method import Plan
from hpctherm.core.population import Population
from hpctherm.core.sampler import Sampler, layout_seed
from hpctherm.core.state import State
from hpctherm.core.team import Team
from hpctherm.methods.search.family import SearchFamily
from hpctherm.methods.search.temperatures import RUNGS, choose_betas, ladder_of
from hpctherm.methods.tempering.block import LadderBlock, Sizes
from hpctherm.methods.tempering.costs import plan_ladder
from hpctherm.methods.tempering.rounds import NEVER
from hpctherm.methods.tempering.sharing import patches_of
from hpctherm.methods.tempering.warmup import StageClock

FIRST_EPISODE = 4000  # Sweeps.
MOST_DOUBLINGS = 40
COOLING_STAGES, COOLING_SHARE = 24, 0.6
STAGES = COOLING_STAGES + 2  # Of an episode: melting, cooling, and tempering.
# A search without a target ends after so many episodes in a row have found nothing better,
QUIET_EPISODES = 2
PATIENCE, MOST_PATIENT_WORK = 3000, 4e8  # but not before so many sweeps for each variable, or so much work.
WORK_A_CALL = (
    5e6  # Between looks at the clock. Work is counted in terms of the energy, times sweeps and pairs of copies.
)
GOAL_SLACK = 100  # In resolutions. Running energies drift, so the kernel stops a little above the target.


@dataclass(frozen=True)
class Goal:
    target: float | None = None  # In the problem's own terms.
    sweeps: int | None = None  # One annealed episode of this length.
    until_quiet: bool = False
    is_late: Callable[[], bool] = lambda: False


@dataclass
class Hunt(State):
    """Where a search stands."""

    ladders: int
    betas: np.ndarray = field(default_factory=lambda: np.zeros(RUNGS))  # Of the present stage,
    final_betas: np.ndarray = field(default_factory=lambda: np.zeros(RUNGS))  # and once the ladder is in place.
    clock: StageClock = field(default_factory=StageClock)
    lowest: float = math.inf  # The energy at the end of an episode,
    quiet_episodes: int = 0  # and the episodes since it last fell.


class Search(Sampler[Hunt, Population[LadderBlock]]):
    name = "search"
    common_type = Hunt
    family: SearchFamily

    def __init__(self, family: SearchFamily, goal: Goal, copies: int, seed: int, team: Team) -> None:
        super().__init__(seed, team)
        self.family = family
        self.goal = goal
        self.copies = copies
        self.work_a_round = family.terms * copies / 2
        self.hunt = Hunt(ladders=team.size)
        self.done = False

    def plan(self) -> Plan:
        return plan_ladder(self.family, ladder_of(self.hunt.betas), self.copies, 1, self.team.size, self.family.samples)

    def common(self) -> Hunt:
        return self.hunt

    def adopt(self, common: Hunt) -> None:
        self.hunt = common
        self.family.samples = common.ladders
        self.team.everywhere(self.plan)
        family, grid, team = self.family, ladder_of(common.betas), self.team
        seed = layout_seed(self.seed, common.clock.layout)
        patches = patches_of(family, grid, self.copies, [np.arange(common.ladders)], team)
        blocks = team.everywhere(lambda: [LadderBlock(family, each, grid, 1, Sizes(), seed, team) for each in patches])
        self.population = Population((grid.rungs, common.ladders), blocks, team)
        if self.goal.target is not None:
            goal = family.energy_for(self.goal.target) + GOAL_SLACK * family.resolution
            for block in self.population.blocks:
                block.ladder = block.ladder._replace(goal=goal)

    def start(self) -> None:
        self.adopt(Hunt(ladders=self.team.size))
        self.hunt.final_betas = self.team.at_root(lambda: choose_betas(self.family, self.population.blocks[0]))
        self.hunt.clock.stage = 0 if self.goal.sweeps else STAGES - 1
        self.begin_stage()

    def go_on(self) -> None:
        self.heat()
        self.done = self.meets_target(self.best())

    def heat(self) -> None:
        for block in self.population.blocks:
            block.heat(ladder_of(self.hunt.betas), tuning=False)

    def begin_stage(self) -> None:
        clock, final = self.hunt.clock, self.hunt.final_betas
        episode, stage = divmod(clock.stage, STAGES)
        length = (self.goal.sweeps or FIRST_EPISODE) << min(episode, MOST_DOUBLINGS)
        if stage == 0:
            self.hunt.betas = np.zeros_like(final)
            rounds = 1.0
        elif stage <= COOLING_STAGES:
            self.hunt.betas = 1 / (1 / final[0] + (1 / final - 1 / final[0]) * stage / (COOLING_STAGES + 1))
            rounds = length * COOLING_SHARE / COOLING_STAGES
        else:
            self.hunt.betas = final
            rounds = length * (1 - COOLING_SHARE if clock.round else 1)
        clock.stage_start = clock.round
        clock.stage_end = clock.round + math.ceil(rounds)
        self.heat()

    def advance(self, rounds: int) -> int:
        clock = self.hunt.clock
        rounds = min(rounds, clock.stage_end - clock.round, max(int(WORK_A_CALL / self.work_a_round), 1))
        is_over = False
        for block in self.population.blocks:
            left = rounds
            while left and not is_over:  # The kernel stops at the target by its running energy, which may be wrong.
                left -= block.advance(clock.round + rounds - left, left, NEVER)
                is_over = self.holds_target(block)
        clock.round += rounds
        if clock.round == clock.stage_end:
            clock.stage += 1
            if clock.stage % STAGES == 0:
                is_over |= self.end_episode()
            self.begin_stage()
        self.done = bool(self.team.highest([is_over or (self.team.rank == 0 and self.goal.is_late())])[0])
        return rounds

    def end_episode(self) -> bool:
        """Return whether it was the last."""
        hunt = self.hunt
        mine = min((block.best_energies().best_energies.min() for block in self.population.blocks), default=np.inf)
        lowest = -self.team.highest([-mine])[0]
        if lowest < hunt.lowest - self.family.resolution:
            hunt.lowest = lowest
            hunt.quiet_episodes = 0
        else:
            hunt.quiet_episodes += 1
        has_waited = hunt.clock.round >= min(PATIENCE * self.family.size, MOST_PATIENT_WORK / self.work_a_round)
        is_quiet = hunt.quiet_episodes >= QUIET_EPISODES and has_waited
        return bool(self.goal.sweeps) or (self.goal.until_quiet and is_quiet)

    def meets_target(self, configuration: np.ndarray) -> bool:
        return self.goal.target is not None and self.family.meets(configuration, self.goal.target)

    def holds_target(self, block: LadderBlock) -> bool:
        slots = np.flatnonzero(block.ladder.best_energy[: block.patch.slots] <= block.ladder.goal)
        if not len(slots):
            return False
        return any(map(self.meets_target, self.family.configuration(block.store.read(slots, best=True))))

    def best(self) -> np.ndarray:
        """Return the best configuration so far, on every rank."""
        bests = gather_bests(self.population, self.family, by_copy=True)
        return self.team.at_root(lambda: self.family.configuration(winner(bests)))

    def bests(self) -> np.ndarray:
        """Return the best configuration of each copy of the first ladder, on every rank."""
        bests: Any = gather_bests(self.population, self.family, by_copy=True)
        return self.team.at_root(lambda: self.family.configuration(bests.packed[0]))

    def progress(self) -> Progress:
        return Progress("searching", self.hunt.clock.round, None, "sweeps")

    def summarise(self) -> tuple[Entries, list[Check]] | None:
        bests = gather_bests(self.population, self.family, by_copy=True)
        return self.team.only_at_root(lambda: self.summary(winner(bests)))

    def summary(self, packed: np.ndarray) -> tuple[Entries, list[Check]]:
        target, best = self.goal.target, self.family.configuration(packed)
        entries = best_entries(self.family, packed[None], np.array([self.family.energy(best, 0)]))
        entries["ladder/beta"] = Entry(self.hunt.final_betas, "the ladder", ("rung",))
        if target is None:
            return entries, []
        message = f"the best value is {self.family.value_of(best):.15g}, for a target of {target:.15g}"
        return entries, [Check("target", self.meets_target(best), message)]


def winner(bests: Bests | None) -> np.ndarray:
    """Return the packed configuration whose energy, summed afresh, is the lowest."""
    assert bests
    return bests.packed[np.unravel_index(bests.summed.argmin(), bests.summed.shape)]
