"""Reading the raw sums of a tempering state."""

from functools import cached_property
from typing import Any

import numpy as np

from hpctherm.job import Tempering
from hpctherm.kernels.tally import MOMENTS, bin_length
from hpctherm.kernels.tempering import ENERGY, HOMEWARD, OUTWARD, TRIPS
from hpctherm.method import State
from hpctherm.models.ising import Ising
from hpctherm.replicas.family import ThermalFamily
from hpctherm.tempering.ladder import Grid
from hpctherm.tempering.tile import thorough_period


def count_in(start: Any, stop: Any, period: int, phase: Any = 0) -> Any:
    """Count the rounds in [start, stop) that leave `phase` when divided by `period`."""
    return (start - phase) // -period - (stop - phase) // -period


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

    def __init__(self, family: ThermalFamily, settings: Tempering, grid: Grid, state: State, rounds: int) -> None:
        self.family, self.settings, self.grid, self.state, self.rounds = family, settings, grid, state, rounds
        self.reference = state["references"][:, :, 0]
        self.names = (*MOMENTS, *family.observables)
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
            chains -= name not in self.family.unpaired  # Overlaps pair each copy with the next.
        return chains * count_in(self.edges[:-1], self.edges[1:], period)[:, None, None]

    def binned(self, *names: str) -> list[tuple[np.ndarray, np.ndarray]]:
        return [(self.sums(name), self.counts(name)) for name in names]

    @cached_property
    def series(self) -> np.ndarray:
        """Return [rung][sample][copy][point][energy less reference, first observable]."""
        series = self.state["series"]
        return series[:, :, :, : self.rounds // bin_length(self.rounds, series.shape[3])]
