"""What a Wang-Landau run remembers of its past: its error at each review, and a bounded set of snapshots."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hpctherm.core.state import State
from hpctherm.job.methods import WangLandau
from hpctherm.methods.wang_landau.bins import Bins, nothing
from hpctherm.methods.wang_landau.estimates.density import Density
from hpctherm.methods.wang_landau.estimates.verdict import FEWEST_VISITS, judge
from hpctherm.methods.wang_landau.family import FlatFamily
from hpctherm.methods.wang_landau.state import Gathered

MAX_SNAPSHOTS = 64  # When there are so many, every other one is dropped.
FIRST_SNAPSHOT = 100_000  # Steps. Before that there is little to see.
OVERTIME = 16  # A run that has met its target but fails a check gives up at this many times its last progress.
MOST_HALVINGS = 64  # Further ones do not count as progress, since the weights have long stopped changing.
HOPELESS = 1000  # A run without `steps` gives up once it has grown this many times without progress.
MOST_STEPS = 2**63 - 1  # What a file can hold.
LOG_MOST_STEPS = 43  # Its logarithm, rounded down.
EARLY = 0.999  # A snapshot falls due a little early, so that rounding cannot make it miss its review.


@dataclass
class Table(State):
    """Columns of equal length."""

    def append(self, **values: Any) -> None:
        for name, column in self.arrays().items():
            setattr(self, name, np.concatenate([column, [values[name]]]))

    def drop_every_other(self) -> None:
        for name, column in self.arrays().items():
            setattr(self, name, column[1::2])


@dataclass
class Reviews(Table):
    review_steps: np.ndarray = field(default_factory=nothing)
    review_error: np.ndarray = field(default_factory=nothing)  # Of ln g. It is NaN while any window is learning.
    review_passed: np.ndarray = field(default_factory=nothing)  # Whether the target and all checks were met.
    review_milestones: np.ndarray = field(default_factory=nothing)  # A count that rises while the run gets anywhere.


@dataclass
class Snapshots(Table):
    """`diagnostics.py` describes each column, for the output."""

    snapshot_steps: np.ndarray = field(default_factory=nothing)
    snapshot_error: np.ndarray = field(default_factory=nothing)
    snapshot_phase: np.ndarray = field(default_factory=nothing)
    snapshot_increment: np.ndarray = field(default_factory=nothing)
    snapshot_flat_histograms: np.ndarray = field(default_factory=nothing)
    snapshot_climb_steps: np.ndarray = field(default_factory=nothing)
    snapshot_descent_steps: np.ndarray = field(default_factory=nothing)
    snapshot_ln_g: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.float32))  # [snapshot][unsplit bin]

    def __len__(self) -> int:
        return len(self.snapshot_steps)


def count_milestones(density: Density) -> float:
    """Add up the flat histograms, the bins found, the walkers that have crossed, and the bins well sampled."""
    schedule = density.state.schedule
    return (
        min(schedule.flat_histograms.min(), MOST_HALVINGS)
        + schedule.seen.sum()
        + np.count_nonzero(density.state.tracks.crossings)
        + np.count_nonzero(density.independent_visits >= FEWEST_VISITS)
    )


@dataclass
class History(State):
    next_snapshot: int  # In steps.
    thinning: int = 1  # The snapshots that are kept are this many times as far apart as the settings ask.
    reviews: Reviews = field(default_factory=Reviews)
    snapshots: Snapshots = field(default_factory=Snapshots)

    @classmethod
    def empty(cls, settings: WangLandau) -> "History":
        return cls(settings.snapshot_every or FIRST_SNAPSHOT)

    def is_over(self, settings: WangLandau, steps: int) -> bool:
        """Return whether the latest review has just met the target, or has shown that it never will."""
        when, errors = self.reviews.review_steps, self.reviews.review_error
        if not (settings.target_error and len(when) and when[-1] == float(steps)):
            return False
        milestones = np.maximum.accumulate(self.reviews.review_milestones)
        if errors[-1] <= settings.target_error:
            since = max(when[errors <= settings.target_error][0], when[milestones.argmax()])
            return bool(self.reviews.review_passed[-1] or steps >= OVERTIME * since)
        long_ago = (when >= FIRST_SNAPSHOT) & (when <= steps / HOPELESS)
        stalled = (milestones == milestones[-1]) & ~(errors[-1] < errors / 2)
        return not settings.steps and bool(np.any(long_ago & stalled))

    def remark(self) -> str:
        errors = self.reviews.review_error
        return f"error {errors[-1]:.2g}" if len(errors) and errors[-1] > 0 else ""

    @np.errstate(invalid="ignore")
    def extended(self, family: FlatFamily, settings: WangLandau, state: Gathered, reviewing: bool) -> "History":
        """Add a review if asked to, and a snapshot if one is due."""
        density = Density(family, settings, state)
        is_settled = not state.schedule.is_learning.any()
        error = density.rms_error if is_settled else np.nan
        if reviewing:
            is_precise = error <= (settings.target_error or 0)
            self.reviews.append(
                review_steps=state.clock.steps,
                review_error=error,
                review_passed=is_precise and all(check.passed for check in judge(family, density)),
                review_milestones=count_milestones(density),
            )
        if state.clock.steps >= self.next_snapshot:
            ln_g = np.full(len(state.layout.bins.unsplit()), np.nan, np.float32)
            ln_g[density.parents] = density.merged(density.best if is_settled else density.wang_landau)[0]
            self.take_snapshot(state, error, ln_g)
            self.next_snapshot = min(self.snapshot_after(settings, state.clock.steps), MOST_STEPS)
        return self

    def take_snapshot(self, state: Gathered, error: float, ln_g: np.ndarray) -> None:
        snapshots = self.snapshots
        climb_steps, descent_steps = state.tracks.passage_steps()
        snapshots.snapshot_ln_g = snapshots.snapshot_ln_g.reshape(-1, len(ln_g))  # An empty one has no width yet.
        snapshots.append(
            snapshot_steps=state.clock.steps,
            snapshot_error=error,
            snapshot_phase=state.schedule.phase.min(),
            snapshot_increment=state.schedule.increment.max(),
            snapshot_flat_histograms=state.schedule.flat_histograms.min(),
            snapshot_climb_steps=climb_steps,
            snapshot_descent_steps=descent_steps,
            snapshot_ln_g=ln_g,
        )
        if len(snapshots) == MAX_SNAPSHOTS:
            snapshots.drop_every_other()
            self.thinning *= 2

    def snapshot_after(self, settings: WangLandau, steps: int) -> int:
        if settings.snapshot_every:
            every = settings.snapshot_every * self.thinning
            return (steps // every + 1) * every
        log_later = math.log(steps) + self.thinning * math.log(settings.snapshot_ratio)
        return int(EARLY * math.exp(min(log_later, LOG_MOST_STEPS)))

    def move(self, old: Bins, new: Bins) -> None:
        """Follow the unsplit bins as they are added to."""
        if len(before := self.snapshots.snapshot_ln_g):
            known = np.isfinite(before).any(axis=0)
            after = np.full((len(before), len(new)), np.nan, np.float32)
            after[:, new.locate(old.centres[known])] = before[:, known]
            self.snapshots.snapshot_ln_g = after
