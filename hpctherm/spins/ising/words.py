"""Spin configurations, stored as bits: slot g has bit g % 64 of words[g // 64, site], set for up.

Rows are padded with zeros to a multiple of 64 sites. A packed configuration has a bit for each site.
"""

import numpy as np

from hpctherm.simd.bits import ALL, bit_of
from hpctherm.simd.jit import inline, kernel
from hpctherm.simd.vector import (
    Vector,
    convert,
    full,
    load,
    load_mask,
    load_repeated,
    majority,
    put,
    put_mask,
    to_mask,
    transpose_tile,
    where,
)

STRETCH = 2048  # Sites that stay in cache while each slot takes its turn.


@inline
def coefficient(values: np.ndarray, index: int, first: int, lanes: Vector) -> Vector:
    """Read from a table that is [index], or [index][64] where the slots of a word hold different samples."""
    if values.ndim == 1:
        return load_repeated(values, np.int64(index), lanes)
    return load(values, np.int64(index) * 64 + (first & 63), lanes)


@kernel
def pack_spins(words: np.ndarray, slots: np.ndarray, packed: np.ndarray) -> None:
    """Copy the slots' configurations, one after another, into the bytes of `packed`."""
    sites = words.shape[1]
    for start in range(0, sites, STRETCH):
        for index in range(len(slots)):
            row, bit = words[slots[index] // 64], bit_of(slots[index])
            for site in range(start, min(start + STRETCH, sites), 16):
                put_mask(packed, (index * sites + site) >> 3, (load(row, site, 16) & bit) != 0)


@kernel
def unpack_spins(words: np.ndarray, slots: np.ndarray, packed: np.ndarray) -> None:
    sites = words.shape[1]
    for start in range(0, sites, STRETCH):
        for index in range(len(slots)):
            row, bit = words[slots[index] // 64], bit_of(slots[index])
            for site in range(start, min(start + STRETCH, sites), 16):
                others = load(row, site, 16) & ~bit
                put(row, site, where(load_mask(packed, (index * sites + site) >> 3, 16), others | bit, others))


@inline
def mark(masks: np.ndarray, slots: np.ndarray) -> None:
    """Set the slots' bits in `masks`, which has a word for each row of words, and clear the rest."""
    masks[:] = 0
    for slot in slots:
        masks[slot >> 6] |= bit_of(slot)


@inline
def trade_bits(low: np.ndarray, high: np.ndarray, mask: np.uint64, shift: int) -> None:
    """Exchange the masked bits of one row with the bits `shift` places higher in another, or the same."""
    for site in range(0, len(low) if mask else 0, 16):
        differ = (load(low, site, 16) ^ (load(high, site, 16) >> shift)) & mask
        put(low, site, load(low, site, 16) ^ differ)
        put(high, site, load(high, site, 16) ^ (differ << shift))


@inline
def swap_spins(words: np.ndarray, masks: np.ndarray, slots: np.ndarray, offset: int) -> None:
    """Exchange each slot's configuration with that of the slot `offset` further on."""
    mark(masks, slots)
    rows, shift = offset // 64, offset % 64
    for word in range(len(words) - rows):
        near = masks[word] & (ALL >> np.uint64(shift))
        trade_bits(words[word], words[word + rows], near, shift)
        if masks[word] != near:
            trade_bits(words[word + rows + 1], words[word], masks[word] >> np.uint64(64 - shift), 64 - shift)


@inline
def copy_spins(target: np.ndarray, words: np.ndarray, masks: np.ndarray, slots: np.ndarray) -> None:
    mark(masks, slots)
    for word in range(len(words)):
        mask, sites = masks[word], words.shape[1]
        for at in range(word * sites, (word + 1) * sites if mask else 0, 16):
            put(target, at, (load(target, at, 16) & ~mask) | (load(words, at, 16) & mask))


@inline
def transpose(source: np.ndarray, target: np.ndarray, rows: int, columns: int) -> None:
    for row in range(0, rows - 7, 8):
        for column in range(0, columns - 7, 8):
            transpose_tile(source, row, column, target)
    for row in range(rows):
        for column in range(columns & -8 if row < rows & -8 else 0, columns):
            target[column, row] = source[row, column]


@inline
def full_add(a: Vector, b: Vector, c: Vector) -> tuple[Vector, Vector]:
    """Add three bits in every position: return (sum, carry)."""
    return a ^ b ^ c, majority(a, b, c)


@inline
def add_eight(counter: tuple, terms: tuple) -> tuple[tuple, Vector]:
    """Add eight bits in every position to a counter (ones, twos, fours): return it and the eights carried."""
    ones, twos, fours = counter
    ones, first = full_add(ones, terms[0], terms[1])
    ones, second = full_add(ones, terms[2], terms[3])
    twos, early = full_add(twos, first, second)
    ones, first = full_add(ones, terms[4], terms[5])
    ones, second = full_add(ones, terms[6], terms[7])
    twos, late = full_add(twos, first, second)
    fours, eights = full_add(fours, early, late)
    return (ones, twos, fours), eights


@inline
def add_bits(counts: Vector, row: np.ndarray, start: int, stop: int, weight: int) -> Vector:
    for at in range(start, stop):
        counts = where(to_mask(row[np.uint64(at)]), counts + weight, counts)
    return counts


@inline
def count_up(row: np.ndarray, start: int, stop: int, spare: np.ndarray) -> Vector:
    """Count the set bits at each of the 64 positions of row[start:stop]. `spare` holds 24 words."""
    blocks = (stop - start) // 64
    total = convert(add_bits(full(0, np.uint8, 64), row, start + 64 * blocks, stop, 1), np.int32)
    if blocks:
        zero = full(0, np.uint64, 8)
        counter = zero, zero, zero
        for group in range(0, blocks, 31):  # As many as a byte can count.
            eights = full(0, np.uint8, 64)
            for at in range(start + 64 * group, start + 64 * min(group + 31, blocks), 64):
                low = load(row, at, 8), load(row, at + 8, 8), load(row, at + 16, 8), load(row, at + 24, 8)
                high = load(row, at + 32, 8), load(row, at + 40, 8), load(row, at + 48, 8), load(row, at + 56, 8)
                counter, carry = add_eight(counter, low + high)
                put(spare, 0, carry)
                eights = add_bits(eights, spare, 0, 8, 1)
            total += convert(eights, np.int32) << 3
        rest = full(0, np.uint8, 64)
        for digit in range(3):
            put(spare, 8 * digit, counter[digit])
            rest = add_bits(rest, spare, 8 * digit, 8 * digit + 8, 1 << digit)
        total += convert(rest, np.int32)
    return total


@inline
def further_on(words: np.ndarray, word: int, offset: int, site: int) -> Vector:
    """Return, at 16 sites, the spins of the slots that lie `offset` beyond those of a row."""
    first, shift = word + (offset >> 6), offset & 63
    row, following = words[min(first, len(words) - 1)], words[min(first + 1, len(words) - 1)]
    return (load(row, site, 16) >> shift) | ((load(following, site, 16) << (63 - shift)) << 1)


@inline
def difference(words: np.ndarray, word: int, offset: int, differ: np.ndarray) -> None:
    """Mark the sites at which each slot of a row differs from the slot `offset` further on."""
    for site in range(0, words.shape[1], 16):
        put(differ, site, load(words[word], site, 16) ^ further_on(words, word, offset, site))
