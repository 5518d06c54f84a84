"""The one run loop."""

import contextlib
import functools
import logging
import os
import secrets
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from hpctherm.core.method import Method
from hpctherm.errors import HpcthermError, InputError
from hpctherm.job.reading import jobs_in, read_jobs
from hpctherm.job.schema import Job
from hpctherm.runtime import signals
from hpctherm.runtime.build import build_method, build_model
from hpctherm.runtime.checkpoints import Checkpoints, Unsound, flatten
from hpctherm.runtime.launcher import world
from hpctherm.runtime.progress import Display, speaking
from hpctherm.runtime.team import Ranks
from hpctherm.runtime.timing import Timer
from hpctherm.storage.output import Output
from hpctherm.storage.result import load

log = logging.getLogger("hpctherm")


AnyJob = Job | list[Job] | dict[str, Any] | str | os.PathLike[str]


def run(job: AnyJob, comm: Any = None, *, quiet: bool = False) -> Any:
    """Run a job, or resume it if its output exists. Every rank of `comm` calls this, and gets the Result.

    A job that lists several shapes gives a list of them. By default the ranks are those of the launcher, if
    there is one. SIGINT saves and then raises KeyboardInterrupt, and SIGTERM and SIGHUP do so with SystemExit.
    SIGUSR1 and `wall_time` return a result whose status is "stopped".
    """
    began = time.monotonic()
    with session(comm, quiet) as team, contextlib.ExitStack() as stack:
        jobs = agreed_jobs(lambda: as_jobs(job), team)
        if any(each.tempering and each.tempering.save_every and not each.output for each in jobs):
            team.raise_together(
                InputError("tempering.save_every needs an output, beside which the configurations are kept")
            )
        if not all(each.output for each in jobs):
            folder = Path(team.at_root(lambda: stack.enter_context(tempfile.TemporaryDirectory())))
            jobs = [
                each.model_copy(update={"output": each.output or folder / f"{k}.h5"}) for k, each in enumerate(jobs)
            ]
        stopped, paths = execute(jobs, team, began)
        results = team.at_root(lambda: [load(path) for path in paths])
    raise_if_cancelled(stopped)
    return results if len(jobs) > 1 else results[0]


@contextlib.contextmanager
def session(comm: Any, quiet: bool) -> Iterator[Ranks]:
    with signals.caught(), Ranks(world() if comm is None else comm).together() as team, speaking(team.rank, quiet):
        yield team


def model(job: AnyJob) -> Any:
    """Return a job's model. `couplings_of(k)` of an Ising model gives sample k."""
    first, *others = as_jobs(job)
    if others:
        raise InputError("this job lists several shapes; pick one with model.shape")
    seed = first.seed if first.seed is not None or first.output is None else Output(first.output).stored_seed()
    built = build_model(first.model, seed or 0)
    if seed is None and getattr(built, "disorder", None) and getattr(first.model, "seed", None) is None:
        raise InputError("the couplings depend on the seed: give one, or run the job first")
    return built


def raise_if_cancelled(code: int) -> None:
    if code > signals.AGAIN:
        raise KeyboardInterrupt if code == signals.INTERRUPTED else SystemExit(code)


def as_jobs(job: AnyJob) -> list[Job]:
    if isinstance(job, list):
        return [each for part in job for each in as_jobs(part)]
    if isinstance(job, dict):
        return jobs_in(job, "job")
    return [job] if isinstance(job, Job) else read_jobs(Path(job))


def agreed_jobs(read: Callable[[], list[Job]], team: Ranks) -> list[Job]:
    jobs = team.everywhere(read)
    if team.size == 1:
        return jobs
    team.agree({"the number of jobs": len(jobs)})
    for job in jobs:
        settings = flatten(job.resolved())
        settings.pop("model.path", None)  # Each node may have its own copy. The content is compared later.
        team.agree(settings)
    return jobs


def choose_seed(given: int | None, output: Output | None) -> int:
    if given is None and output:
        given = output.stored_seed()
    return secrets.randbits(48) if given is None else given


def execute(jobs: list[Job], team: Ranks, began: float) -> tuple[int, list[Path]]:
    """Return the exit code of what stopped the jobs, or 0 if all are finished, and the outputs so far."""
    prepared = [prepare(job, team) for job in jobs]  # So that a fault in the last is found before the first runs.
    timer, paths = team.at_root(lambda: Timer(jobs[0].checkpoint, began)), []
    while prepared:
        job, seed, method, output = prepared.pop(0)
        paths.append(output.path)
        if stopped := carry_through(job.resolved(), seed, method, output, team, timer):
            return stopped, paths
    return 0, paths


def prepare(job: Job, team: Ranks) -> tuple[Job, int, Method, Output]:
    assert job.output is not None
    output = team.everywhere(functools.partial(Output, job.output))
    seed = team.at_root(lambda: choose_seed(job.seed, output))
    method = team.everywhere(lambda: build_method(job, seed, team))
    if team.size > 1:
        team.agree({"the model": method.family.model.fingerprint()})
    return job, seed, method, output


def carry_through(
    settings: dict[str, Any], seed: int, method: Method, output: Output, team: Ranks, timer: Timer
) -> int:
    checkpoints = Checkpoints(settings, seed, method, output, team)
    with contextlib.ExitStack() as stack:
        team.at_root(lambda: stack.enter_context(output.locked()))
        status = checkpoints.resume()
        if status == "finished" and method.done:
            log.info(f"{output.path} is already finished")
            return 0
        if not method.done:
            announce(method, seed, team)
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
                    team.raise_together(
                        HpcthermError(f"the state failed its check again: {fault}. {output.path} is still good")
                    )
                log.warning(f"the state in memory failed its check: {fault}; rolling back to {output.path}")
                checkpoints.resume()
                failed = True
                continue
            failed = False
            timer.saved(since)
            if method.done or stop:
                display.show(method.progress())
                display.close()
                log.info(
                    f"finished: {output.path}"
                    if method.done
                    else f"stopped and saved; run again to go on with {output.path}"
                )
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
            is_due = timer.must_save() or bool(output and output.lost)
            wishes[:2] = max(wishes[0], signals.AGAIN * timer.must_stop()), is_due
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
