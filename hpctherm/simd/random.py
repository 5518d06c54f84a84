"""Random streams. Each belongs to a slot, and is an array that a checkpoint can hold."""

from enum import IntEnum

import numpy as np

from hpctherm.simd.jit import inline
from hpctherm.simd.vector import Vector, convert, load, put

# The constants of SplitMix64 (Steele, Lea and Flood, 2014).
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
    """Hash a seed and broadcast coordinates, such as (rung, copy, sample), to one word for each entry."""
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
    slots = streams.shape[1]
    return (
        load(streams, first, like),
        load(streams, first + slots, like),
        load(streams, first + 2 * slots, like),
        load(streams, first + 3 * slots, like),
    )


@inline
def put_streams(streams: np.ndarray, first: int, state: Vector) -> None:
    for part in range(4):
        put(streams, first + part * streams.shape[1], state[part])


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
