"""Replicas of a general system, as both methods hold them."""

import contextlib
import functools
import math
import timeit
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from hpctherm.core.entries import Entries
from hpctherm.core.patch import Patch
from hpctherm.core.state import State
from hpctherm.errors import HpcthermError
from hpctherm.simd.random import Purpose, expand, keys
from hpctherm.systems import excursions
from hpctherm.systems.extent import domain_reach, is_free
from hpctherm.systems.moves.choice import MoveSet
from hpctherm.systems.moves.step import Undefined, Walker
from hpctherm.systems.system import System
from hpctherm.systems.trial import energy_of, replay, try_out
from hpctherm.systems.walkers import Walkers, sum_energies

WATCHED = 1024  # Coordinates that are traced one by one. Further ones are added to these.
UNDEFINED = {
    "energy": "energy is NaN or -inf at this state; return inf for zero weight, or leave the state out by in_domain",
    "log_density": "log_density is NaN or +inf at this state; return -inf for zero weight",
    "observables": "observables are not all finite at this state",
    "propose": "propose gave a change of energy that is NaN or -inf, or a ratio that is NaN, from this state",
    "move": "the log chance of a move is NaN, on the way to this state",
}


@dataclass
class WalkerState(State):
    streams: np.ndarray
    slow_checks: np.ndarray  # How many were made, and how many failed.


class SystemFamily:
    samples = 1

    def __init__(self, system: System, move: str | dict[str, float] | None, has_bins: bool) -> None:
        try_out(system)
        self.model = system
        self.size = system.start.size
        self.packed_size = system.start.nbytes
        self.log_volume = system.log_volume
        self.adapter = system.adapter()
        self.functions = self.adapter.functions(system.functions)
        self.moves = MoveSet(system, self.adapter, move, has_bins)
        self.observed = (
            np.size(system.evaluate("observables", system.start)) if "observables" in system.functions else 0
        )
        self.observed_names = [f"observable_{index}" for index in range(self.observed)]
        self.kernel = self.moves.describe() + (", partly interpreted" if self.adapter.interpreted else "")
        self.notes = [self.cost_of(name, reason) for name, reason in self.adapter.interpreted.items()]
        bounded = bool({"in_domain", "log_density"} & set(system.functions))
        self.has_finite_volume = system.log_volume is not None and (bounded or system.has_own_move)
        # Where nothing else marks the edge of the domain, infinite energy does, and so does a move's own refusal.
        self.may_exclude = self.has_finite_volume and not system.has_own_move
        self.watched = min(self.size, WATCHED) if system.start.dtype.kind == "f" else 0
        self.trace_bytes = 8 * (self.watched + 1)

    @functools.cached_property
    def reach(self) -> np.ndarray:
        with self.model.blame(), np.errstate(all="ignore"):
            return domain_reach(self.model)

    @functools.cached_property
    def excursion_length(self) -> float:
        """Return the mean steps at infinite energy of a side walk from the start. No seed changes it."""
        system = self.model
        if system.has_own_move or system.start.dtype.kind != "f":
            return 0.0
        x, stream = system.start.ravel().copy(), expand(keys(0, Purpose.START), 4)[0]
        unused = np.zeros((0, 0))
        walker = Walker(self.functions, x, x.copy(), stream, unused, unused, np.zeros(3, np.bool_), np.zeros(2))
        try:
            with np.errstate(all="ignore"):
                return excursions.mean_length(excursions.Excursions(self.reach, x.copy(), self.may_exclude), walker)
        except Exception:  # The user's functions may fail so far out. If walkers get there, the run says how.
            return 0.0

    def side_walks(self, is_counted: bool, allowance: int) -> excursions.Excursions | None:
        """Plan excursions that take about `allowance` steps for each offer, if there is any use for them."""
        length = self.excursion_length
        if not (length or is_counted):
            return None
        every = max(math.ceil(length / allowance), 1)
        return excursions.Excursions(self.reach, self.model.start.ravel().copy(), is_counted, length > 0, every)

    def confined(self, trace: np.ndarray, flags: np.ndarray) -> int | None:
        """Return the first flagged coordinate that is not free to drift for ever."""
        with self.model.blame(), np.errstate(all="ignore"):
            flagged = np.flatnonzero(flags).tolist()
            return next((index for index in flagged if not is_free(self.model, index, trace[..., index].std())), None)

    def cost_of(self, name: str, reason: str) -> str:
        note = f"numba cannot compile {name} ({reason:.120}), so it runs in Python"
        usual = "where a compiled step takes about 0.1"
        if name in self.model.callers:
            seconds = timeit.timeit(lambda: self.model.evaluate(name, self.model.start), number=3) / 3
            return f"{note}: about {1e6 * seconds + 1:,.0f} microseconds a call, {usual}"
        return f"{note}: some tens of microseconds a step, {usual}"

    def configuration(self, packed: np.ndarray, samples: Any = ...) -> np.ndarray:
        start = self.model.start
        return np.ascontiguousarray(packed).view(start.dtype).reshape(*packed.shape[:-1], *start.shape)

    def energy(self, configuration: np.ndarray, sample: int) -> float:
        with self.model.blame():
            return energy_of(self.model, configuration)

    def about_best(self, configuration: np.ndarray) -> Entries:
        return {}


class SystemStore:
    def __init__(
        self,
        family: SystemFamily,
        patch: Patch,
        terms: np.ndarray,
        seed: int,
        move: Any,
        controls: np.ndarray,
        method: Any,
        side_walks: excursions.Excursions | None,
        counted: tuple[int, int],
    ) -> None:
        """Every slot begins at the system's start. `counted` is the shape of the table of excursions."""
        self.family = family
        self.patch = patch
        self.terms = terms
        system = family.model
        states = np.tile(system.start.ravel(), (patch.slots, 1))
        self.data = Walkers(
            patch.slots,
            terms[0],
            terms[1],
            states,
            best=states.copy(),
            streams=expand(keys(seed, Purpose.SWEEP, *patch.coordinates)[: patch.slots], 4),
            functions=family.functions,
            move=move,
            has_slow_check="slow_check" in system.functions,
            has_density="log_density" in system.functions,
            controls=controls,
            checks=np.zeros((patch.slots, 2)),
            proposal=states[0].copy(),
            gradients=np.zeros((2, family.size if "gradient" in system.functions else 0)),
            fresh=np.zeros(3, np.bool_),
            observed=np.zeros(family.observed),
            method=method,
            excursions=side_walks,
            excursion_counts=np.zeros((*(counted if side_walks else (0, 0)), len(excursions.COUNTS))),
        )
        self.refresh()

    @contextlib.contextmanager
    def blame(self) -> Iterator[None]:
        """Compiled code keeps few tracebacks, so a failure is first repeated in plain Python."""
        with self.family.model.blame(HpcthermError):
            try:
                yield
            except Undefined as error:
                state = self.data.proposal.reshape(self.family.model.start.shape)
                shown = np.array2string(state, separator=", ", floatmode="unique", threshold=200)
                raise HpcthermError(f"{self.family.model.name}: {UNDEFINED[str(error)]}: {shown}") from None
            except Exception:
                replay(self.family.model, np.vstack([self.data.proposal, self.data.states[:64]]))
                raise

    def by_slot(self) -> list[State]:
        return [WalkerState(self.patch.view(self.data.streams.T), self.patch.view(self.data.checks.T))]

    def features(self) -> np.ndarray:
        """Return the coordinates of a continuous state, and then the energy."""
        states, watched = self.data.states, self.family.watched
        features = np.zeros((len(states), watched + 1))
        for first in range(0, states.shape[1], watched) if watched else ():
            part = states[:, first : first + watched]
            features[:, : part.shape[1]] += part
        features[:, -1] = self.terms[:, : len(states)].sum(axis=0)
        return features

    def read(self, slots: np.ndarray, best: bool = False) -> np.ndarray:
        return (self.data.best if best else self.data.states)[slots].view(np.uint8)

    def write(self, slots: np.ndarray, packed: np.ndarray, best: bool = False) -> None:
        target = (self.data.best if best else self.data.states).view(np.uint8)
        target[slots] = packed.reshape(len(slots), target.shape[1])

    def recompute_energies(self) -> tuple[np.ndarray, float]:
        terms = np.zeros((2, self.patch.slots))
        with self.blame():
            sum_energies(self.data.functions, self.data.states, terms)
        return terms, 1e-6 * (1 + np.abs(terms).max())

    def refresh(self) -> None:
        self.terms[:, : self.patch.slots] = self.recompute_energies()[0]
