"""Where a tempering run stands, and which samples are to run next, how far."""

from dataclasses import dataclass, field

import numpy as np

from hpctherm.core.state import State
from hpctherm.job.methods import Tempering
from hpctherm.methods.tempering.ladder import Epochs
from hpctherm.methods.tempering.roster import UNSEEDED, Roster, Standing
from hpctherm.methods.tempering.rounds import NEVER
from hpctherm.methods.tempering.warmup import StageClock

NOT_YET = np.inf  # Stands for the result of a bridge that has not been run.


@dataclass
class LadderClock(StageClock):
    """Its stages are the epochs of tuning, the stages of settling, and last the measuring."""

    measuring_from: int = NEVER
    capped: bool = False  # Whether the automatic warm-up ended at its limit, before the ladder had settled.
    put_by: int = 0  # The rounds that were measured when configurations were last put by for the user.

    @property
    def is_measuring(self) -> bool:
        return self.measuring_from != NEVER


@dataclass
class Course(State):
    betas: np.ndarray
    roster: Roster
    first_samples: int  # So many it began with. Whatever depends on their number stays as it was if more are added.
    hot_ln_z: np.ndarray  # [value, error][scale][sample], from the bridge; NaN if there could be none.
    clock: LadderClock = field(default_factory=LadderClock)
    epochs: Epochs = field(default_factory=Epochs)

    @property
    def is_late(self) -> np.ndarray:
        return self.roster.standings == Standing.LATE

    @property
    def measured(self) -> np.ndarray:
        """The rounds of each sample."""
        return (self.roster.rounds - self.roster.stage_starts) * (~self.is_late & self.clock.is_measuring)

    def grow(self, samples: int, first_length: int) -> None:
        """Add samples, which take the ladder as it is, and as long a warm-up as the others had."""
        if added := samples - len(self.roster):
            standing = Standing.LATE if self.clock.stage_start else Standing.OPEN
            self.roster = self.roster.followed_by(Roster.fresh(added, samples, UNSEEDED, standing, first_length))
            self.hot_ln_z = np.pad(self.hot_ln_z, [(0, 0), (0, 0), (0, added)], constant_values=NOT_YET)

    def ends(self, settings: Tempering) -> np.ndarray:
        """Return the round at which each sample's present stage ends."""
        clock, roster = self.clock, self.roster
        ends = np.full(len(roster), clock.stage_end)
        if clock.is_measuring:
            lengths = roster.stage_lengths if settings.is_staged else NEVER
            ends = roster.stage_starts + np.minimum(lengths, settings.most_rounds)
        ends[self.is_late] = clock.stage_start
        for start in np.unique(roster.stage_starts[roster.rounds > ends]):  # A run cannot be shortened.
            ends[roster.stage_starts == start] = roster.rounds[roster.stage_starts == start].max()
        return ends

    def next_put_by(self, settings: Tempering) -> int:
        """Return the round after which configurations are next put by for the user."""
        if not (settings.save_every and self.clock.is_measuring):
            return NEVER
        period = settings.save_every // settings.swap_every
        return self.clock.measuring_from + (self.clock.put_by // period + 1) * period
