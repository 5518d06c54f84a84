"""The two estimates of ln g, and the means within each bin.

One estimate is the Wang-Landau weights, joined across the windows. The other balances the moves between bins (Wang and
Swendsen, 2002). Both are [replicate][bin], where the first replicate has all data and each other leaves one group out.
"""

from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from hpctherm.analysis.jackknife import from_replicates, replicates
from hpctherm.analysis.joining import Links, Traffic, balance, join, shares, with_replicates
from hpctherm.analysis.rare import effective_count
from hpctherm.job.methods import WangLandau
from hpctherm.methods.wang_landau.layout import shown_range
from hpctherm.methods.wang_landau.state import Gathered

CLEARLY_BETTER = 0.7  # Errors are noisy too, so the weights are preferred only below this share of the other error.
MOST_MENDING = 10  # Just after the switch to 1/t the weights have hardly moved, and more would only magnify noise.
STEEPEST = 600  # A rise of ln g whose exponential is still finite.
STATES_BEYOND = "the masses sum to 1, since there are states beyond the range whose mass was not measured"


class Total(NamedTuple):
    """The mass of all the walked bins together, which makes ln g absolute."""

    ln_mass: np.ndarray | float = 0.0  # One value, or one for each replicate.
    why_unknown: str = ""


class Weighable(Protocol):
    """The part of a family that the estimates need."""

    shown: tuple[float, float]  # The results are cut to these energies.
    flow_power: float  # A move from bin i to bin j adds (g_j / g_i) to this power to the flows, with g the weights.

    def total(self, density: "Density") -> Total:
        """It may use all of `density` that does not need normalising."""


def rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values**2)))


class Density:
    """A walked bin is one that a walker has stood in. Its parent is the bin of the user's grid that it is part of."""

    def __init__(self, family: Weighable, settings: WangLandau, state: Gathered) -> None:
        self.family = family
        self.settings = settings
        self.state = state
        self.books = state.books
        self.layout = layout = state.layout
        self.cells = np.flatnonzero(self.books.is_seen)
        self.bins = np.unique(layout.bin[self.cells])  # The walked ones.
        self.rank = np.searchsorted(self.bins, layout.bin)  # Of each cell's bin among them.
        parents, self.first_child, self.parent = np.unique(
            layout.bins.parents[self.bins], return_index=True, return_inverse=True
        )
        self.centres = layout.bins.unsplit().centres[parents]
        self.shown = slice(*np.searchsorted(self.centres, shown_range(family.shown, settings, layout.bins)))
        self.parents = parents[self.shown]
        self.is_shown = (self.shown.start <= self.parent) & (self.parent < self.shown.stop)  # Of each walked bin.
        # An end is open if there are states beyond all that is walked, and cut if there are any beyond what is shown.
        lowest, highest = state.schedule.extreme_offers
        self.open_below = bool(lowest < layout.bins.axis.marks[0])
        self.open_above = bool(highest >= layout.bins.axis.marks[-1])
        self.cut_below = bool(self.open_below or self.shown.start > 0)
        self.cut_above = bool(self.open_above or self.shown.stop < len(parents))
        self.is_measured = bool(np.bincount(layout.window, self.books.trials.sum(axis=1)).all())

    @cached_property
    def total(self) -> Total:
        return self.family.total(self)

    @property
    def is_absolute(self) -> bool:
        return not self.total.why_unknown

    def normalised(self, ln_g: np.ndarray) -> np.ndarray:
        if self.is_absolute:
            ln_total = np.reshape(self.total.ln_mass, (-1, 1))[: len(ln_g)]
            ln_g = ln_g - np.logaddexp.reduce(ln_g, axis=1, keepdims=True) + ln_total
        else:
            ln_g = ln_g - np.logaddexp.reduce(ln_g[:, self.is_shown], axis=1, keepdims=True)
        if not self.is_measured:  # The replicates would then all agree, which says nothing of the error.
            ln_g[1:] = np.nan
        return ln_g

    def slopes(self, ln_g: np.ndarray) -> Links:
        """Return the steps of the weights within each window. A group's excess of visits is its part of the noise."""
        together = np.diff(self.layout.window[self.cells]) == 0
        lower, upper = self.cells[:-1][together], self.cells[1:][together]
        visits = shares(self.books.visits)
        differences = with_replicates(ln_g[upper] - ln_g[lower], visits[upper] - visits[lower])
        return Links(self.rank[lower], self.rank[upper], differences, np.ones(len(lower)))

    @cached_property
    def wang_landau(self) -> np.ndarray:
        return self.normalised(join(len(self.bins), self.slopes(self.books.ln_g)))

    @cached_property
    def mended_weights(self) -> np.ndarray:
        """The weights less their lasting error. Under 1/t that is t0 / t of the error that they had at the switch."""
        ln_g = self.books.ln_g
        if self.settings.schedule == "halving":  # The weights have frozen, so the visits show what they miss.
            return ln_g + np.log(np.maximum(self.books.visits.sum(axis=1), 1))
        start = self.state.schedule.counting_from[self.layout.window]
        now = self.state.schedule.tallies[self.layout.window]
        return ln_g + (ln_g - self.books.ln_g_at_start) * np.minimum(start / np.maximum(now - start, 1), MOST_MENDING)

    @cached_property
    def mended(self) -> np.ndarray:
        """ln g from those, with only the first replicate."""
        slopes = self.slopes(self.mended_weights)
        slopes = slopes._replace(differences=slopes.differences[:, :1])
        return self.normalised(join(len(self.bins), slopes))

    @cached_property
    def wang_landau_error(self) -> np.ndarray:
        found = from_replicates(self.merged(self.wang_landau))
        return np.hypot(found.error, found.value - self.merged(self.mended)[0])

    @cached_property
    def transition_matrix_error(self) -> np.ndarray:
        """Where all states of a level that were met have the same moves, a rare one may still differ."""
        unmet = 1 / np.maximum(self.summed(self.trials.sum(axis=1)), 1)
        return np.hypot(from_replicates(self.merged(self.transition_matrix)).error, unmet)

    @cached_property
    def trials(self) -> np.ndarray:
        """[walked bin][group]"""
        return self.by_bin(self.books.trials)

    @cached_property
    def independent_visits(self) -> np.ndarray:
        """To each walked bin: so many equal stays, dealt out at random, would leave the groups as unequal."""
        groups = self.layout.groups
        unevenness = groups / np.maximum(effective_count(self.trials), 1) - 1
        return np.minimum((groups - 1) / np.maximum(unevenness, 1e-12), self.trials.sum(axis=1))

    def linked_cells(self, tried: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the lower and upper cell of each pair, within a window, between which a move has been counted."""
        band, window = self.layout.band, self.layout.window
        totals = self.books.flows.sum(axis=1)
        lower = np.repeat(self.cells, band)
        jump = np.tile(np.arange(1, band + 1), len(self.cells))
        upper = np.minimum(lower + jump, len(totals) - 1)
        valid = (upper == lower + jump) & (window[upper] == window[lower])
        valid &= (tried[lower] > 0) & (tried[upper] > 0) & self.books.is_seen[upper]
        valid &= totals[lower, band + jump] + totals[upper, band - jump] > 0
        return lower[valid], upper[valid]

    @cached_property
    def transition_matrix(self) -> np.ndarray:
        """Solve g_i P_ij = g_j P_ji, for the pairs of bins in all windows at once."""
        books, band = self.books, self.layout.band
        tried = books.trials.sum(axis=1)
        lower, upper = self.linked_cells(tried)
        jump = upper - lower
        # Any weighting of the flows is undone, since the evidence lies in the number of moves.
        tilt = self.family.flow_power * np.clip(books.ln_g[upper] - books.ln_g[lower], -STEEPEST, STEEPEST)
        up = books.flows[lower, :, band + jump] * np.exp(-tilt)[:, None]
        down = books.flows[upper, :, band - jump] * np.exp(tilt)[:, None]
        offsets = np.log(tried[lower] / tried[upper]) - 2 * tilt
        exposure = shares(books.trials)
        traffic = Traffic(self.rank[lower], self.rank[upper], up, down, offsets, exposure[lower] - exposure[upper])
        return self.normalised(balance(len(self.bins), traffic, self.slopes(self.mended_weights)))

    @cached_property
    def prefers_weights(self) -> bool:
        if self.settings.schedule != "1/t":
            return False
        return rms(self.wang_landau_error) < CLEARLY_BETTER * rms(self.transition_matrix_error)

    @cached_property
    def best(self) -> np.ndarray:
        """The weights' lasting error is added to their replicates as scatter, so that all that follows inherits it."""
        if not self.prefers_weights:
            return self.transition_matrix
        signs = (-1.0) ** np.arange(self.layout.groups)
        scatter = np.append(0, signs - signs.mean()) / np.sqrt(self.layout.groups - 1)
        return self.wang_landau + scatter[:, None] * (self.mended - self.wang_landau[0])

    @cached_property
    def error(self) -> np.ndarray:
        return self.wang_landau_error if self.prefers_weights else self.transition_matrix_error

    @property
    def rms_error(self) -> float:
        return rms(self.error)

    def merged(self, ln_g: np.ndarray) -> np.ndarray:
        """Put split bins together again, on the user's grid."""
        return np.logaddexp.reduceat(ln_g, self.first_child, axis=1)[:, self.shown]

    def summed(self, values: np.ndarray) -> np.ndarray:
        """Add [...][walked bin] values up likewise."""
        return np.add.reduceat(values, self.first_child, axis=-1)[..., self.shown]

    def by_bin(self, values: np.ndarray) -> np.ndarray:
        """Add [cell][...] values up over the windows."""
        total = np.zeros((len(self.bins), *values.shape[1:]))
        np.add.at(total, self.rank[self.cells], values[self.cells])
        return total

    def row(self, name: str) -> int:
        return list(self.state.rows.rows).index(name)

    def fine_mean(self, sums: np.ndarray, trials: np.ndarray | None = None) -> np.ndarray:
        """Return the means of [cell][group] sums in each walked bin. By default they have a term for every trial."""
        means = replicates(self.by_bin(sums).T, (self.trials if trials is None else trials).T)
        return np.where(np.isnan(means), np.nan_to_num(means[0]), means)

    def mean(self, fine: np.ndarray) -> np.ndarray:
        """Return means on the user's grid, from those in the walked bins."""
        if len(self.first_child) == len(self.bins):
            return fine[:, self.shown]
        weights = np.exp(self.best - np.maximum.reduceat(self.best, self.first_child, axis=1)[:, self.parent])
        return self.summed(weights * fine) / self.summed(weights)

    def row_mean(self, name: str) -> np.ndarray:
        """Return a row's means on the user's grid. A late row has NaN where it has not been measured yet."""
        row = self.row(name)
        sums = self.books.sums[..., row]
        if not self.state.rows.late_rows[row]:
            return self.mean(self.fine_mean(sums))
        trials = self.by_bin(self.books.trials - self.books.early_trials)
        return self.mean(np.where(trials.any(axis=1), self.fine_mean(sums, trials), np.nan))
