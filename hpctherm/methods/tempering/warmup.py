"""How long each stage of the warm-up lasts, in rounds."""

from dataclasses import dataclass

import numpy as np

from hpctherm.core.sampler import Clock
from hpctherm.job.methods import Tempering

EPOCHS = 6  # Each nearly solves the problem, so the last few only refine it.
AFFORDABLE_UPDATES = 2e10  # A few seconds' work, which even a short job may spend on warming up,
FEWEST_SWEEPS, MOST_SWEEPS = 200, 20_000  # but within these.
FEWEST_TUNING_ROUNDS, MOST_TUNING_ROUNDS = 128, 4000  # Enough for rough swap rates, and for good ones.


@dataclass
class StageClock(Clock):
    """The betas stay as they are throughout a stage."""

    stage: int = 0
    stage_start: int = 0
    stage_end: int = 0


class Warmup:
    def __init__(self, settings: Tempering, updates_a_sweep: float) -> None:
        affordable = int(np.clip(AFFORDABLE_UPDATES / updates_a_sweep, FEWEST_SWEEPS, MOST_SWEEPS))
        # Tuning never depends on `sweeps`, so that a longer run starts as the shorter one did.
        budget = int(np.clip(affordable // settings.swap_every // 2, FEWEST_TUNING_ROUNDS, MOST_TUNING_ROUNDS))
        self.first_settling = budget // 8
        self.is_automatic = settings.warmup is None
        sweeps = max(affordable, settings.sweeps or 0) if settings.warmup is None else settings.warmup
        self.limit = -(-sweeps // settings.swap_every)
        self.move_tuning = -(-affordable // settings.swap_every) if self.is_automatic else self.limit
        self.epochs = (
            self.epoch_lengths(settings, budget if self.is_automatic else self.limit) if settings.adapts else []
        )
        if self.is_automatic and settings.is_staged:  # Each sample will settle by itself, so this need only tune.
            self.is_automatic = False
            self.limit = sum(self.epochs) or budget

    def epoch_lengths(self, settings: Tempering, budget: int) -> list[int]:
        count = EPOCHS if settings.epochs is None else settings.epochs
        if settings.epoch_rounds:
            room = count if self.is_automatic else budget // settings.epoch_rounds
            return [settings.epoch_rounds] * min(count, room)
        shares = 2.0 ** np.maximum(np.arange(count) - count, -EPOCHS + 1)  # The late epochs decide.
        return [int(length) for length in budget * shares / max(shares.sum(), 1e-9) if length >= 2]

    def next_end(self, stage: int, now: int, settled: bool) -> int | None:
        """Return the round at which a stage that starts now ends, or None if it is time to measure."""
        if stage < len(self.epochs):
            return now + self.epochs[stage]
        if now >= self.limit or (self.is_automatic and settled):
            return None
        # An automatic stage is never cut short, so that a longer run goes through the same stages.
        return max(2 * now, self.first_settling) if self.is_automatic else self.limit

    def tunes_moves(self, stage: int, start: int) -> bool:
        """Return whether step sizes adapt in a stage. A run of any length has stopped that before it measures."""
        return stage < len(self.epochs) or start < self.move_tuning


def is_settled(round_trips: np.ndarray) -> bool:
    """Judge a stage's trips for each replica, by sample: a typical replica has made one, and no sample has none."""
    return bool(np.median(round_trips) >= 1 and round_trips.min() > 0)
