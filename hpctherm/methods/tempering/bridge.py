"""Tying ln Z to beta = 0, where it is known, by a short ladder that ends at the run's hottest rung."""

import math
from typing import Any

import numpy as np

from hpctherm.job.methods import Tempering
from hpctherm.methods.tempering.family import ThermalFamily
from hpctherm.methods.tempering.ladder import Grid

WORK_SHARE = 0.01  # Of the run's own work,
LEAST_UPDATES, MOST_UPDATES = 2e8, 2e10  # but within these, which take from a blink to a few seconds.
FEWEST_SWEEPS = 300  # Fewer could not pass their checks.
ERROR_SHARE = 0.7  # Of a target, for the bridge and for the run itself. They add in quadrature.
MOST_RUNGS = 512
SEED_BIT = 2**62  # It sets the bridge's streams apart from the run's.


def is_possible(family: ThermalFamily, grid: Grid) -> bool:
    return math.isfinite(family.spread_at_zero(grid.scales[-1]))


def bridge_settings(
    family: ThermalFamily, settings: Tempering, grid: Grid, measured: int, samples: int
) -> Tempering | None:
    """Return the short ladder, whose rungs are about a standard deviation apart; or None if it would cost too much.

    Its cost is weighed against so many `measured` sweeps of so many `samples`.
    """
    rungs = math.ceil(grid.betas[0] * family.spread_at_zero(grid.scales[-1])) + 2
    per_rung = len(grid.scales) * settings.copies * samples * family.size * family.update_cost
    share = WORK_SHARE * measured * len(grid.betas) * per_rung
    sweeps = int(np.clip(share, LEAST_UPDATES, MOST_UPDATES) / (rungs * per_rung))
    if samples > 1 and share >= FEWEST_SWEEPS * rungs * per_rung:  # Very many samples have very many ranks.
        sweeps = max(sweeps, FEWEST_SWEEPS)
    sweeps = min(sweeps, max(measured // 4, FEWEST_SWEEPS))
    lengths: dict[str, Any] = {"warmup": sweeps // 4, "sweeps": sweeps - sweeps // 4}
    if settings.target_error:
        sweeps = int(MOST_UPDATES / (rungs * per_rung))
        lengths = {"target_error": ERROR_SHARE * settings.target_error, "max_sweeps": sweeps}
    if sweeps < FEWEST_SWEEPS or rungs > min(MOST_RUNGS, 4 * len(grid.betas) + 32):
        return None
    return Tempering(
        betas=tuple(np.linspace(0, grid.betas[0], rungs)),
        scales=settings.scales,
        copies=settings.copies,
        swap_every=2,
        **lengths,
    )
