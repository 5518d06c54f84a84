"""Sums of spins with complex weights, such as Fourier components.

Sites of equal weight make a class. Its spins are counted as bits, and only the count is multiplied.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hpctherm.graphs.ising import Ising
from hpctherm.simd.jit import inline
from hpctherm.simd.vector import Vector, aligned, convert, full, load, multiply_add, put
from hpctherm.spins.ising.graph import Graph
from hpctherm.spins.ising.thermal.counting import AT_ONCE, Sites, count_terms, counted
from hpctherm.spins.ising.thermal.probes import TILE, Probe
from hpctherm.spins.ising.thermal.quenched import lanes_of

PHASES = 2**40  # In a turn. Phases are rounded to these, so that equal ones are seen to be equal.


class Waves(NamedTuple):
    sites: Sites  # Class by class, each padded with the site that is never marked.
    class_starts: np.ndarray  # Among those; the last is the end.
    weights: np.ndarray  # [class][real, imaginary]
    wave_starts: np.ndarray  # Among the classes, likewise.
    all_down: np.ndarray  # [wave][real, imaginary][lane]: the sum if no site is marked.
    sums: np.ndarray  # [word of the tile][real, imaginary][lane], of the latest wave.

    @property
    def total(self) -> int:
        return len(self.wave_starts) - 1


def turns_at(model: Ising, vector: np.ndarray) -> np.ndarray:
    """Return k.x for every site."""
    if not vector.any():
        return np.zeros(model.size)
    within = np.zeros(1) if model.basis is None else model.basis @ vector
    along = [component * np.arange(side) % 1 for component, side in zip(vector, model.shape, strict=True)]
    return functools.reduce(np.add.outer, [*along, within]).ravel()


def make_waves(model: Ising, graph: Graph, vectors: Sequence[np.ndarray], amplitudes: np.ndarray | None) -> Waves:
    """The weights of a wave are the amplitudes times exp(2 pi i k.x). `for_probe` completes the result."""
    sizes = np.ones(graph.sites) if amplitudes is None else amplitudes[graph.order]
    members, lengths, weights = [], [], []
    for vector in vectors:
        turns = turns_at(model, vector)[graph.order]
        phases = np.rint(turns * PHASES).astype(np.int64) % PHASES
        ordered = np.argsort(phases, kind="stable") if amplitudes is None else np.lexsort((phases, sizes))
        is_new = (np.diff(phases[ordered], prepend=-1) != 0) | (np.diff(sizes[ordered], prepend=np.nan) != 0)
        firsts = np.flatnonzero(is_new)
        counts = np.diff(firsts, append=graph.sites)
        padding = -counts % AT_ONCE
        members.append(np.insert(ordered.astype(np.uint32), np.repeat(firsts + counts, padding), graph.padded))
        lengths.append(counts + padding)
        weights.append(sizes[ordered[firsts]] * np.exp(2j * np.pi * turns[ordered[firsts]]))
    return Waves(
        Sites(np.concatenate(members)),
        class_starts=np.append(0, np.cumsum(np.concatenate(lengths))),
        weights=np.concatenate(weights).view(float).reshape(-1, 2),
        wave_starts=np.cumsum([0, *map(len, weights)]),
        all_down=np.zeros((0, 2, 64)),
        sums=np.zeros((0, 2, 64)),
    )


def for_probe(waves: Waves, probe: Probe) -> Waves:
    occupied = np.append(probe.occupied, np.uint64(0))[waves.sites.members]
    flags = lanes_of(occupied) if probe.has_vacancies else occupied[:, None] != 0
    counts = np.add.reduceat(flags, waves.class_starts[:-1], dtype=np.int32)
    all_down = aligned((waves.total, 2, 64), np.float64)
    for wave in range(waves.total):
        classes = slice(*waves.wave_starts[wave : wave + 2])
        # A cumulative sum has a fixed order, so a sample gets the same bits in any lane.
        all_down[wave] = -np.cumsum(waves.weights[classes, :, None] * counts[classes, None], axis=0)[-1]
    return waves._replace(all_down=all_down, sums=aligned((TILE, 2, 64), np.float64))


def longest_waves(shape: tuple[int, ...], centre: tuple[float, ...] | None = None) -> list[np.ndarray]:
    """Return the wave vectors next to a centre, along each of the longest axes. Around zero, k and -k are alike."""
    side = max(shape, default=0)
    steps = [step / side for step, length in zip(np.eye(len(shape)), shape, strict=True) if length == side > 1]
    return steps if centre is None else [centre + sign * step for step in steps for sign in (1, -1)]


@inline
def project(spins: Probe, waves: Waves, wave: int, words: int) -> None:
    """Sum the tile's first words with a wave's weights. A mark counts as +1, and its absence as -1."""
    for at in range(2 * words):
        put(waves.sums, 64 * at, load(waves.all_down, 64 * (2 * wave + at % 2), 64))
    like = full(0, np.uint64, TILE)
    for index in range(waves.wave_starts[wave], waves.wave_starts[wave + 1]):
        start, stop = waves.class_starts[index], waves.class_starts[index + 1]
        digits = count_terms(waves.sites, spins.tile, start, stop, spins.planes, like)
        for word in range(words):
            count = convert(counted(spins.planes, digits, word), np.float64)
            for part in range(2):
                at = 64 * (2 * word + part)
                put(waves.sums, at, multiply_add(count, 2 * waves.weights[index, part], load(waves.sums, at, 64)))


@inline
def projected(waves: Waves, word: int) -> tuple[Vector, Vector]:
    """Return the real and imaginary parts of the latest sum, for a word of the tile."""
    return load(waves.sums, 128 * word, 64), load(waves.sums, 128 * word + 64, 64)
