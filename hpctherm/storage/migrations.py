"""Bringing an older file up to the present format as it is read. Its results are left as they were written."""

import json
import re
from typing import Any

import numpy as np

from hpctherm.core.entries import Entries, Entry
from hpctherm.core.state import Arrays
from hpctherm.graphs.disorder import sample_keys
from hpctherm.graphs.ising import SAMPLE_KEYS, extent_datasets
from hpctherm.spins.ising.order import order_entries

# The columns and rows that format 1 did not name.
CARGO = "bond_energy", "field_energy", "label", "heading", "departure"
MOMENTS = "energy", "energy2", "to_hotter", "to_colder"
MAGNETIZATIONS = "magnetization", "magnetization_abs", "magnetization2", "magnetization4"
OVERLAPS = "overlap", "overlap2", "overlap4", "link_overlap", "wave"
COUNTERS = "beta_swaps", "scale_swaps", "energies", "outbound", "homebound", "round_trips"
SCHEDULE = (
    *("phase", "increment", "tallies", "next_check", "flat_histograms", "seen", "bottom", "top", "floor"),
    *("discovered_at", "counting_from", "lowest_offer", "highest_offer"),
)
TRACKS = (
    *("window_heading", "crossings", "climbs", "climb_steps", "descents", "descent_steps"),
    *("swaps", "swap_offers", "last_bin"),
)
GRID = "origin", "width", "count", "discrete", "parts"
REVIEWS = "review_steps", "review_error", "review_passed", "review_milestones"
SNAPSHOTS = (
    *("snapshot_steps", "snapshot_error", "snapshot_phase", "snapshot_increment", "snapshot_flat_histograms"),
    *("snapshot_climb_steps", "snapshot_descent_steps"),
)
ROSTER = "rounds", "stage_starts", "layouts", "standings", "company", "stage_lengths", "forecasts"
BY_SLOT = {
    *(*CARGO, *COUNTERS, *TRACKS, "configurations", "best", "best_energies", "streams", "slow_checks"),
    *("references", "bins", "series"),
}
BY_SLOT_OF_LADDERS = {"sums", "histogram", "controls"}  # Wang-Landau has these by cell.
SLACK = 1e-9  # Of a bin: how far below an edge format 1 still counted an energy in the bin above.


def named(names: tuple[str, ...], table: np.ndarray) -> Arrays:
    """Split a table along its last axis."""
    return dict(zip(names, np.moveaxis(table, -1, 0), strict=True))


def best_in_every_slot(state: Arrays) -> np.ndarray:
    """Format 1 kept only the best configuration of all the rungs, which is also the only one that is ever shown."""
    return np.broadcast_to(state["best"], state["configurations"].shape)


def ladder_from_format_1(state: Arrays) -> Arrays:
    count = state["bins"].shape[-1]
    is_system = "controls" in state
    own = [f"observable_{index}" for index in range(count - len(MOMENTS))] if is_system else MAGNETIZATIONS + OVERLAPS
    histogram = state.pop("overlaps")
    state |= named(COUNTERS, state.pop("counters"))
    rungs, samples = state["bins"].shape[:2]
    if state["hot_ln_z"].size == 1:  # It stood in for a bridge that had not yet been run.
        state["hot_ln_z"] = np.full((2, rungs // len(state["betas"]), samples), np.inf)
    # All samples kept in step, and stood open.
    roster = state["round"], state["stage_start"], state["layout"], 1, samples, 0, 0
    state |= {name: np.full(samples, value, np.int64) for name, value in zip(ROSTER, roster, strict=True)}
    state |= {"first_samples": np.array(samples), "put_by": np.maximum(state["round"] - state["measuring_from"], 0)}
    state["best"] = best_in_every_slot(state)
    return state | {"rows": np.array([*MOMENTS, *own]), "late_rows": np.zeros(count, bool), "histogram": histogram}


def search_from_format_1(state: Arrays) -> Arrays:
    lowest, quiet_episodes = state.pop("record")
    ladders, best = np.array(len(state["best"])), best_in_every_slot(state)
    return state | {"lowest": lowest, "quiet_episodes": quiet_episodes, "ladders": ladders, "best": best}


def normal_powers(sums: np.ndarray, trials: np.ndarray, unit: float) -> np.ndarray:
    """Return the sums of cubes and fourth powers that energies would have if spread normally within their bins."""
    mean = sums[..., 0] / np.maximum(trials, 1) / unit
    square = sums[..., 1] / np.maximum(trials, 1) / unit**2
    return np.stack([3 * mean * square - 2 * mean**3, 3 * square**2 - 2 * mean**4], axis=-1) * trials[..., None]


def window_rows(state: Arrays) -> list[str]:
    """Name the rows of the sums. Only a general system has controls, and only one with a base density a reference."""
    if "controls" not in state:
        return ["energy", "energy2", "magnetization_abs"]
    last = ["inverse_density"] if state["density_reference"].any() else []
    observed = state["sums"].shape[-1] - 2 - len(last)
    return ["energy", "energy2", *(f"observable_{index}" for index in range(observed)), *last]


def windows_from_format_1(state: Arrays) -> Arrays:
    state |= named(SCHEDULE, state.pop("schedule")[:, 0])
    state |= named(TRACKS, state.pop("tracks"))
    state |= named(GRID, state.pop("grid"))
    state |= named(REVIEWS, state.pop("reviews"))
    state |= named(SNAPSHOTS, state.pop("snapshots"))
    state |= named(("next_snapshot", "thinning"), state.pop("snapshot_clock"))
    trials = state["trials"]
    powers = normal_powers(state["sums"], trials, float(state["width"] / state["parts"]))
    rows = window_rows(state)
    return (
        state
        | {
            "window_heading": np.where(state["window_heading"] == 2, -1.0, state["window_heading"]),  # The top was 2.
            "slack": np.array(0.0 if state["discrete"] else SLACK * state["width"]),
            "groups": np.array(trials.shape[1]),
            "powers": powers[..., :0] if state["discrete"] else powers,
            "rows": np.array(rows),
            "late_rows": np.zeros(len(rows), bool),
            "early_trials": np.zeros_like(trials),
        }
    )


FROM_FORMAT_1 = {
    "tempering": ladder_from_format_1,
    "search": search_from_format_1,
    "wang_landau": windows_from_format_1,
}


def descriptors_of_format_1(entries: Entries, attributes: dict[str, Any]) -> Entries:
    """Return what newer outputs say of an Ising model's extent, samples and order parameter."""
    if not (spins := re.match(r"([\d,]+) spins, ", attributes.get("model", ""))):
        return {}
    model, size = json.loads(attributes["job"]).get("model", {}), int(spins[1].replace(",", ""))
    about = extent_datasets(size, model.get("shape", ()), size)
    is_lattice = model.get("kind") == "lattice"
    is_ferromagnet = is_lattice and model["couplings"] == "ferro"
    if is_lattice and not is_ferromagnet:
        keys = sample_keys(model.get("seed", attributes["seed"]), range(model["samples"]))
        about["sample_keys"] = keys, SAMPLE_KEYS, ("sample",)
    found = {f"model/{name}": Entry(*entry) for name, entry in about.items()}
    if "results/binder" not in entries:
        return found
    names = ("uniform", "binder", "order2") if is_ferromagnet else ("overlap", "overlap_binder", "overlap2")
    return found | order_entries(*names)


def from_format_1(entries: Entries, attributes: dict[str, Any]) -> tuple[Entries, dict[str, Any]]:
    if "progress" in attributes:  # A file of saved configurations has none.
        progress = json.loads(attributes["progress"])
        progress["measured"] = progress["done"] if progress["phase"] == "measuring" else 0
        attributes = attributes | {"progress": json.dumps(progress)}
    entries = entries | descriptors_of_format_1(entries, attributes)
    state = {name.removeprefix("state/"): entry.values for name, entry in entries.items() if name.startswith("state/")}
    if not state:
        return entries, attributes
    state |= dict(zip(CARGO, np.moveaxis(state.pop("cargo"), -1, 0), strict=False))
    state = FROM_FORMAT_1[attributes["method"]](state)
    results = {name: entry for name, entry in entries.items() if not name.startswith("state/")}
    by_slot = BY_SLOT if attributes["method"] == "wang_landau" else BY_SLOT | BY_SLOT_OF_LADDERS
    for name, values in state.items():
        results[f"state/slots/{name}" if name in by_slot else f"state/{name}"] = Entry(values, "for resuming")
    return results, attributes


def migrated(entries: Entries, attributes: dict[str, Any]) -> tuple[Entries, dict[str, Any]]:
    """`format_version` stays that of the file."""
    return from_format_1(entries, attributes) if attributes["format_version"] == 1 else (entries, attributes)
