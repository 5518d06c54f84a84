"""Energies, magnetisations and overlaps of spin configurations, 64 slots at a time."""

from typing import NamedTuple

import numpy as np

from hpctherm.kernels.jit import inline
from hpctherm.kernels.lanes import coefficient
from hpctherm.kernels.vector import Vector, absolute, convert, full, load, multiply_add, store, to_mask, where
from hpctherm.kernels.words import STRETCH, count_up

QUICK = "magnetization", "magnetization_abs", "magnetization2", "magnetization4"
THOROUGH = "overlap", "overlap2", "overlap4", "link_overlap", "wave"
OVERLAP, LINK_OVERLAP, WAVE = map((QUICK + THOROUGH).index, ("overlap", "link_overlap", "wave"))


class Probes(NamedTuple):
    sites: int
    bonds: np.ndarray  # [bond][2]
    paired: np.ndarray  # A word for each row: the slots whose overlap with the next copy is measured.
    copy_offset: int  # From a slot to the next copy.
    planes: np.ndarray  # [axis][plane][site], along each longest axis of a lattice.
    phases: np.ndarray  # [plane][cos, sin] of the longest wave.
    wave_of_spins: bool  # A ferromagnet orders in its spins, a glass in its overlap.
    differ: np.ndarray
    gathered: np.ndarray
    spare: np.ndarray


@inline
def sum_bonds(row: np.ndarray, bonds: np.ndarray, couplings: np.ndarray) -> Vector:
    """Return -sum J s s."""
    total = full(0, np.float64, 64)
    for bond in range(len(bonds)):
        coupling = coefficient(couplings, bond, 0, total)
        total = where(to_mask(row[bonds[bond, 0]] ^ row[bonds[bond, 1]]), total + coupling, total - coupling)
    return total


@inline
def sum_fields(row: np.ndarray, fields: np.ndarray) -> Vector:
    """Return -sum h s."""
    total = full(0, np.float64, 64)
    for site in range(len(fields)):
        total = where(to_mask(row[site]), total - fields[site], total + fields[site])
    return total


@inline
def difference(words: np.ndarray, word: int, offset: int, differ: np.ndarray) -> None:
    """Mark the sites at which each slot of a row differs from the slot `offset` (1 to 64) further on."""
    row, following = words[word], words[min(word + 1, len(words) - 1)]
    for site in range(0, len(row), 16):
        own = load(row, site, 16)
        partner = ((own >> (offset - 1)) >> 1) | (load(following, site, 16) << (64 - offset))
        store(differ, site, own ^ partner)


@inline
def link_overlap(probes: Probes) -> Vector:
    bonds, differ, changed = probes.bonds, probes.differ, full(0, np.int32, 64)
    for start in range(0, len(bonds), STRETCH):
        count = min(STRETCH, len(bonds) - start)
        for step in range(count):
            bond = np.uint64(start + step)
            probes.gathered[step] = differ[bonds[bond, 0]] ^ differ[bonds[bond, 1]]
        changed += count_up(probes.gathered, 0, count, probes.spare)
    return 1.0 - convert(changed, np.float64) * (2.0 / max(len(bonds), 1))


@inline
def wave_power(probes: Probes, row: np.ndarray) -> Vector:
    """Return |sum_x s_x exp(ikx)|^2 / N^2 for the longest wave, averaged over its directions."""
    power = full(0, np.float32, 64)
    for planes in probes.planes:
        real = imaginary = full(0, np.float32, 64)
        for index in range(len(planes)):
            plane = planes[index]
            for step in range(len(plane)):
                probes.gathered[step] = row[plane[step]]
            excess = convert(2 * count_up(probes.gathered, 0, len(plane), probes.spare) - len(plane), np.float32)
            real = multiply_add(excess, probes.phases[index, 0], real)
            imaginary = multiply_add(excess, probes.phases[index, 1], imaginary)
        power += real * real + imaginary * imaginary
    return convert(power, np.float64) * (1.0 / (max(len(probes.planes), 1) * float(probes.sites) ** 2))


@inline
def magnetization(probes: Probes, row: np.ndarray) -> Vector:
    return convert(2 * count_up(row, 0, len(row), probes.spare) - probes.sites, np.float64)


@inline
def store_powers(values: np.ndarray, at: int, value: Vector) -> None:
    """Store a value's square and fourth power in the two rows from `at`."""
    square = value * value
    store(values, at, square)
    store(values, at + values.shape[1], square * square)


@inline
def observe_spins(probes: Probes, words: np.ndarray, values: np.ndarray, thorough: bool) -> None:
    stride = values.shape[1]
    for word in range(len(words)):
        at = 64 * word
        total = magnetization(probes, words[word])
        store(values, at, total)
        store(values, at + stride, absolute(total))
        store_powers(values, at + 2 * stride, total)
        if not thorough:
            continue
        counted = to_mask(probes.paired[word])
        if probes.paired[word]:
            difference(words, word, probes.copy_offset, probes.differ)
            overlap = where(counted, magnetization(probes, probes.differ) * (-1.0 / probes.sites), 0.0)
            store(values, at + OVERLAP * stride, overlap)
            store_powers(values, at + (OVERLAP + 1) * stride, overlap)
            store(values, at + LINK_OVERLAP * stride, where(counted, link_overlap(probes), 0.0))
        if probes.wave_of_spins or probes.paired[word]:
            power = wave_power(probes, words[word] if probes.wave_of_spins else probes.differ)
            store(values, at + WAVE * stride, power if probes.wave_of_spins else where(counted, power, 0.0))
