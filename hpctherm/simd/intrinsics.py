"""Teaching numba a vector type, and functions that emit LLVM directly."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model

from hpctherm.simd.numba_private import AbstractTemplate, cgutils, infer_global

INT32 = ir.IntType(32)


class VectorType(types.Type):
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype = dtype
        self.width = width
        super().__init__(f"Vector({dtype}x{width})")

    def of(self, dtype: Any) -> "VectorType":
        return VectorType(dtype, self.width)


@register_model(VectorType)
class VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.width))


def instruction(typer: Callable[..., Any]) -> Any:
    """Define an intrinsic by a function of types that returns (result type, emit(code, *values))."""

    def stub(*_: Any) -> Any:
        raise TypeError(f"{typer.__name__} runs only in compiled code")

    define(stub, typer, types.VarArg(types.Any))
    return stub


def define(key: Any, typer: Callable[..., Any], *pattern: Any) -> None:
    """Teach numba the function or operator `key`, on the types in `pattern`. Two may come in any order."""

    class Template(AbstractTemplate):
        prefer_literal = True

        def generic(self, arguments: Any, _: Any) -> Any:
            found = typer(*arguments)
            return found[0](*arguments) if found else None

    Template.key = key
    infer_global(key, types.Function(Template))

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = typer(*signature.args)[1](Code(context, builder), *values)
        return context.get_dummy_value() if signature.return_type is types.none else result

    if len(pattern) == 2:
        lower_builtin(key, pattern[1], pattern[0])(lower)
    lower_builtin(key, *pattern)(lower)


class Code:
    """What an instruction needs to emit LLVM."""

    def __init__(self, context: Any, builder: Any) -> None:
        self.context = context
        self.builder = builder
        self.type = context.get_value_type

    def spread(self, value: Any, source: Any, vector: VectorType) -> Any:
        """Fill all lanes with a scalar. A vector is left as it is."""
        if isinstance(source, VectorType):
            return value
        scalar = self.context.cast(self.builder, value, source, vector.dtype)
        first = self.builder.insert_element(self.type(vector)(ir.Undefined), scalar, INT32(0))
        return self.shuffle(first, first, [0] * vector.width)

    def shuffle(self, first: Any, second: Any, lanes: Any) -> Any:
        order = ir.VectorType(INT32, len(lanes))([INT32(lane) for lane in lanes])
        return self.builder.shuffle_vector(first, second, order)

    def join(self, parts: list[Any]) -> Any:
        """Put vectors end to end. Their number must be a power of two."""
        while len(parts) > 1:
            parts = [self.shuffle(a, b, range(2 * a.type.count)) for a, b in zip(parts[::2], parts[1::2], strict=True)]
        return parts[0]

    def address(
        self, array: Any, array_type: Any, index: Any, index_type: Any, target: Any, by_byte: bool = False
    ) -> Any:
        data = self.context.make_array(array_type)(self.context, self.builder, array).data
        if by_byte:
            data = self.builder.bitcast(data, ir.IntType(8).as_pointer())
        index = self.context.cast(self.builder, index, index_type, types.intp)
        return self.builder.bitcast(self.builder.gep(data, [index]), target.as_pointer())

    def call(self, name: str, vector: VectorType, *values: Any) -> Any:
        element = f"{'f' if is_float(vector) else 'i'}{vector.dtype.bitwidth}"
        signature = ir.FunctionType(self.type(vector), [value.type for value in values])
        name = f"llvm.{name}.v{vector.width}{element}"
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, signature, name), values)


def is_float(vector: VectorType) -> bool:
    return isinstance(vector.dtype, types.Float)


def common(*operands: Any) -> Any:
    """Return the one vector type among the operands, or None."""
    vectors = {operand for operand in operands if isinstance(operand, VectorType)}
    return vectors.pop() if len(vectors) == 1 else None


def element_of(kind: Any) -> Any:
    """Return the element type of np.float32 and its like, of an array or of a vector."""
    return kind.instance_type if isinstance(kind, types.NumberClass) else kind.dtype


def width_of(like: Any) -> int:
    return like.width if isinstance(like, VectorType) else like.literal_value
