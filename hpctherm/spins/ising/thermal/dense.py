"""The sweep for dense models. Summing every neighbour at every visit would cost N; a flip is much rarer than a visit.

So each slot keeps its local fields, and adds a row of the matrix when a spin flips. The fields are integers, and so
exactly a function of the spins: they need neither saving nor sending, and are brought up to date on entry.
"""

from typing import Any, NamedTuple

import numpy as np

from hpctherm.simd.bits import ALL, ONE, bit_of
from hpctherm.simd.draws import CHUNK
from hpctherm.simd.jit import inline
from hpctherm.simd.vector import HAS_MASKS, Vector, full, load, lowest_bit, put, to_word
from hpctherm.spins.ising.thresholds import draw_thresholds
from hpctherm.spins.ising.words import swap_spins, transpose

SPAN = 128 if HAS_MASKS else 64  # Fields that are held in registers while flips are added to them.


class Dense(NamedTuple):
    doubled: np.ndarray  # 2 J, as [site][padded site].
    unit: float
    fields: np.ndarray  # [row][padded site]
    row_of: np.ndarray  # [slot]: a swap exchanges these, and moves no fields.
    known: np.ndarray  # The spins that the fields belong to.
    thresholds: np.ndarray  # [site][lane]
    by_lane: np.ndarray
    near: np.ndarray  # [lane][site]: one chunk's fields,
    spins: np.ndarray  # its spins at the start, in a word for each lane,
    wanting: np.ndarray  # and the sites still ahead that would flip now.
    busy: np.ndarray  # The lanes that have any.
    flips: np.ndarray  # [lane][flip]: where its row of `doubled` starts,
    negations: np.ndarray  # and -1 if it turned down, or else 0.
    counts: np.ndarray  # [lane]


@inline
def note_flip(model: Dense, lane: int, site: int, was_up: int) -> None:
    count = model.counts[np.uint64(lane)]
    at = np.uint64(lane * CHUNK + count)
    model.flips.flat[at], model.negations.flat[at] = site * model.doubled.shape[1], -was_up
    model.counts[np.uint64(lane)] = count + 1


@inline
def add_flips(model: Dense, first: int, lanes: int) -> None:
    """Add one chunk's flips to the fields, a tile of the matrix at a time, which then stays in cache."""
    for at in range(0, len(model.doubled), SPAN):
        for lane in range(lanes):
            flips, negations, downs = model.flips[lane], model.negations[lane], 0
            fields = model.fields[model.row_of[first + lane]]
            total = load(fields, at, SPAN)
            for flip in range(model.counts[lane]):
                total += load(model.doubled, flips[flip] + at, SPAN) ^ negations[flip]
                downs -= negations[flip]
            put(fields, at, total + downs)


@inline
def spins_of(row: np.ndarray, start: int, lane: int) -> np.uint64:
    return to_word((load(row, start, CHUNK) & bit_of(lane)) != 0)


@inline
def catch_up(model: Dense, row: np.ndarray, known: np.ndarray, first: int, lanes: int) -> None:
    for start in range(0, len(row), CHUNK):
        if to_word(load(row, start, CHUNK) != load(known, start, CHUNK)):
            for lane in range(lanes):
                before, model.counts[lane] = spins_of(known, start, lane), 0
                changed = before ^ spins_of(row, start, lane)
                while changed:
                    step = lowest_bit(changed)
                    note_flip(model, lane, start + step, np.int64(before >> np.uint64(step) & ONE))
                    changed &= changed - ONE
            add_flips(model, first, lanes)


@inline
def look_ahead(model: Dense, lane: int, near: Vector, ahead: np.uint64, busy: int) -> int:
    """Find the sites ahead that a lane would flip, and list the lane if there are any."""
    at = np.uint64(lane)
    put(model.near, lane * CHUNK, near)
    model.wanting[at] = (to_word(near > load(model.by_lane, lane * CHUNK, CHUNK)) ^ model.spins[at]) & ahead
    model.busy[np.uint64(busy)] = lane
    return busy + (model.wanting[at] != 0)


@inline
def visit_chunk(model: Dense, row: np.ndarray, energy: np.ndarray, first: int, start: int, sites: int) -> None:
    """Go straight from flip to flip. A flip must wait for its lane's last, so the lanes take turns."""
    inside, busy = ALL >> np.uint64(CHUNK - sites), 0
    for lane in range(len(energy)):
        model.spins[lane], model.counts[lane] = spins_of(row, start, lane), 0
        busy = look_ahead(model, lane, load(model.fields[model.row_of[first + lane]], start, CHUNK), inside, busy)
    while busy:
        turns, busy = busy, 0
        for turn in range(turns):
            lane = np.int64(model.busy[turn])
            at = np.uint64(lane)
            step = np.uint64(lowest_bit(model.wanting[at]))
            site, was_up = start + np.int64(step), np.int64(model.spins[at] >> step & ONE)
            row[np.uint64(site)] ^= bit_of(lane)
            energy[at] += 2 * model.unit * ((2 * was_up - 1) * np.int64(model.near[at, step]))
            note_flip(model, lane, site, was_up)
            change = (load(model.doubled, site * model.doubled.shape[1] + start, CHUNK) ^ -was_up) + was_up
            near = load(model.near, lane * CHUNK, CHUNK) + change
            busy = look_ahead(model, lane, near, inside & (~ONE << step), busy)


@inline
def sweep_dense(model: Dense, rule: Any, words: np.ndarray, energy: np.ndarray, slots: int, sweeps: int) -> None:
    sites = len(model.doubled)
    for first in range(0, slots, 64):
        row, known, lanes = words[first // 64], model.known[first // 64], min(64, slots - first)
        catch_up(model, row, known, first, lanes)
        for _ in range(sweeps):
            for start in range(0, sites, CHUNK):
                count = min(CHUNK, sites - start)
                draw_thresholds(rule, model.thresholds, start, count, first, full(0, np.int8, 64))
                transpose(model.thresholds, model.by_lane, CHUNK, 64)
                visit_chunk(model, row, energy[first : first + lanes], first, start, count)
                add_flips(model, first, lanes)
        for site in range(sites):
            known[site] = row[site]


@inline
def swap_fields(model: Dense, masks: np.ndarray, slots: np.ndarray, offset: int) -> None:
    swap_spins(model.known, masks, slots, offset)
    for slot in slots:
        model.row_of[slot], model.row_of[slot + offset] = model.row_of[slot + offset], model.row_of[slot]
