"""Wang-Landau walkers of an Ising model, in vector lanes. They visit the sites in order, all on the same one."""

from typing import NamedTuple

import numpy as np

from hpctherm.core import replicas
from hpctherm.core.exchange import Exchange
from hpctherm.methods.wang_landau.books import (
    FIRST,
    FIRST_OBSERVABLE,
    SHIFT,
    STOP,
    Phase,
    Windows,
    add_energy,
    cells_of,
    note_offers,
    tally,
)
from hpctherm.simd.draws import CHUNK, VALUES, Draws, draw_at, fill_draws
from hpctherm.simd.elementary import log_ratio
from hpctherm.simd.jit import inline
from hpctherm.simd.vector import (
    Vector,
    absolute,
    convert,
    full,
    gather,
    load,
    multiply_add,
    put,
    put_mask,
    reinterpret,
    round_down,
    where,
)
from hpctherm.spins.ising.lanes import Lanes, byte_of, local_field, spins_at
from hpctherm.spins.ising.storage import register_storage
from hpctherm.spins.ising.words import count_up

LANES = 32  # Walkers that step together. So many hide the wait for each other's weights.
WILLINGNESS = 63 / 64  # Unless some moves are skipped, Metropolis in a fixed order is not ergodic.
JUST_INSIDE = 1e-9  # Of a bin: how far below the top edge of its window a walker is put back.
MAGNETIZATION = FIRST_OBSERVABLE  # The row of |M|.


class FlatSpins(NamedTuple):
    slots: int
    bond_energy: np.ndarray  # Fields are part of it.
    field_energy: np.ndarray
    words: np.ndarray
    best: np.ndarray
    masks: np.ndarray
    model: Lanes
    draws: Draws
    tally_every: int  # Steps; at most CHUNK.
    count_every: int  # Steps; a multiple of that.
    positions: np.ndarray  # The lanes' energies, in bins from the origin; float32 holds whole levels exactly.
    # The rest is scratch space for the lanes that are walking.
    allowances: np.ndarray  # [step][lane]: the rise of ln g that each step may take.
    jumps: np.ndarray  # [site][lane]: how many bins a flip would move the lane.
    counts: np.ndarray  # [jump + band][lane]: the number of such flips.
    extremes: np.ndarray  # [lowest, highest][lane]: the positions that one flip can reach.
    magnetizations: np.ndarray
    spare: np.ndarray


@inline
def after_flip(spins: FlatSpins, row: np.ndarray, site: int, first: int, position: Vector, slope: float) -> Vector:
    """Return the positions that flipping a site would lead to. `slope` is the bins for each unit of local field."""
    field = local_field(spins.model, row, site, first, position)
    aligned = where(spins_at(row, site, first, position), field, 0 - field)
    return multiply_add(convert(aligned, position), slope, position)


@inline
def weight_at(ln_g: np.ndarray, position: Vector, low: int, high: int) -> Vector:
    """Return ln g; outside the window, that of its last bin."""
    index = reinterpret(convert(position, np.int32) - low, np.uint32)
    return gather(ln_g, where(index < high - low - 1, index, high - low - 1))


@inline
def take_steps(spins: FlatSpins, windows: Windows, window: int, first: int, site: int, steps: int) -> None:
    """Offer flips from `site` on, to the lanes that begin at slot `first`."""
    row = spins.words[first // 64]
    sites = len(spins.model.adjacency.offsets) - 1
    position = load(spins.positions, 0, LANES)
    slope = 2 * spins.model.unit / windows.axis.unit
    low, high = windows.bounds[window, FIRST], windows.bounds[window, STOP]
    start, stop = cells_of(windows, window)
    ln_g = windows.ln_g[start:stop]
    fraction = fill_draws(spins.draws, steps, first, position)[0]
    top = full(WILLINGNESS * VALUES, np.float32, LANES)
    for step in range(steps):
        draw = draw_at(spins.draws, step, position)
        put(spins.allowances, step * LANES, where(draw < top, log_ratio(top, draw + fraction), -np.inf))
    weight = weight_at(ln_g, position, low, high)
    for step in range(steps):
        # Each step waits for the weights of the last, so all that can be is done beside the gather, not after it.
        offered = after_flip(spins, row, site, first, position, slope)
        new_weight = weight_at(ln_g, offered, low, high)
        allowance = where(~(offered < low) & (offered < high), load(spins.allowances, step * LANES, LANES), -np.inf)
        taken = new_weight - weight < convert(allowance, np.float64)
        position, weight = where(taken, offered, position), where(taken, new_weight, weight)
        put_mask(row, byte_of(site, first), spins_at(row, site, first, position) ^ taken)
        site = site + 1 if site + 1 < sites else 0
    put(spins.positions, 0, position)


@inline
def count_flips(spins: FlatSpins, windows: Windows, first: int) -> None:
    """Count each lane's possible flips by the bin that they lead to.

    This is the broad histogram of de Oliveira, Penna and Herrmann (1996).
    """
    row = spins.words[first // 64]
    sites = len(spins.model.adjacency.offsets) - 1
    position = load(spins.positions, 0, LANES)
    slope = 2 * spins.model.unit / windows.axis.unit
    here = convert(convert(position, np.int32), position)
    band = len(spins.counts) // 2
    lowest = highest = position
    spins.counts[:] = 0
    for start in range(0, sites, CHUNK):
        count = min(CHUNK, sites - start)
        for step in range(count):
            offered = after_flip(spins, row, start + step, first, position, slope)
            lowest, highest = where(offered < lowest, offered, lowest), where(offered > highest, offered, highest)
            put(spins.jumps, step * LANES, round_down(offered - here, np.int8))
        for jump in range(-band, band + 1):
            found = full(0, np.int8, LANES)
            for step in range(count):
                found = where(load(spins.jumps, step * LANES, LANES) == jump, found + 1, found)
            at = (jump + band) * LANES
            put(spins.counts, at, load(spins.counts, at, LANES) + convert(found, np.int32))
    put(spins.extremes, 0, lowest)
    put(spins.extremes, LANES, highest)


@inline
def measure(spins: FlatSpins, windows: Windows, window: int, first: int) -> None:
    count_flips(spins, windows, first)
    row = spins.words[first // 64]
    axis = windows.axis
    sites = len(spins.model.adjacency.offsets) - 1
    put(spins.magnetizations, 0, absolute(2 * count_up(row, 0, len(row), spins.spare) - sites))
    for lane in range(LANES):
        index = int(spins.positions[lane])
        group = (first + lane) % len(windows.trials)
        cell = index + windows.bounds[window, SHIFT]
        excess = axis.origin + spins.positions[lane] * axis.unit - axis.centres[index]
        windows.trials[group, cell] += 1
        add_energy(windows, group, cell, excess)
        windows.sums[group, cell, MAGNETIZATION] += spins.magnetizations[(first + lane) % 64]
        for jump in range(len(spins.counts)):
            windows.flows[group, cell, jump] += spins.counts[jump, lane]
        lowest, highest = spins.extremes[0, lane], spins.extremes[1, lane]
        note_offers(windows, window, axis.origin + lowest * axis.unit, axis.origin + highest * axis.unit)


@inline
def tally_lanes(spins: FlatSpins, windows: Windows, exchange: Exchange, window: int, first: int, step: int) -> None:
    improved = 0
    last_group = len(windows.visits) - 1  # The number of groups is a power of two.
    for lane in range(LANES):
        slot = first + lane
        position = spins.positions[lane]
        tally(windows, exchange, window, slot, slot & last_group, int(position) + windows.bounds[window, SHIFT], step)
        energy = windows.axis.origin + position * windows.axis.unit
        if energy < windows.best_energies[slot]:
            windows.best_energies[slot] = energy
            exchange.listed[improved] = slot
            improved += 1
    if improved:
        replicas.keep(spins, exchange.listed[:improved])


@replicas.wander.register(FlatSpins)
def wander(spins: FlatSpins, windows: Windows, exchange: Exchange, window: int, steps: int, done: int) -> None:
    axis = windows.axis
    sites = len(spins.model.adjacency.offsets) - 1
    for first in range(window * windows.walkers, (window + 1) * windows.walkers, LANES):
        position = (load(spins.bond_energy, first, LANES) - axis.origin) * (1 / axis.unit)
        # Rounding must not put a walker that sits on an edge outside its window.
        low, high = windows.bounds[window, FIRST], windows.bounds[window, STOP]
        position = where(position > low, where(position < high, position, high - JUST_INSIDE), low)
        put(spins.positions, 0, convert(position, spins.positions))
        step = done
        while step < done + steps:
            count = min(spins.tally_every - step % spins.tally_every, done + steps - step)
            take_steps(spins, windows, window, first, step % sites, count)
            step += count
            if step % spins.tally_every == 0:
                tally_lanes(spins, windows, exchange, window, first, step)
            if step % spins.count_every == 0 and windows.schedule[window].phase != Phase.SCOUTING:
                measure(spins, windows, window, first)
        position = convert(load(spins.positions, 0, LANES), np.float64)
        put(spins.bond_energy, first, position * axis.unit + axis.origin)


register_storage(FlatSpins)
