"""Explicit SIMD for numba.

LLVM splits a wide vector to fit the processor, and nothing here needs a particular one. Arithmetic keeps
the element type and wraps, a scalar operand is cast to it, and comparisons give masks (boolean vectors).
`load` and `put` index a contiguous array by flat element, and check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import lower_builtin

from hpctherm.simd.intrinsics import (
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
from hpctherm.simd.numba_private import cgutils, target

Vector = Any
HAS_MASKS = "+avx512bw" in target().features  # It may change speed, never results.
CACHE_LINE = 64  # Bytes.
MAJORITY_TABLE = 0xE8  # Bit 4a + 2b + c of it says whether two or more of a, b and c are set.
LARGEST_INT32_IN_FLOAT32 = 2**31 - 128


def aligned(shape: int | tuple[int, ...], dtype: Any) -> np.ndarray:
    """Return zeros that start on a cache line."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    buffer = np.zeros(size + CACHE_LINE, np.uint8)
    skip = -buffer.ctypes.data % CACHE_LINE
    return buffer[skip : skip + size].view(dtype).reshape(shape)


def repeated(values: np.ndarray) -> np.ndarray:
    """Repeat narrow values to fill 32 bits, since processors spread those over a vector at no cost."""
    return np.repeat(values, max(4 // values.itemsize, 1))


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
        if is_float(vector):
            return getattr(builder, on_floats)(a, b)
        return getattr(builder, on_signed if on_signed and vector.dtype.signed else on_integers)(a, b)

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
def load_repeated(array: Any, index: Any, like: Any) -> Any:
    """Fill a vector with entry `index` of an array that came from `repeated`."""
    vector = VectorType(array.dtype, width_of(like))
    times = max(32 // array.dtype.bitwidth, 1)

    def emit(code: Code, a: Any, i: Any, _: Any) -> Any:
        entries = vector if times == 1 else VectorType(types.int32, vector.width // times)
        at = code.context.cast(code.builder, i, index, types.intp)  # First, since a cast of a literal ignores `i`.
        address = code.address(a, array, code.builder.mul(at, at.type(times)), types.intp, code.type(entries.dtype))
        return code.builder.bitcast(code.spread(code.builder.load(address), entries.dtype, entries), code.type(vector))

    return vector, emit


@instruction
def put(array: Any, index: Any, vector: Any) -> Any:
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
def majority(words: Any, *_: Any) -> Any:
    """Return the bits that are set in at least two of three vectors of 64-bit words."""

    def plain(code: Code, a: Any, b: Any, c: Any) -> Any:
        return code.builder.or_(code.builder.and_(a, b), code.builder.and_(c, code.builder.xor(a, b)))

    def ternary(code: Code, *values: Any) -> Any:  # LLVM does not find this one instruction by itself.
        step = min(words.width, 8)
        part = code.type(VectorType(words.dtype, step))
        signature, name = ir.FunctionType(part, [part, part, part, INT32]), f"llvm.x86.avx512.pternlog.q.{64 * step}"
        logic = cgutils.get_or_insert_function(code.builder.module, signature, name)
        starts = range(0, words.width, step)
        parts = ([code.shuffle(each, each, range(at, at + step)) for each in values] for at in starts)
        return code.join([code.builder.call(logic, [*three, INT32(MAJORITY_TABLE)]) for three in parts])

    return words, ternary if HAS_MASKS else plain


@instruction
def absolute(vector: Any) -> Any:
    if is_float(vector):
        return vector, lambda code, value: code.call("fabs", vector, value)
    return vector, lambda code, value: code.call("abs", vector, value, ir.IntType(1)(0))


@instruction
def square_root(vector: Any) -> Any:
    return vector, lambda code, value: code.call("sqrt", vector, value)


@instruction
def round_down(vector: Any, kind: Any) -> Any:
    """Convert floats to `kind`. An integer type takes the floor, held inside its range."""
    result = vector.of(element_of(kind))
    if is_float(result):
        return conversion(vector, result)
    limit = min(2 ** (result.dtype.bitwidth - 1), LARGEST_INT32_IN_FLOAT32)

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
    elif new.bitwidth < old.bitwidth:
        name = "trunc"
    else:
        name = "sext" if old.signed else "zext"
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
def transpose_tile(source: Any, row: Any, column: Any, result: Any) -> Any:
    """Copy the 8 x 8 elements from source[row, column] to result[column, row]."""
    line = VectorType(source.dtype, 8)

    def emit(code: Code, a: Any, i: Any, j: Any, b: Any) -> None:
        builder = code.builder

        def lines(array: Any, kind: Any, first: Any, start: Any) -> list[Any]:
            length = builder.extract_value(code.context.make_array(kind)(code.context, builder, array).shape, 1)
            starts = (builder.add(builder.mul(builder.add(first, first.type(k)), length), start) for k in range(8))
            return [code.address(array, kind, index, types.intp, code.type(line)) for index in starts]

        rows = [builder.load(address, align=1) for address in lines(a, source, i, j)]
        for _ in range(3):
            orders = [0, 8, 1, 9, 2, 10, 3, 11], [4, 12, 5, 13, 6, 14, 7, 15]
            rows = [code.shuffle(rows[k], rows[k + 4], order) for k in range(4) for order in orders]
        for value, address in zip(rows, lines(b, result, j, i), strict=True):
            builder.store(value, address, align=1)

    return types.none, emit


@instruction
def at_most(like: Any, limit: Any) -> Any:
    """Return a vector whose only meaning is its width, the smaller of the two."""
    vector = VectorType(types.int8, min(width_of(like), width_of(limit)))
    return vector, lambda code, *_: code.type(vector)(None)


@instruction
def halves(vector: Any) -> Any:
    """See each 32-bit lane as two signed ones of 16 bits, the low half first."""
    result = VectorType(types.int16, 2 * vector.width)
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


def read_mask(code: Code, array: Any, array_type: Any, byte: Any, byte_type: Any, lanes: int) -> Any:
    bits = code.builder.load(code.address(array, array_type, byte, byte_type, ir.IntType(lanes), True), align=1)
    return code.builder.bitcast(bits, ir.VectorType(ir.IntType(1), lanes))


@instruction
def load_mask(words: Any, byte: Any, like: Any) -> Any:
    """Read a bit for each lane, starting at a byte of the array."""
    mask = VectorType(types.boolean, width_of(like))
    return mask, lambda code, a, i, _: read_mask(code, a, words, i, byte, mask.width)


@instruction
def add_where(total: Any, term: Any, words: Any, byte: Any) -> Any:
    """Add `term` in the lanes whose bit is set, reading the bits as `load_mask` does.

    Without mask registers, floats are quickest as a product with rows of a table of zeros and ones.
    """

    def masked(code: Code, a: Any, b: Any, array: Any, index: Any) -> Any:
        mask = read_mask(code, array, words, index, byte, total.width)
        return code.builder.select(mask, (code.builder.fadd if is_float(total) else code.builder.add)(a, b), a)

    def tabled(code: Code, a: Any, b: Any, array: Any, index: Any) -> Any:
        builder = code.builder
        row = code.type(VectorType(total.dtype, 8))
        rows = ir.ArrayType(row, 256)([row([float(value >> bit & 1) for bit in range(8)]) for value in range(256)])
        name = f"ones.{total.dtype}"
        table = builder.module.globals.get(name) or cgutils.global_constant(builder, name, rows, "linkonce_odr")
        bits = code.address(array, words, index, byte, ir.IntType(8), True)
        values = [builder.load(builder.gep(bits, [INT32(part)])) for part in range(total.width // 8)]
        parts = [builder.load(builder.gep(table, [INT32(0), builder.zext(value, INT32)])) for value in values]
        return code.call("fmuladd", total, code.join(parts), b, a)

    return total, tabled if is_float(total) and not HAS_MASKS else masked


@instruction
def put_mask(words: Any, byte: Any, mask: Any) -> Any:
    bits = ir.IntType(mask.width)
    return types.none, lambda code, a, i, value: code.builder.store(
        code.builder.bitcast(value, bits), code.address(a, words, i, byte, bits, True), align=1
    )
