"""The tempering method: tune the ladder, let it settle, then measure."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from hpctherm.errors import require_memory
from hpctherm.job import Tempering
from hpctherm.kernels.exchange import FIELD
from hpctherm.kernels.random import Purpose, keys
from hpctherm.kernels.tempering import TRIPS
from hpctherm.method import Check, Counters, Entries, Plan, Progress, State, Team
from hpctherm.models.ising import Ising
from hpctherm.replicas.chain import audit
from hpctherm.replicas.family import ThermalFamily
from hpctherm.tempering import ladder
from hpctherm.tempering.bridge import bridge
from hpctherm.tempering.ladder import Grid
from hpctherm.tempering.record import Record, Traffic
from hpctherm.tempering.tile import Sizes, Tile, places_of
from hpctherm.tempering.warmup import Warmup, is_settled

NEVER = 2**62


@dataclass
class Clock(Counters):
    round: int = 0
    stage: int = 0
    stage_start: int = 0
    stage_end: int = 0
    measuring_from: int = NEVER
    layout: int = 0  # Counts changes in the number of rungs; each brings fresh streams.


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
        self.tiles: list[Tile] = []
        self.history: list[tuple[np.ndarray, np.ndarray]] = []  # Each epoch's betas and rates.
        self.hot_ln_z = np.full(1, np.nan)  # From `bridge`, once the run is done.
        self.put_by: list[State] = []

    def plan(self) -> Plan:
        family, grid, copies = self.family, self.grid, self.settings.copies
        slots = grid.rungs * copies * family.samples
        per_slot = Sizes.of(family, grid.rungs, copies).bytes_per_slot(copies)
        most = len(grid.betas) * -(-family.samples // family.sample_unit)
        share = 1 / min(self.team.size, most)
        blocks = len(family.widths(math.ceil(family.samples * share), grid.rungs * copies))
        saving = 2.5 * slots * (family.packed_size + per_slot)
        memory = family.memory(slots * share, blocks) + slots * share * per_slot + saving
        require_memory(memory, f"{grid.rungs:,} rungs x {copies:,} copies x {family.samples:,} samples of this model")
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
        places = places_of(self.family, self.grid, self.settings.copies, self.team.rank, self.team.size)
        self.tiles = []  # Frees the old ones first.
        self.tiles = self.team.everywhere(
            lambda: [Tile(self.family, place, self.grid, self.settings.swap_every, seed, self.team) for place in places]
        )

    def heat(self) -> None:
        for tile in self.tiles:
            tile.heat(self.grid, tuning=not self.is_measuring)

    def start(self) -> None:
        self.grid, self.clock, self.history = self.first_grid, Clock(), []
        self.lay_out()
        self.begin_stage(settled=False)

    def begin_stage(self, settled: bool) -> None:
        clock = self.clock
        end = self.warmup.next_end(clock.stage, clock.round, settled)
        clock.stage_start, clock.stage_end = clock.round, end or NEVER
        if end is None:
            clock.measuring_from = clock.round
        self.heat()
        for tile in self.tiles:
            tile.ladder.counters[:] = 0
            tile.fix_reference()

    def advance(self, rounds: int) -> int:
        clock, settings = self.clock, self.settings
        stop = min(clock.round + rounds, clock.stage_end, self.last_round)
        period = (settings.save_every or 0) // settings.swap_every * self.is_measuring
        if period:
            stop = min(stop, clock.round + period - (clock.round - clock.measuring_from) % period)
        rounds = stop - clock.round
        for tile in self.tiles:
            rounds = tile.advance(clock.round, rounds, clock.measuring_from)
        clock.round += rounds
        if clock.round == clock.stage_end:
            self.end_stage()
        elif period and (clock.round - clock.measuring_from) % period == 0:
            self.put_configurations_by()
        self.hot_ln_z = np.full(1, np.nan)
        if self.done and isinstance(model := self.family.model, Ising):
            counters = self.collect_counters()
            if not self.team.at_root(lambda: self.traffic(counters).is_near_zero(self.family, settings.copies)):
                self.hot_ln_z = bridge(self.family, model, settings, self.grid, self.team, self.side_ladder)
        return rounds

    def side_ladder(self, settings: Tempering) -> "TemperingSampler":
        return TemperingSampler(self.family, settings, self.seed ^ 2**62, self.team)

    def collect_counters(self) -> np.ndarray:
        pieces = [(tile.place.index, {"all": tile.counters()}) for tile in self.tiles]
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

    def winners(self, state: State) -> list[Any]:
        """Say, for each tile, which slots hold the best state of their sample and copy."""
        rungs = self.team.at_root(lambda: state["best_energies"].argmin(axis=0))
        return [tile.holding(rungs) for tile in self.tiles]

    def collect_best(self, state: State) -> State:
        bests = zip(self.tiles, self.winners(state), strict=True)
        pieces = [(index, {"best": tile.store.read(slots, best=True)}) for tile, (index, slots) in bests]
        return self.team.collect((self.family.samples, self.settings.copies), pieces)

    def snapshot(self) -> State:
        state = self.team.collect(self.shape, ((tile.place.index, tile.export()) for tile in self.tiles))
        state |= self.collect_best(state)
        if state:
            epochs = np.full((2, len(self.history), max((len(betas) for betas, _ in self.history), default=1)), np.nan)
            for epoch, (betas, rates) in enumerate(self.history):
                epochs[0, epoch, : len(betas)], epochs[1, epoch, : len(rates)] = betas, rates
            state |= {"betas": self.grid.betas, "epoch_betas": epochs[0], "epoch_rates": epochs[1]}
            state["hot_ln_z"] = self.hot_ln_z
            state |= self.clock.to_state()
        return state

    def load(self, state: State) -> None:
        names = self.team.at_root(lambda: [*self.tiles[0].views(), "configurations"])
        pieces = self.team.deal({name: state[name] for name in names if state}, [t.place.index for t in self.tiles])
        for tile, piece in zip(self.tiles, pieces, strict=True):
            tile.load(piece)
        winners = self.winners(state)
        pieces = self.team.deal({"best": state["best"]} if state else {}, [index for index, _ in winners])
        for tile, (_, slots), piece in zip(self.tiles, winners, pieces, strict=True):
            tile.store.write(slots, piece["best"], best=True)

    def restore(self, state: State) -> None:
        self.clock, betas = self.team.at_root(lambda: (Clock.from_state(state), state["betas"]))
        self.grid = Grid(betas, self.grid.scales)
        if state:
            self.hot_ln_z = state["hot_ln_z"]
            epochs = zip(state["epoch_betas"], state["epoch_rates"], strict=True)
            self.history = [(row[np.isfinite(row)], rates[np.isfinite(rates)]) for row, rates in epochs]
        self.put_by = []
        self.lay_out()
        self.load(state)
        self.heat()

    def audit(self, state: State) -> list[str]:
        return audit(self.tiles, state)

    def choices(self) -> dict[str, Any]:
        return {}

    def put_configurations_by(self) -> None:
        pieces = [(tile.place.index, {"all": tile.packed()}) for tile in self.tiles]
        if packed := self.team.collect(self.shape, pieces):
            sweep = np.array(self.progress().done)
            self.put_by.append({"sweep": sweep, "configurations": self.family.configuration(packed["all"])})

    def take_configurations(self) -> list[State]:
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

    def summarise(self, state: State) -> tuple[Entries, list[Check]]:
        from hpctherm.tempering.results import summarise

        clock = self.clock
        measured = max(clock.round - clock.measuring_from, 0)
        traffic = self.traffic(state["counters"])
        warmup = min(clock.round, clock.measuring_from) * self.settings.swap_every
        return summarise(Record(self.family, self.settings, self.grid, state, measured), traffic, warmup)
