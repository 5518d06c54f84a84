"""From a Wang-Landau state to the estimates in the output."""

import math

import numpy as np

from hpctherm.analysis.jackknife import Estimate
from hpctherm.analysis.rare import effective_count, exponentiated, from_skewed_replicates, inverted
from hpctherm.analysis.thermodynamics import DESCRIPTIONS, FEWEST_STATES, Spectrum, slope
from hpctherm.core.best import best_entries
from hpctherm.core.entries import Check, Entries, Entry, estimate, reason
from hpctherm.core.state import Arrays
from hpctherm.job.methods import WangLandau
from hpctherm.methods.wang_landau.bins import Bins
from hpctherm.methods.wang_landau.density import Density
from hpctherm.methods.wang_landau.diagnostics import snapshot_entries, transition_entries, window_entries
from hpctherm.methods.wang_landau.family import FlatFamily
from hpctherm.methods.wang_landau.history import History
from hpctherm.methods.wang_landau.layout import Layout
from hpctherm.methods.wang_landau.verdict import judge
from hpctherm.systems.excluded import UNCOUNTED
from hpctherm.systems.system import System
from hpctherm.systems.walkers import KEEP_EVERY

BIN = ("bin",)
SILENT = 1e-10  # Relative. So little scatter is only the rounding of long sums.


def summarise(
    family: FlatFamily, settings: WangLandau, layout: Layout, state: Arrays, history: History
) -> tuple[Entries, list[Check]]:
    density = Density(family, settings, layout, state)
    entries = window_entries(density)
    if not state["steps"]:
        return entries, []
    if np.isfinite(lowest := state["best_energies"].ravel()).any():
        entries |= best_entries(family, state["best"].reshape(len(lowest), -1)[[lowest.argmin()]])
    with np.errstate(all="ignore"):
        spectrum = spectrum_of(density)
        entries |= density_entries(density) | mean_entries(density, spectrum) | thermal_entries(density, spectrum)
        entries |= transition_entries(density) | snapshot_entries(density, history)
        if isinstance(family.model, System):
            entries |= system_entries(density, family.model.start.shape)
        checks = judge(density)
    if target := settings.target_error:
        message = f"the RMS error of ln g is {density.rms_error:.2g}, for a target of {target:g}"
        checks.append(Check("target", density.rms_error <= target, message))
    return entries, checks


def spectrum_of(density: Density) -> Spectrum:
    bins, ln_g, state = density.layout.bins, density.merged(density.best), density.state
    centres, cuts = density.centres[density.shown], (density.cut_below, density.cut_above)
    if bins.discrete:
        energy, variance = np.broadcast_to(centres, ln_g.shape), np.broadcast_to(0.0, ln_g.shape)
        return Spectrum(ln_g, energy, variance, 0.0, *cuts, beyond=beyond_cuts(density))
    # The moments about each walked bin's centre are moved to its parent's. All are in bin widths.
    sums = [state["sums"][..., index] / bins.width ** (index + 1) for index in range(2)]
    sums += [state["powers"][..., index] / bins.parts ** (index + 3) for index in range(2)]
    fine = [np.ones(density.best.shape), *map(density.fine_mean, sums)]
    shift = (bins.centres[density.bins] - density.centres[density.parent]) / bins.width
    mean, second, third, fourth = (
        density.mean(np.add.reduce([math.comb(order, k) * shift ** (order - k) * fine[k] for k in range(order + 1)]))
        for order in range(1, 5)
    )
    variance = np.maximum(second - mean**2, 0)
    skew = third - mean * (3 * variance + mean**2)
    excess = fourth - mean * (4 * skew + mean * (6 * variance + mean**2)) - 3 * variance**2
    energy, cumulants = centres + bins.width * mean, np.stack([skew, excess])
    return Spectrum(ln_g, energy, variance * bins.width**2, bins.width, *cuts, cumulants, beyond_cuts(density))


def beyond_cuts(density: Density) -> np.ndarray:
    """Return [ln g, energy][piece] of what is not shown, erring towards too much weight."""
    bins, ln_g, hidden = density.layout.bins, density.best[0], ~density.is_shown
    lowest = min(density.state["best_energies"].min(), density.offers[0])
    pieces = list(zip(ln_g[hidden], np.maximum(bins.edges[density.bins[hidden]], lowest), strict=True))
    if density.open_below:
        pieces.append((ln_g[:2].max(), lowest))
    if density.open_above:
        pieces.append((np.logaddexp.reduce(ln_g), bins.edges[-1]))
    return np.reshape(pieces, (-1, 2)).T


def why_relative(density: Density) -> str:
    if density.is_uncounted:
        return UNCOUNTED
    if density.family.log_volume is None:
        return "the masses sum to 1, since the system has no log_volume"
    return "the masses sum to 1, since there are states beyond the range whose mass was not measured"


def density_entries(density: Density) -> Entries:
    grid, parents = density.layout.bins.unsplit(), density.parents
    mass = "ln of the bin's mass, " + ("absolute" if density.is_absolute else "with masses summing to 1")
    ln_g, energy = density.merged(density.best), grid.centres[parents]
    unsampled = np.where(density.summed(density.by_bin(density.state["visits"]).sum(axis=1)), 0, np.nan)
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
        entries |= reason("ln_g", why_relative(density))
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


def mean_entries(density: Density, spectrum: Spectrum) -> Entries:
    means = {"mean_energy": spectrum.energy}
    for row, name in enumerate(density.family.observables, 2):
        if name != "inverse_density":
            means[name] = density.mean(density.fine_mean(density.state["sums"][..., row]))
    entries: Entries = {}
    for key, values in means.items():
        name = key.removeprefix("mean_")
        found = mean_in_bins(density, values, spectrum.bin_width if key == "mean_energy" else np.ptp(values[0]))
        entries |= estimate(f"results/{key}", *found, f"<{name}> within the bin", BIN)
        if "kept_states" in density.state:
            entries |= range_entries(density, spectrum.ln_g, name, values)
    return entries


def range_entries(density: Density, ln_g: np.ndarray, name: str, values: np.ndarray) -> Entries:
    ln_mass = np.logaddexp.reduce(ln_g, axis=1)
    average = np.sum(np.exp(ln_g - ln_mass[:, None]) * values, axis=1)
    totals = {"mean": (average, f"<{name}> under the base density, within the range")}
    if density.is_absolute:
        totals["integral"] = average * np.exp(ln_mass), f"the integral of {name} times the base density, over the range"
    entries: Entries = {}
    for kind, (replicated, description) in totals.items():
        value, error = from_skewed_replicates(replicated)
        entries |= estimate(f"summary/{kind}_{name}", value, np.hypot(error, SILENT * value), description, ())
    return entries


def thermal_entries(density: Density, spectrum: Spectrum) -> Entries:
    temperatures = np.array(density.settings.temperatures or spectrum.natural_temperatures())
    axes, replicated = ("temperature",), ("replicate", "bin")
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
        relative = name in ("ln_z", "free_energy", "entropy") and not density.is_absolute
        entries |= estimate(
            f"thermodynamics/{name}", *found, DESCRIPTIONS[name] + ", with g summing to 1" * relative, axes
        )
    return entries


def system_entries(density: Density, shape: tuple[int, ...]) -> Entries:
    state, layout, entries = density.state, density.layout, {}
    if (checks := state["slow_checks"].sum(axis=(0, 1, 2)))[0]:
        entries["summary/rolled_back"] = Entry(checks[1] / checks[0], "the share of blocks that failed the slow check")
    if "inverse_density" in density.family.observables:
        reference, common = state["density_reference"], np.full(len(layout.bins), np.inf)
        np.minimum.at(common, layout.bin[reference != 0], reference[reference != 0])
        sums = state["sums"][..., -1] * np.exp(np.minimum(common[layout.bin] - reference, 0))[:, None]
        ln_volume = density.merged(density.best + np.log(density.fine_mean(sums)) - common[density.bins])
        if not density.is_absolute:
            ln_volume -= np.logaddexp.reduce(ln_volume, axis=1, keepdims=True)
        uneven = effective_count(density.by_bin(sums)) < min(FEWEST_STATES, layout.groups / 3)
        if (is_rough := density.summed(uneven.astype(int)) > 0).any():
            ln_volume[:, is_rough | (not density.is_absolute)] = np.nan
            entries |= reason("ln_volume", "the base density varies too much within some bins; lower bin_width")
        description = "ln (g <1 / base density>), the bin's plain volume"
        entries |= estimate("results/ln_volume", *from_skewed_replicates(ln_volume), description, BIN)
    # Each walked bin gives the sample of the window that stood in it most.
    visits = state["trials"].sum(axis=1)
    order = density.cells[np.lexsort((-visits[density.cells], density.rank[density.cells]))]
    cells = order[np.unique(density.rank[order], return_index=True)[1]][density.is_shown]
    parent = density.parent[density.is_shown] - density.shown.start
    kept = state["kept_states"][cells]
    counts = np.minimum(np.ceil(state["trials"][cells] / KEEP_EVERY), kept.shape[2]).astype(int)
    states = kept.reshape(*kept.shape[:3], *shape)
    return entries | {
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
