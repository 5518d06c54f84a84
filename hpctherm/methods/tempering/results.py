"""From a tempering state to the estimates in the output."""

import numpy as np

from hpctherm.analysis import order
from hpctherm.analysis.unseen import MISSED, Excitations
from hpctherm.core.best import best_entries
from hpctherm.core.entries import Check, Entries, Entry
from hpctherm.methods.tempering.averages import RUNG, averaged, identity, measure
from hpctherm.methods.tempering.partition import partition_function
from hpctherm.methods.tempering.rare_states import RareStates
from hpctherm.methods.tempering.record import Record, Traffic
from hpctherm.methods.tempering.verdict import judge
from hpctherm.spins.ising.thermal.estimates import SpinResults, spin_excitations
from hpctherm.spins.ising.thermal.family import ThermalSpins


def summarise(record: Record, traffic: Traffic, warmup: int) -> tuple[Entries, list[Check]]:
    grid, state = record.grid, record.state
    entries = {
        "results/beta": Entry(grid.beta, "inverse temperature", RUNG),
        "results/scale": Entry(grid.scale, "the factor of the couplings: E = scale E_J + E_h", RUNG),
        "ladder/warmup": Entry(warmup, "sweeps spent on tuning and settling"),
    } | ladder_entries(record, traffic)
    lowest = state["best_energies"].min(axis=0)
    if np.isfinite(lowest).all():
        entries |= best_entries(record.family, state["best"][np.arange(len(lowest)), lowest.argmin(axis=1)])
    if not record.rounds:
        return entries, []
    with np.errstate(all="ignore"):
        spins = record.family if isinstance(record.family, ThermalSpins) else None
        excitations = spin_excitations(record, spins) if spins else system_excitations(record)
        unseen = excitations.allowances(grid.beta[:, None], record.count("energy"))
        partition, ln_z = partition_function(record, traffic, unseen["ln_z"])
        rare = RareStates(record, ln_z)
        entries |= thermal_entries(record, rare, unseen) | partition
        entries |= SpinResults(record, spins, rare, excitations).all() if spins else system_entries(record, rare)
        checks, passing, needed = judge(record, traffic)
    axes = ("rung", "sample", "copy", "point")
    entries |= {
        "ladder/rungs_needed": Entry(needed, "how many betas this range needs for swap rates of 0.4"),
        "series/excitations": Entry(
            np.array(excitations), f"for the errors of curves: {', '.join(Excitations._fields)}"
        ),
        "series/reference": Entry(record.reference, "add this to /series/energy", axes[:2]),
        "series/energy": Entry(
            narrowed(record.series[..., 0]), "E less the reference, at even steps over the run", axes
        ),
    }
    if "magnetization" in record.names:
        entries["series/magnetization"] = Entry(narrowed(record.series[..., 1]), "M at the same moments", axes)
    if len(passing) > 1:
        entries["samples/equilibrated"] = Entry(passing, "whether the sample passes its checks", ("sample",))
        entries["samples/round_trips"] = Entry(traffic.round_trips, "round trips while measuring", ("sample",))
    return entries, checks


def narrowed(series: np.ndarray) -> np.ndarray:
    """Halve the room that a series takes, where that loses nothing, as with whole numbers."""
    single = series.astype(np.float32)
    return single if np.array_equal(single, series) else series


def ladder_entries(record: Record, traffic: Traffic) -> Entries:
    betas, rates = record.state["epoch_betas"], record.state["epoch_rates"][:, :-1]
    spread = np.array([np.nanmax(row) - np.nanmin(row) for row in rates])
    flow = "the share of replicas that last touched the hot end, not the cold"
    return {
        "ladder/swap_rate": Entry(traffic.rates, "the mean of min(1, exp D) over the latest stage", ("pair",)),
        "ladder/pairs": Entry(traffic.pairs[:, :2], "the two rungs of each pair; beta pairs first", ("pair", "end")),
        "ladder/round_trips": Entry(traffic.round_trips.sum(), "trips from the hot end to the cold end and back"),
        "ladder/flow": Entry(traffic.flow, flow, RUNG),
        "ladder/epoch_beta": Entry(betas, "the betas of each epoch, padded with NaN", ("epoch", "position")),
        "ladder/epoch_swap_rate": Entry(rates, "each gap's rate on its worst row, padded with NaN", ("epoch", "gap")),
        "ladder/epoch_spread": Entry(spread, "the largest rate of an epoch less the smallest", ("epoch",)),
    }


def thermal_entries(record: Record, rare: RareStates, unseen: dict[str, np.ndarray]) -> Entries:
    beta = record.grid.beta[:, None]
    energy = measure(record, lambda excess: excess + record.reference, "energy", rare=rare)
    capacity = measure(record, lambda *means: beta**2 * order.variance(*means), "energy", "energy2", rare=rare)
    return averaged(record, "energy", "<E>", energy.widened(unseen["energy"])) | averaged(
        record, "heat_capacity", "beta^2 (<E^2> - <E>^2)", capacity.widened(unseen["heat_capacity"])
    )


def system_excitations(record: Record) -> Excitations:
    """A system's moves are not known, so an event may cost as much as the energies that were seen differ."""
    energies = record.series[..., 0] + record.reference[..., None, None]
    rounding = 1e-14 * np.abs(record.reference[-1]).max()
    spread = np.ptp(energies)
    return Excitations(spread if spread > 1e3 * rounding else np.inf, 0, record.family.size, rounding)


def system_entries(record: Record, rare: RareStates) -> Entries:
    entries: Entries = {}
    count = record.count("energy")
    for name in (name for name in record.family.observables if name.startswith("observable")):
        found = measure(record, identity, name, rare=rare)
        # An observable that stood still on a rung may yet jump by as much as it differs between the rungs.
        jump = np.ptp(found.value) + found.error.max() * np.sqrt(count) or np.abs(found.value).max() or 1.0
        found = found.widened(MISSED * np.where(is_lumpy(record, name), jump, np.abs(found.value)) / count)
        entries |= averaged(record, name, f"<{name}>, of the system's observables", found)
    return entries


def is_lumpy(record: Record, name: str) -> np.ndarray:
    """Return the rungs on which two time bins have the very same mean, as no smooth observable's would."""
    means = np.sort(record.sums(name) / record.counts(name), axis=0)
    return np.any(np.diff(means, axis=0) <= 1e-12 * np.abs(means[1:]), axis=0)
