"""The user's own observables: a plain Python function of the spins, which the compiled rounds call back."""

import ctypes
import functools
import hashlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hpctherm.core.exchange import call_link
from hpctherm.errors import InputError
from hpctherm.methods.tempering.family import Observable
from hpctherm.methods.tempering.rows import Row
from hpctherm.methods.tempering.user_means import UserMeans
from hpctherm.simd import binding
from hpctherm.spins.ising.family import SpinFamily
from hpctherm.spins.ising.thermal.store import ThermalSpinStore

KEY = "measure.function"
MOST_VALUES = 256
LARGEST = 1e30  # The series holds them in single precision.
TRIALS = 8  # Random states, on which the function is tried before the run.
CALLBACK = ctypes.CFUNCTYPE(None)


class FunctionProbe(NamedTuple):
    address: int


@binding.run.register(FunctionProbe)
def measure(probe: FunctionProbe, first: int, second: int) -> None:
    call_link(probe.address)


class FunctionOfSpins(UserMeans):
    def __init__(self, spins: SpinFamily, function: Callable[..., Any]) -> None:
        self.spins = spins
        self.function = function
        rng = np.random.default_rng(0)
        states = [self.occupied_in(0) * rng.choice([-1, 1], spins.size) for _ in range(TRIALS)]
        self.trial_values = self.evaluate(np.array(states))
        if not np.array_equal(self.trial_values, self.evaluate(np.array(states))):
            raise InputError(f"{KEY} gave two answers for the same spins; it must depend on them alone")
        names = (f"observable_{index}" for index in range(self.trial_values.shape[1]))
        self.rows = tuple(Row(name, is_costly=True, in_series=True) for name in names)

    def fingerprint(self) -> str:
        """What a function does says more than its text, which may be the same while the data that it reads is not."""
        return hashlib.sha256(self.trial_values.astype(np.float32).tobytes()).hexdigest()

    def occupied_in(self, sample: int) -> np.ndarray:
        """Its type is wide, since a product of narrow whole numbers would wrap without a word."""
        occupancy = self.spins.model.occupancy
        return np.ones(self.spins.size, np.int64) if occupancy is None else occupancy[sample].astype(np.int64)

    def evaluate(self, states: np.ndarray, count: int | None = None) -> np.ndarray:
        """Return [state][value]."""
        returned = [self.function(state) for state in states]
        count = count or returned[0].size
        for values in returned:
            if values.dtype.kind not in "biuf" or not 0 < values.size <= MOST_VALUES:
                raise InputError(f"{KEY} must return a real number, or up to {MOST_VALUES} of them, not {values!r:.60}")
            if values.size != count:
                raise InputError(f"{KEY} returned {count} values for one state, and {values.size} for another")
        table = np.array([values.ravel() for values in returned], float)
        if len(bad := np.argwhere(~(np.abs(table) <= LARGEST))):
            state, index = bad[0]
            raise InputError(
                f"{KEY} returned {table[state, index]} for the spins {np.array2string(states[state], threshold=64)}; "
                f"values must be finite, and at most {LARGEST:g}"
            )
        return table

    def measured(self, states: np.ndarray, count: int) -> np.ndarray:
        """Without a field a state and its reverse are equally likely, however long the replicas take to turn over."""
        if self.spins.has_field:
            return self.evaluate(states, count)
        return (self.evaluate(-states, count) + self.evaluate(states, count)) / 2

    def fill(self, store: ThermalSpinStore, values: np.ndarray) -> None:
        patch = store.patch
        if store.failure:
            return
        try:
            for sample, slots in zip(patch.samples, patch.slot_numbers.swapaxes(0, 1), strict=True):
                occupied = self.occupied_in(sample)
                for part in np.array_split(slots.ravel(), -(-slots.size // 64)):
                    values[:, part] = self.measured(occupied * store.graph.spins(store.read(part)), len(values)).T
        except BaseException as error:
            store.failure = error

    def probe(self, store: ThermalSpinStore, values: np.ndarray) -> FunctionProbe:
        store.callbacks.append(callback := CALLBACK(functools.partial(self.fill, store, values)))
        return FunctionProbe(ctypes.cast(callback, ctypes.c_void_p).value or 0)


def observable(spins: SpinFamily, copies: int) -> Observable | None:
    function = spins.measure.function
    return FunctionOfSpins(spins, function) if callable(function) else None
