"""The best states that the slots have seen, in the model's own terms."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from hpctherm.core.block import Block
from hpctherm.core.entries import Entries, Entry
from hpctherm.core.family import Family
from hpctherm.core.pieces import Region
from hpctherm.core.population import Population


class Bests(NamedTuple):
    """Each array is [sample][copy], or [sample][1] if the best of all copies was asked for."""

    tracked: np.ndarray  # The energy, which is infinite until there is a state.
    rung: np.ndarray  # That saw it.
    summed: np.ndarray  # The energy again, summed afresh in float64.
    packed: np.ndarray


Slots = tuple[Any, Any, Any]  # Their rungs, samples and copies, counted within a region.


def read_best(block: Block, slots: Slots) -> np.ndarray:
    numbers = block.patch.slot_numbers[slots]
    return block.store.read(numbers.ravel(), best=True).reshape(*numbers.shape, -1)


def holdings(population: Population) -> Iterator[tuple[Region, np.ndarray, Callable[[Slots], np.ndarray]]]:
    """Yield each region of this rank, with its best energies and a way to read only the states that win."""
    for block in population.blocks:
        yield block.patch.region, block.views()["best_energies"], functools.partial(read_best, block)
    for region, arrays in population.shelved:
        yield region, arrays["best_energies"], arrays["best"].__getitem__


def bests_in(
    region: Region, energies: np.ndarray, read: Callable[[Slots], np.ndarray], family: Family, by_copy: bool
) -> Bests:
    rungs, samples = region
    sample, copy = np.mgrid[: len(samples), : energies.shape[2]]
    if not by_copy:
        sample = sample[:, :1]
        copy = energies.swapaxes(0, 1).reshape(len(samples), -1).argmin(axis=1, keepdims=True) % energies.shape[2]
    rung = energies[:, sample, copy].argmin(axis=0)
    tracked, packed = energies[rung, sample, copy], read((rung, sample, copy))
    summed, states = tracked.copy(), family.configuration(packed, samples)
    for at in zip(*np.nonzero(np.isfinite(tracked)), strict=True):
        summed[at] = family.energy(states[at], int(samples[at[0]]))
    return Bests(tracked, rung + rungs.start, summed, packed)


def gather_bests(population: Population, family: Family, by_copy: bool = False) -> Bests | None:
    """Return them on rank 0. Of equals, the one on the first rung wins, however the rungs are shared out."""
    team, samples, whole = population.team, population.shape[1], None
    found = team.everywhere(lambda: [(each[0], bests_in(*each, family, by_copy)) for each in holdings(population)])
    for region, rival in team.to_root(found):
        if whole is None:
            whole = Bests(*(np.zeros((samples, *each.shape[1:]), each.dtype) for each in rival))
            whole.tracked[:] = np.inf
        lowest, rung = whole.tracked[region.samples], whole.rung[region.samples]
        sample, copy = np.nonzero((rival.tracked < lowest) | ((rival.tracked == lowest) & (rival.rung <= rung)))
        for kept, offered in zip(whole, rival, strict=True):
            kept[region.samples[sample], copy] = offered[sample, copy]
    return whole


def best_entries(family: Family, packed: np.ndarray, energies: np.ndarray) -> Entries:
    """Take the best configuration of each of the first samples."""
    states = family.configuration(packed, slice(len(packed)))
    pick, axes = (slice(None), ("sample",)) if len(states) > 1 else (0, ())
    return family.about_best(states[0]) | {
        "best/energy": Entry(energies[pick], "the lowest energy seen, under the model as given", axes),
        "best/state": Entry(states[pick], "the state that has it", (*axes, "site") if states.ndim == 2 else ()),
    }
