"""Where each sample stands. Ranks that share no ladder do not keep in step, and samples differ in their lengths."""

from dataclasses import dataclass, fields
from enum import IntEnum
from typing import Self

import numpy as np

from hpctherm.core.state import State

COHORT = 64  # Samples. So many fill a word.
UNSEEDED = -1  # The layout of a sample that gets new companions, and fresh streams, when it next runs.


class Standing(IntEnum):
    LATE = 0  # It was added to a run that had begun, and is making up for the warm-up.
    OPEN = 1
    READY = 2  # Its last stage was long enough, so that the present one can count.
    CLOSED = 3


@dataclass
class Roster(State):
    """Each array has a whole number for each sample. Times are in rounds."""

    rounds: np.ndarray  # That it has run. A rank knows those of other ranks' samples only after they have met.
    stage_starts: np.ndarray  # From when its counters and measurements date.
    layouts: np.ndarray  # The one in which it got its streams.
    standings: np.ndarray
    company: np.ndarray  # The samples that the run had once it was among them. Its checks allow for so many.
    # Only a run whose lengths are automatic uses these.
    stage_lengths: np.ndarray
    forecasts: np.ndarray  # The likely length of its last stage.

    @classmethod
    def fresh(cls, samples: int, company: int, layout: int, standing: Standing, first_length: int) -> Self:
        values = 0, 0, layout, standing, company, first_length, 2 * first_length
        return cls(*(np.full(samples, int(value)) for value in values))

    def __len__(self) -> int:
        return len(self.rounds)

    def followed_by(self, other: Self) -> Self:
        return type(self)(*(np.append(getattr(self, each.name), getattr(other, each.name)) for each in fields(self)))

    def cohorts(self, chosen: np.ndarray) -> list[np.ndarray]:
        """Cut the chosen samples into sets that share a layout and a clock. Those of one word are never parted."""
        by_layout = np.argsort(self.layouts, kind="stable")
        layouts = self.layouts[by_layout]
        position = np.arange(len(self)) - np.searchsorted(layouts, layouts)
        begins = (position % COHORT == 0) | (np.diff(self.rounds[by_layout], prepend=-1) != 0)
        cohorts = (cohort[chosen[cohort]] for cohort in np.split(by_layout, np.flatnonzero(begins)[1:]))
        return [cohort for cohort in cohorts if len(cohort)]
