"""From a Wang-Landau state to the estimates in the output."""

import numpy as np

from hpctherm.analysis.jackknife import from_replicates
from hpctherm.analysis.thermodynamics import DESCRIPTIONS, Spectrum, slope
from hpctherm.job import WangLandau
from hpctherm.kernels.walkers import KEEP_EVERY
from hpctherm.method import Check, Entries, Entry, State, estimate
from hpctherm.models.system import System
from hpctherm.replicas.best import best_entries
from hpctherm.replicas.family import FlatFamily
from hpctherm.wang_landau.density import Density
from hpctherm.wang_landau.diagnostics import snapshot_entries, transition_entries, window_entries
from hpctherm.wang_landau.history import History
from hpctherm.wang_landau.layout import Layout
from hpctherm.wang_landau.verdict import judge

BIN = ("bin",)


def summarise(
    family: FlatFamily, settings: WangLandau, layout: Layout, state: State, history: History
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
    bins, ln_g = density.layout.bins, density.merged(density.best)
    centres = density.centres[density.shown]
    if bins.discrete:
        energy, variance = np.broadcast_to(centres, ln_g.shape), np.broadcast_to(0.0, ln_g.shape)
    else:
        first, second = (density.fine_mean(density.state["sums"][..., power]) for power in range(2))
        shift = bins.centres[density.bins] - density.centres[density.parent]
        excess = density.mean(first + shift)
        energy, variance = centres + excess, density.mean(second + 2 * shift * first + shift**2) - excess**2
    return Spectrum(ln_g, energy, variance, bins.width * (not bins.discrete), density.cut_below, density.cut_above)


def density_entries(density: Density) -> Entries:
    grid, parents = density.layout.bins.unsplit(), density.parents
    mass = "ln of the bin's mass, " + ("absolute" if density.is_absolute else "with masses summing to 1")
    ln_g, energy = density.merged(density.best), grid.centres[parents]
    unsampled = np.where(density.summed(density.by_bin(density.state["visits"]).sum(axis=1)), 0, np.nan)
    matrix = from_replicates(density.merged(density.transition_matrix))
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
    if len(energy) > 1:
        beta = slope(ln_g - np.log(np.diff(grid.edges)[parents]), energy, grid.discrete)
        entries |= estimate("results/beta", *beta, "the microcanonical d ln g / dE, by central differences", BIN)
        entries |= estimate("results/temperature", 1 / beta.value, beta.error / beta.value**2, "1 / (d ln g / dE)", BIN)
    if grid.discrete and not density.cut_below:
        entries["summary/ground_state_energy"] = Entry(energy[0], "the lowest level found")
        if density.is_absolute:
            count = np.exp(ln_g[0, 0])
            entries |= estimate(
                "summary/ground_state_degeneracy", count, count * density.error[0], "g of that level", ()
            )
    return entries


def mean_entries(density: Density, spectrum: Spectrum) -> Entries:
    means = {"mean_energy": spectrum.energy}
    for row, name in enumerate(density.family.observables, 2):
        if name != "inverse_density":
            means[name] = density.mean(density.fine_mean(density.state["sums"][..., row]))
    entries: Entries = {}
    for name, values in means.items():
        entries |= estimate(
            f"results/{name}", *from_replicates(values), f"<{name.removeprefix('mean_')}> within the bin", BIN
        )
        if "kept_states" in density.state:
            name = name.removeprefix("mean_")
            average = np.sum(
                np.exp(spectrum.ln_g - np.logaddexp.reduce(spectrum.ln_g, axis=1, keepdims=True)) * values, axis=1
            )
            entries |= estimate(
                f"summary/mean_{name}", *from_replicates(average), f"<{name}> under the base density", ()
            )
            if density.is_absolute:
                integral = from_replicates(average * np.exp(density.log_total))
                entries |= estimate(
                    f"summary/integral_{name}", *integral, f"the integral of {name} times the base density", ()
                )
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
        entries |= estimate(
            "results/ln_volume", *from_replicates(ln_volume), "ln (g <1 / base density>), the bin's plain volume", BIN
        )
    # Each walked bin gives the sample of the window that stood in it most.
    visits = state["trials"].sum(axis=1)
    order = density.cells[np.lexsort((-visits[density.cells], density.rank[density.cells]))]
    cells = order[np.unique(density.rank[order], return_index=True)[1]]
    kept = state["kept_states"][cells]
    counts = np.minimum(np.ceil(state["trials"][cells] / KEEP_EVERY), kept.shape[2]).astype(int)
    states = kept.reshape(*kept.shape[:3], *shape)
    return entries | {
        "kept/states": Entry(
            states, "[walked bin][group][k]: recent states, drawn from the base density within the bin"
        ),
        "kept/count": Entry(counts, "how many of the k are filled", ("walked_bin", "group")),
        "kept/parent": Entry(density.parent, "the entry of /results that each walked bin is part of", ("walked_bin",)),
        "kept/ln_g": Entry(
            density.best, "ln g from all walkers, then with each group left out", ("replicate", "walked_bin")
        ),
    }
