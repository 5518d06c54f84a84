"""The three ways in which a function is compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import overload

from hpctherm.simd import cache
from hpctherm.simd.numba_private import NO_ENTRY_FROM_C, NO_ENTRY_FROM_PYTHON, WITHOUT_RUNTIME

Function = TypeVar("Function", bound=Callable[..., Any])

# Under numpy's error model, a division by zero is not checked for.
OPTIONS: dict[str, Any] = {"error_model": "numpy", **WITHOUT_RUNTIME, **NO_ENTRY_FROM_C}
INNER = OPTIONS | NO_ENTRY_FROM_PYTHON  # For functions that only compiled code calls.
INLINED = INNER | {"forceinline": True}


def kernel(function: Function) -> Function:
    """Compile an entry point, which Python may call, and keep it on disk."""
    dispatcher = numba.njit(**OPTIONS)(function)
    cache.attach(dispatcher)
    return cast(Function, dispatcher)


def inline(function: Function) -> Function:
    """Compile a helper into the kernels that call it. Python must not call it."""
    overload(function, jit_options=INLINED, strict=False)(lambda *_: function)
    return function


def generic(stub: Callable[..., Any]) -> Any:
    """Compile one body for each named-tuple class of the first argument; add them with `.register(cls)`."""
    bodies: dict[Any, Callable[..., Any]] = {}

    @overload(stub, jit_options=INLINED, strict=False)
    def choose(*arguments: Any) -> Any:
        return bodies.get(getattr(arguments[0], "instance_class", None), stub)

    def register(kind: type) -> Callable[[Function], Function]:
        def add(body: Function) -> Function:
            bodies[kind] = body
            return body

        return add

    stub.register = register  # type: ignore[attr-defined]
    return stub
