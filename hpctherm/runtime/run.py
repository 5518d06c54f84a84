"""The one run loop."""

import contextlib
import logging
import os
import secrets
import tempfile
import time
from pathlib import Path
from typing import Any

from hpctherm.errors import HpcthermError, InputError
from hpctherm.job import Job
from hpctherm.jobfile import read_job, validate
from hpctherm.method import Method
from hpctherm.runtime import signals
from hpctherm.runtime.build import build_method
from hpctherm.runtime.checkpoints import Checkpoints, Unsound
from hpctherm.runtime.progress import Display, speaking
from hpctherm.runtime.team import Ranks, world
from hpctherm.runtime.timing import Timer
from hpctherm.storage.output import Output
from hpctherm.storage.result import Result, load

log = logging.getLogger("hpctherm")


def run(job: Job | dict[str, Any] | str | os.PathLike[str], comm: Any = None, *, quiet: bool = False) -> Result:
    """Run a job, or resume it if its output exists. Every rank of `comm` calls this, and gets the result.

    By default the ranks are those of the launcher, if there is one. SIGINT and SIGTERM save, and then raise
    KeyboardInterrupt and SystemExit; SIGUSR1 and `wall_time` return a result whose status is "stopped".
    """
    began = time.monotonic()
    with contextlib.ExitStack() as stack:
        stack.enter_context(signals.caught())
        team = stack.enter_context(Ranks(world() if comm is None else comm).together())
        stack.enter_context(speaking(team.rank, quiet))
        checked = team.everywhere(lambda: as_job(job))
        path = checked.output or team.at_root(lambda: Path(stack.enter_context(tempfile.TemporaryDirectory()), "run.h5"))
        stopped = execute(checked, path, team, began)
        result = team.at_root(lambda: load(path))
    raise_if_cancelled(stopped)
    return result


def raise_if_cancelled(code: int) -> None:
    if code > signals.AGAIN:
        raise KeyboardInterrupt if code == signals.INTERRUPTED else SystemExit(code)


def as_job(job: Job | dict[str, Any] | str | os.PathLike[str]) -> Job:
    return job if isinstance(job, Job) else validate(job, "job") if isinstance(job, dict) else read_job(Path(job))


def choose_seed(given: int | None, output: Output) -> int:
    if given is None and (given := output.stored_seed()) is None:
        return secrets.randbits(48)
    return given


def execute(job: Job, path: Path, team: Ranks, began: float) -> int:
    """Return 0 if the job is finished, and else the exit code of what stopped it."""
    output = Output(path)
    seed = team.at_root(lambda: choose_seed(job.seed, output))
    return carry_through(job, seed, team.everywhere(lambda: build_method(job, seed, team)), output, team, began)


def carry_through(job: Job, seed: int, method: Method, output: Output, team: Ranks, began: float) -> int:
    checkpoints = Checkpoints(job, seed, method, output, team)
    with contextlib.ExitStack() as stack:
        team.at_root(lambda: stack.enter_context(output.locked()))
        status = checkpoints.resume()
        if status == "finished" and method.done:
            log.info(f"{output.path} is already finished")
            return 0
        announce(method, seed, team)
        timer = team.at_root(lambda: Timer(job.checkpoint, began))
        display = stack.enter_context(contextlib.closing(Display()))
        if status is None:  # From now on there is something to report, and to roll back to.
            since = time.monotonic()
            checkpoints.save("running")
            timer.saved(since)
        failed = False
        while True:
            try:
                stop = advance_until_due(method, timer, team, display, output)
            except InputError:
                if team.rank == 0 and method.progress().phase == "scouting":  # The job must change, so free its name.
                    output.discard()
                raise
            since = time.monotonic()
            try:
                checkpoints.save("finished" if method.done else "stopped" if stop else "running")
            except Unsound as fault:
                if failed:
                    team.share(HpcthermError(f"the state failed its check again: {fault}. {output.path} is still good"))
                log.warning(f"the state in memory failed its check: {fault}; rolling back to {output.path}")
                checkpoints.resume()
                failed = True
                continue
            failed = False
            timer.saved(since)
            if method.done or stop:
                display.show(method.progress())
                display.close()
                log.info(f"finished: {output.path}" if method.done else f"stopped and saved; run again to go on with {output.path}")
                return 0 if method.done else stop


def advance_until_due(method: Method, timer: Timer, team: Ranks, display: Display, output: Output | None) -> int:
    """Run until it is time to save. Return the exit code if it is also time to stop, and else 0."""
    rounds, stop, save = 1, 0.0, 0.0
    while not (method.done or stop or save):
        display.show(method.progress())
        since = time.monotonic()
        done = method.advance(rounds)
        if output and (moments := method.take_configurations()):
            output.add_configurations(moments)
        wishes = [signals.pending(), 0.0, -timer.next_rounds(rounds, done, time.monotonic() - since)]
        if team.rank == 0:
            wishes[:2] = max(wishes[0], signals.AGAIN * timer.must_stop()), timer.must_save()
        stop, save, fewest = team.highest(wishes)
        rounds = -int(fewest)
    return int(stop)


def announce(method: Method, seed: int, team: Ranks) -> None:
    plan, ranks = method.plan(), f"{team.size} rank" + "s" * (team.size > 1)
    log.info(f"{method.name} of {method.family.model.describe()}; {plan.kernel}; seed {seed}; {ranks}")
    for note in plan.notes:
        log.info(note)
    if team.size > plan.ranks:
        more = "windows" if method.name == "wang_landau" else "rungs, copies or samples"
        log.info(f"this job keeps only {plan.ranks} of {ranks} busy; to use the rest, give it more {more}")
