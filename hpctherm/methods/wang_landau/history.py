"""What a Wang-Landau run remembers of its past: its error at each review, and a bounded set of snapshots."""

import math

import numpy as np

from hpctherm.core.state import Arrays
from hpctherm.job.methods import WangLandau
from hpctherm.methods.wang_landau import books
from hpctherm.methods.wang_landau.bins import Bins
from hpctherm.methods.wang_landau.family import FlatFamily
from hpctherm.methods.wang_landau.layout import Layout

MAX_SNAPSHOTS = 64
FIRST_SNAPSHOT = 100_000
OVERTIME = 16  # A run that has met its target but fails a check gives up at this many times its last progress.
MOST_HALVINGS = 64  # That count as progress.
HOPELESS = 1000  # A run without `steps` gives up once it has grown this many times without progress.
COLUMNS = {
    "steps": "steps so far",
    "error": "the RMS standard error of ln g; NaN until all windows are in their last phase",
    "phase": "the earliest phase of any window: 0 scouting, 1 flat histogram, 2 1/t, 3 halving",
    "increment": "the largest increment of any window",
    "flat_histograms": "the fewest flat histograms of any window",
    "climb_steps": "the mean steps of a replica from the lowest bin to the highest",
    "descent_steps": "the mean steps from the highest bin to the lowest",
}


def passage_times(tracks: np.ndarray) -> tuple[float, float]:
    totals = tracks.sum(axis=(0, 1, 2))
    with np.errstate(invalid="ignore"):
        return totals[books.CLIMB_STEPS] / totals[books.CLIMBS], totals[books.DESCENT_STEPS] / totals[books.DESCENTS]


class History:
    def __init__(self, settings: WangLandau) -> None:
        self.settings = settings
        self.reviews = np.zeros((0, 4))  # Steps, error, whether target and checks were met, and a count of progress.
        self.rows, self.ln_g = np.zeros((0, len(COLUMNS))), np.zeros((0, 0), np.float32)
        self.next_snapshot, self.thinning = settings.snapshot_every or FIRST_SNAPSHOT, 1

    def is_over(self, steps: int) -> bool:
        """Return whether the latest review has just met the target, or has shown that it never will."""
        if not (self.settings.target_error and len(self.reviews) and self.reviews[-1, 0] == float(steps)):
            return False
        when, errors, passed, milestones = self.reviews.T
        milestones = np.maximum.accumulate(milestones)
        if errors[-1] <= self.settings.target_error:
            since = max(when[errors <= self.settings.target_error][0], when[milestones.argmax()])
            return bool(passed[-1] or steps >= OVERTIME * since)
        long_ago = (when >= FIRST_SNAPSHOT) & (when <= steps / HOPELESS)
        stalled = (milestones == milestones[-1]) & ~(errors[-1] < errors / 2)
        return not self.settings.steps and bool(np.any(long_ago & stalled))

    def remark(self) -> str:
        return f"error {self.reviews[-1, 1]:.2g}" if len(self.reviews) and self.reviews[-1, 1] > 0 else ""

    @np.errstate(invalid="ignore")
    def extended(self, family: FlatFamily, layout: Layout, state: Arrays, reviewing: bool) -> "History":
        from hpctherm.methods.wang_landau.density import Density
        from hpctherm.methods.wang_landau.verdict import FEWEST_VISITS, judge

        steps, schedule = int(state["steps"]), state["schedule"][:, 0]
        settled, snapping = schedule[:, books.PHASE].min() > books.FLATTENING, steps >= self.next_snapshot
        density = Density(family, self.settings, layout, state)
        error = density.rms_error if settled else np.nan
        if reviewing:
            passed = error <= (self.settings.target_error or 0) and all(check.passed for check in judge(density))
            milestones = min(schedule[:, books.FLAT_COUNT].min(), MOST_HALVINGS) + schedule[:, books.SEEN].sum()
            milestones += np.count_nonzero(state["tracks"][..., books.CROSSINGS])
            milestones += np.count_nonzero(density.independent_visits >= FEWEST_VISITS)
            self.reviews = np.vstack([self.reviews, [steps, error, passed, milestones]])
        if snapping:
            ln_g = np.full(len(layout.bins.unsplit()), np.nan, np.float32)
            ln_g[density.parents] = density.merged(density.best if settled else density.wang_landau)[0]
            extremes = (
                schedule[:, books.PHASE].min(),
                schedule[:, books.INCREMENT].max(),
                schedule[:, books.FLAT_COUNT].min(),
            )
            self.add([steps, error, *extremes, *passage_times(state["tracks"])], ln_g)
        return self

    def add(self, row: list[float], ln_g: np.ndarray) -> None:
        self.rows, self.ln_g = np.vstack([self.rows, row]), np.vstack([self.ln_g.reshape(-1, len(ln_g)), ln_g])
        if len(self.rows) == MAX_SNAPSHOTS:
            self.rows, self.ln_g, self.thinning = self.rows[1::2], self.ln_g[1::2], 2 * self.thinning
        steps, every = int(row[0]), (self.settings.snapshot_every or 0) * self.thinning
        later = math.exp(min(math.log(steps) + self.thinning * math.log(self.settings.snapshot_ratio), 43))
        self.next_snapshot = min((steps // every + 1) * every if every else int(0.999 * later), 2**63 - 1)

    def move(self, old: Bins, new: Bins) -> None:
        """Follow the unsplit bins as they are added to."""
        if len(self.ln_g):
            before, known = self.ln_g, np.isfinite(self.ln_g).any(axis=0)
            self.ln_g = np.full((len(before), len(new)), np.nan, np.float32)
            self.ln_g[:, new.locate(old.centres[known])] = before[:, known]

    def to_state(self) -> Arrays:
        clock = np.array([self.next_snapshot, self.thinning])
        return {"reviews": self.reviews, "snapshots": self.rows, "snapshot_ln_g": self.ln_g, "snapshot_clock": clock}

    @classmethod
    def from_state(cls, settings: WangLandau, state: Arrays) -> "History":
        history = cls(settings)
        history.reviews, history.rows, history.ln_g = state["reviews"], state["snapshots"], state["snapshot_ln_g"]
        history.next_snapshot, history.thinning = state["snapshot_clock"].tolist()
        return history
