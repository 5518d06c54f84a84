"""What tempering asks of a model: a family, its stores and its observables."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from hpctherm.analysis.jackknife import Estimate
from hpctherm.analysis.unseen import Excitations
from hpctherm.core.entries import Check, Entries
from hpctherm.core.family import Family, Store
from hpctherm.core.patch import Patch
from hpctherm.core.state import State
from hpctherm.core.trace import Traces
from hpctherm.methods.tempering.estimates.estimator import Estimator
from hpctherm.methods.tempering.estimates.pool import Pool
from hpctherm.methods.tempering.estimates.record import Record, Watched
from hpctherm.methods.tempering.rows import Row


class Observable:
    """Something that is measured: its rows, how they are filled, and all that is made of them."""

    rows: tuple[Row, ...]  # They are all costly, or none is.

    def probe(self, store: Any, values: np.ndarray) -> Any:
        """Return a named tuple whose body, registered with `binding.run`, fills `values`, which is [row][slot]."""
        raise NotImplementedError

    def fingerprint(self) -> str:
        """Return a hash of whatever defines it beyond the job's keys. A run does not resume once that has changed."""
        return ""

    def estimates(self, estimator: Estimator) -> Entries:
        """Return what is formed within each sample. It sees up to 64 of them, on the rank that holds those."""
        return {}

    def averages(self, pool: Pool) -> Entries:
        """Return what is formed from averages over all the samples, beyond those averages themselves."""
        return {}

    def steady(self, record: Record) -> list[Watched]:
        """Return the means that must not drift."""
        return []

    def alike(self, record: Record) -> list[tuple[np.ndarray, Watched]]:
        """Return the means on which copies must agree, as [rung][sample][copy], each with its course in time."""
        return []

    def stuck(self, record: Record) -> np.ndarray:
        """Return the samples in which it shows that the replicas do not mix."""
        return np.zeros(record.samples, bool)

    def checks(self, pool: Pool) -> list[Check]:
        return []


class ThermalStore(Store, Protocol):
    replicas: Any  # A named tuple that has registered the operations of `core/replicas.py`.
    sweeper: (
        Any  # One whose body, registered with `binding.run`, takes how many sweeps to make and how many went before.
    )

    def heat(self, betas: np.ndarray, scales: np.ndarray, tuning: bool) -> None:
        """Put each slot at its own beta and scale."""

    def scatter(self, ladder: np.ndarray) -> None:
        """Give the replicas different starts. `ladder` has every rung's beta."""

    def features(self) -> np.ndarray:
        """Return what is traced of each slot's replica, as [slot][feature]."""

    def tuned(self) -> list[State]:
        """Return the part of `by_slot` that a new rung should take over from its nearest old one."""


class LadderFamily(Family, Protocol):
    """What is needed to sweep and swap."""

    samples: int
    costly_sweeps: int  # Between costly measurements.
    trace_bytes: int  # Of one replica's features.
    has_field: bool  # Whether the energy has a term that the scale leaves alone.

    @property
    def sample_group(self) -> int:
        """So many samples share their random numbers, and so must stay on one rank."""

    @property
    def slots_per_rank(self) -> int:
        """The fewest that keep a rank busy."""

    @property
    def update_cost(self) -> float:
        """Relative to a spin of a lattice."""

    @property
    def observables(self) -> Sequence[Observable]:
        """Those that are measured in every round come first."""

    def widths(self, samples: int, slots_a_sample: int) -> list[int]:
        """Cut samples into patches."""

    def store(self, patch: Patch, terms: np.ndarray, seed: int) -> ThermalStore:
        """`terms` is [bond, field][slot], which the store keeps current."""

    def memory(self, slots: float, blocks: int) -> float: ...


class ThermalFamily(LadderFamily, Protocol):
    """What is needed besides, to tune the ladder and to judge its results."""

    copy_group: int  # So many copies are moved together, and so are not independent.
    why_relative: str  # Why ln Z is not absolute, if the hottest rung cannot be tied to beta = 0.

    def thermal_length(self, hottest: float, coldest: float) -> float:
        """Guess the integral of half the energy's standard deviation over beta, which sets the number of rungs."""

    def spread_at_zero(self, scale: float) -> float:
        """Return the energy's standard deviation at beta = 0; infinity if it is not known to be finite."""

    def variances_at_zero(self, scales: np.ndarray) -> np.ndarray:
        """Return the square of that as [scale][sample], exactly. It may have to draw every sample."""

    def log_allowed_share(self, record: Record) -> Estimate | str:
        """Return ln of the share of `log_volume` that has a finite energy, or why that is not known.

        Its value is by replicate, as in `Measured`.
        """

    def excitations(self, record: Record) -> Excitations: ...

    def stuck(self, traces: Traces, company: int) -> tuple[np.ndarray, str]:
        """Return the samples whose replicas keep some feature for much of the run, and what it is.

        A `company` of samples is tested in all.
        """


def rows_of(family: LadderFamily) -> tuple[Row, ...]:
    return tuple(row for observable in family.observables for row in observable.rows)
