"""Energies, magnetisations and overlaps of spin configurations, 64 slots at a time."""

from typing import NamedTuple

import numpy as np

from hpctherm.simd.jit import inline
from hpctherm.simd.vector import Vector, absolute, convert, full, load, multiply_add, put, to_mask, where
from hpctherm.spins.ising.lanes import coefficient
from hpctherm.spins.ising.words import STRETCH, count_up

QUICK = "magnetization", "magnetization_abs", "magnetization2", "magnetization4"
THOROUGH = "overlap", "overlap2", "overlap4", "link_overlap", "wave"
LINK_OVERLAP, WAVE = map(THOROUGH.index, ("link_overlap", "wave"))
# A field gives spins a mean, which connected correlations must take out. These follow the rows above, of each kind.
QUICK_IN_FIELD = ("magnetization3",)
THOROUGH_IN_FIELD = "wave_real", "wave_imaginary", "replicon", "replicon_wave"


class Replicon(NamedTuple):
    """Four copies a, b, c, d give f = (s_a - s_b)(s_c - s_d) / 2, with <f_i f_j> = (<s_i s_j> - <s_i><s_j>)^2."""

    leads: np.ndarray  # A word for each row: the slots that have three more copies after them.
    signs: np.ndarray  # [where f is positive, where it is negative][site]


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
    replicon: Replicon | None  # None without a field.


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
def wave_sum(probes: Probes, planes: np.ndarray, row: np.ndarray) -> tuple[Vector, Vector]:
    """Return the real and imaginary parts of sum_x s_x exp(ikx), for the longest wave along one axis."""
    real = imaginary = full(0, np.float32, 64)
    for index in range(len(planes)):
        plane = planes[index]
        for step in range(len(plane)):
            probes.gathered[step] = row[plane[step]]
        excess = convert(2 * count_up(probes.gathered, 0, len(plane), probes.spare) - len(plane), np.float32)
        real = multiply_add(excess, probes.phases[index, 0], real)
        imaginary = multiply_add(excess, probes.phases[index, 1], imaginary)
    return real, imaginary


@inline
def per_axis(probes: Probes, total: Vector, norm: float) -> Vector:
    return convert(total, np.float64) * (1.0 / (max(len(probes.planes), 1) * norm))


@inline
def wave_moments(probes: Probes, row: np.ndarray) -> tuple[Vector, Vector, Vector]:
    """Return |w|^2 and the two parts of w = sum_x s_x exp(ikx) / N, each averaged over the wave's directions."""
    power = real_sum = imaginary_sum = full(0, np.float32, 64)
    for planes in probes.planes:
        real, imaginary = wave_sum(probes, planes, row)
        power += real * real + imaginary * imaginary
        real_sum += real
        imaginary_sum += imaginary
    sites = float(probes.sites)
    return per_axis(probes, power, sites**2), per_axis(probes, real_sum, sites), per_axis(probes, imaginary_sum, sites)


@inline
def magnetization(probes: Probes, row: np.ndarray) -> Vector:
    return convert(2 * count_up(row, 0, len(row), probes.spare) - probes.sites, np.float64)


@inline
def put_powers(values: np.ndarray, at: int, value: Vector) -> None:
    """Store a value's square and fourth power in the two rows from `at`."""
    square = value * value
    put(values, at, square)
    put(values, at + values.shape[1], square * square)


@inline
def replicon_powers(replicon: Replicon, probes: Probes, words: np.ndarray, word: int) -> tuple[Vector, Vector]:
    """Return |sum_x f_x exp(ikx)|^2 / N^2 at k = 0, and for the longest wave."""
    offset, signs = probes.copy_offset, replicon.signs
    for site in range(0, words.shape[1], 16):
        a, c = load(words[word], site, 16), further_on(words, word, 2 * offset, site)
        both_differ = (a ^ further_on(words, word, offset, site)) & (c ^ further_on(words, word, 3 * offset, site))
        put(signs[0], site, both_differ & ~(a ^ c))
        put(signs[1], site, both_differ & (a ^ c))
    # Read as spins, the first row less the second is f. Loops over the two keep the compiled code short.
    uniform, power = full(0, np.float64, 64), full(0, np.float32, 64)
    for sign in range(2):
        uniform = magnetization(probes, signs[sign]) - uniform
    for planes in probes.planes:
        real = imaginary = full(0, np.float32, 64)
        for sign in range(2):
            parts = wave_sum(probes, planes, signs[sign])
            real, imaginary = parts[0] - real, parts[1] - imaginary
        power += real * real + imaginary * imaginary
    norm = float(probes.sites) ** 2
    return uniform * uniform * (1.0 / norm), per_axis(probes, power, norm)


@inline
def observe_replicon(replicon: Replicon | None, probes: Probes, words: np.ndarray, word: int, rows: np.ndarray) -> None:
    if replicon is None:
        return
    if replicon.leads[word]:
        powers = replicon_powers(replicon, probes, words, word)
        for row in range(2):
            put(rows[row], 64 * word, where(to_mask(replicon.leads[word]), powers[row], 0.0))


@inline
def observe_spins(probes: Probes, words: np.ndarray, values: np.ndarray, thorough: bool) -> None:
    stride, in_field = values.shape[1], len(values) > len(QUICK) + len(THOROUGH)
    costly = values[len(QUICK) + (len(QUICK_IN_FIELD) if in_field else 0) :]
    for word in range(len(words)):
        at = 64 * word
        total = magnetization(probes, words[word])
        put(values, at, total)
        put(values, at + stride, absolute(total))
        put_powers(values, at + 2 * stride, total)
        if in_field:
            put(values[len(QUICK)], at, total * total * total)
        if not thorough:
            continue
        counted = to_mask(probes.paired[word])
        if probes.paired[word]:
            difference(words, word, probes.copy_offset, probes.differ)
            overlap = where(counted, magnetization(probes, probes.differ) * (-1.0 / probes.sites), 0.0)
            put(costly, at, overlap)
            put_powers(costly, at + stride, overlap)
            put(costly[LINK_OVERLAP], at, where(counted, link_overlap(probes), 0.0))
        if probes.wave_of_spins or (probes.paired[word] and not in_field):
            power, real, imaginary = wave_moments(probes, words[word] if probes.wave_of_spins else probes.differ)
            put(costly[WAVE], at, power if probes.wave_of_spins else where(counted, power, 0.0))
            if in_field:
                put(costly[len(THOROUGH)], at, real)
                put(costly[len(THOROUGH) + 1], at, imaginary)
        observe_replicon(probes.replicon, probes, words, word, costly[len(THOROUGH) + 2 :])
