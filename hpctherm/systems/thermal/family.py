"""Replicas of a general system at fixed temperatures."""

import math
from collections.abc import Mapping

import numpy as np

from hpctherm.analysis.mixing import stuck_numbers
from hpctherm.core.patch import Patch
from hpctherm.core.state import Arrays
from hpctherm.core.trace import by_replica
from hpctherm.errors import InputError
from hpctherm.job.methods import Tempering
from hpctherm.systems import excursions
from hpctherm.systems.family import SystemFamily, SystemStore
from hpctherm.systems.moves.choice import MoveSet
from hpctherm.systems.system import System
from hpctherm.systems.walkers import Thermostat, thermalise

MELTING_HEAT = 100  # Where beta = 0 would let replicas fly off, they melt at this many times the hottest temperature.
MELTING_STAGES, COOLING_STAGES = 10, 30
SERIES_OBSERVABLES = 16  # The most that are kept as time series, each of which takes as much room as the energy's.


class ThermalSystemStore(SystemStore):
    def __init__(
        self,
        family: SystemFamily,
        moves: MoveSet,
        patch: Patch,
        terms: np.ndarray,
        seed: int,
        limits: tuple[float, float],
    ) -> None:
        move, controls = moves.build(1.0)
        heat = Thermostat(np.zeros(patch.slots), np.ones(patch.slots), np.ones(1, np.bool_), *limits)
        counted = (patch.slots, 1) if excursions.COUNTS[0] in family.observables else (0, 0)
        super().__init__(family, patch, terms, seed, move, np.tile(controls, (patch.slots, 1)), heat, counted)
        self.update_counts = moves.update_counts

    def heat(self, betas: np.ndarray, scales: np.ndarray, tuning: bool) -> None:
        heat, slots = self.data.method, self.patch.slots
        heat.betas[:], heat.scales[:], heat.tuning[0] = betas[:slots], scales[:slots], tuning

    def scatter(self, ladder: np.ndarray) -> None:
        """Melt each replica and anneal it to its rung, so that replicas which agree have come from different places.

        The colder half of the first copy keeps the user's start, which may be a state that annealing would not find.
        """
        rung, copy, _ = (each[: self.patch.slots] for each in self.patch.coordinates)
        hot = ladder[ladder > 0].min() / MELTING_HEAT
        melting = np.full((MELTING_STAGES, len(rung)), 0.0 if self.family.has_finite_volume else hot)
        cooling = np.minimum(np.geomspace(hot, np.maximum(ladder[rung], hot), COOLING_STAGES), ladder[rung])
        for betas in np.vstack([melting, cooling]):
            self.heat(betas, self.data.method.scales, tuning=True)
            self.data.controls[:, self.update_counts] = 0  # Keeps the step sizes nimble.
            with self.blame():
                thermalise(self.data, max(50, 2 * self.family.size), True)
        self.data.controls[:, self.update_counts] = 0
        self.data.states[(copy == 0) & (2 * rung >= len(ladder))] = self.family.model.start.ravel()
        self.refresh()

    def views(self) -> Arrays:
        return super().views() | {"controls": self.patch.view(self.data.controls.T)}


class ThermalSystem(SystemFamily):
    sample_unit = slots_per_rank = 1
    copies_needed: Mapping[str, int] = {}
    overlap_levels = 0
    uses_bits = False
    clusters = "none"
    update_cost = 1000.0

    def __init__(self, system: System, settings: Tempering) -> None:
        if settings.clusters not in ("auto", "none"):
            raise InputError("tempering.clusters is for Ising models")
        super().__init__(system, settings.move, has_bins=False)
        if self.may_exclude and settings.points[0] == 0:
            self.observables += excursions.COUNTS
        self.quick = len(self.observables)
        self.in_series = min(self.observed, SERIES_OBSERVABLES)
        self.has_field = isinstance(system.evaluate("energy", system.start), tuple)

    def stuck(self, state: Arrays) -> tuple[np.ndarray, str]:
        (trace,) = by_replica(state)
        flags = stuck_numbers(trace)
        if (index := self.confined(trace, flags[:-1])) is not None:
            return np.ones(1, bool), f"coordinate {index}"
        return flags[-1:], "energy"

    def widths(self, samples: int, chains: int) -> list[int]:
        return [1]

    def thermal_length(self, hottest: float, coldest: float) -> float:
        """Each number of the state is taken to add a heat capacity of a half, as in a harmonic well."""
        return math.sqrt(self.size / 2) * math.log(coldest / (hottest or coldest / 100)) / 2

    def memory(self, slots: float, blocks: int) -> float:
        return 2.0 * slots * self.packed_size

    def store(self, patch: Patch, terms: np.ndarray, seed: int) -> ThermalSystemStore:
        return ThermalSystemStore(self, self.moves, patch, terms, seed, (-np.inf, np.inf))
