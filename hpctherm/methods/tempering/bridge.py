"""Tying ln Z to beta = 0, where it is known, by a short ladder that ends at the run's hottest rung."""

import math

import numpy as np

from hpctherm.job.methods import Tempering
from hpctherm.methods.tempering.family import ThermalFamily
from hpctherm.methods.tempering.ladder import Grid

WORK_SHARE = 0.01  # Of the run's own work,
LEAST_UPDATES, MOST_UPDATES = 2e8, 2e10  # but within these, which take from a blink to a few seconds.
FEWEST_SWEEPS = 300  # Fewer could not pass their checks.
MOST_RUNGS = 512
SEED_BIT = 2**62  # It sets the bridge's streams apart from the run's.


def bridge_settings(family: ThermalFamily, settings: Tempering, grid: Grid) -> Tempering | None:
    """Return the short ladder, whose rungs are about a standard deviation apart; or None if it would cost too much."""
    rungs = math.ceil(grid.betas[0] * family.spread_at_zero(grid.scales[-1])) + 2
    per_rung = len(grid.scales) * settings.copies * family.samples * family.size * family.update_cost
    updates = np.clip(WORK_SHARE * settings.sweeps * len(grid.betas) * per_rung, LEAST_UPDATES, MOST_UPDATES)
    sweeps = min(int(updates / (rungs * per_rung)), max(settings.sweeps // 4, FEWEST_SWEEPS))
    if sweeps < FEWEST_SWEEPS or rungs > min(MOST_RUNGS, 4 * len(grid.betas) + 32):
        return None
    return Tempering(
        betas=tuple(np.linspace(0, grid.betas[0], rungs)),
        scales=settings.scales,
        copies=settings.copies,
        swap_every=2,
        warmup=sweeps // 4,
        sweeps=sweeps - sweeps // 4,
    )
