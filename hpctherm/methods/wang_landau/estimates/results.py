"""From a Wang-Landau state to the estimates in the output."""

import math
from dataclasses import dataclass

import numpy as np

from hpctherm.analysis.jackknife import Estimate
from hpctherm.analysis.rare import exponentiated, from_skewed_replicates, inverted
from hpctherm.analysis.thermodynamics import DESCRIPTIONS, Spectrum, slope
from hpctherm.core.best import Bests, best_entries
from hpctherm.core.entries import Check, Entries, Entry, estimate, reason
from hpctherm.job.methods import WangLandau
from hpctherm.methods.wang_landau.bins import Bins
from hpctherm.methods.wang_landau.estimates.density import Density
from hpctherm.methods.wang_landau.estimates.diagnostics import snapshot_entries, transition_entries, window_entries
from hpctherm.methods.wang_landau.estimates.verdict import judge
from hpctherm.methods.wang_landau.family import FlatFamily
from hpctherm.methods.wang_landau.history import History
from hpctherm.methods.wang_landau.state import Gathered

BIN = ("bin",)
SILENT = 1e-10  # Relative. So little scatter is only the rounding of long sums.
NEED_ABSOLUTE_G = "ln_z", "free_energy", "entropy"


def summarise(
    family: FlatFamily, settings: WangLandau, state: Gathered, history: History, bests: Bests | None
) -> tuple[Entries, list[Check]]:
    entries = window_entries(state, settings.walkers * (settings.swap_every or family.swap_every))
    if not state.clock.steps:
        return entries, []
    if bests and np.isfinite(bests.tracked).all():
        entries |= best_entries(family, bests.packed[:, 0], bests.summed[:, 0])
    density = Density(family, settings, state)
    with np.errstate(all="ignore"):
        spectrum = spectrum_of(density)
        entries |= density_entries(density)
        energy = mean_in_bins(density, spectrum.energy, spectrum.bin_width)
        entries |= estimate("results/mean_energy", *energy, "<energy> within the bin", BIN)
        for observable in family.bin_observables:
            entries |= observable.entries(density, spectrum)
        entries |= thermal_entries(density, spectrum)
        entries |= transition_entries(density, family.transitions(density))
        entries |= snapshot_entries(density, history.snapshots)
        entries |= family.entries(density, spectrum)
        checks = judge(family, density)
    if target := settings.target_error:
        message = f"the RMS error of ln g is {density.rms_error:.2g}, for a target of {target:g}"
        checks.append(Check("target", density.rms_error <= target, message))
    return entries, checks


def spectrum_of(density: Density) -> Spectrum:
    """Return ln g on the user's grid, with the cumulants of the energy within each bin."""
    bins = density.layout.bins
    ln_g = density.merged(density.best)
    centres = density.centres[density.shown]
    cuts = density.cut_below, density.cut_above
    if bins.discrete:
        energy, variance = np.broadcast_to(centres, ln_g.shape), np.broadcast_to(0.0, ln_g.shape)
        return Spectrum(ln_g, energy, variance, 0.0, *cuts, beyond=beyond_cuts(density))
    # The moments about each walked bin's centre are moved to its parent's. All are in bin widths.
    sums = [density.books.sums[..., index] / bins.width ** (index + 1) for index in range(2)]
    sums += [density.books.powers[..., index] / bins.parts ** (index + 3) for index in range(2)]
    fine = [np.ones(density.best.shape), *map(density.fine_mean, sums)]
    shift = (bins.centres[density.bins] - density.centres[density.parent]) / bins.width
    mean, second, third, fourth = (
        density.mean(np.add.reduce([math.comb(order, k) * shift ** (order - k) * fine[k] for k in range(order + 1)]))
        for order in range(1, 5)
    )
    variance = np.maximum(second - mean**2, 0)
    skew = third - mean * (3 * variance + mean**2)
    excess = fourth - mean * (4 * skew + mean * (6 * variance + mean**2)) - 3 * variance**2
    energy = centres + bins.width * mean
    cumulants = np.stack([skew, excess])
    return Spectrum(ln_g, energy, variance * bins.width**2, bins.width, *cuts, cumulants, beyond_cuts(density))


def beyond_cuts(density: Density) -> np.ndarray:
    """Return [ln g, energy][piece] of what is not shown, erring towards too much weight."""
    bins = density.layout.bins
    ln_g = density.best[0]
    hidden = ~density.is_shown
    lowest = min(density.state.best_energies.min(), density.state.schedule.lowest_offer.min())
    pieces = list(zip(ln_g[hidden], np.maximum(bins.edges[density.bins[hidden]], lowest), strict=True))
    if density.open_below:
        pieces.append((ln_g[:2].max(), lowest))
    if density.open_above:
        pieces.append((np.logaddexp.reduce(ln_g), bins.edges[-1]))
    return np.reshape(pieces, (-1, 2)).T


def density_entries(density: Density) -> Entries:
    grid, parents = density.layout.bins.unsplit(), density.parents
    mass = "ln of the bin's mass, " + ("absolute" if density.is_absolute else "with masses summing to 1")
    ln_g = density.merged(density.best)
    energy = grid.centres[parents]
    unsampled = np.where(density.summed(density.by_bin(density.books.visits).sum(axis=1)), 0, np.nan)
    matrix = density.merged(density.transition_matrix)[0], density.transition_matrix_error
    weights = density.merged(density.wang_landau)[0], density.wang_landau_error
    entries = {
        "results/energy": Entry(energy, "the level" if grid.discrete else "the bin's centre", BIN),
        "density/absolute": Entry(
            density.is_absolute, "whether ln g, and so ln Z, entropy and integrals, are absolute"
        ),
        "density/estimator": Entry(
            "wang-landau" if density.prefers_weights else "transition-matrix", "which one ln_g is"
        ),
        "summary/rms_error": Entry(density.rms_error, "the RMS over bins of the standard error of ln g"),
        **estimate("results/ln_g", ln_g[0], density.error + unsampled, mass, BIN),
        **estimate("results/ln_g_wang_landau", *weights, f"{mass}, from the joined weights", BIN),
        **estimate("results/ln_g_transition_matrix", *matrix, f"{mass}, from g_i P_ij = g_j P_ji", BIN),
    }
    if not grid.discrete:
        edges = grid.edges[parents[0] : parents[-1] + 2]
        entries["results/bin_edges"] = Entry(
            edges, "the grid's edges, from the first visited bin to the last", ("edge",)
        )
    if not density.is_absolute:
        entries |= reason("ln_g", f"{density.total.why_unknown}. So ln Z and the entropy are relative too")
    if len(energy) > 1:
        entries |= slope_entries(ln_g if grid.discrete else ln_g - np.log(np.diff(grid.edges)[parents]), energy, grid)
    if grid.discrete and not density.cut_below:
        entries["summary/ground_state_energy"] = Entry(energy[0], "the lowest level found")
        if density.is_absolute:
            count = exponentiated(ln_g[0, 0], density.error[0])
            entries |= estimate("summary/ground_state_degeneracy", *count, "g of that level", ())
    return entries


def slope_entries(ln_density: np.ndarray, energy: np.ndarray, grid: Bins) -> Entries:
    beta = slope(ln_density, energy, grid.discrete)
    temperature = inverted(*beta)
    entries = estimate("results/beta", *beta, "the microcanonical d ln g / dE, by central differences", BIN)
    entries |= estimate("results/temperature", *temperature, "1 / (d ln g / dE)", BIN)
    if np.isnan(beta.value).any():
        entries |= reason("beta", "fewer than four bins cannot show how ln g bends")
    if np.isnan(temperature.value).any():
        entries |= reason("temperature", "NaN where beta cannot be told from zero")
    return entries


def mean_in_bins(density: Density, values: np.ndarray, span: float) -> Estimate:
    """Where all states that were met agree, a rare one may still differ, by about `span`."""
    value, error = from_skewed_replicates(values)
    unmet = span / np.maximum(density.summed(density.independent_visits), 1)
    is_silent = error <= SILENT * np.maximum(np.abs(value), span)
    return Estimate(value, np.hypot(np.where(is_silent, unmet, error), SILENT * value))


def span_of(means: np.ndarray) -> float:
    """Guess by how much a state that was never met may differ, from the means of the bins."""
    measured = means[~np.isnan(means)]
    if not len(measured):
        return np.nan
    size = np.abs(measured).max()
    return np.ptp(measured) if np.ptp(measured) > SILENT * size else size or 1.0


@dataclass
class BinMean:
    """An observable whose result is its mean within each bin."""

    name: str

    def entries(self, density: Density, spectrum: Spectrum) -> Entries:
        values = density.row_mean(self.name)
        found = mean_in_bins(density, values, span_of(values[0]))
        return estimate(f"results/{self.name}", *found, f"<{self.name}> within the bin", BIN)


def thermal_entries(density: Density, spectrum: Spectrum) -> Entries:
    temperatures = np.array(density.settings.temperatures or spectrum.natural_temperatures())
    axes = ("temperature",)
    replicated = ("replicate", "bin")
    entries = {
        "thermodynamics/temperature": Entry(
            temperatures, "T; values are NaN where the range or the bins cannot support it", axes
        ),
        "density/ln_g": Entry(spectrum.ln_g, "ln g from all walkers, then with each group left out", replicated),
        "density/bin_width": Entry(spectrum.bin_width, "zero for discrete levels"),
        "density/cut_below": Entry(spectrum.cut_below, "whether states lie below the range"),
        "density/cut_above": Entry(spectrum.cut_above, "whether states lie above the range"),
    }
    if spectrum.bin_width:
        entries["density/energy"] = Entry(spectrum.energy, "<E> within each bin, likewise", replicated)
        entries["density/variance"] = Entry(
            spectrum.variance, "the variance of E within each bin, likewise", replicated
        )
        entries["density/cumulants"] = Entry(
            spectrum.cumulants, "its third and fourth cumulants in bin widths, likewise", ("order", *replicated)
        )
    if density.cut_below or density.cut_above:
        entries["density/beyond"] = Entry(spectrum.beyond, "[ln g, energy][piece]: what may lie beyond the range")
    if obstacles := sorted({spectrum.obstacle(each) for each in temperatures} - {""}):
        entries |= reason("thermodynamics", f"NaN for temperatures {', and those '.join(obstacles)}")
    for name, found in spectrum.thermodynamics(temperatures).items():
        description = DESCRIPTIONS[name]
        if name in NEED_ABSOLUTE_G and not density.is_absolute:
            description += ", with g summing to 1"
        entries |= estimate(f"thermodynamics/{name}", *found, description, axes)
    return entries
