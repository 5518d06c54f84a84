"""How replicas moved along the ladder during one stage."""

from dataclasses import dataclass

import numpy as np

from hpctherm.core.state import State
from hpctherm.methods.tempering.estimates.record import count_in
from hpctherm.methods.tempering.family import ThermalFamily
from hpctherm.methods.tempering.ladder import Grid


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
    def __init__(self, grid: Grid, counters: Counters, start: int, stop: int) -> None:
        self.grid = grid
        self.pairs = grid.pairs()
        self.rounds = stop - start
        lower, _, axis, parity = self.pairs.T
        swaps = np.array([over_samples_and_copies(each) for each in (counters.beta_swaps, counters.scale_swaps)])
        outbound, homebound = map(over_samples_and_copies, (counters.outbound, counters.homebound))
        with np.errstate(invalid="ignore"):
            self.rates = swaps[axis, lower] / count_in(start, stop, 2, parity)
            self.energies = over_samples_and_copies(counters.energies).reshape(len(grid.betas), -1) / self.rounds
            self.flow = outbound / (outbound + homebound)
            self.copy_energies = counters.energies / self.rounds
        self.beta_rates = np.nan_to_num(self.rates[axis == 0]).reshape(len(grid.betas) - 1, -1)
        self.round_trips = counters.round_trips.sum(axis=(0, 2)).astype(np.int64)

    def is_near_zero(self, family: ThermalFamily) -> bool:
        """Return whether the hottest rung of every sample reweights to beta = 0.

        The log weights have a variance near beta |E|. Frustration gives the energy a long upper tail, which the rung
        never sees. So the same must hold at minus beta, where E is about 2 beta var(E) - |E|.
        """
        beta, scales = self.grid.betas[0], self.grid.scales
        limit = np.log(self.rounds * self.copy_energies.shape[-1] + 1) / 3
        fall = beta * np.abs(self.copy_energies[: len(scales)].mean(axis=-1))
        return bool(
            beta == 0
            or (np.all(fall < limit) and np.all(2 * beta**2 * family.variances_at_zero(scales) - fall < limit))
        )
