"""The vector primitives against numpy. One kernel checks many, since each costs a compilation.

The kernels are not kept on disk, because the cache would not notice an edit to this file.
"""

import numba
import numpy as np
import pytest

from hpctherm.simd import vector as v
from hpctherm.simd.elementary import exponential, log_ratio, quick_exp

LANES = 16


def integers(kind, shape, seed=0):
    limits = np.iinfo(kind)
    return np.random.default_rng(seed).integers(limits.min, limits.max, shape, kind, endpoint=True)


def bits_of(mask):
    return int.from_bytes(np.packbits(mask, bitorder="little"), "little")


@numba.njit
def on_any_lanes(first, second, entries, indices, out, masks):
    a = v.load(first, 0, LANES)
    b = v.load(second, 1, a)
    even, odd = v.unzip(a)
    results = (
        a + b,
        a - b,
        a * b,
        3 - a,
        v.absolute(a),
        v.where(a < b, a, 7),
        v.full(5, first.dtype, a),
        v.load_repeated(entries, indices[0], a),
        v.load_repeated(entries, 5, a),
        v.gather(first, v.load(indices, 0, a)),
        v.zip_lanes(odd, even),
        v.add_where(a, b, masks, 0),
    )
    for row in range(len(results)):
        v.put(out, row * LANES, results[row])
    v.put_mask(masks, 2, ~v.load_mask(masks, 0, a))
    comparisons = v.to_word(a < b), v.to_word(a > b), v.to_word(a == b), v.to_word(a != b)
    return comparisons, v.first_lane(a), v.width(a), v.width(v.at_most(a, 4))


@pytest.mark.parametrize("kind", [np.int8, np.int32, np.float32, np.float64])
def test_arithmetic_masks_and_shuffles(kind):
    """Integers span their whole range, so sums and products wrap."""
    rng = np.random.default_rng(1)
    shape = 2, LANES + 1
    first, second = integers(kind, shape) if np.issubdtype(kind, np.integer) else rng.normal(size=shape).astype(kind)
    second[4] = first[3]
    a, b = first[:-1], second[1:]
    indices = rng.integers(0, LANES, LANES, np.int32)
    chosen = rng.random(LANES) < 0.5
    masks = np.array([bits_of(chosen)], np.uint64)
    expected = [
        a + b,
        a - b,
        a * b,
        3 - a,
        np.abs(a),
        np.where(a < b, a, 7),
        np.full(LANES, 5),
        np.full(LANES, first[indices[0]]),
        np.full(LANES, first[5]),
        first[indices],
        a.reshape(-1, 2)[:, ::-1].ravel(),
        np.where(chosen, a + b, a),
    ]
    out = np.zeros((len(expected), LANES), kind)
    comparisons, *scalars = on_any_lanes(first, second, v.repeated(first), indices, out, masks)
    np.testing.assert_array_equal(out, expected)
    assert list(comparisons) == [bits_of(mask) for mask in (a < b, a > b, a == b, a != b)]
    assert scalars == [a[0], LANES, 4]
    assert masks[0] == bits_of([*chosen, *~chosen])


@numba.njit
def on_words(words, out):
    a, b, c = v.load(words, 0, LANES), v.load(words, LANES, LANES), v.load(words, 2 * LANES, LANES)
    signed = v.reinterpret(a, np.int64)
    results = (
        a ^ b,
        a & b,
        a | b,
        ~a,
        a << 5,
        a >> 5,
        v.reinterpret(signed >> 5, np.uint64),
        v.majority(a, b, c),
        v.where(a < b, a, b),
        v.where(v.to_mask(np.uint16(0x8005)), a, b),
    )
    for row in range(len(results)):
        v.put(out, row * LANES, results[row])
    return v.lowest_bit(np.uint64(0b101000) << np.uint64(40))


def test_logic_on_words():
    words = a, b, c = integers(np.uint64, (3, LANES))
    expected = [
        a ^ b,
        a & b,
        a | b,
        ~a,
        a << 5,
        a >> 5,
        (a.view(np.int64) >> 5).view(np.uint64),
        a & b | b & c | a & c,
        np.minimum(a, b),
        np.where(np.isin(np.arange(LANES), [0, 2, 15]), a, b),
    ]
    out = np.zeros((len(expected), LANES), np.uint64)
    assert on_words(words, out) == 43
    np.testing.assert_array_equal(out, expected)


@numba.njit
def conversions(floats, whole, out, halves):
    x = v.load(floats, 0, LANES)
    n = v.load(whole, 0, x)
    results = (
        v.convert(x, np.float64),
        v.convert(x / 3, np.float64),
        v.convert(v.multiply_add(x, 4, x), np.float64),
        v.convert(v.convert(x, np.int32), np.float64),
        v.convert(v.round_down(x, np.int8), np.float64),
        v.convert(v.round_down(x, np.int32), np.float64),
        v.convert(v.round_down(v.convert(n, np.float64), np.float32), np.float64),
        v.convert(v.convert(n, np.int8), np.float64),
        v.convert(v.convert(n, np.int64), np.float64),
        v.convert(v.reinterpret(n, np.uint32), np.float64),
        v.convert(v.convert(v.reinterpret(n, np.uint32), np.int64), np.float64),
    )
    for row in range(len(results)):
        v.put(out, row * LANES, results[row])
    v.put(halves, 0, v.halves(n))


def test_conversions():
    x = np.array(
        [-1e6, -129, -128.5, -127.5, -1.5, -1, -0.25, 0, 0.25, 1, 1.5, 126.5, 127, 127.5, 128, 1e6], np.float32
    )
    n = integers(np.int32, LANES)
    expected = [
        x,
        x / 3,
        4 * x + x,
        np.trunc(x),
        np.clip(np.floor(x), -128, 127),
        np.floor(x),
        n.astype(np.float32),
        n.astype(np.int8),
        n,
        n.view(np.uint32),
        n.view(np.uint32),
    ]
    out = np.zeros((len(expected), LANES))
    halves = np.zeros(2 * LANES, np.int16)
    conversions(x, n, out, halves)
    np.testing.assert_array_equal(out, expected)
    np.testing.assert_array_equal(halves, n.view(np.int16))


@numba.njit
def transpose(source, target):
    v.transpose_tile(source, 1, 3, target)


def test_a_tile_is_transposed_and_nothing_around_it_is_touched():
    source = integers(np.int32, (10, 13))
    target, expected = np.zeros((2, 13, 10), np.int32)
    expected[3:11, 1:9] = source[1:9, 3:11].T
    transpose(source, target)
    np.testing.assert_array_equal(target, expected)


def test_aligned_arrays_start_on_a_cache_line():
    for size in range(1, 20):
        array = v.aligned((size, 3), np.float32)
        assert array.ctypes.data % 64 == 0 and array.shape == (size, 3) and not array.any()


@numba.njit
def logarithms(a, b, out):
    for start in range(0, len(a), LANES):
        v.put(out, start, log_ratio(v.load(a, start, LANES), v.load(b, start, LANES)))


def test_logarithms_of_ratios():
    a, b = np.exp(np.random.default_rng(1).uniform(-40, 40, (2, 1000 * LANES))).astype(np.float32)
    b[: 500 * LANES] = a[: 500 * LANES] * np.linspace(0.5, 2, 500 * LANES)
    b[0] = a[0]
    out = np.zeros_like(a)
    logarithms(a, b, out)
    # The series is good to about 1e-7, and each of a few roundings to float32 adds up to 6e-8 of the value.
    np.testing.assert_allclose(out, np.log(a.astype(float) / b), rtol=2e-7, atol=2e-7)
    assert out[0] == 0


@numba.njit
def exponentials(x, out):
    for start in range(0, len(x), LANES):
        v.put(out, start, exponential(v.load(x, start, LANES)))
    for index in range(len(x)):
        out[1, index] = quick_exp(x[index])


def test_exponentials_and_their_limits():
    x = np.linspace(-340, 340, 1000 * LANES)
    expected = np.exp(x)
    special = {0: 1, -1e3: 2.0**-500, -np.inf: 2.0**-500, np.nan: 2.0**-500, 1e3: 2.0**500, np.inf: 2.0**500}
    x[: len(special)] = list(special)
    expected[: len(special)] = list(special.values())
    out = np.zeros((2, len(x)))
    exponentials(x, out)
    np.testing.assert_allclose(out[0], expected, rtol=2e-7)
    np.testing.assert_array_equal(out[0, : len(special)], expected[: len(special)])
    np.testing.assert_array_equal(out[1], out[0])
