"""From a tempering state to the estimates in the output."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hpctherm.analysis import order
from hpctherm.analysis.jackknife import from_replicates, jackknife, replicates
from hpctherm.method import Check, Entry, estimate
from hpctherm.replicas.best import best_entries
from hpctherm.tempering.record import Record, Traffic
from hpctherm.tempering.tile import bridge_factors
from hpctherm.tempering.verdict import judge

RUNG = ("rung",)
Entries = dict[str, Entry]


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
        entries |= spin_entries(record) if "magnetization" in record.names else system_entries(record)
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


def within_samples(record: Record, name: str, description: str, formula: Callable[..., Any], *moments: str) -> Entries:
    """Form a quantity inside each sample, and only then average: pooled moments would add the samples' variance."""
    values = formula(*(replicates(*data) for data in record.binned(*moments)))
    each, samples = from_replicates(values, in_time=True), record.family.samples
    if samples == 1:
        return estimate(f"results/{name}", each.value[:, 0], each.error[:, 0], description, RUNG)
    variance = each.value.var(axis=1, ddof=1) / samples
    if record.family.uses_bits:  # Samples that share draws have a little noise in common.
        together = from_replicates(values.mean(axis=-1), in_time=True).error ** 2
        variance += np.fmax(together - np.mean(each.error**2, axis=1) / samples, 0)
    average = estimate(f"results/{name}", each.value.mean(axis=1), np.sqrt(variance), f"[{description}]", RUNG)
    return average | estimate(f"samples/{name}", each.value.T, each.error.T, description, ("sample", "rung"))


def across_samples(record: Record, name: str, description: str, formula: Callable[..., Any], *moments: str) -> Entries:
    """Form a ratio from moments that are averaged over samples."""
    data, alone = record.binned(*moments), record.family.samples == 1
    if not alone:
        found = jackknife(formula, *(((sums.sum(axis=0) / counts.sum()).T, 1) for sums, counts in data))
        return estimate(f"results/{name}", *found, description, RUNG)
    values = formula(*(replicates(*each) for each in data))[..., 0]
    kept = Entry(values, f"{description}: from all time bins, then with each left out", ("replicate", "rung"))
    return estimate(f"results/{name}", *from_replicates(values, in_time=True), description, RUNG) | {
        f"replicates/{name}": kept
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


def spin_entries(record: Record) -> Entries:
    family, beta = record.family, record.grid.beta[:, None]
    wanted: list[tuple[Any, ...]] = [
        ("magnetization_abs", "<|M|>, with M = sum s", lambda m: m, "magnetization_abs"),
        (
            "susceptibility",
            "beta (<M^2> - <|M|>^2)",
            lambda m, m2: beta * np.maximum(m2 - m**2, 0),
            *("magnetization_abs", "magnetization2"),
        ),
    ]
    binder = "binder", "1 - <M^4> / (3 <M^2>^2)", order.binder, "magnetization2", "magnetization4"
    entries = (across_samples if family.samples == 1 else within_samples)(record, *binder)
    if family.overlap_levels:
        wanted += [
            ("overlap2", "<q^2>, with q = sum s s' / N for two copies", lambda q2: q2, "overlap2"),
            ("overlap4", "<q^4>", lambda q4: q4, "overlap4"),
            ("link_overlap", "<s_i s_j s'_i s'_j>, over bonds", lambda link: link, "link_overlap"),
            ("spin_glass_susceptibility", "N <q^2>", lambda q2: family.size * q2, "overlap2"),
        ]
        description = "(3 - [<q^4>] / [<q^2>]^2) / 2"
        entries |= across_samples(record, "overlap_binder", description, order.overlap_binder, "overlap2", "overlap4")
        entries |= overlap_distribution(record)
    if len(family.planes) and (family.is_ferro or family.overlap_levels):
        uniform, norm = ("magnetization2", family.size**2) if family.is_ferro else ("overlap2", 1)
        side, source = family.planes.shape[1], "spins" if family.is_ferro else "overlap"

        def length(at_zero: np.ndarray, at_wave: np.ndarray) -> np.ndarray:
            return order.correlation_length(at_zero / norm, at_wave, side)

        description = f"sqrt(chi(0) / chi(k) - 1) / (2 sin(k / 2)) of the {source}, with k = 2 pi / {side}"
        entries |= across_samples(record, "correlation_length", description, length, uniform, "wave")
        wanted.append(
            ("wave_power", f"<|sum_x exp(ikx) ({source})_x|^2> / N^2, k = 2 pi / {side}", lambda w: w, "wave")
        )
    if family.has_field:  # Without one these are zero, however long the replicas take to turn over.
        wanted.append(("magnetization", "<M>", lambda m: m, "magnetization"))
        wanted += [("overlap", "<q>", lambda q: q, "overlap")] * bool(family.overlap_levels)
    for arguments in wanted:
        entries |= within_samples(record, *arguments)
    return entries


def overlap_distribution(record: Record) -> Entries:
    counts, levels = record.state["overlaps"].astype(float), record.family.overlap_levels  # [rung][sample][bin][q]
    classes = ((np.arange(levels) + 0.5) * (counts.shape[-1] / levels)).astype(int)
    members = np.bincount(classes)
    width = members * 2 / (levels - 1)
    entries = {
        "overlap/q": Entry(np.bincount(classes, np.linspace(-1, 1, levels)) / members, "the mean q of a class", ("q",)),
        "overlap/width": Entry(width, "the width of each class of q", ("q",)),
    }
    if not record.family.has_field:  # P(q) is then even, however long the replicas take to turn over.
        counts = (counts + counts[..., ::-1]) / 2
    if record.family.samples == 1:
        parts = np.moveaxis(counts[:, 0], 1, 0)
        parts[record.bins - 1] += parts[record.bins :].sum(axis=0)
        parts = parts[: record.bins]
    else:
        parts = np.moveaxis(counts[:, :, 0], 1, 0)
        each = (parts / parts.sum(axis=-1, keepdims=True) / width).astype(np.float32)
        entries["samples/overlap_distribution"] = Entry(each, "the density P(q)", ("sample", "rung", "q"))
    density = jackknife(lambda share: share / width, (parts, parts.sum(axis=-1, keepdims=True)))
    return entries | estimate("overlap/distribution", *density, "the density [P(q)]", ("rung", "q"))
