"""Calling a user's functions from compiled code.

A hook is a value whose numba type names one function of one version of a user's file. So a kernel is compiled
with that function inlined, and is found in the cache again for as long as its key stays the same. A function
that numba cannot compile is called back in the interpreter, from the same kernel.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numba
import numpy as np
from numba import literal_unroll, types
from numba.extending import NativeValue, models, overload, register_model, typeof_impl, unbox

from hpctherm.simd import cache
from hpctherm.simd.intrinsics import instruction
from hpctherm.simd.jit import INNER
from hpctherm.simd.numba_private import WITH_RUNTIME, decrease_count, without_owner

# Users may allocate, and an index out of range must be an error rather than a wrong result.
USER = INNER | WITH_RUNTIME | {"boundscheck": True}
FUNCTIONS: dict[str, tuple[Callable[..., Any], Any]] = {}  # Each hook's function and type of result, by its key.
ALLOWED: set[Callable[..., Any]] = set()  # Not a mark on each function, which functools.wraps would copy.


@dataclass(frozen=True)
class Hook:
    key: str
    compiled: bool = True


class HookType(types.Dummy):
    def __init__(self, hook: Hook) -> None:
        self.hook = hook
        super().__init__(f"Hook({hook.key}, {hook.compiled})")


register_model(HookType)(models.OpaqueModel)
typeof_impl.register(Hook)(lambda hook, _: HookType(hook))
unbox(HookType)(lambda kind, value, context: NativeValue(context.context.get_dummy_value()))


def make_hook(key: str, function: Callable[..., Any], result: Any) -> Hook:
    """`result` is the numba type of what the function returns when it is interpreted."""
    FUNCTIONS[key] = function, result
    return Hook(key)


def call(hook: Hook, *arguments: Any) -> Any:
    return interpret(hook.key, arguments)


def interpret(key: str, arguments: tuple[Any, ...]) -> Any:
    return FUNCTIONS[key][0](*arguments)


@overload(call, jit_options=USER | {"forceinline": True}, strict=False)
def compile_call(hook: Any, *_: Any) -> Any:
    key = hook.hook.key
    function, result = FUNCTIONS[key]
    if hook.hook.compiled:
        allow(function, forceinline=True)
        return lambda hook, *arguments: function(*arguments)

    def through_interpreter(hook: Any, *arguments: Any) -> Any:
        with numba.objmode(value=result):
            value = interpret(key, arguments)
        return value

    return through_interpreter


def allow(function: Callable[..., Any], **options: Any) -> None:
    """Let compiled code call a plain function, which stays a plain function."""
    if inspect.isfunction(function) and function not in ALLOWED:
        ALLOWED.add(function)
        overload(function, jit_options=USER | options, strict=False)(lambda *_, **__: function)


@instruction
def lend(array: Any) -> Any:
    """Return the array without its reference count, which a user's function would update, atomically, at each call."""
    return array, lambda code, value: without_owner(code.context, code.builder, array, value)


@instruction
def drop_reference(kind: Any) -> Any:
    return types.none, lambda code, value: decrease_count(code.context, code.builder, kind, value)


def release(value: Any) -> None:
    """Free what a hook returned: kernels themselves count no references."""
    drop_reference(value)


@numba.njit
def probe(hook: Hook, arguments: tuple[Any, ...]) -> Any:
    """Call a hook from Python. Compiling this tells whether the hook can be compiled."""
    return call(hook, *arguments)


cache.attach(probe)
allow(release, forceinline=True)


def as_terms(energy: Any) -> tuple[float, float]:
    """Return (the term that is scaled, the term that is not)."""
    if isinstance(energy, tuple):
        return float(energy[0]), float(energy[1])
    return float(np.asarray(energy).item()), 0.0


@overload(as_terms, jit_options=INNER, strict=False)
def compile_as_terms(energy: Any) -> Any:
    if isinstance(energy, types.BaseTuple):
        return lambda energy: (float(energy[0]), float(energy[1]))
    if isinstance(energy, types.Array):  # As a system of one coordinate returns it.
        return lambda energy: (float(energy.item()), 0.0)
    return lambda energy: (float(energy), 0.0)


def fill(out: np.ndarray, values: Any) -> None:
    out[:] = np.reshape(values, len(out))


@overload(fill, jit_options=USER, strict=False)
def compile_fill(out: Any, values: Any) -> Any:
    def from_number(out: np.ndarray, values: Any) -> None:
        out[0] = values

    def from_tuple(out: np.ndarray, values: Any) -> None:
        index = 0
        for value in literal_unroll(values):  # numba knows it only by this bare name.
            out[index] = value
            index += 1  # noqa: SIM113

    def from_array(out: np.ndarray, values: Any) -> None:
        flat = np.asarray(values).ravel()
        for index in range(len(out)):
            out[index] = flat[index]

    if isinstance(values, types.Number | types.Boolean):
        return from_number
    return from_tuple if isinstance(values, types.BaseTuple) else from_array
