"""How wide an Ising model's bins may be.

All states of a bin have one weight, so walkers keep to the side where most of them are. If ln g rises steeply within
the bin, they never get to its far edge, and the bins beyond it are not found.
"""

import math
from functools import cached_property

import numpy as np
from scipy.optimize import brentq
from scipy.sparse import coo_array
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.special import entr, expit

from hpctherm.core.entries import Check
from hpctherm.graphs.ising import Ising
from hpctherm.methods.wang_landau.bins import Bins
from hpctherm.methods.wang_landau.estimates.density import Density
from hpctherm.methods.wang_landau.estimates.verdict import listed

CROSSABLE = 7.0  # The entropy that a bin may hold at an end of the spectrum. Walkers then cross it in a short run.
MOST_FINE_BINS = 1 << 14  # Bins that the user has not asked for may take up to about a gigabyte.
FROZEN = 100  # Beta times a gap at which it adds no entropy.


class Steepness:
    """ln g is steepest at the ends of the spectrum. There a model is taken to be a set of two-level systems."""

    def __init__(self, model: Ising, level_gap: float | None) -> None:
        self.model = model
        self.level_gap = level_gap
        self.sizes = np.abs(np.append(model.couplings, model.fields))

    @cached_property
    def gaps(self) -> np.ndarray:
        """The costs of breaking each bond of the strongest spanning tree. They are exact if the model is a tree."""
        size = self.model.size
        to_ghost = np.column_stack([np.arange(size), np.full(size, size)])  # A field is a bond to one more spin.
        ends = np.concatenate([self.model.bonds, to_ghost]).astype(np.int32)
        tree = minimum_spanning_tree(coo_array((-self.sizes, tuple(ends.T)), shape=(size + 1, size + 1)))
        strongest = -tree.data[tree.data < 0]
        # Each bond of the tree stands for several of the model, whose signs are taken to be random.
        return 2 * strongest * math.sqrt(np.count_nonzero(self.sizes) / max(len(strongest), 1))

    def widest(self, entropy: float) -> float:
        """Return the width of a bin that holds this entropy at an end of the spectrum."""
        if len(self.sizes) * math.log(2) <= entropy or len(self.gaps) * math.log(2) <= entropy:
            return math.inf
        ln_gaps = np.log(self.gaps)

        def excited(ln_beta: float) -> np.ndarray:
            return expit(-np.exp(np.minimum(ln_beta + ln_gaps, math.log(FROZEN))))

        def surplus(ln_beta: float) -> float:
            chances = excited(ln_beta)
            return np.sum(entr(chances) + entr(1 - chances)) - entropy

        ln_beta = brentq(surplus, -FROZEN - ln_gaps.max(), math.log(FROZEN) - ln_gaps.min(), xtol=1e-3)
        width = float(excited(ln_beta) @ self.gaps)
        return max(width // self.level_gap, 1) * self.level_gap if self.level_gap else width

    def refined(self, bins: Bins) -> Bins:
        """Split all bins into parts that walkers can cross, if that can be afforded."""
        if bins.discrete or not len(bins):
            return bins
        parts = bins.width / self.widest(CROSSABLE)
        return bins.divided(math.ceil(parts)) if 1 < parts <= MOST_FINE_BINS // len(bins) else bins

    def judge(self, density: Density, shown: tuple[float, float]) -> list[Check]:
        """If the bins have stayed too wide, then one that was never visited may not be empty."""
        bins = density.layout.bins
        width = bins.axis.unit
        if bins.discrete or width <= self.widest(CROSSABLE):
            return []
        visits = density.by_bin(density.books.visits).sum(axis=1)
        is_crossed = width <= self.widest(math.log(max(visits.min(), math.exp(CROSSABLE))))
        doubtful = np.zeros(0) if is_crossed else self.doubtful_edges(density, shown)
        if not len(doubtful):
            return [Check("bin width", True, "the bins are wide, but none can hide the way to another")]
        found = f"ln g may vary so much within bins of width {width:g} that no walker gets beyond {listed(doubtful)}"
        remedy = f"lower bin_width to {self.widest(CROSSABLE):.2g}, or cut the range there"
        return [Check("bin width", False, f"{found}; {remedy}")]

    def doubtful_edges(self, density: Density, shown: tuple[float, float]) -> np.ndarray:
        """Return the edges that walkers have never passed, though the weak bonds could take a state over them."""
        bins, walked = density.layout.bins, density.bins
        reach = 2 * self.sizes[self.sizes < bins.axis.unit].sum()
        energies = bins.centres[walked] + density.fine_mean(density.books.sums[..., 0])[0]
        bound = self.sizes.sum()
        is_wanted = (bins.centres > shown[0]) & (bins.centres < shown[1])
        is_possible = (bins.axis.marks[1:] > -bound) & (bins.axis.marks[:-1] <= bound)
        is_missing = np.pad(is_wanted & is_possible, 1)  # With a margin of one bin at each end.
        is_missing[walked + 1] = False
        lower, upper = bins.edges[walked], bins.edges[walked + 1]
        below = is_missing[walked] & (energies - reach < lower)
        above = is_missing[walked + 2] & (energies + reach >= upper)
        return np.union1d(lower[below], upper[above])
