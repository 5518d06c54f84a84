"""Explicit SIMD for numba.

Nothing here names an instruction set: LLVM splits a wide vector to fit the processor. Arithmetic keeps
the element type and wraps, a scalar operand is cast to it, and comparisons give masks (boolean vectors).
Loads and stores index a contiguous array by flat element, and check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import types
from numba.core.imputils import lower_builtin

from hpctherm.kernels.intrinsics import (
    INT32,
    Code,
    VectorType,
    common,
    define,
    element_of,
    instruction,
    is_float,
    width_of,
)

Vector = Any


def aligned(shape: int | tuple[int, ...], dtype: Any) -> np.ndarray:
    """Return zeros that start on a cache line."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    buffer = np.zeros(size + 64, np.uint8)
    skip = -buffer.ctypes.data % 64
    return buffer[skip : skip + size].view(dtype).reshape(shape)


def binary(keys: list[Any], emit: Callable[..., Any], gives_mask: bool = False) -> None:
    def typer(left: Any, right: Any) -> Any:
        if (vector := common(left, right)) is None:
            return None
        return (
            vector.of(types.boolean) if gives_mask else vector,
            lambda code, a, b: emit(code.builder, vector, code.spread(a, left, vector), code.spread(b, right, vector)),
        )

    for key in keys:
        define(key, typer, VectorType, types.Number)
        lower_builtin(key, VectorType, VectorType)(
            lambda context, builder, signature, values: typer(*signature.args)[1](Code(context, builder), *values)
        )


def arithmetic(name: str, on_integers: str, on_floats: str = "", on_signed: str = "") -> None:
    def emit(builder: Any, vector: VectorType, a: Any, b: Any) -> Any:
        signed = on_signed and vector.dtype.signed
        return getattr(builder, on_floats if is_float(vector) else on_signed if signed else on_integers)(a, b)

    binary([getattr(operator, f"__{name}__"), getattr(operator, f"__i{name}__")], emit)


def comparison(key: Any, symbol: str) -> None:
    def emit(builder: Any, vector: VectorType, a: Any, b: Any) -> Any:
        if is_float(vector):
            return builder.fcmp_ordered(symbol, a, b)
        return (builder.icmp_signed if vector.dtype.signed else builder.icmp_unsigned)(symbol, a, b)

    binary([key], emit, gives_mask=True)


arithmetic("add", "add", "fadd")
arithmetic("sub", "sub", "fsub")
arithmetic("mul", "mul", "fmul")
arithmetic("truediv", "", "fdiv")
arithmetic("xor", "xor")
arithmetic("and", "and_")
arithmetic("or", "or_")
arithmetic("lshift", "shl")
arithmetic("rshift", "lshr", on_signed="ashr")
comparison(operator.lt, "<")
comparison(operator.gt, ">")
comparison(operator.eq, "==")
comparison(operator.ne, "!=")
define(
    operator.invert,
    lambda vector: common(vector) and (vector, lambda code, value: code.builder.not_(value)),
    VectorType,
)


@instruction
def load(array: Any, index: Any, like: Any) -> Any:
    """Read a vector as wide as `like`, which is a vector or a constant."""
    vector = VectorType(array.dtype, width_of(like))
    return vector, lambda code, a, i, _: code.builder.load(code.address(a, array, i, index, code.type(vector)), align=1)


@instruction
def store(array: Any, index: Any, vector: Any) -> Any:
    assert array.dtype == vector.dtype
    return types.none, lambda code, a, i, value: code.builder.store(
        value, code.address(a, array, i, index, value.type), align=1
    )


@instruction
def gather(array: Any, indices: Any) -> Any:
    vector = indices.of(array.dtype)

    def emit(code: Code, a: Any, at: Any) -> Any:
        result = code.type(vector)(ir.Undefined)
        for lane in map(INT32, range(vector.width)):
            index = code.builder.extract_element(at, lane)
            value = code.builder.load(code.address(a, array, index, indices.dtype, code.type(array.dtype)))
            result = code.builder.insert_element(result, value, lane)
        return result

    return vector, emit


@instruction
def full(value: Any, kind: Any, like: Any) -> Any:
    vector = VectorType(element_of(kind), width_of(like))
    return vector, lambda code, scalar, *_: code.spread(scalar, value, vector)


@instruction
def width(vector: Any) -> Any:
    return types.intp, lambda code, _: code.type(types.intp)(vector.width)


@instruction
def first_lane(vector: Any) -> Any:
    return vector.dtype, lambda code, value: code.builder.extract_element(value, INT32(0))


@instruction
def where(mask: Any, then: Any, otherwise: Any) -> Any:
    vector = common(then, otherwise)
    return vector, lambda code, m, a, b: code.builder.select(
        m, code.spread(a, then, vector), code.spread(b, otherwise, vector)
    )


@instruction
def multiply_add(*operands: Any) -> Any:
    """Return a * b + c, fused wherever the processor can, so that all kernels round alike."""
    vector = common(*operands)
    return vector, lambda code, *values: code.call(
        "fmuladd", vector, *(code.spread(*pair, vector) for pair in zip(values, operands, strict=True))
    )


@instruction
def absolute(vector: Any) -> Any:
    if is_float(vector):
        return vector, lambda code, value: code.call("fabs", vector, value)
    return vector, lambda code, value: code.call("abs", vector, value, ir.IntType(1)(0))


@instruction
def round_down(vector: Any, kind: Any) -> Any:
    """Convert floats to `kind`. An integer type takes the floor, held inside its range."""
    result = vector.of(element_of(kind))
    if is_float(result):
        return conversion(vector, result)
    limit = min(2 ** (result.dtype.bitwidth - 1), 2**31 - 128)

    def emit(code: Code, value: Any, _: Any) -> Any:
        for symbol, bound in (">", -limit), ("<", limit - 1):
            edge = code.spread(ir.DoubleType()(bound), types.float64, vector)
            value = code.builder.select(code.builder.fcmp_ordered(symbol, value, edge), value, edge)
        return code.builder.fptosi(code.call("floor", vector, value), code.type(result))

    return result, emit


@instruction
def convert(vector: Any, kind: Any) -> Any:
    """Convert each lane's value; floats are cut towards zero."""
    return conversion(vector, vector.of(element_of(kind)))


def conversion(vector: VectorType, result: VectorType) -> Any:
    old, new = vector.dtype, result.dtype
    if old == new or (not is_float(vector) and not is_float(result) and old.bitwidth == new.bitwidth):
        return result, lambda code, value, _: value
    if is_float(vector) and is_float(result):
        name = "fpext" if new.bitwidth > old.bitwidth else "fptrunc"
    elif is_float(vector):
        name = "fptosi"
    elif is_float(result):
        name = "sitofp" if old.signed else "uitofp"
    else:
        name = "trunc" if new.bitwidth < old.bitwidth else "sext" if old.signed else "zext"
    return result, lambda code, value, _: getattr(code.builder, name)(value, code.type(result))


@instruction
def reinterpret(vector: Any, kind: Any) -> Any:
    result = vector.of(element_of(kind))
    return result, lambda code, value, _: code.builder.bitcast(value, code.type(result))


@instruction
def unzip(vector: Any) -> Any:
    """Return the even lanes and the odd lanes."""
    result = types.UniTuple(VectorType(vector.dtype, vector.width // 2), 2)
    return result, lambda code, value: code.context.make_tuple(
        code.builder, result, [code.shuffle(value, value, range(first, vector.width, 2)) for first in (0, 1)]
    )


@instruction
def zip_lanes(even: Any, odd: Any) -> Any:
    order = [lane // 2 + lane % 2 * even.width for lane in range(2 * even.width)]
    return VectorType(even.dtype, 2 * even.width), lambda code, a, b: code.shuffle(a, b, order)


@instruction
def halves(vector: Any) -> Any:
    """See each 32-bit lane as two of 16 bits, the low half first."""
    result = VectorType(types.uint16, 2 * vector.width)
    return result, lambda code, value: code.builder.bitcast(value, code.type(result))


@instruction
def to_mask(word: Any) -> Any:
    """Return the mask whose lane k is bit k of an integer."""
    mask = VectorType(types.boolean, word.bitwidth)
    return mask, lambda code, value: code.builder.bitcast(value, code.type(mask))


@instruction
def to_word(mask: Any) -> Any:
    def emit(code: Code, value: Any) -> Any:
        return code.builder.zext(code.builder.bitcast(value, ir.IntType(mask.width)), ir.IntType(64))

    return types.uint64, emit


@instruction
def lowest_bit(word: Any) -> Any:
    return types.intp, lambda code, value: code.builder.cttz(value, ir.IntType(1)(0))


@instruction
def load_mask(words: Any, byte: Any, like: Any) -> Any:
    """Read a bit for each lane, starting at a byte of the array."""
    mask = VectorType(types.boolean, width_of(like))
    return mask, lambda code, a, i, _: code.builder.bitcast(
        code.builder.load(code.address(a, words, i, byte, ir.IntType(mask.width), True), align=1), code.type(mask)
    )


@instruction
def store_mask(words: Any, byte: Any, mask: Any) -> Any:
    bits = ir.IntType(mask.width)
    return types.none, lambda code, a, i, value: code.builder.store(
        code.builder.bitcast(value, bits), code.address(a, words, i, byte, bits, True), align=1
    )
