"""How long each stage of the warm-up lasts, in rounds."""

import numpy as np

from hpctherm.job.methods import Tempering

EPOCHS = 6
TUNING_ROUNDS = 4000
AFFORDABLE_UPDATES = 2e10  # A few seconds' work, which even a short job may spend on warming up.


class Warmup:
    def __init__(self, settings: Tempering, updates_per_sweep: float) -> None:
        self.is_automatic = settings.warmup is None
        affordable = int(np.clip(AFFORDABLE_UPDATES / updates_per_sweep, 200, 20_000))
        sweeps = max(affordable, settings.sweeps) if settings.warmup is None else settings.warmup
        self.limit = -(-sweeps // settings.swap_every)
        self.move_tuning = -(-affordable // settings.swap_every) if self.is_automatic else self.limit
        # Tuning never depends on `sweeps`, so that a longer run starts as the shorter one did.
        budget = int(np.clip(affordable // settings.swap_every // 2, 128, TUNING_ROUNDS))
        self.first_settling = budget // 8
        count = (EPOCHS if settings.epochs is None else settings.epochs) * settings.adapts
        if settings.epoch_rounds:
            room = count if self.is_automatic else self.limit // settings.epoch_rounds
            self.epochs = [settings.epoch_rounds] * min(count, room)
        else:
            shares = 2.0 ** np.maximum(np.arange(count) - count, -EPOCHS + 1)  # The late epochs decide.
            rounds = (budget if self.is_automatic else self.limit) * shares / max(shares.sum(), 1e-9)
            self.epochs = [int(length) for length in rounds if length >= 2]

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
    """Judge a stage's [rung][sample][copy] trips: a typical replica has made one, and no sample has none."""
    per_replica = round_trips.mean(axis=(0, 2))
    return bool(np.median(per_replica) >= 1 and per_replica.min() > 0)
