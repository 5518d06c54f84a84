"""The one run loop: advance a method in slices, and between them see whether it is time to save or to stop."""

import contextlib
import logging
import time
from typing import NamedTuple

from hpctherm.core.method import Method
from hpctherm.errors import ImpossibleJob
from hpctherm.runtime import signals
from hpctherm.runtime.checkpoints import Checkpoints, Keeper
from hpctherm.runtime.progress import Display
from hpctherm.runtime.team import Ranks
from hpctherm.runtime.timing import Timer
from hpctherm.storage.output import Output

log = logging.getLogger("hpctherm")


class Wishes(NamedTuple):
    """What a rank wants after a slice. The ranks vote, and any one of them carries each."""

    stop: int  # The exit code, or 0 to go on.
    save: bool
    work: bool  # Whether it can go on without a meeting.


def carry_through(method: Method, team: Ranks, timer: Timer, keeper: Keeper | None, title: str = "") -> int:
    """Run a method to its end, and return 0; or until something stops it, and return the exit code for that."""
    with contextlib.ExitStack() as stack:
        if not isinstance(keeper, Checkpoints):
            method.start()
            if keeper:
                announce(method, keeper.seed, team)
        else:
            team.at_root(lambda: stack.enter_context(keeper.output.locked()))
            status = keeper.resume()
            pass_on_configurations(method, keeper.output)
            if status == "put away" or (status == "finished" and method.done):
                log.info(f"{keeper.output.path} is already finished")
                return 0
            if not method.done:
                announce(method, keeper.seed, team)
            if status is None:  # From now on there is something to report, and to roll back to.
                since = time.monotonic()
                keeper.save("running")
                timer.saved(since)
        display = stack.enter_context(contextlib.closing(Display(title)))
        stop = advance_and_save(method, team, timer, display, keeper)
        display.show(method.progress())
        display.close()
        if keeper and keeper.output:
            path = keeper.output.path
            log.info(f"finished: {path}" if method.done else f"stopped and saved; run again to go on with {path}")
        elif keeper:
            log.info("finished" if method.done else "stopped; without an output, this run cannot be resumed")
        return 0 if method.done else stop


def advance_and_save(method: Method, team: Ranks, timer: Timer, display: Display, keeper: Keeper | None) -> int:
    output = keeper.output if keeper else None
    while True:
        try:
            stop = advance_until_due(method, timer, team, display, output)
        except ImpossibleJob:
            if output and team.rank == 0:  # The job must change, so free its name.
                output.discard()
            raise
        since = time.monotonic()
        status = "finished" if method.done else "stopped" if stop else "running"
        if keeper and not keeper.save_or_roll_back(status):
            pass_on_configurations(method, output)
            continue
        timer.saved(since)
        if method.done or stop:
            return stop


def advance_until_due(method: Method, timer: Timer, team: Ranks, display: Display, output: Output | None) -> int:
    """Run until it is time to save. Return the exit code if it is also time to stop, and else 0."""
    rounds, vote = 1, None
    while not method.done:
        display.follow(method.progress)
        since = time.monotonic()
        done = method.advance(rounds)
        rounds = timer.next_rounds(rounds, done, time.monotonic() - since)
        # A rank works on while a vote is counted, so it waits for none but those of its own crew.
        vote = vote or team.vote(own_wishes(method, timer, team, output))
        is_counted, negated = team.vote([method.is_waiting or vote.is_counted(), -rounds], method.crew).result()
        rounds = -int(negated)  # The slowest sets the length of a slice.
        if not (is_counted or method.done):
            continue
        wishes, vote = Wishes(*map(int, vote.result())), None  # type: ignore[arg-type]
        if not wishes.work:
            method.meet()
            rounds = 1
        pass_on_configurations(method, output)
        if wishes.stop or wishes.save:
            return wishes.stop
    return 0


def pass_on_configurations(method: Method, output: Output | None) -> None:
    if output and (moments := method.take_configurations()):
        output.add_configurations(moments)


def own_wishes(method: Method, timer: Timer, team: Ranks, output: Output | None) -> Wishes:
    keeps_time = team.rank == 0
    save = keeps_time and (timer.must_save() or bool(output and output.lost))
    stop = max(signals.pending(), signals.AGAIN if keeps_time and timer.must_stop() else 0)
    return Wishes(stop, save, not method.is_waiting)


def announce(method: Method, seed: int, team: Ranks) -> None:
    plan = method.plan()
    ranks = "1 rank" if team.size == 1 else f"{team.size} ranks"
    log.info(f"{method.name} of {method.family.model.describe()}; {plan.kernel}; seed {seed}; {ranks}")
    for note in plan.notes:
        log.info(note)
    if team.size > plan.ranks:
        log.info(f"this job keeps only {plan.ranks} of {ranks} busy; to use the rest, give it more {plan.parts}")
