"""Finding the best state of an instance."""

import logging
import math
import os
import time
from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hpctherm.errors import InputError
from hpctherm.graphs.files.instances import read_instance, read_qubo
from hpctherm.graphs.ising import Ising
from hpctherm.job.methods import Checkpoint
from hpctherm.job.models import as_model
from hpctherm.methods.search.sampler import Goal, Search
from hpctherm.runtime import signals
from hpctherm.runtime.checkpoints import Checkpoints
from hpctherm.runtime.driver import carry_through
from hpctherm.runtime.memory import require_room_for_all
from hpctherm.runtime.run import choose_seed, raise_if_cancelled, session
from hpctherm.runtime.team import Ranks
from hpctherm.runtime.timing import Timer
from hpctherm.simd import cache
from hpctherm.spins.ising.search import SearchSpins
from hpctherm.storage.output import Output

log = logging.getLogger("hpctherm")
DEFAULT_SECONDS = 60.0
FilePath = str | os.PathLike[str] | None


@dataclass(frozen=True)
class Solution:
    objective: float  # In the problem's own terms, from the assignment and the problem's own numbers.
    assignment: dict[Hashable, int]
    reached_target: bool | None  # None if there was no target.
    seconds: float  # Everything after reading and compiling.
    name: str  # Of the objective.
    seed: int


class Stopwatch:
    """Stands still while kernels are compiled or loaded."""

    def __init__(self) -> None:
        self.began = time.monotonic() - cache.seconds_spent()

    def read(self) -> float:
        return time.monotonic() - cache.seconds_spent() - self.began


def solve(
    problem: Any,
    format: str | None = None,
    *,
    maximize: bool = False,
    number: int | None = None,
    target: float | None = None,
    time_limit: float | None = None,
    seed: int | None = None,
    output: FilePath = None,
    comm: Any = None,
    quiet: bool = True,
) -> Solution:
    """Search an instance file, an Ising model, a matrix, a networkx graph or a dimod model for its best state.

    The search ends at `target`, or after `time_limit` seconds (60 by default). With neither, it also ends when two
    restarts in a row have found nothing better. `number` picks a problem from an orlib file. With `output`, a later
    call goes on from where this one ended.
    """
    with session(comm, quiet) as team:
        model = team.everywhere(lambda: read_problem(problem, format, maximize, number))
        solution, stopped = find(model, target, time_limit, seed, output, team)
    raise_if_cancelled(stopped)
    return solution


def read_problem(problem: Any, format: str | None, maximize: bool, number: int | None) -> Ising:
    if isinstance(problem, str | os.PathLike):
        return read_instance(Path(problem), format, maximize, number)
    is_model = isinstance(problem, Ising) or hasattr(problem, "vartype") or hasattr(problem, "is_directed")
    if format == "qubo" and not is_model and number is None:
        return read_qubo(problem, maximize)
    if isinstance(problem, Ising) and problem.samples > 1:
        raise InputError(f"solve takes one sample, and this model has {problem.samples:,}; pass model.sample(k)")
    if format or maximize or number or not isinstance(model := as_model(problem), Ising):
        raise InputError(
            'solve takes a file with its format; a matrix or a dictionary with the format "qubo"; '
            "or, with no format, one Ising model, matrix of J, graph or dimod BQM, which it minimises"
        )
    return model


def find(
    model: Ising, target: float | None, time_limit: float | None, seed: int | None, path: FilePath, team: Ranks
) -> tuple[Solution, int]:
    """Return the best state, and the exit code of any signal that cut the search short."""
    if team.size > 1:
        problem = model.fingerprint(), model.value_of(np.ones(model.size, np.int8))  # The second shows an offset.
        team.agree({"the model": problem, "target": target, "time_limit": time_limit, "seed": seed, "output": path})
    if not (math.isfinite(target or 0) and (time_limit is None or time_limit > 0) and 0 <= (seed or 0) < 2**63):
        team.raise_together(
            InputError("the target must be finite, the time limit positive, and the seed from 0 to 2^63 - 1")
        )
    watch = Stopwatch()
    goal = Goal(
        target, None, target is None and time_limit is None, lambda: watch.read() > (time_limit or DEFAULT_SECONDS)
    )
    search, stopped = conduct(model, goal, 2, seed, path, team)
    if stopped == signals.AGAIN:
        log.warning(f"the search was cut short after {watch.read():.3g} s, by SIGUSR1 or the end of the SLURM job")
    spins = search.best()
    seconds = team.at_root(watch.read)
    met = None if target is None else search.meets_target(spins)
    values = model.variables(spins)
    labels = range(model.size) if model.labels is None else model.labels
    assignment = dict(zip(labels.tolist() if isinstance(labels, np.ndarray) else labels, values.tolist(), strict=True))
    name = model.objective.name if model.objective else "energy"
    return Solution(model.value_of(spins), assignment, met, seconds, name, search.seed), stopped


def conduct(model: Ising, goal: Goal, copies: int, seed: int | None, path: FilePath, team: Ranks) -> tuple[Search, int]:
    """Run a search to its end, saving it if there is a path."""
    output = team.everywhere(lambda: Output(Path(path)) if path else None)
    chosen, timer = team.at_root(lambda: (choose_seed(seed, output), Timer(Checkpoint(), time.monotonic())))
    search = team.everywhere(lambda: Search(SearchSpins(model, copies), goal, copies, chosen, team))
    require_room_for_all(search, team)
    settings = {} if goal.target is None else {"target": float(goal.target)}
    checkpoints = Checkpoints(settings, chosen, search, output, team, needs_state=True) if output else None
    return search, carry_through(search, team, timer, checkpoints)
