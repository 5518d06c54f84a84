"""Fitting a user's functions to the kernels, whose states are flat and whose outputs are given."""

import inspect
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types

from hpctherm.simd.generator import borrowed, generator
from hpctherm.simd.numba_private import COMPILE_ERRORS
from hpctherm.systems.hooks import Hook, allow, as_terms, call, fill, make_hook, probe
from hpctherm.systems.plain import watched, widened

PAIR = types.UniTuple(types.float64, 2)
# How those lines of numba's long errors begin that tell a user what could not be compiled.
TELLING = "Untyped", "Unknown", "Use of", "No implementation", "Cannot", "Invalid", "The use"


class Functions(NamedTuple):
    energy: Hook
    in_domain: Hook
    slow_check: Hook
    log_density: Hook
    observables: Hook
    gradient: Hook


class Adapter:
    """Makes the hooks of one system, compiled where numba can."""

    def __init__(self, key: str, start: np.ndarray, may_widen: bool = True) -> None:
        """Systems with one key share compiled code. `may_widen` is false for code that reads a state's bytes."""
        self.key = key
        self.may_widen = may_widen
        # These two only show numba the types of a state and of a stream.
        self.x = start.ravel().copy()
        self.stream = np.zeros(4, np.uint64)
        self.interpreted: dict[str, str] = {}  # Why each function that runs in Python could not be compiled.
        shape = start.shape
        self.shaped: Any = (lambda x: x) if len(shape) == 1 else (lambda x: x.reshape(shape))
        allow(self.shaped, forceinline=True)

    def compiles(self, name: str, hook: Hook, *arguments: Any) -> bool:
        try:
            probe.compile((numba.typeof(hook), numba.typeof(arguments)))
        except (*COMPILE_ERRORS, NotImplementedError, TypeError, AttributeError) as error:
            lines = [line.strip() for line in str(error).splitlines()]
            telling = [line for line in lines if line.startswith(TELLING)]
            self.interpreted[name] = telling[-1] if telling else type(error).__name__
            return False
        return True

    def hook(self, name: str, function: Callable[..., Any], result: Any, *arguments: Any) -> Hook:
        hook = make_hook(f"{self.key} {name}", function, result)
        return hook if self.compiles(name, hook, *arguments) else self.python_hook(name, function, result)

    def python_hook(self, name: str, function: Callable[..., Any], result: Any) -> Hook:
        guarded = watched(widened(function) if self.may_widen else function, name)
        return Hook(make_hook(f"{self.key} {name} in Python", guarded, result).key, compiled=False)

    def caller(self, name: str, function: Callable[..., Any]) -> Callable[[np.ndarray], Any]:
        """Return a function of a flat state for Python to call, which computes as the walk does."""
        shaped = self.shaped
        hook = self.hook(f"{name} as given", lambda x: function(shaped(x)), None, self.x)
        return lambda x: call_from_python(hook, x)

    def functions(self, given: dict[str, Any]) -> Functions:
        shaped = self.shaped
        x = self.x
        out = np.zeros(1)

        def scalar(name: str, convert: Any, result: Any, default: Any = None) -> Hook:
            if (function := given.get(name)) is None:
                return make_hook(f"no {name}", lambda x: default, result)
            return self.hook(name, lambda x: convert(function(shaped(x))), result, x)

        def vector(name: str) -> Hook:
            if (function := given.get(name)) is None:
                return make_hook(f"no {name}", lambda x, out: None, types.none)
            return self.hook(name, lambda x, out: fill(out, function(shaped(x))), types.none, x, out)

        return Functions(
            scalar("energy", as_terms, PAIR),
            scalar("in_domain", bool, types.boolean, True),
            scalar("slow_check", bool, types.boolean, True),
            scalar("log_density", float, types.float64, 0.0),
            vector("observables"),
            vector("gradient"),
        )

    def own_move(self, propose: Any, apply: Any) -> tuple[Hook, Hook]:
        """Return hooks (x, stream, step) -> (move, change of the two terms, ln Hastings ratio), and (x, move)."""
        return self.own_hooks(propose, apply)[:2]

    def attempter(self, propose: Any, apply: Any) -> Callable[..., Any]:
        """Return (x, y, stream, step) -> (change, ln ratio) for Python to call. It proposes on x, and applies to y."""
        proposing, applying, both = self.own_hooks(propose, apply)
        if both.compiled:
            return lambda *arguments: probe(both, arguments)
        return joined(lambda *arguments: call(proposing, *arguments), lambda *arguments: call(applying, *arguments))

    def own_hooks(self, propose: Any, apply: Any) -> tuple[Hook, Hook, Hook]:
        """Return hooks that propose, that apply, and that do both."""
        shaped = self.shaped
        waiting = None  # In Python a move may be any object, so it waits here until it is applied.
        stepped: Any = propose if takes_step(propose) else lambda x, rng, step: propose(x, rng)
        allow(stepped, forceinline=True)

        def offer(x: np.ndarray, stream: np.ndarray, step: float) -> Any:
            move, change, ratio = stepped(shaped(x), generator(stream), step)
            return move, as_terms(change), float(ratio)

        def commit(x: np.ndarray, move: Any) -> None:
            apply(shaped(x), move)

        allow(offer, forceinline=True)
        allow(commit, forceinline=True)
        both = make_hook(f"{self.key} own move", joined(offer, commit), None)
        if self.compiles("propose and apply", both, self.x, self.x, self.stream, 1.0):
            return make_hook(f"{self.key} propose", offer, None), make_hook(f"{self.key} apply", commit, None), both

        def offer_in_python(x: np.ndarray, stream: np.ndarray, step: float) -> Any:
            nonlocal waiting
            with borrowed(stream) as rng:
                waiting, change, ratio = stepped(shaped(x), rng, step)
            return 0, as_terms(change), float(ratio)

        offered = types.Tuple((types.int64, PAIR, types.float64))
        proposing = self.python_hook("propose", offer_in_python, offered)
        applying = self.python_hook("apply", lambda x, _: commit(x, waiting), types.none)
        return proposing, applying, Hook(both.key, compiled=False)

    def added_move(self, name: str, propose: Any, reverse: Any, adapt: Any) -> tuple[Hook, Hook, Hook]:
        """Return the hooks of a move on a continuous state."""
        shaped = self.shaped
        x = self.x
        controls = np.zeros(1)
        real = types.float64

        def forward(x: np.ndarray, y: np.ndarray, controls: np.ndarray, stream: np.ndarray) -> float:
            return float(propose(shaped(x), shaped(y), controls, generator(stream)))

        def forward_in_python(x: np.ndarray, y: np.ndarray, controls: np.ndarray, stream: np.ndarray) -> float:
            with borrowed(stream) as rng:
                return float(propose(shaped(x), shaped(y), controls, rng))

        def backward(x: np.ndarray, y: np.ndarray, controls: np.ndarray) -> float:
            return float(reverse(shaped(x), shaped(y), controls))

        def adjust(controls: np.ndarray, gain: float, stayed: bool, accepted: bool) -> None:
            adapt(controls, gain, stayed, accepted)

        proposing = self.hook(f"propose_{name}", forward, real, x, x, controls, self.stream)
        if not proposing.compiled:
            proposing = self.python_hook(f"propose_{name}", forward_in_python, real)
        adapting = make_hook("no adapt", lambda controls, gain, stayed, accepted: None, types.none)
        if adapt:
            adapting = self.hook(f"adapt_{name}", adjust, types.none, controls, 1.0, True, True)
        return proposing, self.hook(f"reverse_{name}", backward, real, x, x, controls), adapting


def call_from_python(hook: Hook, *arguments: Any) -> Any:
    return probe(hook, arguments) if hook.compiled else call(hook, *arguments)


def joined(offer: Any, commit: Any) -> Callable[..., Any]:
    def attempt(x: np.ndarray, y: np.ndarray, stream: np.ndarray, step: float) -> Any:
        move, change, ratio = offer(x, stream, step)
        if ratio > -math.inf and math.isfinite(change[0] + change[1]):
            commit(y, move)
        return change, ratio

    return attempt


def takes_step(propose: Callable[..., Any]) -> bool:
    parameters = inspect.signature(getattr(propose, "py_func", propose)).parameters.values()
    return sum(each.default is each.empty for each in parameters) == 3
