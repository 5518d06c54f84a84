"""Reading the raw sums of a tempering state."""

from functools import cached_property
from typing import Any

import numpy as np

from hpctherm.core.state import Arrays
from hpctherm.core.thinning import bin_length
from hpctherm.graphs.ising import Ising
from hpctherm.job.methods import Tempering
from hpctherm.methods.tempering.block import thorough_period
from hpctherm.methods.tempering.family import ThermalFamily
from hpctherm.methods.tempering.ladder import Grid
from hpctherm.methods.tempering.rounds import ENERGY, HOMEWARD, OUTWARD, TRIPS
from hpctherm.methods.tempering.tally import MOMENTS


def count_in(start: Any, stop: Any, period: int, phase: Any = 0) -> Any:
    """Count the rounds in [start, stop) that leave `phase` when divided by `period`."""
    return (start - phase) // -period - (stop - phase) // -period


def with_rows(state: Arrays, rows: np.ndarray, series_rows: int) -> Arrays:
    """Return a state's sums with these rows. Any that it lacks start from zero, and are late if it has measured."""
    stored = list(state["rows"])
    if stored == list(rows) and state["series"].shape[-1] == series_rows:
        return {}
    source = [stored.index(name) if name in stored else len(stored) for name in rows]

    def padded(values: np.ndarray, count: int = 1, fill: bool = False) -> np.ndarray:
        return np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, count)], constant_values=fill)

    return {
        "rows": rows,
        "late_rows": padded(state["late_rows"], fill=bool(state["round"] > state["measuring_from"]))[source],
        "bins": padded(state["bins"])[..., source],
        "sums": padded(state["sums"])[..., source],
        "series": padded(state["series"], series_rows)[..., :series_rows],
    }


class Traffic:
    """How replicas moved during one stage."""

    def __init__(self, grid: Grid, counters: np.ndarray, start: int, stop: int) -> None:
        self.grid, self.pairs, self.rounds = grid, grid.pairs(), stop - start
        lower, _, axis, parity = self.pairs.T
        means = counters.mean(axis=(1, 2))
        with np.errstate(invalid="ignore"):
            self.rates = means[lower, axis] / count_in(start, stop, 2, parity)
            self.energies = means[:, ENERGY].reshape(len(grid.betas), -1) / self.rounds
            self.flow = means[:, OUTWARD] / (means[:, OUTWARD] + means[:, HOMEWARD])
            self.copy_energies = counters[..., ENERGY] / self.rounds
        self.beta_rates = np.nan_to_num(self.rates[axis == 0]).reshape(len(grid.betas) - 1, -1)
        self.round_trips = counters[..., TRIPS].sum(axis=(0, 2)).astype(np.int64)

    def is_near_zero(self, family: ThermalFamily, copies: int) -> bool:
        """Return whether the hottest rung reweights to beta = 0. The log weights have a variance near beta |E|."""
        beta = self.grid.betas[0]
        if not isinstance(family.model, Ising):  # Other energies may have no upper bound, and no finite variance.
            return bool(beta == 0)
        return bool(beta * np.abs(self.energies[0]).max() < np.log(self.rounds * copies + 1) / 3)


class Record:
    """The measurements, as [time bin][rung][sample] sums with the number of terms in each."""

    def __init__(self, family: ThermalFamily, settings: Tempering, grid: Grid, state: Arrays, rounds: int) -> None:
        self.family, self.settings, self.grid, self.state, self.rounds = family, settings, grid, state, rounds
        self.reference = state["references"][:, :, 0]
        self.names = (*MOMENTS, *family.observables)
        self.late = set(np.array(self.names)[state["late_rows"]])  # Not measured from the start.
        self.can_bridge = isinstance(family.model, Ising)
        length = bin_length(rounds, state["bins"].shape[2])
        self.bins = max(rounds // length, 1)
        self.edges = np.append(length * np.arange(self.bins), rounds)  # The last bin takes the unfinished one in.

    def sums(self, name: str) -> np.ndarray:
        row = self.names.index(name)
        sums = np.moveaxis(self.state["bins"][:, :, : self.bins, row], -1, 0).copy()
        sums[-1] += self.state["sums"][..., row].sum(axis=-1)
        return sums

    def counts(self, name: str) -> np.ndarray:
        chains, period = self.settings.copies, 1
        if self.names.index(name) >= len(MOMENTS) + self.family.quick:
            period = thorough_period(self.settings.swap_every)
            chains = max(chains + 1 - self.family.copies_needed[name], 0)
        return chains * count_in(self.edges[:-1], self.edges[1:], period)[:, None, None]

    def binned(self, *names: str) -> list[tuple[np.ndarray, np.ndarray]]:
        return [(self.sums(name), self.counts(name)) for name in names]

    def mean(self, name: str) -> np.ndarray:
        return self.sums(name).sum(axis=0) / self.count(name)

    def count(self, name: str) -> int:
        return int(self.counts(name).sum())

    @cached_property
    def series(self) -> np.ndarray:
        """Return [rung][sample][copy][point][energy less reference, then the first observables]."""
        series = self.state["series"]
        return series[:, :, :, : self.rounds // bin_length(self.rounds, series.shape[3])]
