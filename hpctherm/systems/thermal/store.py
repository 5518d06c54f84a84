"""A store of a general system's replicas at fixed temperatures."""

from dataclasses import dataclass

import numpy as np

from hpctherm.core.patch import Patch
from hpctherm.core.state import State
from hpctherm.systems.family import SystemFamily, SystemStore
from hpctherm.systems.moves.choice import MoveSet
from hpctherm.systems.thermal.sweep import Points
from hpctherm.systems.walkers import Thermostat, hop, thermalise

MELTING_HEAT = 100  # Where beta = 0 would let replicas fly off, they melt at this many times the hottest temperature.
MELTING_STAGES, COOLING_STAGES = 10, 30
FEWEST_STEPS = 50  # Of such a stage, which is otherwise two sweeps long.
EXCURSION_ALLOWANCE = 256  # Steps a round, on average. That is about the rest of a round of a small system.


@dataclass
class Controls(State):
    controls: np.ndarray  # What each slot's moves have tuned, such as the size of a step.


class ThermalSystemStore(SystemStore):
    def __init__(
        self,
        family: SystemFamily,
        moves: MoveSet,
        patch: Patch,
        terms: np.ndarray,
        seed: int,
        limits: tuple[float, float],
        counts_excursions: bool = False,
    ) -> None:
        """`limits` are the lowest and the highest energy that a replica may take."""
        move, controls = moves.build(1.0)
        heat = Thermostat(
            np.zeros(patch.slots), np.ones(patch.slots), np.ones(1, np.bool_), np.ones(patch.slots, np.bool_), *limits
        )
        controls = np.tile(controls, (patch.slots, 1))
        side_walks = family.side_walks(counts_excursions, EXCURSION_ALLOWANCE)
        super().__init__(family, patch, terms, seed, move, controls, heat, side_walks, (patch.slots, 1))
        self.stages = 0
        self.update_counts = moves.update_counts
        self.sweeper = self.data
        self.replicas = Points(patch.slots, terms[0], terms[1], self.data.states, self.data.best)

    def heat(self, betas: np.ndarray, scales: np.ndarray, tuning: bool) -> None:
        heat, slots = self.data.method, self.patch.slots
        heat.betas[:] = betas[:slots]
        heat.scales[:] = scales[:slots]
        heat.tuning[0] = tuning
        # Swaps bring the other rungs what the hottest finds. Only at beta = 0 do excursions weigh anything.
        heat.hops[:] = (self.patch.coordinates[0][:slots] == 0) | (heat.betas == 0)

    def anneal(self, betas: np.ndarray | float, steps: int) -> None:
        """Make one stage of a walk whose temperature changes, with excursions for all, before anything is measured."""
        walkers = self.data
        walkers.method.betas[:] = betas
        walkers.method.hops[:] = True
        walkers.controls[:, self.update_counts] = 0  # Keeps the step sizes nimble.
        with self.blame():
            thermalise(walkers, steps, True)
            if walkers.excursions and walkers.excursions.hops:
                hop(walkers, self.stages)
        self.stages += 1

    def scatter(self, ladder: np.ndarray) -> None:
        """Melt each replica and anneal it to its rung, so that replicas which agree have come from different places.

        The colder half of the first copy keeps the user's start, which may be a state that annealing would not find.
        """
        rung, copy, _ = (each[: self.patch.slots] for each in self.patch.coordinates)
        hot = ladder[ladder > 0].min() / MELTING_HEAT
        melting = np.full((MELTING_STAGES, len(rung)), 0.0 if self.family.has_finite_volume else hot)
        cooling = np.minimum(np.geomspace(hot, np.maximum(ladder[rung], hot), COOLING_STAGES), ladder[rung])
        self.data.method.tuning[0] = True
        for betas in np.vstack([melting, cooling]):
            self.anneal(betas, max(FEWEST_STEPS, 2 * self.family.size))
        self.data.controls[:, self.update_counts] = 0
        self.data.states[(copy == 0) & (2 * rung >= len(ladder))] = self.family.model.start.ravel()
        self.refresh()

    def tuned(self) -> list[State]:
        return [Controls(self.patch.view(self.data.controls.T))]

    def by_slot(self) -> list[State]:
        return super().by_slot() + self.tuned()
