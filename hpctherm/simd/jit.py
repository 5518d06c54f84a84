"""The three ways in which a function is compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import overload

from hpctherm.simd import cache

Function = TypeVar("Function", bound=Callable[..., Any])

# Without the runtime, passing an array costs no atomic reference count.
OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
INNER = OPTIONS | {"no_cpython_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile an entry point, which Python may call, and keep it on disk."""
    dispatcher = numba.njit(**OPTIONS)(function)
    cache.attach(dispatcher)
    return cast(Function, dispatcher)


def inline(function: Function) -> Function:
    """Compile a helper into the kernels that call it. Python must not call it."""
    overload(function, jit_options=INNER | {"forceinline": True}, strict=False)(lambda *_: function)
    return function


def generic(stub: Callable[..., Any]) -> Any:
    """Compile one body for each named-tuple class of the first argument; add them with `.register(cls)`."""
    bodies: dict[Any, Callable[..., Any]] = {}

    @overload(stub, jit_options=INNER | {"forceinline": True}, strict=False)
    def choose(*arguments: Any) -> Any:
        return bodies.get(getattr(arguments[0], "instance_class", None), stub)

    def register(kind: type) -> Callable[[Function], Function]:
        def add(body: Function) -> Function:
            bodies[kind] = body
            return body

        return add

    stub.register = register  # type: ignore[attr-defined]
    return stub
