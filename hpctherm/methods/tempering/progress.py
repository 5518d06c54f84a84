"""How far a tempering run has come."""

from typing import Any

import numpy as np

from hpctherm.core.entries import Progress
from hpctherm.job.methods import Tempering
from hpctherm.methods.tempering import stages
from hpctherm.methods.tempering.course import Course
from hpctherm.methods.tempering.roster import Standing
from hpctherm.methods.tempering.warmup import Warmup


def progress_of(course: Course, settings: Tempering, warmup: Warmup, running: np.ndarray, group: int) -> Progress:
    """The running samples of other ranks are taken to be as far as this rank's own."""
    clock, roster, every = course.clock, course.roster, settings.swap_every
    now = clock.round * every
    if not clock.is_measuring and clock.stage < len(warmup.epochs):
        return Progress("tuning", now, sum(warmup.epochs) * every, "sweeps")
    if not clock.is_measuring:
        return Progress("settling", now, None if warmup.is_automatic else warmup.limit * every, "sweeps")

    rounds, ends = np.where(running, np.maximum(roster.rounds, clock.round), roster.rounds), course.ends(settings)
    begun = ~course.is_late
    measured = int(np.mean((rounds - roster.stage_starts)[begun])) * every
    if course.is_late[running].any():
        remark = f"{np.count_nonzero(running):,} new samples"
        return Progress("catching up", now, clock.stage_start * every, "sweeps", remark, measured)
    if not settings.is_staged:
        done, total = (int(each - clock.measuring_from) * every for each in (clock.round, ends.max()))
        return Progress("measuring", done, total, "sweeps", measured=measured)

    left = stages.rounds_left(roster, rounds, ends, settings.most_rounds, group)
    work: dict[str, Any] = {"measured": measured, "work": int(rounds.sum()), "work_left": left}
    if len(roster) == 1:
        return Progress(
            "measuring" if roster.standings[0] > Standing.OPEN else "settling", measured, None, "sweeps", **work
        )
    can_go_on = (roster.standings != Standing.CLOSED) & (roster.stage_lengths < settings.most_rounds)
    still_open = np.count_nonzero((rounds < ends) | can_go_on)
    stage = int((ends - roster.stage_starts)[running].max()) * every
    remark = f"{still_open:,} open, in a stage of {stage:,} sweeps" if still_open else ""
    return Progress("measuring", len(roster) - int(still_open), len(roster), "samples", remark, **work)
