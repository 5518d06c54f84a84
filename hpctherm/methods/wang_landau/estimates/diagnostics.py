"""How the walk went: its windows, its transition matrices and its snapshots."""

import numpy as np

from hpctherm.core.entries import Entries, Entry
from hpctherm.methods.wang_landau.books import Phase
from hpctherm.methods.wang_landau.estimates.density import Density
from hpctherm.methods.wang_landau.family import Transitions
from hpctherm.methods.wang_landau.history import Snapshots
from hpctherm.methods.wang_landau.state import Gathered

CLIMB = "the mean steps of a replica from the lowest bin to the highest"
DESCENT = "the mean steps from the highest bin to the lowest"


def window_entries(state: Gathered, steps_a_round: int) -> Entries:
    """`steps_a_round` is that of one window."""
    schedule, tracks = state.schedule, state.tracks
    centres = state.layout.bins.centres
    steps = np.full(state.layout.windows, state.clock.round * steps_a_round)
    with np.errstate(invalid="ignore"):
        swap_rates = tracks.swaps.sum(axis=(1, 2)) / tracks.swap_offers.sum(axis=(1, 2))
    columns = {
        "energy_min": (centres[schedule.bottom.astype(int)], "the lowest bin seen"),
        "energy_max": (centres[schedule.top.astype(int)], "the highest bin seen"),
        "phase": ([Phase(phase).label for phase in schedule.phase], "the window's phase"),
        "increment": (schedule.increment, "what a visit adds to ln g"),
        "flat_histograms": (schedule.flat_histograms.astype(int), "how many there have been"),
        "steps": (steps, "of its walkers, scouting included"),
        "swap_rate": (swap_rates, "the share of swaps with the next window that were taken"),
        "fewest_crossings": (tracks.crossings.min(axis=(1, 2)).astype(int), "of any of its walkers, in this phase"),
    }
    entries = {f"windows/{name}": Entry(*column, ("window",)) for name, column in columns.items()}
    climb_steps, descent_steps = tracks.passage_steps()
    entries["summary/climb_steps"] = Entry(climb_steps, CLIMB)
    entries["summary/descent_steps"] = Entry(descent_steps, DESCENT)
    return entries


def transition_entries(density: Density, transitions: Transitions) -> Entries:
    """Both matrices are banded, over the bins that were walked."""
    layout, bins = density.layout, density.bins
    tried, proposed, accepted = transitions
    outside = 1 - proposed.sum(axis=1) / tried
    jumps = np.arange(-layout.band, layout.band + 1)
    axes = ("bin", "jump")
    return {
        "transitions/bin": Entry(bins, "the number of each walked bin; a jump adds to it", ("bin",)),
        "transitions/energy": Entry(layout.bins.centres[bins], "its level or centre", ("bin",)),
        "transitions/jump": Entry(jumps, "the target bin less the present one", ("jump",)),
        "transitions/proposed": Entry(proposed / tried[:, None], "the chance of proposing each jump", axes),
        "transitions/outside": Entry(outside, "the chance of an invalid, outside or longer proposal", ("bin",)),
        "transitions/accepted": Entry(accepted, "the chance of each jump in a step; refusals count as jump 0", axes),
    }


def snapshot_entries(density: Density, snapshots: Snapshots) -> Entries:
    if not len(snapshots):
        return {}
    phases = ", ".join(f"{phase.value} {phase.label}" for phase in Phase)
    columns = {
        "steps": (snapshots.snapshot_steps, "steps so far"),
        "error": (
            snapshots.snapshot_error,
            "the RMS standard error of ln g; NaN until all windows are in their last phase",
        ),
        "phase": (snapshots.snapshot_phase, f"the earliest phase of any window: {phases}"),
        "increment": (snapshots.snapshot_increment, "the largest increment of any window"),
        "flat_histograms": (snapshots.snapshot_flat_histograms, "the fewest flat histograms of any window"),
        "climb_steps": (snapshots.snapshot_climb_steps, CLIMB),
        "descent_steps": (snapshots.snapshot_descent_steps, DESCENT),
    }
    entries = {f"snapshots/{name}": Entry(*column, ("snapshot",)) for name, column in columns.items()}
    ln_g = snapshots.snapshot_ln_g[:, density.parents]
    return entries | {"snapshots/ln_g": Entry(ln_g, "NaN for bins not yet seen", ("snapshot", "bin"))}
