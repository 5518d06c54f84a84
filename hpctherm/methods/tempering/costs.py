"""What a ladder will need of memory, time and ranks, from counts alone."""

import math

import numpy as np

from hpctherm.core import trace
from hpctherm.core.method import Plan
from hpctherm.core.pieces import SMALL_STATE
from hpctherm.errors import InputError, require_memory
from hpctherm.methods.tempering.block import Sizes
from hpctherm.methods.tempering.family import LadderFamily
from hpctherm.methods.tempering.ladder import Grid
from hpctherm.methods.tempering.roster import COHORT

LONGEST_ROUND = 1e11  # Updates of a lattice spin, which take about 20 s. Nothing can stop or save within a round.
USUAL_ROUND = 100  # Sweeps. So many are allowed however large the job.
# These are fitted to the peaks in benchmarks/memory.py.
SLOT_BYTES = 300  # For a slot's stream, counters and tables of exchange.
RESULT_BYTES = 60  # On rank 0, for each row of each rung of each sample.
RARE_STATE_BYTES = 120  # For each point of a cohort's series, while it is searched for rare states,
RARE_STATE_POINTS = 2**19  # of which there are about so many at most.


def peak_memory(
    family: LadderFamily, rungs: int, copies: int, first_samples: int, rounds: float, share: float
) -> tuple[float, float]:
    """Return the bytes that a rank needs for this share of the slots, and those that rank 0 needs with the results."""
    slots, sizes = rungs * copies * family.samples, Sizes.of(family, rungs, copies, first_samples)
    by_rung = 8 * sizes.bins * sizes.rows + 4 * sizes.histogram_bins * sizes.histogram_classes
    traced = trace.MOMENTS * (family.trace_bytes + 4)
    series = 8 * sizes.points * sizes.series_rows + sizes.sparse_points * (8 + 4 * sizes.sparse_rows)
    by_slot = by_rung / copies + series + 16 * sizes.rows + traced + SLOT_BYTES
    blocks = len(family.widths(math.ceil(family.samples * share), rungs * copies))
    running = family.memory(slots * share, blocks) + slots * share * by_slot
    running += slots * share * series * 2 / 3  # Its results.
    packing = slots * share * 2 * family.packed_size / blocks  # One block, as its samples are regrouped.
    in_cohort = rungs * copies * min(family.samples, COHORT)
    points = min(in_cohort * min(sizes.points, rounds), RARE_STATE_POINTS)
    analysis = 2 * in_cohort * by_slot + RARE_STATE_BYTES * points
    results = slots * series * 2 / 3 + family.samples * (rungs * sizes.rows * RESULT_BYTES + 3 * family.size)
    state = slots * (2 * family.packed_size + by_slot)
    gathering = state * (state < SMALL_STATE)  # The analysis is over by then.
    return running + max(analysis, packing), running + results + max(analysis, packing + gathering)


def plan_ladder(
    family: LadderFamily,
    grid: Grid,
    copies: int,
    swap_every: int,
    ranks: int,
    first_samples: int,
    expected: int = 0,
    rounds: float = math.inf,
) -> Plan:
    """Refuse a ladder that is too large. It may have `expected` betas once it is tuned, and measure `rounds`."""
    slots = grid.rungs * copies * family.samples
    most_ranks = len(grid.betas) * -(-family.samples // family.sample_group)
    share = 1 / min(ranks, most_ranks)
    running, memory = peak_memory(family, grid.rungs, copies, first_samples, rounds, share)
    require_memory(memory, f"{grid.rungs:,} rungs x {copies:,} copies x {family.samples:,} samples of this model")
    if expected > len(grid.betas):
        running, memory = peak_memory(family, expected * len(grid.scales), copies, first_samples, rounds, share)

    sweep = max(slots * share, 64) * max(family.size, 32) * family.update_cost  # Vectors are never less full.
    longest = max(int(LONGEST_ROUND / sweep), USUAL_ROUND)
    if swap_every > longest:
        raise InputError(
            f"tempering.swap_every must be at most {longest:,} for this job, since a run can neither stop nor "
            "save within a round"
        )
    notes = [*family.notes]
    if len(grid.scales) > 1 and not family.has_field:
        notes.append("without a field term only beta * scale matters, so the scales add nothing to the ladder")
    slots = max(slots, slots * expected // len(grid.betas))
    busy_ranks = int(np.clip(slots // family.slots_per_rank, 1, most_ranks))
    elsewhere = running * min(most_ranks / ranks, 1)
    work = max(slots, 64) * family.size * family.update_cost
    return Plan(family.kernel, memory, elsewhere, busy_ranks, notes, "rungs, copies or samples", work)
