"""What the observables of spins measure with, 64 slots at a time. Vacant sites are left out of every sum here."""

from typing import Any, NamedTuple

import numpy as np

from hpctherm.core.patch import Patch, to_words
from hpctherm.simd.bits import ALL
from hpctherm.simd.jit import generic, inline
from hpctherm.simd.vector import Vector, aligned, convert, load, put, zip_lanes
from hpctherm.spins.ising.graph import Graph
from hpctherm.spins.ising.thermal.counting import make_planes
from hpctherm.spins.ising.thermal.quenched import lanes_of
from hpctherm.spins.ising.words import count_up, further_on

SPARE_WORDS = 24  # What `count_up` needs for its carries.
TILE = 4  # Words that are counted together.


class Probe(NamedTuple):
    """A block's spins, with room to work. An observable's own named tuple holds one of these, as `spins`."""

    words: np.ndarray  # [64 slots][site]: a set bit is a spin that points up.
    values: np.ndarray  # [row][slot], which the observable fills.
    leads: np.ndarray  # The words in which some slot has the copies that it needs. The rest may be skipped.
    copy_offset: int  # From a slot to the next copy.
    has_vacancies: bool
    occupied: np.ndarray  # A word for each site.
    sites: np.ndarray  # [lane]: how many are occupied.
    differ: np.ndarray  # A row for the observable's own use.
    masked: np.ndarray
    spare: np.ndarray
    tile: np.ndarray  # [site][TILE], and one more site that is never marked.
    planes: np.ndarray


def make_probe(graph: Graph, patch: Patch, words: np.ndarray, occupied: np.ndarray | None) -> Probe:
    mask = aligned(graph.padded, np.uint64)
    mask[: graph.sites] = ALL if occupied is None else occupied
    return Probe(
        words,
        values=np.zeros((0, 0)),
        leads=np.zeros(0, int),
        copy_offset=patch.width,
        has_vacancies=occupied is not None,
        occupied=mask,
        sites=np.full(64, float(graph.sites)) if occupied is None else lanes_of(occupied).sum(axis=0, dtype=float),
        differ=aligned(graph.padded, np.uint64),
        masked=aligned(graph.padded, np.uint64),
        spare=aligned(SPARE_WORDS, np.uint64),
        tile=aligned((graph.padded + 1, TILE), np.uint64),
        planes=make_planes(TILE),
    )


def with_copies(probe: Probe, patch: Patch, values: np.ndarray, copies: int) -> Probe:
    rung, copy, _ = patch.coordinates
    leads = to_words((copy <= patch.copies - copies) & (rung < patch.rungs.stop))
    return probe._replace(values=values, leads=np.flatnonzero(leads))


@inline
def spin_sum(probe: Probe, row: np.ndarray) -> Vector:
    """Return the sum of the spins, in each of 64 slots."""
    counted = row
    if probe.has_vacancies:
        counted = probe.masked
        for site in range(0, len(row), 16):
            put(counted, site, load(row, site, 16) & load(probe.occupied, site, 16))
    return convert(2 * count_up(counted, 0, len(row), probe.spare), np.float64) - load(probe.sites, 0, 64)


@inline
def per_site(probe: Probe, total: Vector) -> Vector:
    return total / load(probe.sites, 0, 64)


@inline
def record(probe: Probe, row: int, word: int, value: Vector) -> None:
    """Give a row its value in 64 slots."""
    put(probe.values, row * probe.values.shape[1] + 64 * word, value)


@inline
def recorded(probe: Probe, row: int, word: int) -> Vector:
    return load(probe.values, row * probe.values.shape[1] + 64 * word, 64)


@inline
def later_copy(probe: Probe, word: int, copies: int, site: int) -> Vector:
    """Return, at 16 sites, the spins that lie so many copies beyond those of 64 slots."""
    return further_on(probe.words, word, copies * probe.copy_offset, site)


@inline
def pointing_up(owner: Any, word: int, site: int, variant: int) -> Vector:
    return load(owner.spins.words[word], site, 16)


@generic
def marks(owner: Any, word: int, site: int, variant: int) -> Vector:
    """Return what an observable's probe marks at 16 sites. It may register its own, and say what `variant` means."""
    return pointing_up(owner, word, site, variant)


@inline
def differing(owner: Any, word: int, site: int, variant: int) -> Vector:
    """Mark where a slot differs from the next copy."""
    return load(owner.spins.words[word], site, 16) ^ later_copy(owner.spins, word, 1, site)


@inline
def lead_marks(owner: Any, lead: int, site: int, variant: int) -> Vector:
    leads = owner.spins.leads
    return marks(owner, leads[min(lead, len(leads) - 1)], site, variant) & load(owner.spins.occupied, site, 16)


@inline
def fill_tile(owner: Any, lead: int, variant: int) -> int:
    """Put the marks of the words from `leads[lead]` on into the tile, and return how many there are."""
    spins = owner.spins
    for site in range(0, spins.words.shape[1], 16):
        even = zip_lanes(lead_marks(owner, lead, site, variant), lead_marks(owner, lead + 2, site, variant))
        odd = zip_lanes(lead_marks(owner, lead + 1, site, variant), lead_marks(owner, lead + 3, site, variant))
        put(spins.tile, site * TILE, zip_lanes(even, odd))
    return min(TILE, len(spins.leads) - lead)
