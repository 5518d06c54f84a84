"""A dimod sampler. It needs the dimod extra."""

from typing import Any

import dimod

from hpctherm.graphs.foreign import as_bqm
from hpctherm.graphs.ising import Ising
from hpctherm.methods.search.sampler import Goal
from hpctherm.runtime import signals
from hpctherm.runtime.progress import speaking
from hpctherm.runtime.run import raise_if_cancelled
from hpctherm.runtime.solve import DEFAULT_SECONDS, Stopwatch, conduct
from hpctherm.runtime.team import Ranks

# SimulatedAnnealingSampler takes these. They are accepted, so that this can stand in for it, and have no effect.
ANNEALING_ONLY = (
    *("beta_range", "beta_schedule", "beta_schedule_type", "num_sweeps_per_beta"),
    *("initial_states", "initial_states_generator", "randomize_order", "proposal_acceptance_criteria"),
)


class HpcthermSampler(dimod.Sampler):
    """Each read is the best state that one tempering ladder found."""

    @property
    def parameters(self) -> dict[str, list[str]]:
        own = "num_reads", "num_sweeps", "seed", "target", "time_limit", "interrupt_function"
        return {name: [] for name in (*own, *ANNEALING_ONLY)}

    @property
    def properties(self) -> dict[str, Any]:
        return {}

    def sample(  # type: ignore[override]
        self,
        bqm: dimod.BinaryQuadraticModel,
        *,
        num_reads: int | None = None,
        num_sweeps: int | None = None,
        seed: int | None = None,
        target: float | None = None,
        time_limit: float | None = None,
        interrupt_function: Any = None,
        **others: Any,
    ) -> dimod.SampleSet:
        """Run `num_sweeps` (1,000 by default), or else until the energy `target` or for `time_limit` seconds."""
        self.remove_unknown_kwargs(**others)
        bqm = as_bqm(bqm)
        if num_reads is None:
            num_reads = (
                len(dimod.as_samples(others["initial_states"])[0]) if others.get("initial_states") is not None else 1
            )
        if num_reads < 1 or min(num_sweeps or 0, time_limit or 0) < 0 or not 0 <= (seed or 0) < 2**63:
            raise ValueError("num_reads must be positive, and num_sweeps, time_limit and seed not negative")
        if not bqm.num_variables:
            return dimod.SampleSet.from_samples_bqm([{}] * num_reads, bqm)
        watch, open_ended = Stopwatch(), num_sweeps is None and (target is not None or time_limit is not None)
        limit = time_limit or (DEFAULT_SECONDS if open_ended else float("inf"))
        sweeps = None if open_ended else 1000 if num_sweeps is None else max(int(num_sweeps), 1)
        goal = Goal(
            target, sweeps, False, lambda: watch.read() > limit or bool(interrupt_function and interrupt_function())
        )
        model = Ising.from_dimod(bqm)
        with signals.caught(), speaking(0, quiet=True):
            search, stopped = conduct(model, goal, max(num_reads, 2), seed, None, Ranks())
        raise_if_cancelled(stopped)
        values = model.variables(search.bests() if num_reads > 1 else search.best()[None])
        return dimod.SampleSet.from_samples_bqm((values, model.labels), bqm, info={"seconds": watch.read()})
