"""The Wang-Landau results that only a general system has."""

import numpy as np

from hpctherm.analysis.jackknife import from_replicates, replicates
from hpctherm.analysis.joining import join
from hpctherm.analysis.rare import effective_count, from_skewed_replicates
from hpctherm.analysis.thermodynamics import FEWEST_STATES, Spectrum
from hpctherm.core.entries import Entries, Entry, estimate, reason
from hpctherm.methods.wang_landau.estimates.density import Density, Total
from hpctherm.methods.wang_landau.estimates.results import BIN, SILENT, BinMean, span_of
from hpctherm.methods.wang_landau.family import Transitions
from hpctherm.systems import excursions
from hpctherm.systems.excluded import UNCOUNTED, is_counted, log_allowed_share
from hpctherm.systems.family import WalkerState
from hpctherm.systems.flat.state import CellState
from hpctherm.systems.flat.walk import KEEP_EVERY

UNEVEN = 3  # Groups that count for less than one in so many of their number hang on a few states, not on chance.


def allowed_total(density: Density, log_volume: float) -> Total:
    """Infinite energy has no bin, but it is part of `log_volume`. Its mass is the mean length of an excursion."""
    counts = CellState.of(density.state.arrays).excursions
    if counts is None or not counts[..., excursions.STEPS].any():
        return Total(log_volume)
    started, steps, lost = density.by_bin(counts).T
    ln_g = join(len(density.bins), density.slopes(density.mended_weights))
    masses = np.exp(ln_g - np.logaddexp.reduce(ln_g, axis=1, keepdims=True))
    share = log_allowed_share(np.ones(1), np.sum(masses * np.nan_to_num(replicates(steps, started)), axis=1))
    if not is_counted(lost, from_replicates(share).error):
        return Total(why_unknown=UNCOUNTED)
    return Total(log_volume + share)


def counted_transitions(density: Density) -> Transitions:
    own = CellState.of(density.state.arrays)
    proposed = density.by_bin(own.proposed)
    accepted = density.by_bin(own.accepted)
    within, outside = proposed[:, :-1], proposed[:, -1]
    return Transitions(within.sum(axis=1) + outside, within, accepted / accepted.sum(axis=1, keepdims=True))


def range_entries(density: Density, ln_g: np.ndarray, name: str, values: np.ndarray) -> Entries:
    """Turn the means within each bin into the mean and the integral over the whole range."""
    ln_mass = np.logaddexp.reduce(ln_g, axis=1)
    average = np.sum(np.exp(ln_g - ln_mass[:, None]) * values, axis=1)
    span = span_of(values[0])
    is_silent = np.ptp(average) <= SILENT * span  # All states that were met agree, but a rare one may differ.
    unmet = span / max(density.independent_visits.sum(), 1) if is_silent else 0.0
    totals = {"mean": (np.ones(1), f"<{name}> under the base density, within the range")}
    if density.is_absolute:
        totals["integral"] = np.exp(ln_mass), f"the integral of {name} times the base density, over the range"
    entries: Entries = {}
    for kind, (mass, description) in totals.items():
        value, error = from_skewed_replicates(average * mass)
        error = np.hypot(np.hypot(error, SILENT * value), unmet * mass[0])
        entries |= estimate(f"summary/{kind}_{name}", value, error, description, ())
    return entries


class RangeMean(BinMean):
    """One of the user's observables, which is also averaged over the range."""

    def entries(self, density: Density, spectrum: Spectrum) -> Entries:
        over_range = range_entries(density, spectrum.ln_g, self.name, density.row_mean(self.name))
        return super().entries(density, spectrum) | over_range


class InverseDensity:
    """One over the base density, whose mean turns the mass of a bin into its plain volume."""

    name = "inverse_density"

    def entries(self, density: Density, spectrum: Spectrum) -> Entries:
        layout = density.layout
        # Each cell has scaled its sums by its own reference. Those of one bin are brought to the lowest.
        reference = CellState.of(density.state.arrays).density_reference
        common = np.full(len(layout.bins), np.inf)
        np.minimum.at(common, layout.bin[reference != 0], reference[reference != 0])
        scales = np.exp(np.minimum(common[layout.bin] - reference, 0))
        sums = density.books.sums[..., density.row(self.name)] * scales[:, None]
        ln_volume = density.merged(density.best + np.log(density.fine_mean(sums)) - common[density.bins])
        if not density.is_absolute:
            ln_volume -= np.logaddexp.reduce(ln_volume, axis=1, keepdims=True)
        entries: Entries = {}
        uneven = effective_count(density.by_bin(sums)) < min(FEWEST_STATES, layout.groups / UNEVEN)
        if (is_rough := density.summed(uneven.astype(int)) > 0).any():
            ln_volume[:, is_rough | (not density.is_absolute)] = np.nan
            entries |= reason("ln_volume", "the base density varies too much within some bins; lower bin_width")
        description = "ln (g <1 / base density>), the bin's plain volume"
        return entries | estimate("results/ln_volume", *from_skewed_replicates(ln_volume), description, BIN)


def slow_check_entries(density: Density) -> Entries:
    made, failed = WalkerState.of(density.state.arrays).slow_checks.sum(axis=(0, 1, 2))
    if not made:
        return {}
    return {"summary/rolled_back": Entry(failed / made, "the share of stretches of steps that failed the slow check")}


def kept_entries(density: Density, shape: tuple[int, ...]) -> Entries:
    """Each walked bin gives the configurations that were kept by the window that stood in it most."""
    trials = density.books.trials
    visits = trials.sum(axis=1)
    order = density.cells[np.lexsort((-visits[density.cells], density.rank[density.cells]))]
    cells = order[np.unique(density.rank[order], return_index=True)[1]][density.is_shown]
    parent = density.parent[density.is_shown] - density.shown.start
    kept = CellState.of(density.state.arrays).kept_states[cells]
    counts = np.minimum(np.ceil(trials[cells] / KEEP_EVERY), kept.shape[2]).astype(int)
    states = kept.reshape(*kept.shape[:3], *shape)
    return {
        "kept/states": Entry(
            states, "[walked bin][group][k]: recent states, drawn from the base density within the bin"
        ),
        "kept/count": Entry(counts, "how many of the k are filled", ("walked_bin", "group")),
        "kept/parent": Entry(parent, "the entry of /results that each walked bin is part of", ("walked_bin",)),
        "kept/ln_g": Entry(
            density.best[:, density.is_shown],
            "ln g from all walkers, then with each group left out",
            ("replicate", "walked_bin"),
        ),
    }
