"""From a tempering state to the estimates in the output."""

from typing import Any

import numpy as np

from hpctherm.method import Check, Entries, Entry
from hpctherm.replicas.best import best_entries
from hpctherm.replicas.thermal_spins import ThermalSpins
from hpctherm.tempering.averages import RUNG, within_samples
from hpctherm.tempering.rare_flips import widened_errors
from hpctherm.tempering.record import Record, Traffic
from hpctherm.tempering.spin_results import spin_entries
from hpctherm.tempering.tile import bridge_factors
from hpctherm.tempering.verdict import judge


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
        entries |= thermal_entries(record) | partition_function(record, traffic)
        if isinstance(record.family, ThermalSpins):
            entries |= spin_entries(record, record.family)
            entries |= widened_errors(entries, record, record.family)
        else:
            entries |= system_entries(record)
        checks, passing, needed = judge(record, traffic)
    axes = ("rung", "sample", "copy", "point")
    entries |= {
        "ladder/rungs_needed": Entry(needed, "how many betas this range needs for swap rates of 0.4"),
        "series/reference": Entry(record.reference, "add this to /series/energy", axes[:2]),
        "series/energy": Entry(record.series[..., 0], "E less the reference, at even steps over the run", axes),
    }
    if "magnetization" in record.names:
        entries["series/magnetization"] = Entry(record.series[..., 1], "M at the same moments", axes)
    if len(passing) > 1:
        entries["samples/equilibrated"] = Entry(passing, "whether the sample passes its checks", ("sample",))
        entries["samples/round_trips"] = Entry(traffic.round_trips, "round trips while measuring", ("sample",))
    return entries, checks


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


def thermal_entries(record: Record) -> Entries:
    beta = record.grid.beta[:, None]

    def heat_capacity(energy: Any, square: Any) -> Any:
        return beta**2 * np.maximum(square - energy**2, 0)

    entries = within_samples(record, "energy", "<E>", lambda energy: energy + record.reference, "energy")
    entries |= within_samples(record, "heat_capacity", "beta^2 (<E^2> - <E>^2)", heat_capacity, "energy", "energy2")
    return entries


def partition_function(record: Record, traffic: Traffic) -> Entries:
    """Chain the ratios Z(b) / Z(a) = <exp(-d E)>_a / <exp(d E)>_b, where d = (b - a) / 2."""
    grid, across = record.grid, len(record.grid.scales)
    hotter, colder = np.repeat(bridge_factors(grid.betas), across, axis=1)[..., None]
    direct = record.family.log_volume is not None and traffic.is_near_zero(record.family, record.settings.copies)
    bridged = bool(np.isfinite(record.state["hot_ln_z"]).all())
    start, start_error = record.state["hot_ln_z"] if bridged else (0.0, 0.0)

    def ln_z(to_hotter: np.ndarray, to_colder: np.ndarray) -> np.ndarray:
        steps = -np.log(to_hotter) - hotter * record.reference
        steps[:, across:] += (np.log(to_colder) + colder * record.reference)[:, :-across]
        steps[:, :across] = steps[:, :across] + record.family.log_volume if direct else start
        return steps.reshape(len(steps), len(grid.betas), -1).cumsum(axis=1).reshape(steps.shape)

    description = "ln Z" if direct or bridged else "ln Z - ln Z(hottest beta, same scale): differences only"
    entries = within_samples(record, "ln_z", description, ln_z, "to_hotter", "to_colder")
    if bridged:
        each = np.tile(start_error, (len(grid.betas), 1))
        # The scatter of samples already holds this error, unless they shared their random numbers.
        shared = each.mean(axis=1) * (record.family.samples == 1 or record.family.uses_bits)
        for name, extra in ("results/ln_z_error", shared), ("samples/ln_z_error", each.T):
            if name in entries:
                entries[name] = entries[name]._replace(values=np.hypot(entries[name].values, extra))
    label = "whether ln_z is absolute; if not, it is zero on the hottest rung"
    return entries | {"ladder/ln_z_absolute": Entry(direct or bridged, label)}


def system_entries(record: Record) -> Entries:
    entries: Entries = {}
    for name in record.family.observables:
        entries |= within_samples(record, name, f"<{name}>, of the system's observables", lambda mean: mean, name)
    return entries
