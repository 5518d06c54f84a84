"""Random streams. Each belongs to a slot, and is an array that a checkpoint can hold."""

from enum import IntEnum

import numpy as np

from hpctherm.kernels.jit import inline
from hpctherm.kernels.vector import Vector, convert, halves, load, store, unzip, where, width, zip_lanes

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
MIX_A, MIX_B = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


class Purpose(IntEnum):
    """Keeps the streams of one seed apart."""

    SWEEP = 1  # 0 is for the couplings.
    SWAP = 2
    START = 3
    CLUSTER = 4
    PILOT = 5


@inline
def mix(z: Vector) -> Vector:
    """The SplitMix64 finaliser, for numpy arrays, vectors and single words alike."""
    z = (z ^ (z >> np.uint64(30))) * MIX_A
    z = (z ^ (z >> np.uint64(27))) * MIX_B
    return z ^ (z >> np.uint64(31))


def keys(seed: int, purpose: Purpose, *coordinates: np.ndarray | int) -> np.ndarray:
    """Hash a seed and broadcast coordinates, such as (rung, copy, sample), to one word for each place."""
    key = np.random.SeedSequence(seed, spawn_key=(purpose,)).generate_state(1, np.uint64)
    for coordinate in coordinates:
        key = mix(key + (np.array(coordinate, np.uint64, ndmin=1) + np.uint64(1)) * GOLDEN)
    return key


def expand(key: np.ndarray, count: int) -> np.ndarray:
    """Return `count` random words for each key, along a new last axis."""
    return mix(key[..., None] + np.arange(1, count + 1, dtype=np.uint64) * GOLDEN)


@inline
def keyed_draw(key: Vector, tick: int) -> Vector:
    """Return word number `tick` of the keys' streams. Having no state, two ranks can both draw it."""
    return mix(key + np.uint64(tick) * GOLDEN)


@inline
def keyed_uniform(key: Vector, tick: int) -> Vector:
    """Return float64 lanes inside (0, 1), with 31 bits each."""
    return (convert(convert(keyed_draw(key, tick) >> 33, np.int32), np.float64) + 0.5) * 2.0**-31


@inline
def load_streams(streams: np.ndarray, first: int, like: Vector) -> Vector:
    """`streams` is [4][slot]."""
    row = streams.shape[1]
    return (
        load(streams, first, like),
        load(streams, first + row, like),
        load(streams, first + 2 * row, like),
        load(streams, first + 3 * row, like),
    )


@inline
def store_streams(streams: np.ndarray, first: int, state: Vector) -> None:
    for part in range(4):
        store(streams, first + part * streams.shape[1], state[part])


@inline
def sfc32(state: Vector) -> Vector:
    """Doty-Humphrey's small fast counting generator: return (32 bits a lane, the next state)."""
    a, b, c, counter = state
    draw = a + b + counter
    return draw, (b ^ (b >> 9), c + (c << 3), ((c << 21) | (c >> 11)) + draw, counter + 1)


@inline
def sfc64(state: Vector) -> Vector:
    """The 64-bit form, which is numpy's SFC64, for vectors or single words."""
    a, b, c, counter = state
    draw = a + b + counter
    turned = (c << np.uint64(24)) | (c >> np.uint64(40))
    return draw, (b ^ (b >> np.uint64(11)), c + (c << np.uint64(3)), turned + draw, counter + np.uint64(1))


@inline
def fill_draws(draws: np.ndarray, count: int, streams: np.ndarray, first: int, lanes: Vector) -> None:
    """Write `count` rows of 32-bit draws."""
    state = load_streams(streams, first, lanes)
    for row in range(count):
        draw, state = sfc32(state)
        store(draws, row * width(lanes), draw)
    store_streams(streams, first, state)


@inline
def fill_halves(draws: np.ndarray, count: int, streams: np.ndarray, first: int, lanes: Vector) -> None:
    """Write `count` rows of 16-bit draws; each of a lane's words serves two rows.

    Even and odd lanes run in vectors of their own, so that their halves fall into place without shuffles.
    """
    state = load_streams(streams, first, lanes)
    a, b, c, counter = unzip(state[0]), unzip(state[1]), unzip(state[2]), unzip(state[3])
    even, odd = (a[0], b[0], c[0], counter[0]), (a[1], b[1], c[1], counter[1])
    for row in range(0, count, 2):
        low, even = sfc32(even)
        high, odd = sfc32(odd)
        store(draws, row * width(lanes), halves((low & 0xFFFF) | (high << 16)))
        store(draws, (row + 1) * width(lanes), halves((low >> 16) | (high & 0xFFFF0000)))
    for part in range(4):
        store(streams, first + part * streams.shape[1], zip_lanes(even[part], odd[part]))


@inline
def draw_where(streams: np.ndarray, first: int, mask: Vector) -> Vector:
    """Draw 32 bits in the masked lanes. The others keep their state, so no lane depends on its neighbours."""
    old = load_streams(streams, first, mask)
    draw, new = sfc32(old)
    for part in range(4):
        store(streams, first + part * streams.shape[1], where(mask, new[part], old[part]))
    return draw
