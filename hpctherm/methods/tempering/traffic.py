"""How replicas moved along the ladder during one stage."""

from dataclasses import dataclass

import numpy as np

from hpctherm.core.state import State
from hpctherm.methods.tempering.estimates.record import count_in
from hpctherm.methods.tempering.family import ThermalFamily
from hpctherm.methods.tempering.ladder import DEAD_RATE, Grid


@dataclass
class Counters(State):
    """Sums over the present stage, as [rung][sample][copy]. The compiled rounds hold them in this order."""

    beta_swaps: np.ndarray  # Of the chance of a swap with the next beta,
    scale_swaps: np.ndarray  # and with the next scale.
    energies: np.ndarray
    outbound: np.ndarray  # Rounds in which the slot's replica had last touched the hot end,
    homebound: np.ndarray  # or the cold end.
    round_trips: np.ndarray


def over_samples_and_copies(values: np.ndarray) -> np.ndarray:
    """The terms are added one by one, so the result does not depend on how the array lies in memory."""
    return values.reshape(len(values), -1).cumsum(axis=1)[:, -1] / values[0].size


class Traffic:
    @np.errstate(invalid="ignore")
    def __init__(self, grid: Grid, counters: Counters, starts: np.ndarray, stops: np.ndarray) -> None:
        """Each sample was counted from its start to its stop, and has the same weight however long that was."""
        self.grid = grid
        self.pairs = grid.pairs()
        lower, _, axis, parity = self.pairs.T
        lengths, offers = (stops - starts)[:, None], count_in(starts, stops, 2, parity[:, None])[..., None]
        self.replicas = counters.energies[:, 0].size
        self.counts = (stops - starts) * counters.energies.shape[2]  # On a rung, by sample.
        swaps = np.where(axis[:, None, None], counters.scale_swaps[lower], counters.beta_swaps[lower])
        self.rates = over_samples_and_copies(swaps / offers)
        self.sample_rates = (swaps / offers)[axis == 0].mean(axis=-1)  # [pair of betas][sample]
        self.beta_rates = np.nan_to_num(self.rates[axis == 0]).reshape(len(grid.betas) - 1, -1)
        self.copy_energies = counters.energies / lengths
        self.energies = over_samples_and_copies(self.copy_energies).reshape(len(grid.betas), -1)
        outbound, homebound = (
            over_samples_and_copies(each / lengths) for each in (counters.outbound, counters.homebound)
        )
        self.flow = outbound / (outbound + homebound)
        self.round_trips = counters.round_trips.sum(axis=(0, 2)).astype(np.int64)

    @property
    def is_hopeless(self) -> bool:
        return bool(self.beta_rates.min() < DEAD_RATE / 10)

    def narrowest_gaps(self) -> np.ndarray:
        """Return the lowest swap rate on the way from the hot end, as [rung][sample]."""
        rates = np.nan_to_num(self.sample_rates, nan=1).reshape(len(self.grid.betas) - 1, -1)
        return np.minimum.accumulate(np.vstack([np.ones_like(rates[:1]), rates])).reshape(self.grid.rungs, -1)

    def near_zero(self, family: ThermalFamily) -> np.ndarray:
        """Mark the samples whose hottest rung reweights to beta = 0.

        The log weights have a variance near beta |E|. Frustration gives the energy a long upper tail, which the rung
        never sees. So the same must hold at minus beta, where E is about 2 beta var(E) - |E|.
        """
        beta, scales, limit = self.grid.betas[0], self.grid.scales, np.log(self.counts + 1) / 3
        if beta == 0:
            return np.ones(len(limit), bool)
        fall = beta * np.abs(self.copy_energies[: len(scales)].mean(axis=-1))
        if (near := fall < limit).any():
            near &= 2 * beta**2 * family.variances_at_zero(scales)[:, : len(limit)] - fall < limit
        return np.logical_and.reduce(near)
