"""The store of replicas of a general system, and its walk under each method."""

import math
from typing import Any, NamedTuple

import numpy as np

from hpctherm.core import replicas
from hpctherm.core.exchange import Exchange
from hpctherm.core.replicas import REFRESH, is_due
from hpctherm.methods.wang_landau.books import (
    COUNTING_FROM,
    FLATTENING,
    PHASE,
    TALLIES,
    Windows,
    add_energy,
    cell_of,
    cells_of,
    group_of,
    tally,
)
from hpctherm.simd.elementary import quick_exp
from hpctherm.simd.jit import inline, kernel
from hpctherm.systems.contract import Functions
from hpctherm.systems.ensembles import Canonical, Flat, admit
from hpctherm.systems.excursions import Excursions, offer_excursion
from hpctherm.systems.hooks import call, lend
from hpctherm.systems.moves.step import MOVED, Position, Undefined, Walker, copy_into, passes_slow_check, step

KEEP_EVERY = 32  # Visits between the states that are kept as a sample of a bin.
EXCURSION_EVERY = 64  # Steps of a Wang-Landau walker between excursions, which then cost it about 2%.


class Thermostat(NamedTuple):
    betas: np.ndarray
    scales: np.ndarray
    tuning: np.ndarray  # One flag.
    floor: float
    ceiling: float


class Ledger(NamedTuple):
    """What a general system adds to Wang-Landau's books, by cell."""

    block: int  # Steps between slow checks.
    proposed: np.ndarray  # [cell][jump + band, then one column for all else]
    accepted: np.ndarray
    halves: np.ndarray  # Visits to the lower and the upper half.
    strays: np.ndarray  # The farthest that an energy has been from the centre, which may show a new level.
    reference: np.ndarray  # A typical log density, by which the sums of 1 / density are scaled.
    kept: np.ndarray  # [group][cell][a few states][coordinate]
    saved: np.ndarray  # The state at the start of a block.


class Walkers(NamedTuple):
    slots: int
    bond_energy: np.ndarray
    field_energy: np.ndarray
    states: np.ndarray  # [slot][coordinate]
    best: np.ndarray
    streams: np.ndarray  # [slot][4]
    functions: Functions
    move: Any
    has_slow_check: bool
    has_density: bool
    controls: np.ndarray
    checks: np.ndarray  # [slot][made, failed]
    proposal: np.ndarray
    gradients: np.ndarray
    fresh: np.ndarray
    observed: np.ndarray
    method: Any  # A Thermostat or a Ledger.
    excursions: Excursions | None
    excursion_counts: np.ndarray  # [slot][1][count] of the last round, or under Wang-Landau [group][cell][count].


@inline
def take_up(walkers: Walkers, slot: int) -> Walker:
    walkers.fresh[0] = False
    x, y, stream = lend(walkers.states[slot]), lend(walkers.proposal), lend(walkers.streams[slot])
    controls, gradients = lend(walkers.controls), lend(walkers.gradients)
    return Walker(walkers.functions, x, y, stream, controls, gradients, walkers.fresh, walkers.checks[slot])


@inline
def position_of(walkers: Walkers, slot: int, ensemble: Any, cell: int, refreshing: bool) -> Position:
    x, terms = walkers.states[slot], (walkers.bond_energy[slot], walkers.field_energy[slot])
    if refreshing:
        summed = call(walkers.functions.energy, x)
        terms = summed if admit(ensemble, summed) == cell else terms
    return Position(terms, call(walkers.functions.log_density, x), cell)


@inline
def take_observables(walkers: Walkers, x: np.ndarray) -> None:
    call(walkers.functions.observables, x, lend(walkers.observed))
    for value in walkers.observed:
        if not math.isfinite(value):
            copy_into(walkers.proposal, x)
            raise Undefined("observables")


@kernel
def sum_energies(functions: Functions, states: np.ndarray, out: np.ndarray) -> None:
    for slot in range(len(states)):
        out[0, slot], out[1, slot] = call(functions.energy, states[slot])


@kernel
def thermalise(walkers: Walkers, steps: int, refreshing: bool) -> None:
    heat = walkers.method
    for slot in range(walkers.slots):
        ensemble = Canonical(slot, heat.betas[slot], heat.scales[slot], heat.floor, heat.ceiling)
        walker, here = take_up(walkers, slot), position_of(walkers, slot, ensemble, slot, refreshing)
        for _ in range(steps):
            here, _ = step(walkers.move, walker, ensemble, here, heat.tuning[0], walkers.has_slow_check)
        walkers.bond_energy[slot], walkers.field_energy[slot] = here.terms


@replicas.sweep.register(Walkers)
def sweep(walkers: Walkers, sweeps: int, done: int) -> None:
    thermalise(walkers, sweeps * walkers.states.shape[1], is_due(REFRESH, sweeps, done))
    for slot in range(len(walkers.excursion_counts)):
        if walkers.method.betas[slot] == 0:  # Only there does a replica follow the base density.
            walkers.excursion_counts[slot, 0] = 0
            offer_excursion(walkers.excursions, take_up(walkers, slot), slot, walkers.excursion_counts[slot, 0])


@replicas.observe.register(Walkers)
def observe(walkers: Walkers, values: np.ndarray, thorough: bool) -> None:
    for slot in range(walkers.slots if len(values) else 0):
        take_observables(walkers, walkers.states[slot])
        observed = len(walkers.observed)
        for row in range(observed):
            values[row, slot] = walkers.observed[row]
        for row in range(observed, len(values)):
            values[row, slot] = walkers.excursion_counts[slot, 0, row - observed]


@inline
def enter_in_ledger(
    walkers: Walkers, windows: Windows, slot: int, group: int, before: int, here: Position, window: int
) -> None:
    """Count a step from the cell `before`, and the state that it ended in."""
    ledger, band, at, group = walkers.method, windows.flows.shape[2] // 2, np.uint64(here.cell), np.uint64(group)
    energy, jump = here.terms[0] + here.terms[1], here.cell - before
    if abs(jump) <= band:
        ledger.accepted[np.uint64(before), np.uint64(band + jump)] += 1
        # This weight makes g_i P_ij symmetric, whatever the move's own asymmetry.
        weight = quick_exp((windows.ln_g[at] - windows.ln_g[np.uint64(before)]) / 2)
        windows.flows[group, np.uint64(before), np.uint64(band + jump)] += weight
    excess = energy - windows.axis.centres[np.uint64(here.cell - windows.bounds[window, 2])]
    ledger.halves[at, np.uint64(excess >= 0)] += 1
    sums, count = windows.sums[group, at], np.int64(windows.trials[group, at])
    windows.trials[group, at] += 1
    add_energy(windows, group, at, excess)
    if abs(excess) > abs(ledger.strays[at]):
        ledger.strays[at] = excess
    for index in range(len(walkers.observed)):
        sums[2 + index] += walkers.observed[index]
    if walkers.has_density:
        if ledger.reference[at] == 0:
            ledger.reference[at] = here.log_density or 1e-300
        sums[-1] += quick_exp(ledger.reference[at] - here.log_density)
    if count % KEEP_EVERY == 0 and ledger.kept.shape[2]:
        copy_into(ledger.kept[group, at, count // KEEP_EVERY % ledger.kept.shape[2]], walkers.states[slot])
    if energy < windows.best_energy[slot]:
        windows.best_energy[slot] = energy
        copy_into(walkers.best[slot], walkers.states[slot])


@replicas.wander.register(Walkers)
def wander(walkers: Walkers, windows: Windows, exchange: Exchange, window: int, steps: int, done: int) -> None:
    """With slow checks only every so many steps, such a block is one reversible proposal, and is tallied once."""
    ledger, ensemble, band = walkers.method, Flat(windows, window), windows.flows.shape[2] // 2
    block, period = ledger.block, REFRESH * walkers.states.shape[1]
    if windows.schedule[window, COUNTING_FROM] == windows.schedule[window, TALLIES]:  # Statistics start again.
        start, stop = cells_of(windows, window)
        ledger.proposed[start:stop] = 0
        ledger.accepted[start:stop] = 0
    for slot in range(window * windows.walkers, (window + 1) * windows.walkers):
        cell = cell_of(windows, window, walkers.bond_energy[slot] + walkers.field_energy[slot])
        walker, group = take_up(walkers, slot), group_of(windows, slot, done)
        here = position_of(walkers, slot, ensemble, cell, is_due(period, steps, done))
        take_observables(walkers, walker.x)
        for end in range(done + block, done + steps + 1, block):
            before, offered = here, -1
            if block > 1:
                copy_into(ledger.saved, walker.x)
            for left in range(block - 1, -1, -1):
                tuning = left == 0 and windows.schedule[window, PHASE] <= FLATTENING
                here, offered = step(
                    walkers.move, walker, ensemble, here, tuning, walkers.has_slow_check and block == 1
                )
            if block > 1:
                offered = here.cell
                if not passes_slow_check(walker, walker.x):
                    copy_into(walker.x, ledger.saved)
                    here, offered, walker.fresh[0] = before, -1, False
            if len(walkers.observed) and walker.fresh[MOVED]:
                take_observables(walkers, walker.x)
                walker.fresh[MOVED] = False
            jump = offered - before.cell
            ledger.proposed[before.cell, band + jump if offered >= 0 and abs(jump) <= band else -1] += 1
            tally(windows, exchange, window, slot, group, here.cell, end)
            enter_in_ledger(walkers, windows, slot, group, before.cell, here, window)
            if len(walkers.excursion_counts) and end % EXCURSION_EVERY < block:
                offer_excursion(walkers.excursions, walker, slot, walkers.excursion_counts[group, here.cell])
        walkers.bond_energy[slot], walkers.field_energy[slot] = here.terms


@replicas.keep.register(Walkers)
def keep(walkers: Walkers, slots: np.ndarray) -> None:
    for slot in slots:
        copy_into(walkers.best[slot], walkers.states[slot])


@replicas.swap.register(Walkers)
def swap(walkers: Walkers, slots: np.ndarray, offset: int) -> None:
    for slot in slots:
        lower, upper = walkers.states[slot], walkers.states[slot + offset]
        for index in range(len(lower)):
            lower[index], upper[index] = upper[index], lower[index]


@replicas.pack.register(Walkers)
def pack(walkers: Walkers, slots: np.ndarray, packed: np.ndarray) -> None:
    for index in range(len(slots)):
        state = walkers.states[slots[index]].view(np.uint8)
        copy_into(packed[index * len(state) : (index + 1) * len(state)], state)


@replicas.unpack.register(Walkers)
def unpack(walkers: Walkers, slots: np.ndarray, packed: np.ndarray) -> None:
    for index in range(len(slots)):
        state = walkers.states[slots[index]].view(np.uint8)
        copy_into(state, packed[index * len(state) :])
