"""From the jobs that a user gives to their results."""

import contextlib
import functools
import hashlib
import logging
import os
import secrets
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from hpctherm.core.team import Value
from hpctherm.errors import InputError
from hpctherm.job.methods import Checkpoint
from hpctherm.job.reading import jobs_in, read_jobs
from hpctherm.job.schema import Job
from hpctherm.runtime import signals
from hpctherm.runtime.build import build_method, build_model
from hpctherm.runtime.changes import flatten
from hpctherm.runtime.checkpoints import Checkpoints, InMemory, Keeper
from hpctherm.runtime.driver import carry_through
from hpctherm.runtime.launcher import world
from hpctherm.runtime.lines import Line, form_lines
from hpctherm.runtime.memory import require_room_for_all
from hpctherm.runtime.progress import speaking, speaking_for
from hpctherm.runtime.team import Ranks
from hpctherm.runtime.timing import Timer
from hpctherm.storage.output import Output

log = logging.getLogger("hpctherm")


AnyJob = Job | list[Job] | dict[str, Any] | str | os.PathLike[str]


def run(job: AnyJob, comm: Any = None, *, quiet: bool = False) -> Any:
    """Run a job, or resume it if its output exists. Every rank of `comm` calls this, and gets the Result.

    A job that lists several shapes gives a list of them. By default the ranks are those of the launcher, if
    there is one. SIGINT saves and then raises KeyboardInterrupt, and SIGTERM and SIGHUP do so with SystemExit.
    SIGUSR1 and `wall_time` return a result whose status is "stopped".
    """
    began = time.monotonic()
    with session(comm, quiet) as team:
        jobs = agreed_jobs(lambda: as_jobs(job), team)
        if any(each.tempering and each.tempering.save_every and not each.output for each in jobs):
            team.raise_together(
                InputError("tempering.save_every needs an output, beside which the configurations are kept")
            )
        stopped, results = run_each(jobs, team, began, lambda keeper: keeper.result())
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
        raise InputError("this job lists several sizes; pick one with model.shape or model.sites")
    seed = first.seed if first.seed is not None or first.output is None else Output(first.output).stored_seed()
    built = build_model(first.model, seed or 0)
    if (
        seed is None
        and getattr(getattr(built, "ensemble", None), "seed", None) is not None
        and getattr(first.model, "seed", None) is None
    ):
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
    stopped, paths = run_each(jobs, team, began, lambda keeper: keeper.output.path if keeper.output else None)
    return stopped, [path for path in paths if path]


def run_each(jobs: list[Job], team: Ranks, began: float, take: Callable[[Keeper], Value]) -> tuple[int, list[Value]]:
    """Only what `take` returns on a job's first rank is kept of it, so its memory is free for the next."""
    # All are prepared now, so that a fault in the last is found before the first runs.
    waiting = {number: prepare(job, team) for number, job in enumerate(jobs)}
    lines = team.at_root(lambda: lines_for(waiting, team.size))
    side_by_side = [job for line in lines for job in line.jobs] if len(lines) > 1 else []
    waiting = {number: keeper for number, keeper in waiting.items() if number not in side_by_side}
    stopped, taken = run_in_turn(waiting, jobs[0].checkpoint, team, began, take)
    if side_by_side and not stopped:
        line = [line for line in lines for _ in range(line.ranks)][team.rank]
        level = team.at_root(lambda: log.level)
        with team.split(line.jobs[0]) as part, speaking_for(part.rank, level):
            waiting = {number: prepare(jobs[number], part) for number in line.jobs}
            stopped, more = run_in_turn(waiting, jobs[0].checkpoint, part, began, take)
        stopped, taken = int(team.highest([stopped])[0]), taken | more
    taken = team.united(taken)
    return stopped, [taken[number] for number in sorted(taken)]


def lines_for(keepers: dict[int, Keeper], ranks: int) -> list[Line]:
    if len(keepers) == 1:
        return []
    return form_lines({number: each.method.plan() for number, each in keepers.items() if not each.is_finished()}, ranks)


def run_in_turn(
    waiting: dict[int, Keeper], settings: Checkpoint, team: Ranks, began: float, take: Callable[[Keeper], Value]
) -> tuple[int, dict[int, Any]]:
    timer, titled = team.at_root(lambda: Timer(settings, began)), len(waiting) > 1 or team.is_part
    stopped, taken = 0, {}
    while waiting and not stopped:
        keeper = waiting.pop(number := min(waiting))
        stopped = carry_through(
            keeper.method, team, timer, keeper, keeper.output.path.name if titled and keeper.output else ""
        )
        taken[number] = team.only_at_root(functools.partial(take, keeper))
    return stopped, {} if team.rank else taken


def prepare(job: Job, team: Ranks) -> Keeper:
    output = team.everywhere(lambda: Output(job.output) if job.output else None)
    seed = team.at_root(lambda: choose_seed(job.seed, output))
    method = team.everywhere(lambda: build_method(job, seed, team))
    require_room_for_all(method, team)
    settings = job.resolved()
    keeper = Checkpoints(settings, seed, method, output, team) if output else InMemory(settings, seed, method, team)
    team.agree({"the model": (keeper.fingerprint, hashlib.sha256(method.family.model.sample_keys().data).hexdigest())})
    return keeper
