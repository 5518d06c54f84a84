"""The sweep for many +-J samples, with one bit for each spin all the way through.

A word holds 64 samples at one (rung, copy), and a vector holds 16 such words. The samples of a word share
their thresholds, which decide flips relative to each spin's own direction; rungs and copies share none.
"""

from typing import Any, NamedTuple

import numpy as np

from hpctherm.simd.draws import CHUNK
from hpctherm.simd.jit import inline
from hpctherm.simd.vector import Vector, convert, full, load, put, where
from hpctherm.spins.ising.lanes import Adjacency, edges_of
from hpctherm.spins.ising.thermal.counting import Bonds, count_terms, counted, only
from hpctherm.spins.ising.thresholds import draw_thresholds
from hpctherm.spins.ising.words import full_add, transpose

WORDS = 16
MAX_DEGREE = 14  # With one more value for "never", a count fits in four bits.


class Bits(NamedTuple):
    """A missing bond counts as half an unsatisfied one. So every second one at a site is marked as negative."""

    adjacency: Adjacency
    negative: np.ndarray  # [edge]: a bit for each sample, set where J < 0.
    present: np.ndarray | None  # [edge], likewise; None if no sample lacks a bond.
    half: np.ndarray | None  # [site]: the samples in which one missing bond is left over.
    bonds: Bonds
    bond_counts: np.ndarray  # [sample]
    unit: float  # |J|
    work: np.ndarray  # [site][WORDS]
    planes: np.ndarray
    thresholds: np.ndarray


@inline
def unsatisfied(model: Bits, spin: Vector, edge: int) -> Vector:
    at = np.uint64(edge)
    differ = spin ^ load(model.work, np.int64(model.adjacency.neighbours[at]) * WORDS, WORDS)
    return only(differ, model.present, at) ^ model.negative[at]


@inline
def begin_comparison(half: np.ndarray | None, site: int, halves: Vector) -> tuple[Vector, Vector]:
    """Take the halves of unsatisfied bonds that a flip needs. Return the whole ones, and who has the rest."""
    everyone = full(-1, np.uint64, WORDS)
    if half is None:
        return convert((halves + 1) >> 1, np.int64), everyone
    needed = convert(halves, np.int64)
    return needed >> 1, where((needed & 1) != 0, everyone & half[np.uint64(site)], everyone)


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
    needed, flip = begin_comparison(model.half, site, degree - threshold)
    flip = at_least(ones, flip, needed, 0)
    flip = at_least(fours, at_least(twos, flip, needed, 1), needed, 2)
    if not 0 < len(model.adjacency.degree) <= 6:
        flip = at_least(eights, flip, needed, 3)
    put(model.work, site * WORDS, spin ^ flip)


@inline
def count_energy(model: Bits, energy: np.ndarray, first: int, count: int) -> None:
    digits = count_terms(model.bonds, model.work, 0, len(model.bonds.ends), model.planes, full(0, np.uint64, WORDS))
    for word in range(count):
        excess = 2 * counted(model.planes, digits, word) - load(model.bond_counts, 0, 64)
        put(energy, (first + word) * 64, convert(excess, np.float64) * model.unit)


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
