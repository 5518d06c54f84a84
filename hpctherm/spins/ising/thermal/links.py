"""The link overlap of two copies: the mean of s_i s_j s'_i s'_j over the bonds that a sample has."""

from typing import Any, NamedTuple

import numpy as np

from hpctherm.simd.jit import generic
from hpctherm.simd.vector import convert, full, load, put
from hpctherm.spins.ising.thermal.counting import Bonds, count_terms, counted
from hpctherm.spins.ising.thermal.probes import TILE, Probe, differing, fill_tile, marks
from hpctherm.spins.ising.thermal.transposed import transpose_bits
from hpctherm.spins.ising.words import count_up, difference


class SharedLinks(NamedTuple):
    spins: Probe
    bonds: Bonds
    steps: np.ndarray  # [lane]: what one changed link takes off.


class OwnLinks(NamedTuple):
    """For samples with graphs of their own, of which a word has 64."""

    spins: Probe
    bonds: np.ndarray  # [sample][bond][2]. A missing one joins site 0 to itself.
    steps: np.ndarray
    words: np.ndarray  # Room for the transposed ones.
    changed: np.ndarray  # [bond]
    overlaps: np.ndarray  # [lane]


marks.register(SharedLinks)(differing)


@generic
def link_overlaps(links: Any, out: np.ndarray) -> None:
    """Fill `out`, which is by slot."""
    spins = links.spins
    for lead in range(0, len(spins.leads), TILE):
        words = fill_tile(links, lead, 0)
        digits = count_terms(links.bonds, spins.tile, 0, len(links.bonds.ends), spins.planes, full(0, np.uint64, TILE))
        for index in range(words):
            changed = convert(counted(spins.planes, digits, index), np.float64)
            put(out, 64 * spins.leads[lead + index], 1.0 - changed * load(links.steps, 0, 64))


@link_overlaps.register(OwnLinks)
def own_link_overlaps(links: OwnLinks, out: np.ndarray) -> None:
    spins = links.spins
    for first in range(0, len(spins.leads), 64):
        leads = spins.leads[first : first + 64]
        for index in range(len(leads)):
            difference(spins.words, leads[index], spins.copy_offset, links.words[index, 0])
        transpose_bits(links.words, 0)
        for sample in range(len(links.bonds)):
            differ, bonds = links.words[sample, 0], links.bonds[sample]
            for bond in range(len(bonds)):
                links.changed[bond] = differ[bonds[bond, 0]] ^ differ[bonds[bond, 1]]
            changed = convert(count_up(links.changed, 0, len(bonds), spins.spare), np.float64)
            put(links.overlaps, 0, 1.0 - changed * links.steps[sample])
            for index in range(len(leads)):
                out[64 * leads[index] + sample] = links.overlaps[index]
