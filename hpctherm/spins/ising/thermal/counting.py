"""Counting marked sites or bonds in many slots at once, with bit-sliced adders.

A tile is [site][word]: several words side by side, so that one vector holds a site of them all. A count is kept in
planes, [binary digit][word], in which each slot has its own bit.
"""

from typing import Any, NamedTuple

import numpy as np

from hpctherm.simd.jit import generic, inline
from hpctherm.simd.vector import Vector, aligned, full, load, put, to_mask, where, width
from hpctherm.spins.ising.words import add_eight

AT_ONCE = 8  # Terms that are added together. Lists are padded to a multiple of it, with terms that are zero.
DIGITS = 31


class Sites(NamedTuple):
    """Each term is a site's mark."""

    members: np.ndarray


class Bonds(NamedTuple):
    """Each term is whether the marks of two sites differ."""

    ends: np.ndarray  # [bond][2]
    present: np.ndarray | None  # [bond]: the slots whose sample has the bond,
    negative: np.ndarray | None  # and those in which it counts if the marks agree instead.


def padded_bonds(ends: np.ndarray, present: np.ndarray | None, negative: np.ndarray | None = None) -> Bonds:
    """Pad the list with bonds from site 0 to itself."""
    missing = -len(ends) % AT_ONCE
    words = [None if each is None else np.pad(each, (0, missing)) for each in (present, negative)]
    return Bonds(np.pad(ends, [(0, missing), (0, 0)]) if missing else ends, *words)


def make_planes(words: int) -> np.ndarray:
    return aligned((DIGITS, words), np.uint64)


@inline
def only(marks: Vector, words: np.ndarray | None, index: int) -> Vector:
    if words is None:
        return marks
    return marks & words[index]


@inline
def inverted(marks: Vector, words: np.ndarray | None, index: int) -> Vector:
    if words is None:
        return marks
    return marks ^ words[index]


@inline
def marks_at(tile: np.ndarray, site: int, like: Vector) -> Vector:
    return load(tile, np.int64(site) * width(like), like)


@generic
def term(terms: Any, tile: np.ndarray, index: int, like: Vector) -> Vector:
    return marks_at(tile, terms.members[np.uint64(index)], like)


@term.register(Bonds)
def bond_term(terms: Bonds, tile: np.ndarray, index: int, like: Vector) -> Vector:
    at = np.uint64(index)
    differ = marks_at(tile, terms.ends[at, 0], like) ^ marks_at(tile, terms.ends[at, 1], like)
    return inverted(only(differ, terms.present, at), terms.negative, at)


@inline
def four_terms(terms: Any, tile: np.ndarray, at: int, like: Vector) -> tuple:
    early = term(terms, tile, at, like), term(terms, tile, at + 1, like)
    return early[0], early[1], term(terms, tile, at + 2, like), term(terms, tile, at + 3, like)


@inline
def count_terms(terms: Any, tile: np.ndarray, start: int, stop: int, planes: np.ndarray, like: Vector) -> int:
    """Count the terms from `start` to `stop` into `planes`, and return how many digits that took."""
    zero = full(0, np.uint64, like)
    digits = 3
    while (stop - start) >> digits:
        put(planes, digits * width(like), zero)
        digits += 1
    counter = zero, zero, zero
    for at in range(start, stop, AT_ONCE):
        counter, carry = add_eight(counter, four_terms(terms, tile, at, like) + four_terms(terms, tile, at + 4, like))
        for digit in range(3, digits):
            plane = load(planes, digit * width(like), like)
            put(planes, digit * width(like), plane ^ carry)
            carry &= plane
    for digit in range(3):
        put(planes, digit * width(like), counter[digit])
    return digits


@inline
def counted(planes: np.ndarray, digits: int, word: int) -> Vector:
    """Return the counts of one word's 64 slots."""
    total = full(0, np.int32, 64)
    for digit in range(digits):
        total = where(to_mask(planes[digit, word]), total + (1 << digit), total)
    return total
