"""The two estimates of ln g, and the means within each bin. Arrays are [all data, then each group left out][bin]."""

from functools import cached_property

import numpy as np

from hpctherm.analysis.jackknife import from_replicates, replicates
from hpctherm.analysis.joining import Links, Traffic, balance, join, shares, with_replicates
from hpctherm.analysis.rare import effective_count
from hpctherm.core.state import Arrays
from hpctherm.job.methods import WangLandau
from hpctherm.methods.wang_landau import books
from hpctherm.methods.wang_landau.family import FlatFamily
from hpctherm.methods.wang_landau.layout import Layout, shown_range
from hpctherm.systems import excursions
from hpctherm.systems.excluded import is_counted, log_allowed_share


def rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values**2)))


class Density:
    def __init__(self, family: FlatFamily, settings: WangLandau, layout: Layout, state: Arrays) -> None:
        self.family, self.settings, self.layout, self.state = family, settings, layout, state
        self.schedule = state["schedule"][:, 0]
        self.cells = np.flatnonzero(state["ln_g"] != books.UNSEEN)
        self.bins = np.unique(layout.bin[self.cells])  # Those that have been seen.
        self.rank = np.searchsorted(self.bins, layout.bin)  # Of each cell's bin among them.
        parents, self.first_child, self.parent = np.unique(
            layout.bins.parents[self.bins], return_index=True, return_inverse=True
        )
        self.centres = layout.bins.unsplit().centres[parents]
        self.shown = slice(*np.searchsorted(self.centres, shown_range(family, settings, layout.bins)))
        self.parents = parents[self.shown]
        self.is_shown = (self.shown.start <= self.parent) & (self.parent < self.shown.stop)  # Of each walked bin.
        self.offers = self.schedule[:, books.LOWEST_OFFER].min(), self.schedule[:, books.HIGHEST_OFFER].max()
        # Whether there are states beyond all that is walked, and beyond all that is shown.
        self.open_below = bool(self.offers[0] < layout.bins.axis.marks[0])
        self.open_above = bool(self.offers[1] >= layout.bins.axis.marks[-1])
        self.cut_below = bool(self.open_below or self.shown.start > 0)
        self.cut_above = bool(self.open_above or self.shown.stop < len(parents))
        is_whole = not self.open_below and (family.cut_is_domain or not self.open_above)
        if not family.grows:  # An Ising model is walked only to the middle, so a cut range is always relative.
            is_whole = not (self.cut_below or self.cut_above)
        self.is_absolute = bool(family.log_volume is not None and is_whole)
        self.is_measured = bool(np.bincount(layout.window, state["trials"].sum(axis=1)).all())
        self.log_total = np.full((layout.groups + 1, 1), family.log_volume or 0.0)  # Of the finite energies.
        self.is_uncounted = False
        if self.is_absolute and "excursions" in state and state["excursions"][..., excursions.STEPS].any():
            self.leave_out_excluded()

    def leave_out_excluded(self) -> None:
        """Infinite energy has no bin, but it is part of `log_volume`. Its mass is the mean length of an excursion."""
        started, steps, lost = self.by_bin(self.state["excursions"]).T
        ln_g = join(len(self.bins), self.slopes(self.mended_weights))
        masses = np.exp(ln_g - np.logaddexp.reduce(ln_g, axis=1, keepdims=True))
        share = log_allowed_share(np.ones(1), np.sum(masses * np.nan_to_num(replicates(steps, started)), axis=1))
        self.is_uncounted = not is_counted(lost, from_replicates(share).error)
        self.is_absolute = not self.is_uncounted
        self.log_total += share[:, None]

    def normalised(self, ln_g: np.ndarray) -> np.ndarray:
        if self.is_absolute:
            ln_g = ln_g - np.logaddexp.reduce(ln_g, axis=1, keepdims=True) + self.log_total[: len(ln_g)]
        else:
            ln_g = ln_g - np.logaddexp.reduce(ln_g[:, self.is_shown], axis=1, keepdims=True)
        if not self.is_measured:  # The replicates would then all agree, which says nothing of the error.
            ln_g[1:] = np.nan
        return ln_g

    def slopes(self, ln_g: np.ndarray) -> Links:
        """The steps of the weights within each window. A group's excess of visits is its share of the noise."""
        together = np.diff(self.layout.window[self.cells]) == 0
        lower, upper, visits = self.cells[:-1][together], self.cells[1:][together], shares(self.state["visits"])
        differences = with_replicates(ln_g[upper] - ln_g[lower], visits[upper] - visits[lower])
        return Links(self.rank[lower], self.rank[upper], differences, np.ones(len(lower)))

    @cached_property
    def wang_landau(self) -> np.ndarray:
        return self.normalised(join(len(self.bins), self.slopes(self.state["ln_g"])))

    @cached_property
    def mended_weights(self) -> np.ndarray:
        """The weights less their lasting error. Under 1/t that is t0 / t of the error that they had at the switch."""
        ln_g = self.state["ln_g"]
        if self.settings.schedule == "halving":  # The weights have frozen, so the visits show what they miss.
            return ln_g + np.log(np.maximum(self.state["visits"].sum(axis=1), 1))
        start, now = self.schedule[self.layout.window][:, [books.COUNTING_FROM, books.TALLIES]].T
        return ln_g + (ln_g - self.state["ln_g_at_start"]) * np.minimum(start / np.maximum(now - start, 1), 10)

    @cached_property
    def mended(self) -> np.ndarray:
        """ln g from those, as one row."""
        slopes = self.slopes(self.mended_weights)
        slopes = slopes._replace(differences=slopes.differences[:, :1])
        return self.normalised(join(len(self.bins), slopes))

    @cached_property
    def wang_landau_error(self) -> np.ndarray:
        found = from_replicates(self.merged(self.wang_landau))
        return np.hypot(found.error, found.value - self.merged(self.mended)[0])

    @cached_property
    def transition_matrix_error(self) -> np.ndarray:
        """Where all states of a level that were met have the same flips, a rare one may still differ."""
        unmet = 1 / np.maximum(self.summed(self.trials.sum(axis=1)), 1)
        return np.hypot(from_replicates(self.merged(self.transition_matrix)).error, unmet)

    @cached_property
    def trials(self) -> np.ndarray:
        """[walked bin][group]"""
        return self.by_bin(self.state["trials"])

    @cached_property
    def independent_visits(self) -> np.ndarray:
        """To each walked bin: so many equal stays, dealt out at random, would leave the groups as unequal."""
        groups, trials = self.layout.groups, self.trials.sum(axis=1)
        unevenness = groups / np.maximum(effective_count(self.trials), 1) - 1
        return np.minimum((groups - 1) / np.maximum(unevenness, 1e-12), trials)

    @cached_property
    def transition_matrix(self) -> np.ndarray:
        """Solve g_i P_ij = g_j P_ji, for the pairs of bins in all windows at once."""
        layout, flows, trials = self.layout, self.state["flows"], self.state["trials"]
        totals, band, ln_g, tried = flows.sum(axis=1), layout.band, self.state["ln_g"], trials.sum(axis=1)
        lower, jump = np.repeat(self.cells, band), np.tile(np.arange(1, band + 1), len(self.cells))
        upper = np.minimum(lower + jump, len(flows) - 1)
        valid = (upper == lower + jump) & (layout.window[upper] == layout.window[lower])
        valid &= (tried[lower] > 0) & (tried[upper] > 0) & (ln_g[upper] != books.UNSEEN)
        valid &= totals[lower, band + jump] + totals[upper, band - jump] > 0
        lower, upper, jump = lower[valid], upper[valid], jump[valid]
        up, down = flows[lower, :, band + jump], flows[upper, :, band - jump]
        offsets = np.log(tried[lower] / tried[upper])
        if "accepted" in self.state:  # There the flows are weighted, which must be undone to count the evidence.
            rise = np.clip(ln_g[upper] - ln_g[lower], -600, 600)
            up, down = up * np.exp(-rise / 2)[:, None], down * np.exp(rise / 2)[:, None]
            offsets -= rise
        exposure = shares(trials)
        traffic = Traffic(self.rank[lower], self.rank[upper], up, down, offsets, exposure[lower] - exposure[upper])
        return self.normalised(balance(len(self.bins), traffic, self.slopes(self.mended_weights)))

    @cached_property
    def prefers_weights(self) -> bool:
        """Errors are noisy too, so the Wang-Landau estimate is taken only if it is clearly the better."""
        return self.settings.schedule == "1/t" and rms(self.wang_landau_error) < 0.7 * rms(self.transition_matrix_error)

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
        return np.add.reduceat(values, self.first_child, axis=-1)[..., self.shown]

    def by_bin(self, values: np.ndarray) -> np.ndarray:
        """Add [cell][...] values up over the windows."""
        total = np.zeros((len(self.bins), *values.shape[1:]))
        np.add.at(total, self.rank[self.cells], values[self.cells])
        return total

    def fine_mean(self, sums: np.ndarray) -> np.ndarray:
        """Return the means of [cell][group] sums in each walked bin."""
        means = replicates(self.by_bin(sums).T, self.trials.T)
        return np.where(np.isnan(means), np.nan_to_num(means[0]), means)

    def mean(self, fine: np.ndarray) -> np.ndarray:
        """Return means on the user's grid, from those in the walked bins."""
        if len(self.first_child) == len(self.bins):
            return fine[:, self.shown]
        weights = np.exp(self.best - np.maximum.reduceat(self.best, self.first_child, axis=1)[:, self.parent])
        return self.summed(weights * fine) / self.summed(weights)
