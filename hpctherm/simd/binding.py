"""Calling a kernel by its address, with its first argument bound to it.

The caller's code then depends on neither. A sweep comes in hundreds of forms, one for each number type, degree and
rule. Bound, each takes about a second to compile, and the rounds around it are compiled once for them all.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types

from hpctherm.simd.intrinsics import Code, instruction
from hpctherm.simd.jit import generic, kernel
from hpctherm.simd.numba_private import cgutils

ROOM = 16_384  # Bytes for an argument. An array in it takes under a hundred, since only its address and shape are held.
PARAMETERS = types.intp, types.intp, types.intp  # Where the argument is held, and two whole numbers.


class Bound(NamedTuple):
    """The two addresses that `call_address` takes."""

    code: int
    argument: int


@generic
def run(argument: Any, first: int, second: int) -> None:
    """What a bound call does. Each class of argument registers its own body, and says what the two numbers mean."""
    raise NotImplementedError


@instruction
def bind(body: Any, argument: Any, room: Any) -> Any:
    """Copy an argument into `room`. Return the address of code that calls body(argument, a, b)."""

    def emit(code: Code, _: Any, value: Any, array: Any) -> Any:
        context, convention = code.context, code.context.call_conv
        assert context.get_abi_sizeof(value.type) <= ROOM
        code.builder.store(value, code.address(array, room, ir.IntType(64)(0), types.intp, value.type))
        function = ir.Function(code.builder.module, convention.get_function_type(types.none, PARAMETERS), "bound")
        function.linkage = "internal"
        inner = ir.IRBuilder(function.append_basic_block())
        place, *numbers = convention.decode_arguments(inner, PARAMETERS, function)
        signature = body.get_call_type(context.typing_context, (argument, *PARAMETERS[1:]), {})
        held = inner.load(inner.inttoptr(place, value.type.as_pointer()))
        context.get_function(body, signature)(inner, (held, *numbers))
        convention.return_value(inner, context.get_dummy_value())
        return code.builder.ptrtoint(function, code.type(types.intp))

    return types.intp, emit


@instruction
def call_address(*_: Any) -> Any:
    """Take the address, the place of the argument, and two whole numbers. Any exception is passed on."""

    def emit(code: Code, address: Any, *values: Any) -> None:
        convention, builder = code.context.call_conv, code.builder
        function = builder.inttoptr(address, convention.get_function_type(types.none, PARAMETERS).as_pointer())
        status, _ = convention.call_function(builder, function, types.none, PARAMETERS, values)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)

    return types.none, emit


@kernel
def bind_to_run(argument: Any, room: np.ndarray) -> int:
    return bind(run, argument, room)


class Binding:
    """Keeps an argument alive for as long as compiled code may call it."""

    def __init__(self, argument: Any) -> None:
        self.argument = argument
        self.room = np.zeros(ROOM // 8, np.uint64)
        self.bound = Bound(bind_to_run(argument, self.room), self.room.ctypes.data)
