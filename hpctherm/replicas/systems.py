"""Replicas of a general system: what both methods share, and tempering's use of them."""

import contextlib
import timeit
from collections.abc import Iterator
from typing import Any

import numpy as np

from hpctherm.errors import HpcthermError, InputError
from hpctherm.job import Tempering
from hpctherm.kernels.random import Purpose, expand, keys
from hpctherm.kernels.walkers import Thermostat, Walkers, sum_energies
from hpctherm.method import State
from hpctherm.models.system import System
from hpctherm.models.trial import energy_of, replay, try_out
from hpctherm.replicas.moves import MoveSet
from hpctherm.replicas.place import Place


class SystemFamily:
    samples = 1

    def __init__(self, system: System, move: str | dict[str, float] | None, has_bins: bool) -> None:
        try_out(system)
        self.model, self.size, self.packed_size = system, system.start.size, system.start.nbytes
        self.log_volume = system.log_volume
        self.adapter = system.adapter()
        self.functions = self.adapter.functions(system.functions)
        self.moves = MoveSet(system, self.adapter, move, has_bins)
        self.observed = (
            np.size(system.evaluate("observables", system.start)) if "observables" in system.functions else 0
        )
        self.observables = tuple(f"observable_{index}" for index in range(self.observed))
        self.kernel = self.moves.describe() + ", partly interpreted" * bool(self.adapter.interpreted)
        self.notes = [self.cost_of(name, reason) for name, reason in self.adapter.interpreted.items()]

    def cost_of(self, name: str, reason: str) -> str:
        note = f"numba cannot compile {name} ({reason:.120}), so it runs in Python"
        usual = "where a compiled step takes about 0.1"
        if name in self.model.callers:
            seconds = timeit.timeit(lambda: self.model.evaluate(name, self.model.start), number=3) / 3
            return f"{note}: about {1e6 * seconds + 1:,.0f} microseconds a call, {usual}"
        return f"{note}: some tens of microseconds a step, {usual}"

    def configuration(self, packed: np.ndarray) -> np.ndarray:
        start = self.model.start
        return np.ascontiguousarray(packed).view(start.dtype).reshape(*packed.shape[:-1], *start.shape)

    def energy(self, configuration: np.ndarray, sample: int) -> float:
        with self.model.blame():
            return energy_of(self.model, configuration)


class SystemStore:
    def __init__(
        self,
        family: SystemFamily,
        place: Place,
        terms: np.ndarray,
        seed: int,
        move: Any,
        controls: np.ndarray,
        method: Any,
    ) -> None:
        """Every slot begins at the system's start."""
        self.family, self.place, self.terms, system = family, place, terms, family.model
        states = np.tile(system.start.ravel(), (place.slots, 1))
        self.data = Walkers(
            place.slots,
            terms[0],
            terms[1],
            states,
            best=states.copy(),
            streams=expand(keys(seed, Purpose.SWEEP, *place.coordinates)[: place.slots], 4),
            functions=family.functions,
            move=move,
            has_slow_check="slow_check" in system.functions,
            has_density="log_density" in system.functions,
            controls=controls,
            checks=np.zeros((place.slots, 2)),
            proposal=states[0].copy(),
            gradients=np.zeros((2, family.size * ("gradient" in system.functions))),
            fresh=np.zeros(3, np.bool_),
            observed=np.zeros(family.observed),
            method=method,
        )
        self.refresh()

    @contextlib.contextmanager
    def blame(self) -> Iterator[None]:
        """Compiled code keeps few tracebacks, so a failure is first repeated in plain Python."""
        with self.family.model.blame(HpcthermError):
            try:
                yield
            except Exception:
                replay(self.family.model, np.vstack([self.data.proposal, self.data.states[:64]]))
                raise

    def views(self) -> State:
        return {"streams": self.place.view(self.data.streams.T), "slow_checks": self.place.view(self.data.checks.T)}

    def read(self, slots: np.ndarray, best: bool = False) -> np.ndarray:
        return (self.data.best if best else self.data.states)[slots].view(np.uint8)

    def write(self, slots: np.ndarray, packed: np.ndarray, best: bool = False) -> None:
        target = (self.data.best if best else self.data.states).view(np.uint8)
        target[slots] = packed.reshape(len(slots), target.shape[1])

    def recompute_energies(self) -> tuple[np.ndarray, float]:
        terms = np.zeros((2, self.place.slots))
        with self.blame():
            sum_energies(self.data.functions, self.data.states, terms)
        return terms, 1e-6 * (1 + np.abs(terms).max())

    def refresh(self) -> None:
        self.terms[:, : self.place.slots] = self.recompute_energies()[0]


class ThermalSystemStore(SystemStore):
    def __init__(
        self,
        family: SystemFamily,
        moves: MoveSet,
        place: Place,
        terms: np.ndarray,
        seed: int,
        limits: tuple[float, float],
    ) -> None:
        move, controls = moves.build(1.0)
        heat = Thermostat(np.zeros(place.slots), np.ones(place.slots), np.ones(1, np.bool_), *limits)
        super().__init__(family, place, terms, seed, move, np.tile(controls, (place.slots, 1)), heat)

    def heat(self, betas: np.ndarray, scales: np.ndarray, tuning: bool) -> None:
        heat, slots = self.data.method, self.place.slots
        heat.betas[:], heat.scales[:], heat.tuning[0] = betas[:slots], scales[:slots], tuning

    def views(self) -> State:
        return super().views() | {"controls": self.place.view(self.data.controls.T)}


class ThermalSystem(SystemFamily):
    sample_unit = slots_per_rank = 1
    unpaired: tuple[str, ...] = ()
    overlap_levels = 0
    uses_bits = False
    clusters = "none"
    update_cost = 1000.0

    def __init__(self, system: System, settings: Tempering) -> None:
        if settings.clusters not in ("auto", "none"):
            raise InputError("tempering.clusters is for Ising models")
        super().__init__(system, settings.move, has_bins=False)
        self.quick = self.observed
        self.has_field = isinstance(system.evaluate("energy", system.start), tuple)

    def widths(self, samples: int, chains: int) -> list[int]:
        return [1]

    def memory(self, slots: float, blocks: int) -> float:
        return 2.0 * slots * self.packed_size

    def store(self, place: Place, terms: np.ndarray, seed: int) -> ThermalSystemStore:
        return ThermalSystemStore(self, self.moves, place, terms, seed, (-np.inf, np.inf))
