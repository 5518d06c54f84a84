"""The tempering method: tune the ladder, let it settle, then measure."""

import logging
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from hpctherm.core.block import audit
from hpctherm.core.entries import Check, Entries
from hpctherm.core.exchange import FIELD
from hpctherm.core.method import Plan, Progress
from hpctherm.core.state import Arrays, Counters
from hpctherm.core.team import Team
from hpctherm.core.trace import next_moment
from hpctherm.errors import InputError, require_memory
from hpctherm.graphs.ising import Ising
from hpctherm.job.methods import Tempering
from hpctherm.methods.tempering import ladder
from hpctherm.methods.tempering.block import LadderBlock, patches_of, peak_memory
from hpctherm.methods.tempering.bridge import bridge
from hpctherm.methods.tempering.family import ThermalFamily
from hpctherm.methods.tempering.ladder import Grid
from hpctherm.methods.tempering.record import Record, Traffic, with_rows
from hpctherm.methods.tempering.rounds import TRIPS
from hpctherm.methods.tempering.tally import MOMENTS
from hpctherm.methods.tempering.warmup import Warmup, is_settled
from hpctherm.simd.random import Purpose, keys

log = logging.getLogger("hpctherm")

NEVER = 2**62
LONGEST_ROUND = 1e11  # Updates of a lattice spin, which take about 20 s. Nothing can stop or save within a round.
USUAL_ROUND = 100  # Sweeps. So many are allowed however large the job.


@dataclass
class Clock(Counters):
    round: int = 0
    stage: int = 0
    stage_start: int = 0
    stage_end: int = 0
    measuring_from: int = NEVER
    layout: int = 0  # Counts changes in the number of rungs; each brings fresh streams.
    capped: int = 0  # Whether the automatic warm-up ended at its limit, before the ladder had settled.


class TemperingSampler:
    name = "tempering"

    def __init__(self, family: ThermalFamily, settings: Tempering, seed: int, team: Team) -> None:
        self.family, self.settings, self.seed, self.team = family, settings, seed, team
        points = settings.points
        guess = np.clip(0.2 * math.sqrt(family.size) * math.log(points[-1] / (points[0] or points[-1] / 10)), 8, 64)
        betas = (
            np.array(points)
            if settings.is_listed
            else ladder.geometric(points[0], points[1], settings.rungs or int(guess))
        )
        self.first_grid = self.grid = Grid(betas, np.sort(settings.scales))
        updates = self.grid.rungs * settings.copies * family.samples * family.size * family.update_cost
        self.warmup = Warmup(settings, updates)
        self.clock = Clock()
        self.blocks: list[LadderBlock] = []
        self.history: list[tuple[np.ndarray, np.ndarray]] = []  # Each epoch's betas and rates.
        self.hot_ln_z = np.full(1, np.nan)  # From `bridge`, once the run is done.
        self.put_by: list[Arrays] = []
        self.rows = np.array([*MOMENTS, *family.observables])
        self.late_rows = np.zeros(len(self.rows), bool)  # Those that the file it resumed from did not have.

    def plan(self) -> Plan:
        family, grid, copies = self.family, self.grid, self.settings.copies
        slots = grid.rungs * copies * family.samples
        most = len(grid.betas) * -(-family.samples // family.sample_unit)
        share = 1 / min(self.team.size, most)
        memory = peak_memory(family, grid.rungs, copies, share)
        require_memory(memory, f"{grid.rungs:,} rungs x {copies:,} copies x {family.samples:,} samples of this model")
        if self.clock.round == 0 and self.settings.adapts and not self.settings.rungs:  # Tuning may add many rungs.
            expected = ladder.rungs_needed(family.thermal_length(grid.betas[0], grid.betas[-1]))
            memory = max(memory, peak_memory(family, expected * len(grid.scales), copies, share))
        sweep = max(slots * share, 64) * max(family.size, 32) * family.update_cost  # Vectors are never less full.
        if self.settings.swap_every > (longest := max(int(LONGEST_ROUND / sweep), USUAL_ROUND)):
            raise InputError(
                f"tempering.swap_every must be at most {longest:,} for this job, since a run can neither stop nor "
                "save within a round"
            )
        notes = [*family.notes]
        if len(grid.scales) > 1 and not family.has_field:
            notes.append("without a field term only beta * scale matters, so the scales add nothing to the ladder")
        return Plan(family.kernel, memory, int(np.clip(slots // family.slots_per_rank, 1, most)), notes)

    @property
    def shape(self) -> tuple[int, int]:
        return self.grid.rungs, self.family.samples

    @property
    def is_measuring(self) -> bool:
        return self.clock.measuring_from != NEVER

    @property
    def last_round(self) -> int:
        return self.clock.measuring_from + -(-self.settings.sweeps // self.settings.swap_every)

    @property
    def done(self) -> bool:
        return self.clock.round >= self.last_round

    def lay_out(self) -> None:
        self.team.everywhere(self.plan)
        seed = int(keys(self.seed, Purpose.START, self.clock.layout)[0])
        patches = patches_of(self.family, self.grid, self.settings.copies, self.team.rank, self.team.size)
        self.blocks = []  # Frees the old ones first.
        self.blocks = self.team.everywhere(
            lambda: [
                LadderBlock(self.family, patch, self.grid, self.settings.swap_every, seed, self.team)
                for patch in patches
            ]
        )

    def heat(self) -> None:
        tuning = not self.is_measuring and self.warmup.tunes_moves(self.clock.stage, self.clock.stage_start)
        for block in self.blocks:
            block.heat(self.grid, tuning)

    def start(self) -> None:
        self.grid, self.clock, self.history = self.first_grid, Clock(), []
        self.lay_out()
        self.heat()
        self.team.everywhere(self.scatter)
        self.begin_stage(settled=False)

    def scatter(self) -> None:
        for block in self.blocks:
            block.store.scatter(self.grid.beta)

    def begin_stage(self, settled: bool) -> None:
        clock = self.clock
        end = self.warmup.next_end(clock.stage, clock.round, settled)
        clock.stage_start, clock.stage_end = clock.round, end or NEVER
        if end is None:
            clock.measuring_from = clock.round
            clock.capped = int(self.warmup.is_automatic and not settled)
        self.heat()
        for block in self.blocks:
            block.ladder.counters[:] = 0
        self.fix_references()

    def fix_references(self) -> None:
        indices = [block.patch.index for block in self.blocks]
        whole = self.team.collect(self.shape, [(t.patch.index, {"colder": t.first_energies()}) for t in self.blocks])
        if whole:
            across = len(self.grid.scales)
            whole["colder"][:-across] = whole["colder"][across:].copy()
        for block, piece in zip(self.blocks, self.team.deal(whole, indices), strict=True):
            block.fix_references(piece["colder"])

    def resume_warmup(self) -> None:
        """Go on settling, now that the run is longer. What was measured so far came too early, and is warm-up too."""
        clock = self.clock
        log.warning("the warm-up had ended before the ladder settled; it now goes on, and measuring will start again")
        clock.measuring_from, clock.capped = NEVER, 0
        clock.stage_end = self.warmup.next_end(clock.stage, clock.stage_start, settled=False) or NEVER
        self.hot_ln_z = np.full(1, np.nan)
        for block in self.blocks:
            block.forget_measurements()

    def advance(self, rounds: int) -> int:
        clock, settings = self.clock, self.settings
        stop = min(clock.round + rounds, clock.stage_end, self.last_round)
        period = (settings.save_every or 0) // settings.swap_every * self.is_measuring
        if period:
            stop = min(stop, clock.round + period - (clock.round - clock.measuring_from) % period)
        moment = clock.measuring_from + next_moment(max(clock.round - clock.measuring_from, 0))
        rounds = min(stop, moment) - clock.round
        for block in self.blocks:
            rounds = block.advance(clock.round, rounds, clock.measuring_from)
        clock.round += rounds
        if clock.round == moment:
            for block in self.blocks:
                block.take_moment(moment - clock.measuring_from)
        if clock.round == clock.stage_end:
            self.end_stage()
        elif period and (clock.round - clock.measuring_from) % period == 0:
            self.put_configurations_by()
        self.hot_ln_z = np.full(1, np.nan)
        if self.done:
            self.bridge_to_zero()
        return rounds

    def bridge_to_zero(self) -> None:
        if isinstance(model := self.family.model, Ising):
            counters, settings = self.collect_counters(), self.settings
            if not self.team.at_root(lambda: self.traffic(counters).is_near_zero(self.family, settings.copies)):
                self.hot_ln_z = bridge(self.family, model, settings, self.grid, self.team, self.side_ladder)

    def side_ladder(self, settings: Tempering) -> "TemperingSampler":
        return TemperingSampler(self.family, settings, self.seed ^ 2**62, self.team)

    def collect_counters(self) -> np.ndarray:
        pieces = [(block.patch.index, {"all": block.counters()}) for block in self.blocks]
        return self.team.collect(self.shape, pieces).get("all", np.zeros(0))

    def traffic(self, counters: np.ndarray) -> Traffic:
        return Traffic(self.grid, counters, self.clock.stage_start, self.clock.round)

    def end_stage(self) -> None:
        clock = self.clock
        counters = self.collect_counters()
        betas, settled = self.team.at_root(lambda: self.review(counters))
        if len(betas) == len(self.grid.betas):
            self.grid = Grid(betas, self.grid.scales)
        else:
            self.resize(betas)
        clock.stage += 1
        self.begin_stage(settled)

    def review(self, counters: np.ndarray) -> tuple[np.ndarray, bool]:
        """Return the betas for the next stage, and whether more warming up would be pointless."""
        clock, settings, betas = self.clock, self.settings, self.grid.betas
        traffic = self.traffic(counters)
        if clock.stage < len(self.warmup.epochs):
            self.history.append((betas, traffic.beta_rates.min(axis=1)))
        if clock.stage + 1 < len(self.warmup.epochs):  # The last epoch reports on the ladder that is kept.
            return ladder.adapt(settings.adapt, betas, traffic.beta_rates, traffic.energies, not settings.rungs), False
        return betas, is_settled(counters[..., TRIPS]) or bool(traffic.beta_rates.min() < ladder.DEAD_RATE / 10)

    def resize(self, betas: np.ndarray) -> None:
        """Change the number of rungs. Each new rung starts from the replicas of the nearest old one."""
        old, across = self.snapshot(), len(self.grid.scales)
        nearest = np.rint(np.interp(betas, self.grid.betas, np.arange(len(self.grid.betas)))).astype(int)
        source = (nearest[:, None] * across + np.arange(across)).ravel()
        self.grid = Grid(betas, self.grid.scales)
        self.clock.layout += 1
        self.lay_out()
        state = self.snapshot()
        if state:
            for name in {"configurations", "controls"} & set(state):
                state[name] = old[name][source]
            state["cargo"][..., : FIELD + 1] = old["cargo"][source, ..., : FIELD + 1]
            state["best_energies"][:] = old["best_energies"].min(axis=0)
            state["best"] = old["best"]
        self.load(state)

    def winners(self, state: Arrays) -> list[Any]:
        """Say, for each tile, which slots hold the best state of their sample and copy."""
        rungs = self.team.at_root(lambda: state["best_energies"].argmin(axis=0))
        return [block.holding(rungs) for block in self.blocks]

    def collect_best(self, state: Arrays) -> Arrays:
        bests = zip(self.blocks, self.winners(state), strict=True)
        pieces = [(index, {"best": block.store.read(slots, best=True)}) for block, (index, slots) in bests]
        return self.team.collect((self.family.samples, self.settings.copies), pieces)

    def snapshot(self) -> Arrays:
        state = self.team.collect(self.shape, ((block.patch.index, block.export()) for block in self.blocks))
        state |= self.collect_best(state)
        if state:
            epochs = np.full((2, len(self.history), max((len(betas) for betas, _ in self.history), default=1)), np.nan)
            for epoch, (betas, rates) in enumerate(self.history):
                epochs[0, epoch, : len(betas)], epochs[1, epoch, : len(rates)] = betas, rates
            state |= {"betas": self.grid.betas, "epoch_betas": epochs[0], "epoch_rates": epochs[1]}
            state |= {"hot_ln_z": self.hot_ln_z, "rows": self.rows, "late_rows": self.late_rows}
            state |= self.clock.to_state()
        return state

    def load(self, state: Arrays) -> None:
        names = self.team.at_root(lambda: [*self.blocks[0].views(), "configurations"])
        present = {name: state[name] for name in names if name in state}  # An older format lacks some.
        pieces = self.team.deal(present, [block.patch.index for block in self.blocks])
        for block, piece in zip(self.blocks, pieces, strict=True):
            block.load(piece)
        winners = self.winners(state)
        pieces = self.team.deal({"best": state["best"]} if state else {}, [index for index, _ in winners])
        for block, (_, slots), piece in zip(self.blocks, winners, pieces, strict=True):
            block.store.write(slots, piece["best"], best=True)

    def restore(self, state: Arrays) -> None:
        self.clock, betas = self.team.at_root(lambda: (Clock.from_state(state), state["betas"]))
        self.grid = Grid(betas, self.grid.scales)
        if state:
            state |= with_rows(state, self.rows, 1 + self.family.in_series)
            self.hot_ln_z, self.late_rows = state["hot_ln_z"], state["late_rows"]
            epochs = zip(state["epoch_betas"], state["epoch_rates"], strict=True)
            self.history = [(row[np.isfinite(row)], rates[np.isfinite(rates)]) for row, rates in epochs]
        self.put_by = []
        self.lay_out()
        self.load(state)
        if self.clock.capped and self.clock.measuring_from < self.warmup.limit:
            self.resume_warmup()
        self.heat()
        if self.done and self.team.at_root(lambda: self.hot_ln_z.size == 1):  # Lowering `sweeps` may have ended it.
            self.bridge_to_zero()

    def audit(self, state: Arrays) -> list[str]:
        return audit(self.blocks, state)

    def choices(self) -> dict[str, Any]:
        return {}

    def put_configurations_by(self) -> None:
        pieces = [(block.patch.index, {"all": block.packed()}) for block in self.blocks]
        if packed := self.team.collect(self.shape, pieces):
            sweep = np.array(self.progress().done)
            self.put_by.append({"sweep": sweep, "configurations": self.family.configuration(packed["all"])})

    def take_configurations(self) -> list[Arrays]:
        taken, self.put_by = self.put_by, []
        return taken

    def progress(self) -> Progress:
        clock, every, epochs = self.clock, self.settings.swap_every, len(self.warmup.epochs)
        if self.is_measuring:
            total = max(self.last_round, clock.round) - clock.measuring_from
            return Progress("measuring", (clock.round - clock.measuring_from) * every, total * every, "sweeps")
        if clock.stage < epochs:
            return Progress("tuning", clock.round * every, sum(self.warmup.epochs) * every, "sweeps")
        return Progress(
            "settling", clock.round * every, None if self.warmup.is_automatic else self.warmup.limit * every, "sweeps"
        )

    def summarise(self, state: Arrays) -> tuple[Entries, list[Check]]:
        from hpctherm.methods.tempering.results import summarise

        clock = self.clock
        measured = max(clock.round - clock.measuring_from, 0)
        traffic = self.traffic(state["counters"])
        warmup = min(clock.round, clock.measuring_from) * self.settings.swap_every
        return summarise(Record(self.family, self.settings, self.grid, state, measured), traffic, warmup)
