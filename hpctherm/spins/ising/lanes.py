"""The sweep for any Ising model, with one replica in each vector lane.

All lanes visit the same site together, so any graph vectorises, with no gathers.
"""

from typing import Any, NamedTuple

import numpy as np

from hpctherm.simd.draws import CHUNK
from hpctherm.simd.jit import inline
from hpctherm.simd.vector import (
    Vector,
    add_where,
    convert,
    full,
    load,
    load_mask,
    multiply_add,
    put,
    put_mask,
    to_mask,
    where,
    width,
)
from hpctherm.spins.ising.thresholds import draw_thresholds
from hpctherm.spins.ising.words import coefficient


class Adjacency(NamedTuple):
    offsets: np.ndarray
    neighbours: np.ndarray
    degree: tuple[int, ...]  # As long as the degree of a small regular graph, so that sums unroll; else ().


class Lanes(NamedTuple):
    """The couplings in the lane type."""

    adjacency: Adjacency
    doubled: np.ndarray  # 2 J: [edge], or [edge][64] where lanes hold different samples.
    all_down: np.ndarray  # Each site's field when all its neighbours are down, laid out likewise.
    unit: float  # The coupling that is stored as 1.
    run: int  # The lane type can hold the sum of so many fields,
    wide: np.ndarray  # and this array's type that of a chunk.
    block: Any  # An unsigned integer with a bit for each lane of a block.
    thresholds: np.ndarray


@inline
def edges_of(adjacency: Adjacency, site: int) -> tuple[int, int]:
    """Return a site's first edge and its degree."""
    degree, at = len(adjacency.degree), np.uint64(site)
    if degree:
        return np.int64(site) * degree, degree
    start = np.int64(adjacency.offsets[at])
    return start, np.int64(adjacency.offsets[at + np.uint64(1)]) - start


@inline
def byte_of(site: int, first: int) -> int:
    return 8 * np.int64(site) + (first & 63) // 8


@inline
def spins_at(row: np.ndarray, site: int, first: int, lanes: Vector) -> Vector:
    """Return which lanes point up, in the block that starts at slot `first`."""
    return load_mask(row, byte_of(site, first), lanes)


@inline
def local_field(model: Lanes, row: np.ndarray, site: int, first: int, lanes: Vector) -> Vector:
    field = coefficient(model.all_down, site, first, lanes)
    start, degree = edges_of(model.adjacency, site)
    for step in range(degree):
        byte = byte_of(model.adjacency.neighbours[np.uint64(start + step)], first)
        field = add_where(field, coefficient(model.doubled, start + step, first, lanes), row, byte)
    return field


@inline
def update(model: Lanes, row: np.ndarray, site: int, first: int, threshold: Vector) -> Vector:
    """Return half the change of energy."""
    field = local_field(model, row, site, first, threshold)
    before = add_where(full(0, field, field), field, row, byte_of(site, first))
    put_mask(row, byte_of(site, first), field > threshold)
    return where(field > threshold, before - field, before)


@inline
def sweep_lanes(
    model: Lanes, rule: Any, words: np.ndarray, energy: np.ndarray, slots: int, sweeps: int, origin: tuple[int, int]
) -> None:
    """Sweep every slot, and keep `energy`, the bond term, up to date.

    `origin` is the site and the slot at which these words begin in the rule's tables.
    """
    lanes = to_mask(model.block)
    sites = len(model.adjacency.offsets) - 1
    for first in range(0, slots, width(lanes)):
        row = words[first // 64]
        for _ in range(sweeps):
            for start in range(0, sites, CHUNK):
                count = min(CHUNK, sites - start)
                draw_thresholds(rule, model.thresholds, origin[0] + start, count, origin[1] + first, lanes)
                rise = full(0, model.wide, lanes)
                for part in range(0, count, model.run):
                    partial = full(0, model.thresholds, lanes)
                    for step in range(part, min(part + model.run, count)):
                        threshold = load(model.thresholds, step * width(lanes), lanes)
                        partial += update(model, row, start + step, first, threshold)
                    rise += convert(partial, rise)
                total = multiply_add(convert(rise, np.float64), 2 * model.unit, load(energy, first, lanes))
                put(energy, first, total)
