"""The walk of a general system within a Wang-Landau window."""

from typing import NamedTuple

import numpy as np

from hpctherm.core import replicas
from hpctherm.core.exchange import Exchange
from hpctherm.core.replicas import REFRESH, is_due
from hpctherm.methods.wang_landau.books import (
    FIRST_OBSERVABLE,
    SHIFT,
    Phase,
    Windows,
    add_energy,
    cell_of,
    cells_of,
    group_of,
    tally,
)
from hpctherm.simd.elementary import quick_exp
from hpctherm.simd.jit import inline
from hpctherm.systems.ensembles import Flat
from hpctherm.systems.excursions import is_time_for, make_excursion, replaces_step
from hpctherm.systems.moves.step import AT_X, MOVED, Position, Walker, copy_into, passes_slow_check, step
from hpctherm.systems.walkers import Walkers, position_of, take_observables, take_up

KEEP_EVERY = 32  # Visits between the configurations that are kept as a sample of a bin, so that they differ.
EXCURSION_EVERY = 64  # Steps of a walker between offers of an excursion, which cost about 2% if they are short.
FEWEST_STRETCHES = 8  # Between those offers, since an excursion may take the place of a stretch.
EXCURSION_ALLOWANCE = 32  # Steps for each offer, on average, if they are long.
FLOW_POWER = 0.5  # Weighting each move by sqrt(g_j / g_i) makes g_i P_ij symmetric, whatever the move's own asymmetry.
NEARLY_ZERO = 1e-300  # Stands for a log density of zero, since a reference of zero means that there is none yet.


class Ledger(NamedTuple):
    """What a general system adds to Wang-Landau's books, by cell."""

    slow_check_every: int  # Steps.
    proposed: np.ndarray  # [cell][jump + band, then one column for all else]
    accepted: np.ndarray  # [cell][jump + band], where a refusal is a jump of zero.
    halves: np.ndarray  # Visits to the lower and the upper half.
    strays: np.ndarray  # The farthest that an energy has been from the centre, which may show a new level.
    density_reference: np.ndarray  # A typical log density, by which the sums of 1 / density are scaled.
    kept_states: np.ndarray  # [group][cell][a few configurations][coordinate]
    saved: np.ndarray  # The configuration at the start of a stretch.


@inline
def enter_in_ledger(
    walkers: Walkers, windows: Windows, slot: int, group: int, before: int, here: Position, window: int
) -> None:
    """Count a step from the cell `before`, and the configuration that it ended in."""
    ledger = walkers.method
    band = windows.flows.shape[2] // 2
    at, source, group = np.uint64(here.cell), np.uint64(before), np.uint64(group)  # Unsigned indices are quicker.
    jump = here.cell - before
    if abs(jump) <= band:
        ledger.accepted[source, np.uint64(band + jump)] += 1
        weight = quick_exp(FLOW_POWER * (windows.ln_g[at] - windows.ln_g[source]))
        windows.flows[group, source, np.uint64(band + jump)] += weight

    energy = here.terms[0] + here.terms[1]
    excess = energy - windows.axis.centres[np.uint64(here.cell - windows.bounds[window, SHIFT])]
    ledger.halves[at, np.uint64(excess >= 0)] += 1
    count = np.int64(windows.trials[group, at])
    windows.trials[group, at] += 1
    add_energy(windows, group, at, excess)
    if abs(excess) > abs(ledger.strays[at]):
        ledger.strays[at] = excess

    sums = windows.sums[group, at]
    for index in range(len(walkers.observed)):
        sums[FIRST_OBSERVABLE + index] += walkers.observed[index]
    if walkers.has_density:  # Its inverse has the last row.
        if ledger.density_reference[at] == 0:
            ledger.density_reference[at] = here.log_density or NEARLY_ZERO
        sums[-1] += quick_exp(ledger.density_reference[at] - here.log_density)

    room = ledger.kept_states.shape[2]
    if count % KEEP_EVERY == 0 and room:
        copy_into(ledger.kept_states[group, at, count // KEEP_EVERY % room], walkers.states[slot])
    if energy < windows.best_energies[slot]:
        windows.best_energies[slot] = energy
        copy_into(walkers.best[slot], walkers.states[slot])


@inline
def walk_stretch(
    walkers: Walkers, walker: Walker, ensemble: Flat, start: Position, tuning: bool
) -> tuple[Position, int]:
    """The steps from one slow check to the next are a stretch. It is one reversible proposal, and is tallied once."""
    stretch = walkers.method.slow_check_every
    checks_each_step = walkers.has_slow_check and stretch == 1
    here = start
    offered = -1
    if stretch > 1:
        copy_into(walkers.method.saved, walker.x)
    for left in range(stretch - 1, -1, -1):
        here, offered = step(walkers.move, walker, ensemble, here, tuning and left == 0, checks_each_step)
    if stretch == 1:
        return here, offered
    if passes_slow_check(walker, walker.x):
        return here, here.cell
    copy_into(walker.x, walkers.method.saved)
    walker.fresh[AT_X] = False  # The gradient was of the configuration that has been undone.
    return start, -1


@replicas.wander.register(Walkers)
def wander(walkers: Walkers, windows: Windows, exchange: Exchange, window: int, steps: int, done: int) -> None:
    ledger = walkers.method
    ensemble = Flat(windows, window)
    schedule = windows.schedule[window]
    band = windows.flows.shape[2] // 2
    stretch = ledger.slow_check_every
    period = stretch * max(EXCURSION_EVERY // stretch, FEWEST_STRETCHES)
    refreshing = is_due(REFRESH * walkers.states.shape[1], steps, done)
    if schedule.counting_from == schedule.tallies:  # The statistics have just started again.
        start, stop = cells_of(windows, window)
        ledger.proposed[start:stop] = 0
        ledger.accepted[start:stop] = 0
    for slot in range(window * windows.walkers, (window + 1) * windows.walkers):
        cell = cell_of(windows, window, walkers.bond_energy[slot] + walkers.field_energy[slot])
        walker = take_up(walkers, slot)
        group = group_of(windows, slot, done)
        here = position_of(walkers, slot, ensemble, cell, refreshing)
        take_observables(walkers.functions, walker.x, walkers.observed, walkers.proposal)
        for end in range(done + stretch, done + steps + 1, stretch):
            before = here
            offered = -1  # The cell that was proposed, if any.
            made = end - stretch
            is_due_now = made > 0 and made % period == 0 and is_time_for(walkers.excursions, made // period)
            if is_due_now:
                counts = walkers.excursion_counts[group, here.cell]
                here, offered = make_excursion(walkers.excursions, walker, ensemble, here, counts)
            if not (is_due_now and replaces_step(walkers.excursions)):
                here, offered = walk_stretch(walkers, walker, ensemble, here, schedule.phase <= Phase.FLATTENING)
            if len(walkers.observed) and walker.fresh[MOVED]:
                take_observables(walkers.functions, walker.x, walkers.observed, walkers.proposal)
                walker.fresh[MOVED] = False
            jump = offered - before.cell
            ledger.proposed[before.cell, band + jump if offered >= 0 and abs(jump) <= band else -1] += 1
            tally(windows, exchange, window, slot, group, here.cell, end)
            enter_in_ledger(walkers, windows, slot, group, before.cell, here, window)
        walkers.bond_energy[slot], walkers.field_energy[slot] = here.terms
