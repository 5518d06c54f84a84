"""Tying ln Z to beta = 0, where it is known, when the hottest rung is too far from there."""

import math
from collections.abc import Callable

import numpy as np

from hpctherm.core.method import Method
from hpctherm.core.team import Team
from hpctherm.graphs.ising import Ising
from hpctherm.job.methods import Tempering
from hpctherm.methods.tempering.family import ThermalFamily
from hpctherm.methods.tempering.ladder import Grid

SHARE = 0.01  # Of the run's own work,
LEAST_UPDATES, MOST_UPDATES = 2e8, 2e10  # but within these, which take from a blink to a few seconds.
FEWEST_SWEEPS = 300
MOST_RUNGS = 512


def bridge(
    family: ThermalFamily,
    model: Ising,
    settings: Tempering,
    grid: Grid,
    team: Team,
    make_ladder: Callable[[Tempering], Method],
) -> np.ndarray:
    """Run a short ladder from 0 to the hottest rung. Return ln Z there and its error, as [2][scale][sample].

    They are NaN if that ladder would cost too much, or fails a check that bears on them.
    """
    failed = np.full((2, len(grid.scales), family.samples), np.nan)
    spread = math.sqrt(grid.scales[-1] ** 2 * model.couplings @ model.couplings + model.fields @ model.fields)
    rungs = math.ceil(grid.betas[0] * spread) + 2
    per_rung = len(grid.scales) * settings.copies * family.samples * family.size * family.update_cost
    updates = np.clip(SHARE * settings.sweeps * len(grid.betas) * per_rung, LEAST_UPDATES, MOST_UPDATES)
    sweeps = min(int(updates / (rungs * per_rung)), max(settings.sweeps // 4, FEWEST_SWEEPS))
    if sweeps < FEWEST_SWEEPS or rungs > min(MOST_RUNGS, 4 * len(grid.betas) + 32):
        return failed
    short = Tempering(
        betas=tuple(np.linspace(0, grid.betas[0], rungs)),
        scales=settings.scales,
        copies=settings.copies,
        swap_every=2,
        warmup=sweeps // 4,
        sweeps=sweeps - sweeps // 4,
    )
    ladder = make_ladder(short)
    ladder.start()
    while not ladder.done:
        ladder.advance(sweeps)
    state = ladder.snapshot()

    def read() -> np.ndarray:
        entries, checks = ladder.summarise(state)
        if not all(check.passed for check in checks if check.name != "round trips"):
            return failed
        group, across = "samples" if family.samples > 1 else "results", len(grid.scales)
        return np.array(
            [np.atleast_2d(entries[f"{group}/{name}"].values).T[-across:] for name in ("ln_z", "ln_z_error")]
        )

    return team.at_root(read)
