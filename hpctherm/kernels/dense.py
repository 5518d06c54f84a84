"""The sweep for dense models. Summing every neighbour at every visit would cost N; a flip is much rarer than a visit.

So each slot keeps its local fields, and adds a row of the matrix when a spin flips. The fields are integers, and so
exactly a function of the spins: they need neither saving nor sending, and are brought up to date on entry.
"""

from typing import Any, NamedTuple

import numpy as np

from hpctherm.kernels.jit import inline
from hpctherm.kernels.thresholds import CHUNK, draw_thresholds
from hpctherm.kernels.vector import full, load, lowest_bit, store, to_word
from hpctherm.kernels.words import ONE, bit_of, swap_spins


class Dense(NamedTuple):
    doubled: np.ndarray  # 2 J, as [site][padded site].
    unit: float
    fields: np.ndarray  # [row][padded site]
    row_of: np.ndarray  # [slot]: a swap exchanges these, and moves no fields.
    known: np.ndarray  # The spins that the fields belong to.
    thresholds: np.ndarray
    by_lane: np.ndarray  # The same, as [lane][site].


@inline
def add_row(fields: np.ndarray, row: np.ndarray, up: bool) -> None:
    negation = int(up) - 1  # A branch here would be mispredicted half the time.
    for at in range(0, len(row), 64):
        store(fields, at, load(fields, at, 64) + ((load(row, at, 64) ^ negation) - negation))


@inline
def catch_up(model: Dense, words: np.ndarray, word: int) -> None:
    for site in range(len(model.doubled)):
        changed = words[word, site] ^ model.known[word, site]
        while changed:
            slot = 64 * word + lowest_bit(changed)
            add_row(model.fields[model.row_of[slot]], model.doubled[site], (words[word, site] & bit_of(slot)) != 0)
            changed &= changed - ONE


@inline
def visit_chunk(model: Dense, row: np.ndarray, slot: int, start: int, count: int) -> float:
    """Update one slot's sites in order, going straight from flip to flip. Return the change of energy."""
    fields, bit, rise = model.fields[model.row_of[slot]], bit_of(slot), 0.0
    spins, thresholds = to_word((load(row, start, CHUNK) & bit) != 0), load(model.by_lane, (slot & 63) * CHUNK, CHUNK)
    ahead = ~np.uint64(0) >> np.uint64(CHUNK - count)
    while True:
        wanting = (to_word(load(fields, start, CHUNK) > thresholds) ^ spins) & ahead
        if not wanting:
            return 2 * model.unit * rise
        site = start + lowest_bit(wanting)
        ahead &= ~(wanting ^ (wanting - ONE))
        row[site] ^= bit
        up = (row[site] & bit) != 0
        rise += (1 - 2 * int(up)) * float(fields[site])
        add_row(fields, model.doubled[site], up)


@inline
def sweep_dense(model: Dense, rule: Any, words: np.ndarray, energy: np.ndarray, slots: int, sweeps: int) -> None:
    sites, lanes = len(model.doubled), full(0, np.int8, 64)
    for word in range(len(words)):
        catch_up(model, words, word)
        for _ in range(sweeps):
            for start in range(0, sites, CHUNK):
                count = min(CHUNK, sites - start)
                draw_thresholds(rule, model.thresholds, start, count, 64 * word, lanes)
                for step in range(count):
                    for lane in range(64):
                        model.by_lane[lane, step] = model.thresholds[step * 64 + lane]
                for slot in range(64 * word, min(64 * word + 64, slots)):
                    energy[slot] += visit_chunk(model, words[word], slot, start, count)
        for site in range(sites):
            model.known[word, site] = words[word, site]


@inline
def swap_fields(model: Dense, masks: np.ndarray, slots: np.ndarray, offset: int) -> None:
    swap_spins(model.known, masks, slots, offset)
    for slot in slots:
        model.row_of[slot], model.row_of[slot + offset] = model.row_of[slot + offset], model.row_of[slot]
