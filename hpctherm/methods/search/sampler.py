"""Tempering set up to find a ground state: nothing is measured, and the ladder is reheated now and then.

The first episode is plain tempering. Each later one is twice as long as the last: it melts every replica, lowers
the ladder slowly into place, which anneals them, and then tempers on.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hpctherm.core.best import best_entries
from hpctherm.core.block import energy_terms
from hpctherm.core.entries import Check, Entries, Entry
from hpctherm.core.method import Progress
from hpctherm.core.state import Arrays
from hpctherm.core.team import Team
from hpctherm.graphs.ising import Ising
from hpctherm.job.methods import Tempering
from hpctherm.methods.tempering.block import LadderBlock
from hpctherm.methods.tempering.ladder import Grid
from hpctherm.methods.tempering.sampler import TemperingSampler
from hpctherm.spins.ising.thermal.family import ThermalSpins

RUNGS = 32
HOTTEST, WARMEST_COLD_END = 0.8, 0.25  # In units of the RMS local field.
EXCITED_SPINS = 3.0  # At the cold end, in a local minimum.
FIRST_EPISODE = 4000
COOLING_STAGES, COOLING_SHARE = 24, 0.6
QUIET_EPISODES = 2
HOUDAYER_DEGREE = 6.5  # On denser graphs the clusters span everything, and only cost time.
WORK_A_CALL = 2e7  # Edges times rounds, between looks at the clock.


@dataclass(frozen=True)
class Goal:
    target: float | None = None  # In the problem's own terms.
    sweeps: int | None = None  # One annealed episode of this length.
    until_quiet: bool = False
    is_late: Callable[[], bool] = lambda: False


class SearchSpins(ThermalSpins):
    """The samples are independent ladders on the one model, so that ranks need no messages."""

    def __init__(self, model: Ising, settings: Tempering, ladders: int) -> None:
        super().__init__(model, settings)
        self.samples = ladders

    def is_single_enough(self, settings: Tempering, strongest: float) -> bool:
        """A search needs only to tell the small terms apart."""
        sizes = np.abs(np.concatenate([self.model.couplings[:10_000], self.model.fields[:10_000]]))
        return not sizes.any() or strongest + np.abs(self.model.fields).max() < 1e5 * np.quantile(sizes[sizes > 0], 0.1)

    def widths(self, samples: int, chains: int) -> list[int]:
        return [1] * samples


class Search(TemperingSampler):
    name = "search"
    family: SearchSpins

    def __init__(self, model: Ising, goal: Goal, copies: int, seed: int, team: Team) -> None:
        self.model, self.goal = model, goal
        self.field = (
            math.sqrt((2 * model.couplings @ model.couplings + model.fields @ model.fields) / model.size) or 1.0
        )
        clusters: Any = (
            "houdayer" if copies > 1 and 0 < 2 * len(model.bonds) <= HOUDAYER_DEGREE * model.size else "none"
        )
        settings = Tempering(betas=tuple(range(1, RUNGS + 1)), copies=copies, clusters=clusters)
        super().__init__(SearchSpins(model, settings, team.size), settings, seed, team)
        self.betas = self.grid.betas
        self.record = np.array([np.inf, 0])  # The lowest energy at the end of an episode, and episodes since.
        self.resolution = 1e-5 * self.family.tolerance  # Energies closer than this may differ only by rounding.
        self.finished = False

    def meets_target(self, spins: np.ndarray) -> bool:
        if (target := self.goal.target) is None:
            return False
        sign = math.copysign(1, self.model.objective.factor) if self.model.objective else 1
        return sign * (self.model.value_of(spins) - target) <= 1e-13 * abs(target)

    def lay_out(self) -> None:
        super().lay_out()
        if self.goal.target is not None:
            objective, slack = self.model.objective, 100 * self.resolution  # Running energies drift.
            energy = (self.goal.target - objective.offset) / objective.factor if objective else self.goal.target
            for block in self.blocks:
                block.ladder = block.ladder._replace(goal=energy + slack)

    def start(self) -> None:
        self.lay_out()
        self.betas = self.team.at_root(self.choose_betas)
        self.clock.stage = 0 if self.goal.sweeps else COOLING_STAGES + 1
        self.begin_stage(False)

    def choose_betas(self) -> np.ndarray:
        """Quench, and put the cold end where the local minima that this finds have only a few spins excited."""
        block, model = self.blocks[0], self.model
        for step, factor in enumerate([2.0, 6.0, 1e9]):
            block.heat(Grid(np.full(RUNGS, factor / self.field), self.grid.scales), tuning=True)
            block.advance(4 * step, 4, self.clock.measuring_from)
        (i, j), gaps = model.bonds.T, []
        for spins in self.family.configuration(block.store.read(np.arange(max(min(4000 // model.size, 16), 1)))):
            pulls = (np.bincount(a, model.couplings * spins[b], model.size) for a, b in ((i, j), (j, i)))
            gaps.append(np.abs(sum(pulls) + model.fields) / self.field)
        tried, all_gaps = np.geomspace(1e-13, HOTTEST, 300), np.concatenate(gaps)
        counts, edges = np.histogram(all_gaps, np.append(tried, tried[-1] * 1.1 ** np.arange(1, 30)))
        excited = np.exp(-2 * edges[:-1][counts > 0] / tried[:, None]) @ counts[counts > 0] / len(gaps)
        cold, warm = np.interp([min(EXCITED_SPINS, 0.004 * model.size), 0.1 * model.size], excited, tried)
        hottest = min(HOTTEST, max(2 * warm, 0.02))
        coldest = min(cold, WARMEST_COLD_END * hottest / HOTTEST)
        # Penalties make every single flip costly, yet the ladder must still tell the minima apart.
        minima = np.sort(energy_terms(block.exchange)[:, :64].sum(axis=0))
        spread = (minima[16] - minima[0]) / self.field / 8
        if self.resolution / self.field < spread < coldest / 2:
            return 1 / (self.field * np.geomspace(hottest, spread, RUNGS))
        spacing = np.linspace if 100 * coldest > hottest else np.geomspace
        return 1 / (self.field * spacing(hottest, coldest, RUNGS))

    def begin_stage(self, settled: bool) -> None:
        clock = self.clock
        episode, stage = divmod(clock.stage, COOLING_STAGES + 2)
        length = (self.goal.sweeps or FIRST_EPISODE) << min(episode, 40)
        if stage == 0:
            betas, rounds = 0 * self.betas, 1.0
        elif stage <= COOLING_STAGES:
            betas = 1 / (1 / self.betas[0] + (1 / self.betas - 1 / self.betas[0]) * stage / (COOLING_STAGES + 1))
            rounds = length * COOLING_SHARE / COOLING_STAGES
        else:
            betas, rounds = self.betas, length * (1 - COOLING_SHARE if clock.round else 1)
        clock.stage_start, clock.stage_end = clock.round, clock.round + math.ceil(rounds)
        self.grid = Grid(betas, self.grid.scales)
        self.heat()

    def advance(self, rounds: int) -> int:
        clock, work = self.clock, (self.model.size + len(self.model.bonds)) * self.settings.copies / 2
        rounds = min(rounds, clock.stage_end - clock.round, max(int(WORK_A_CALL / work / 4), 1))
        met = False
        for block in self.blocks:
            left = rounds
            while left and not met:  # The kernel stops at the target by its running energy, which may have drifted.
                left -= block.advance(clock.round + rounds - left, left, clock.measuring_from)
                met = self.has_met_target()
        clock.round += rounds
        if clock.round == clock.stage_end:
            clock.stage += 1
            if clock.stage % (COOLING_STAGES + 2) == 0:
                lowest = -self.team.highest([-min((self.lowest(block) for block in self.blocks), default=np.inf)])[0]
                improved = lowest < self.record[0] - self.resolution
                self.record[:] = (lowest, 0) if improved else (self.record[0], self.record[1] + 1)
                quiet = self.record[1] >= QUIET_EPISODES and clock.round >= min(3000 * self.model.size, 4e8 / work)
                met |= bool(self.goal.sweeps) or (self.goal.until_quiet and quiet)
            self.begin_stage(False)
        self.finished = bool(self.team.highest([met or (self.team.rank == 0 and self.goal.is_late())])[0])
        return rounds

    @staticmethod
    def lowest(block: LadderBlock) -> float:
        return block.ladder.best_energy[: block.patch.slots].min()

    def has_met_target(self) -> bool:
        for block in self.blocks:
            slots = np.flatnonzero(block.ladder.best_energy[: block.patch.slots] <= block.ladder.goal)
            if len(slots) and any(
                map(self.meets_target, self.family.configuration(block.store.read(slots, best=True)))
            ):
                return True
        return False

    @property
    def done(self) -> bool:
        return self.finished

    def snapshot(self) -> Arrays:
        state = super().snapshot()
        return state | {"final_betas": self.betas, "record": self.record} if state else state

    def restore(self, state: Arrays) -> None:
        self.betas, self.record, self.family.samples = self.team.at_root(
            lambda: (state["final_betas"], state["record"], len(state["best"]))
        )
        super().restore(state)
        self.finished = self.team.at_root(
            lambda: self.meets_target(self.family.configuration(self.winner(state["best"])))
        )

    def bests(self) -> np.ndarray:
        """Return the best configuration of each [ladder][copy], packed, on rank 0."""
        pieces = [(block.patch.index, {"best_energies": block.views()["best_energies"]}) for block in self.blocks]
        return self.collect_best(self.team.collect(self.shape, pieces)).get("best", np.zeros(0))

    def winner(self, packed: np.ndarray) -> np.ndarray:
        return min(
            packed.reshape(-1, packed.shape[-1]), key=lambda each: self.model.energy(self.family.configuration(each))
        )

    def progress(self) -> Progress:
        return Progress("searching", self.clock.round, None, "sweeps")

    def summarise(self, state: Arrays) -> tuple[Entries, list[Check]]:
        packed = self.winner(state["best"])
        entries = best_entries(self.family, packed[None]) | {"ladder/beta": Entry(self.betas, "the ladder", ("rung",))}
        spins = self.family.configuration(packed)
        if self.goal.target is None:
            return entries, []
        message = f"the best value is {self.model.value_of(spins):.15g}, for a target of {self.goal.target:.15g}"
        return entries, [Check("target", self.meets_target(spins), message)]
