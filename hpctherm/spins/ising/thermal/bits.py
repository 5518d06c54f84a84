"""The sweep for many +-J samples, with one bit for each spin all the way through.

A word holds 64 samples at one (rung, copy), and a vector holds 16 such words. The samples of a word share
their thresholds, which decide flips relative to each spin's own direction; rungs and copies share none.
"""

from typing import Any, NamedTuple

import numpy as np

from hpctherm.simd.draws import CHUNK
from hpctherm.simd.jit import inline
from hpctherm.simd.vector import Vector, convert, full, load, put, to_mask, where
from hpctherm.spins.ising.lanes import Adjacency, edges_of
from hpctherm.spins.ising.thresholds import draw_thresholds
from hpctherm.spins.ising.words import add_eight, full_add, transpose

WORDS = 16
MAX_DEGREE = 14  # With one more value for "never", a count fits in four bits.


class Bits(NamedTuple):
    adjacency: Adjacency
    negative: np.ndarray  # [edge]: a bit for each sample, set where J = -1.
    bonds: np.ndarray  # [bond][2], padded to a multiple of eight with bonds from site 0 to itself.
    bond_negative: np.ndarray
    bond_count: int
    work: np.ndarray  # [site][WORDS]
    planes: np.ndarray  # [bit of the count][WORDS]
    thresholds: np.ndarray


@inline
def unsatisfied(model: Bits, spin: Vector, edge: int) -> Vector:
    at = np.uint64(edge)
    return spin ^ load(model.work, np.int64(model.adjacency.neighbours[at]) * WORDS, WORDS) ^ model.negative[at]


@inline
def at_least(count: Vector, reached: Vector, needed: Vector, digit: int) -> Vector:
    """Extend the comparison count >= needed by one more significant bit."""
    return where((needed & (1 << digit)) != 0, count & reached, count | reached)


@inline
def update(model: Bits, site: int, threshold: Vector) -> None:
    spin = load(model.work, site * WORDS, WORDS)
    start, degree = edges_of(model.adjacency, site)
    ones = twos = fours = eights = full(0, np.uint64, WORDS)
    if degree & 1:
        ones = unsatisfied(model, spin, start + degree - 1)
    for pair in range(degree >> 1):
        edge = start + 2 * pair
        ones, carry = full_add(ones, unsatisfied(model, spin, edge), unsatisfied(model, spin, edge + 1))
        eights |= fours & twos & carry
        fours ^= twos & carry
        twos ^= carry
    # The spin stays if its aligned field, degree - 2 count, exceeds the threshold.
    threshold = where(threshold < degree, threshold, degree)
    threshold = where(threshold > -degree - 1, threshold, -degree - 1)
    needed = convert((degree + 1 - threshold) >> 1, np.int64)
    flip = at_least(ones, full(-1, np.uint64, WORDS), needed, 0)
    flip = at_least(fours, at_least(twos, flip, needed, 1), needed, 2)
    if not 0 < len(model.adjacency.degree) <= 6:
        flip = at_least(eights, flip, needed, 3)
    put(model.work, site * WORDS, spin ^ flip)


@inline
def broken(model: Bits, bond: int) -> Vector:
    at = np.uint64(bond)
    i, j = np.int64(model.bonds[at, 0]), np.int64(model.bonds[at, 1])
    return load(model.work, i * WORDS, WORDS) ^ load(model.work, j * WORDS, WORDS) ^ model.bond_negative[at]


@inline
def count_energy(model: Bits, energy: np.ndarray, first: int, count: int) -> None:
    planes, zero = model.planes, full(0, np.uint64, WORDS)
    planes[:] = 0
    counter = zero, zero, zero
    for at in range(0, len(model.bonds), 8):
        low = broken(model, at), broken(model, at + 1), broken(model, at + 2), broken(model, at + 3)
        high = broken(model, at + 4), broken(model, at + 5), broken(model, at + 6), broken(model, at + 7)
        counter, carry = add_eight(counter, low + high)
        for digit in range(3, len(planes)):
            plane = load(planes, digit * WORDS, WORDS)
            put(planes, digit * WORDS, plane ^ carry)
            carry &= plane
    for digit in range(3):
        put(planes, digit * WORDS, counter[digit])
    for word in range(count):
        total = full(-model.bond_count, np.int32, 64)
        for digit in range(len(planes)):
            total = where(to_mask(planes[digit, word]), total + (2 << digit), total)
        put(energy, (first + word) * 64, convert(total, np.float64))


@inline
def sweep_bits(model: Bits, rule: Any, words: np.ndarray, energy: np.ndarray, sweeps: int) -> None:
    """Sweep every slot, then count its energy."""
    sites, lanes = len(model.work), full(0, np.int8, WORDS)
    for first in range(0, len(words), WORDS):
        held = min(WORDS, len(words) - first)
        transpose(words[first:], model.work, held, sites)
        for _ in range(sweeps):
            for start in range(0, sites, CHUNK):
                count = min(CHUNK, sites - start)
                draw_thresholds(rule, model.thresholds, start, count, first, lanes)
                for step in range(count):
                    update(model, start + step, load(model.thresholds, step * WORDS, WORDS))
        transpose(model.work, words[first:], sites, held)
        count_energy(model, energy, first, held)
