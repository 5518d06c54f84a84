"""Tempering's measurements, kept in a bounded number of time bins."""

from typing import Any, NamedTuple

import numpy as np

from hpctherm.core.thinning import bin_length
from hpctherm.methods.tempering.rows import MOMENTS
from hpctherm.simd.binding import call_address
from hpctherm.simd.elementary import exponential
from hpctherm.simd.jit import inline
from hpctherm.simd.vector import Vector, load, multiply_add, put, where

FIRST_ROW = len(MOMENTS)  # Of the observables, among the sums.
LARGEST_SINGLE = float(np.finfo(np.float32).max)


class Tally(NamedTuple):
    every: int  # Rounds between costly measurements.
    probes: np.ndarray  # [observable][code, argument]: bound calls that fill `values`.
    quick_probes: int  # So many of those are made in every round,
    quick_rows: int  # and fill so many rows.
    copies: int
    width: int  # Slots run [rung][copy][sample], with this many samples.
    scale: np.ndarray
    reference: np.ndarray
    bridges: np.ndarray  # [hotter, colder][slot]: the factor of the energy in the exponent.
    bridge_shifts: np.ndarray  # Likewise: added to the energy first, so that the exponent stays in range.
    values: np.ndarray  # [row of an observable][slot], as just measured.
    copies_needed: np.ndarray  # [row of an observable]: a slot's value counts only if it has so many
    copies_left: np.ndarray  # [slot]: copies, from its own on.
    sums: np.ndarray  # [row][slot], of the bin that is being filled.
    bins: np.ndarray  # [bin][row][rung][sample]
    histogram: np.ndarray  # [bin, or 1 for all time][rung][sample][class]
    histogram_row: int  # Of `values`.
    histogram_copies: int  # How many copies have a value there; none if there is no histogram.
    histogram_levels: int
    series: np.ndarray  # [point][energy less reference, then each of series_rows][slot]
    series_rows: np.ndarray
    sparse_energies: np.ndarray  # [point][1][slot]. Single precision would lose weak bonds beside strong ones.
    sparse_series: np.ndarray  # [point][each of sparse_rows][slot], in single precision.
    sparse_rows: np.ndarray


@inline
def add_to(table: np.ndarray, row: int, at: int, value: Vector) -> None:
    index = row * table.shape[1] + at
    put(table, index, load(table, index, value) + value)


@inline
def energy_at(replicas: Any, scale: np.ndarray, at: int) -> Vector:
    return multiply_add(load(scale, at, 16), load(replicas.bond_energy, at, 16), load(replicas.field_energy, at, 16))


@inline
def halve(bins: np.ndarray) -> None:
    """Merge neighbouring bins."""
    size = bins.size // len(bins)
    for index in range(len(bins)):
        for entry in range(size):
            at = 2 * index * size + entry
            merged = bins.flat[at] + bins.flat[at + size] if 2 * index < len(bins) else 0
            bins.flat[index * size + entry] = merged


@inline
def close_bin(tally: Tally, index: int) -> None:
    bins = tally.bins
    for row in range(bins.shape[1]):
        for rung in range(bins.shape[2]):
            for copy in range(tally.copies):
                first = (rung * tally.copies + copy) * tally.width
                for sample in range(tally.width):
                    bins[index, row, rung, sample] += tally.sums[row, first + sample]
    tally.sums[:] = 0
    if index == len(bins) - 1:
        halve(bins)
        if len(tally.histogram) > 1:
            halve(tally.histogram)


@inline
def count_in_histogram(tally: Tally, index: int) -> None:
    counts, levels = tally.histogram[min(index, len(tally.histogram) - 1)], tally.histogram_levels
    per_level = counts.shape[2] / levels
    for rung in range(len(counts)):
        for copy in range(tally.histogram_copies):
            first = (rung * tally.copies + copy) * tally.width
            for sample in range(tally.width):
                level = (tally.values[tally.histogram_row, first + sample] + 1) * (0.5 * (levels - 1))
                # With vacancies a value may lie between two levels. The classes are made of whole levels.
                counts[rung, sample, np.uint32((np.rint(level) + 0.5) * per_level)] += 1


@inline
def extend_series(
    tally: Tally, replicas: Any, series: np.ndarray, rows: np.ndarray, offered: int, largest: float
) -> None:
    """Keep evenly spaced ones of the points that are offered, and drop every other one when there is no more room.

    The last columns take the `rows`. If there is one more, it takes the energy.
    """
    stride = bin_length(offered, len(series))
    if (offered + 1) % stride:
        return
    point, first = offered // stride, series.shape[1] - len(rows)
    for column in range(series.shape[1]):
        for slot in range(replicas.slots):
            value = 0.0
            if column < first:
                energy = tally.scale[slot] * replicas.bond_energy[slot] + replicas.field_energy[slot]
                value = energy - tally.reference[slot]
            elif tally.copies_left[slot] >= tally.copies_needed[rows[column - first]]:
                value = tally.values[rows[column - first], slot]
            series[point, column, slot] = min(max(value, -largest), largest)
    if point == len(series) - 1:
        for kept in range(len(series) // 2):
            for column in range(series.shape[1]):
                for slot in range(replicas.slots):
                    series[kept, column, slot] = series[2 * kept + 1, column, slot]


@inline
def measure(tally: Tally, replicas: Any, measured: int) -> None:
    """Take measurement number `measured`, counting from zero."""
    with_costly = measured % tally.every == 0
    for probe in range(len(tally.probes) if with_costly else tally.quick_probes):
        call_address(tally.probes[probe, 0], tally.probes[probe, 1], 0, 0)
    sums, stride = tally.sums, tally.sums.shape[1]
    for at in range(0, replicas.slots, 16):
        energy = energy_at(replicas, tally.scale, at) - load(tally.reference, at, 16)
        add_to(sums, 0, at, energy)
        add_to(sums, 1, at, energy * energy)
        for side in range(2):
            shifted = energy + load(tally.bridge_shifts, side * stride + at, 16)
            add_to(sums, 2 + side, at, exponential(shifted * load(tally.bridges, side * stride + at, 16)))
    for row in range(len(tally.values) if with_costly else tally.quick_rows):
        for at in range(0, replicas.slots, 16):
            has_value = load(tally.copies_left, at, 16) > tally.copies_needed[row] - 1
            add_to(sums, FIRST_ROW + row, at, where(has_value, load(tally.values, row * stride + at, 16), 0.0))
    length = bin_length(measured, len(tally.bins))
    if with_costly:
        count_in_histogram(tally, measured // length)
    if (measured + 1) % length == 0:
        close_bin(tally, measured // length)
    extend_series(tally, replicas, tally.series, tally.series_rows, measured, np.inf)
    if with_costly and len(tally.sparse_rows):
        offered, rows = measured // tally.every, tally.sparse_rows
        extend_series(tally, replicas, tally.sparse_energies, rows[:0], offered, np.inf)
        extend_series(tally, replicas, tally.sparse_series, rows, offered, LARGEST_SINGLE)
