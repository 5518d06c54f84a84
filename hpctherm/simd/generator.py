"""A slot's random stream, seen as a numpy Generator: in compiled code, and in plain Python."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from numba import types
from numba.extending import models, overload, overload_attribute, overload_method, register_model

from hpctherm.simd.intrinsics import instruction
from hpctherm.simd.jit import INLINED, inline
from hpctherm.simd.numba_private import WITH_RUNTIME, generator_core
from hpctherm.simd.random import sfc64


class StreamGenerator(types.NumPyRandomGeneratorType):
    """numba's own Generator methods apply to it, and draw through the three functions below."""

    def __init__(self) -> None:
        super().__init__("StreamGenerator")
        self.name = "StreamGenerator"


GENERATOR = StreamGenerator()


@register_model(StreamGenerator)
class Address(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: StreamGenerator) -> None:
        super().__init__(manager, kind, manager.lookup(types.CPointer(types.uint64)).get_value_type())


@instruction
def generator(stream: Any) -> Any:
    return GENERATOR, lambda code, array: code.context.make_array(stream)(code.context, code.builder, array).data


@instruction
def state_of(rng: Any) -> Any:
    return types.CPointer(types.uint64), lambda code, address: address


@overload_attribute(StreamGenerator, "bit_generator", jit_options=INLINED, strict=False)
def bit_generator(rng: Any) -> Any:
    return lambda rng: rng


@inline
def next_word(rng: Any) -> np.uint64:
    state = state_of(rng)
    draw, (state[0], state[1], state[2], state[3]) = sfc64((state[0], state[1], state[2], state[3]))
    return draw


@inline
def uniform(rng: Any) -> float:
    return np.int64(next_word(rng) >> np.uint64(11)) * 2.0**-53


def provide(stub: Any, body: Any) -> None:
    """Give one of numba's sources of random bits a body for our generator."""
    overload(stub, jit_options=INLINED, strict=False)(lambda rng: body if rng == GENERATOR else None)


provide(generator_core.next_uint64, lambda rng: next_word(rng))
provide(generator_core.next_uint32, lambda rng: np.uint32(next_word(rng) >> np.uint64(32)))
provide(generator_core.next_double, lambda rng: uniform(rng))


@inline
def below(rng: Any, count: int) -> int:
    """Return a whole number in [0, count), by the unbiased method of Lemire (2019)."""
    if not 0 < count < 2**32:
        raise ValueError("rng.integers needs between 1 and 2^32 - 1 possible values")
    span = np.uint64(count)
    low_half = np.uint64(2**32 - 1)
    while True:
        product = (next_word(rng) >> np.uint64(32)) * span
        if product & low_half >= span or product & low_half >= np.uint64(2**32) % span:
            return np.int64(product >> np.uint64(32))


@overload_method(StreamGenerator, "integers", jit_options=INLINED | WITH_RUNTIME, strict=False)
def integers(rng: Any, low: Any, high: Any = None, size: Any = None) -> Any:
    """numba's own lacks the one-argument form, and is slow."""

    def many(rng: Any, low: int, high: Any = None, size: Any = None) -> np.ndarray:
        values = np.empty(size, np.int64)
        for index in range(values.size):
            values.flat[index] = rng.integers(low, high)
        return values

    no_high, no_size = (value is None or isinstance(value, types.NoneType | types.Omitted) for value in (high, size))
    if not no_size:
        return many
    if no_high:
        return lambda rng, low, high=None, size=None: below(rng, low)
    return lambda rng, low, high=None, size=None: low + below(rng, high - low)


BITS = np.random.SFC64()


@contextlib.contextmanager
def borrowed(stream: np.ndarray) -> Iterator[np.random.Generator]:
    """Draw from a stream in plain Python."""
    BITS.state = {"bit_generator": "SFC64", "state": {"state": stream}, "has_uint32": 0, "uinteger": 0}
    yield np.random.Generator(BITS)
    stream[:] = BITS.state["state"]["state"]
