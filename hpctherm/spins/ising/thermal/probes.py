"""What the observables of spins measure with, 64 slots at a time."""

from typing import NamedTuple

import numpy as np

from hpctherm.core.patch import Patch, to_words
from hpctherm.simd.jit import inline
from hpctherm.simd.vector import Vector, aligned, convert, full, multiply_add, put
from hpctherm.spins.ising.graph import Graph
from hpctherm.spins.ising.words import STRETCH, count_up, further_on

SPARE_WORDS = 24  # What `count_up` needs for its carries.


class Probe(NamedTuple):
    """A block's spins, with room to work. An observable's own named tuple holds one of these."""

    words: np.ndarray  # [64 slots][site]: a set bit is a spin that points up.
    values: np.ndarray  # [row][slot], which the observable fills.
    sites: int
    leads: np.ndarray  # A word for each 64 slots: those that have the copies that it needs. The rest may be skipped.
    copy_offset: int  # From a slot to the next copy.
    differ: np.ndarray
    gathered: np.ndarray
    spare: np.ndarray


def make_probe(graph: Graph, patch: Patch, words: np.ndarray, values: np.ndarray, copies: int) -> Probe:
    rung, copy, _ = patch.coordinates
    return Probe(
        words,
        values,
        graph.sites,
        leads=to_words((copy <= patch.copies - copies) & (rung < patch.rungs.stop)),
        copy_offset=patch.width,
        differ=aligned(graph.padded, np.uint64),
        gathered=aligned(max(STRETCH, graph.padded), np.uint64),
        spare=aligned(SPARE_WORDS, np.uint64),
    )


@inline
def spin_sum(probe: Probe, row: np.ndarray) -> Vector:
    """Return the sum of the spins, in each of 64 slots."""
    return convert(2 * count_up(row, 0, len(row), probe.spare) - probe.sites, np.float64)


@inline
def record(probe: Probe, row: int, word: int, value: Vector) -> None:
    """Give a row its value in 64 slots."""
    put(probe.values, row * probe.values.shape[1] + 64 * word, value)


@inline
def later_copy(probe: Probe, word: int, copies: int, site: int) -> Vector:
    """Return, at 16 sites, the spins that lie so many copies beyond those of 64 slots."""
    return further_on(probe.words, word, copies * probe.copy_offset, site)


class Waves(NamedTuple):
    """The longest waves of a lattice, one along each of its longest axes."""

    planes: np.ndarray  # [axis][plane][site]
    phases: np.ndarray  # [plane][cos, sin]

    @property
    def side(self) -> int:
        return len(self.phases)


def longest_waves(graph: Graph, shape: tuple[int, ...] | None) -> Waves:
    """A model that is no lattice has none."""
    if not shape or max(shape) < 2:
        return Waves(np.zeros((0, 0, 0), np.uint32), np.zeros((0, 2), np.float32))
    sites, side = graph.position.reshape(shape), max(shape)
    axes = [axis for axis, length in enumerate(shape) if length == side]
    planes = np.sort([np.moveaxis(sites, axis, 0).reshape(side, -1) for axis in axes])
    angles = 2 * np.pi * np.arange(side) / side
    return Waves(np.ascontiguousarray(planes), np.stack([np.cos(angles), np.sin(angles)], axis=1).astype(np.float32))


@inline
def wave_sum(probe: Probe, waves: Waves, axis: int, row: np.ndarray) -> tuple[Vector, Vector]:
    """Return the real and imaginary parts of sum_x s_x exp(ikx)."""
    real = imaginary = full(0, np.float32, 64)
    for index in range(len(waves.phases)):
        plane = waves.planes[axis, index]
        for step in range(len(plane)):
            probe.gathered[step] = row[plane[step]]
        excess = convert(2 * count_up(probe.gathered, 0, len(plane), probe.spare) - len(plane), np.float32)
        real = multiply_add(excess, waves.phases[index, 0], real)
        imaginary = multiply_add(excess, waves.phases[index, 1], imaginary)
    return real, imaginary


@inline
def per_axis(waves: Waves, total: Vector, norm: float) -> Vector:
    return convert(total, np.float64) * (1.0 / (max(len(waves.planes), 1) * norm))
