"""How the walk went: its windows, its transition matrices and its snapshots."""

import numpy as np

from hpctherm.core.entries import Entries, Entry
from hpctherm.methods.wang_landau import books
from hpctherm.methods.wang_landau.density import Density
from hpctherm.methods.wang_landau.history import COLUMNS, History, passage_times
from hpctherm.spins.ising.flat.walk import WILLINGNESS


def window_entries(density: Density) -> Entries:
    layout, schedule, tracks = density.layout, density.schedule, density.state["tracks"]
    ends = layout.bins.centres[schedule[:, [books.BOTTOM, books.TOP]].astype(int)]
    totals, steps = tracks.sum(axis=(1, 2)), density.state["round"] * density.settings.walkers
    with np.errstate(invalid="ignore"):
        rates = totals[:, books.SWAPS] / totals[:, books.OFFERS]
    columns = {
        "energy_min": (ends[:, 0], "the lowest bin seen"),
        "energy_max": (ends[:, 1], "the highest bin seen"),
        "phase": ([books.PHASES[int(phase)] for phase in schedule[:, books.PHASE]], "the window's phase"),
        "increment": (schedule[:, books.INCREMENT], "what a visit adds to ln g"),
        "flat_histograms": (schedule[:, books.FLAT_COUNT].astype(int), "how many there have been"),
        "steps": (
            np.full(len(ends), steps * (density.settings.swap_every or density.family.swap_every)),
            "of its walkers, scouting included",
        ),
        "swap_rate": (rates, "the share of swaps with the next window that were taken"),
        "fewest_crossings": (
            tracks[:, 0, :, books.CROSSINGS].min(axis=1).astype(int),
            "of any of its walkers, in this phase",
        ),
    }
    entries = {f"windows/{name}": Entry(*column, ("window",)) for name, column in columns.items()}
    for name, taken in zip(("climb_steps", "descent_steps"), passage_times(tracks), strict=True):
        entries[f"summary/{name}"] = Entry(taken, COLUMNS[name])
    return entries


def transition_entries(density: Density) -> Entries:
    """Both matrices are banded, over the bins that were walked."""
    layout, state, bins = density.layout, density.state, density.bins
    jumps = np.arange(-layout.band, layout.band + 1)
    if "proposed" in state:
        proposed, accepted = density.by_bin(state["proposed"]), density.by_bin(state["accepted"])
        proposed, outside = proposed[:, :-1], proposed[:, -1]
        tried = proposed.sum(axis=1) + outside
        accepted = accepted / accepted.sum(axis=1, keepdims=True)
    else:  # Spins count every possible flip, so what the weights would accept is known without sampling it.
        proposed, tried = (
            density.by_bin(state["flows"].sum(axis=1)),
            density.by_bin(state["trials"]).sum(axis=1) * density.family.size,
        )
        ln_g = np.full(len(layout.bins) + 2 * layout.band, np.inf)
        ln_g[bins + layout.band] = density.best[0]
        gain = density.best[0][:, None] - ln_g[bins[:, None] + jumps + layout.band]
        proposed = np.where(np.isfinite(gain), proposed, 0)
        accepted = proposed / tried[:, None] * np.exp(np.minimum(gain, 0)) * WILLINGNESS
        accepted[:, layout.band] += 1 - accepted.sum(axis=1)
    axes = ("bin", "jump")
    return {
        "transitions/bin": Entry(bins, "the number of each walked bin; a jump adds to it", axes[:1]),
        "transitions/energy": Entry(layout.bins.centres[bins], "its level or centre", axes[:1]),
        "transitions/jump": Entry(jumps, "the target bin less the present one", ("jump",)),
        "transitions/proposed": Entry(proposed / tried[:, None], "the chance of proposing each jump", axes),
        "transitions/outside": Entry(
            1 - proposed.sum(axis=1) / tried, "the chance of an invalid, outside or longer proposal", axes[:1]
        ),
        "transitions/accepted": Entry(accepted, "the chance of each jump in a step; refusals count as jump 0", axes),
    }


def snapshot_entries(density: Density, history: History) -> Entries:
    if not len(history.rows):
        return {}
    entries = {
        f"snapshots/{name}": Entry(values, text, ("snapshot",))
        for (name, text), values in zip(COLUMNS.items(), history.rows.T, strict=True)
    }
    return entries | {
        "snapshots/ln_g": Entry(history.ln_g[:, density.parents], "NaN for bins not yet seen", ("snapshot", "bin"))
    }
