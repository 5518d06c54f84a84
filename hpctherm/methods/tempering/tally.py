"""Tempering's measurements, kept in a bounded number of time bins."""

from typing import Any, NamedTuple

import numpy as np

from hpctherm.core.replicas import observe
from hpctherm.core.thinning import bin_length
from hpctherm.simd.elementary import exponential
from hpctherm.simd.jit import inline
from hpctherm.simd.vector import Vector, load, multiply_add, put

# Sums of the energy less its reference, of the square, and of the bridges to the two neighbouring betas.
MOMENTS = "energy", "energy2", "to_hotter", "to_colder"


class Tally(NamedTuple):
    every: int  # Rounds between thorough measurements.
    quick: int  # How many observables are measured in every round. The overlap comes next.
    copies: int
    width: int  # Slots run [rung][copy][sample], with this many samples.
    scale: np.ndarray
    reference: np.ndarray  # An energy near the mean, which keeps variances free of cancellation.
    bridges: np.ndarray  # [hotter, colder][slot]: the factor of the energy in the exponent.
    bridge_shifts: np.ndarray  # Likewise: added to the energy first, so that the exponent stays in range.
    values: np.ndarray  # [observable][slot]
    sums: np.ndarray  # [moment or observable][slot], of the bin that is being filled.
    bins: np.ndarray  # [bin][moment or observable][rung][sample]
    overlaps: np.ndarray  # [bin, or 1 for all time][rung][sample][class of q]
    overlap_levels: int  # The number of values that q takes.
    series: np.ndarray  # [point][energy less reference, then the first observables][slot]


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
        for cell in range(size):
            at = 2 * index * size + cell
            merged = bins.flat[at] + bins.flat[at + size] if 2 * index < len(bins) else 0
            bins.flat[index * size + cell] = merged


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
        if len(tally.overlaps) > 1:
            halve(tally.overlaps)


@inline
def count_overlaps(tally: Tally, index: int) -> None:
    counts, levels = tally.overlaps[min(index, len(tally.overlaps) - 1)], tally.overlap_levels
    per_level = counts.shape[2] / levels
    for rung in range(len(counts) if levels else 0):
        for copy in range(tally.copies - 1):
            first = (rung * tally.copies + copy) * tally.width
            for sample in range(tally.width):
                level = (tally.values[tally.quick, first + sample] + 1) * (0.5 * (levels - 1))
                counts[rung, sample, np.uint32((level + 0.5) * per_level)] += 1


@inline
def extend_series(tally: Tally, replicas: Any, measured: int) -> None:
    """Keep evenly spaced points, and drop every other one when there is no more room."""
    series = tally.series
    stride = bin_length(measured, len(series))
    if (measured + 1) % stride:
        return
    point = measured // stride
    for slot in range(replicas.slots):
        energy = tally.scale[slot] * replicas.bond_energy[slot] + replicas.field_energy[slot]
        series[point, 0, slot] = energy - tally.reference[slot]
        for row in range(1, series.shape[1]):
            series[point, row, slot] = tally.values[row - 1, slot]
    if point == len(series) - 1:
        for kept in range(len(series) // 2):
            for row in range(series.shape[1]):
                for slot in range(replicas.slots):
                    series[kept, row, slot] = series[2 * kept + 1, row, slot]


@inline
def measure(tally: Tally, replicas: Any, measured: int) -> None:
    """Take measurement number `measured`, counting from zero."""
    thorough = measured % tally.every == 0
    observe(replicas, tally.values, thorough)
    sums, stride = tally.sums, tally.sums.shape[1]
    for at in range(0, replicas.slots, 16):
        energy = energy_at(replicas, tally.scale, at) - load(tally.reference, at, 16)
        add_to(sums, 0, at, energy)
        add_to(sums, 1, at, energy * energy)
        for side in range(2):
            shifted = energy + load(tally.bridge_shifts, side * stride + at, 16)
            add_to(sums, 2 + side, at, exponential(shifted * load(tally.bridges, side * stride + at, 16)))
    for row in range(len(tally.values) if thorough else tally.quick):
        for at in range(0, replicas.slots, 16):
            add_to(sums, len(MOMENTS) + row, at, load(tally.values, row * stride + at, 16))
    length = bin_length(measured, len(tally.bins))
    if thorough:
        count_overlaps(tally, measured // length)
    if (measured + 1) % length == 0:
        close_bin(tally, measured // length)
    extend_series(tally, replicas, measured)
