"""Whether a tempering run can be trusted."""

from typing import Any

import numpy as np

from hpctherm.analysis import equilibration
from hpctherm.core.entries import Check
from hpctherm.methods.tempering import ladder
from hpctherm.methods.tempering.record import Record, Traffic
from hpctherm.spins.ising.thermal.family import ThermalSpins

MIN_ROUNDS = 16
ENOUGH_SAMPLES = 16  # For tests on the average over samples.


def judge(record: Record, traffic: Traffic) -> tuple[list[Check], np.ndarray, int]:
    """Return the checks, which samples pass those that apply to one sample, and the rungs needed."""
    grid, samples = record.grid, record.family.samples
    needed = ladder.rungs_needed(ladder.thermal_lengths(grid.betas, traffic.beta_rates, traffic.energies).sum())
    advice = f"this range needs about {needed} rungs for swap rates of {ladder.AIMED_RATE}, and has {len(grid.betas)}"
    checks, passing = [swap_rates(record, traffic, advice)], np.ones(samples, bool)

    def by_sample(name: str, failing: Any, good: str, bad: str, remedy: str) -> None:
        passing[failing] = False
        numbers = np.flatnonzero(failing)
        named = ", ".join(map(str, numbers[:20])) + ", ..." * (len(numbers) > 20)
        where = f" in {len(numbers)} of {samples} samples ({named})" * (samples > 1)
        checks.append(Check(name, not failing.any(), f"{bad}{where}; {remedy}" if failing.any() else good))

    trips = traffic.round_trips
    good = f"{trips.sum():,} round trips" + f", at least {trips.min():,} in each sample" * (samples > 1)
    remedy = f"raise sweeps; {advice}"
    by_sample("round trips", trips == 0, good, "no replica made a round trip", remedy)
    if record.rounds < MIN_ROUNDS:
        checks.append(Check("drift", False, f"{record.rounds} rounds are too few to judge; raise sweeps"))
        return checks, np.zeros(samples, bool), needed

    stuck, what = record.family.stuck(record.state)
    good, bad = "replicas forget their past within the run", f"replicas keep their {what} for much of the run"
    by_sample("mixing", stuck, good, bad, "raise sweeps, or lower beta_min")

    beta = grid.beta[:, None]
    # A thousandth of kT changes no result, and rounding alone moves a frozen rung that far.
    negligible = 1e-3 / np.maximum(beta, 1e-300) + 1e-6 * np.abs(record.reference)
    energy = record.sums("energy") / record.counts("energy")
    watched = [(energy, negligible)]
    if record.family.overlap_levels and record.counts("overlap2").min():
        watched.append((record.sums("overlap2") / record.counts("overlap2"), np.full_like(negligible, 1e-4)))
    for name in (name for name in record.names if name.startswith("observable")):
        means = record.sums(name) / record.counts(name)
        watched.append((means, 1e-6 * np.abs(means[-1])))
    together = np.concatenate([means for means, _ in watched], axis=1), np.concatenate([each for _, each in watched])
    drifting = equilibration.drifting(*together).any(axis=0)
    good, remedy = "the last three logarithmic time bins agree", "raise warmup and sweeps"
    by_sample("drift", drifting, good, "the energy, overlap or an observable changes with time", remedy)

    compared = [(traffic.copy_energies, energy, negligible)]
    if record.family.has_field and "magnetization" in record.names:  # Copies may be stuck in different directions.
        series = record.series[..., 1].astype(float)
        blocks = np.array_split(series.mean(axis=2), min(series.shape[-1], 32), axis=-1)
        compared.append(
            (series.mean(axis=-1), np.array([each.mean(axis=-1) for each in blocks]), 1e-3 * record.family.size)
        )
    if independent_copies(record, traffic.copy_energies).shape[-1] > 1:
        apart = [equilibration.disagreeing(independent_copies(record, copies), *rest) for copies, *rest in compared]
        bad = "the copies disagree on the energy or magnetisation"
        by_sample("copies", np.any(apart, axis=(0, 1)), "the copies agree", bad, remedy + ", or lower beta_min")
    if samples >= ENOUGH_SAMPLES:
        moving = np.any([equilibration.drifting(*(part.mean(axis=-1) for part in each)) for each in watched], axis=0)
        good, bad = "the average over samples is steady", "the average over samples changes with time"
        checks.append(by_rung("average drift", record, moving, good, bad))
        family = record.family
        if isinstance(family, ThermalSpins) and family.is_gaussian and not family.has_field and family.overlap_levels:
            checks.append(link_identity(record, len(family.model.bonds)))
    return checks, passing, needed


def independent_copies(record: Record, copies: np.ndarray) -> np.ndarray:
    """Two copies that trade Houdayer clusters count as one."""
    if record.family.clusters != "houdayer":
        return copies
    paired = copies.shape[-1] // 2 * 2
    return (copies[..., 0:paired:2] + copies[..., 1:paired:2]) / 2


def by_rung(name: str, record: Record, failing: np.ndarray, good: str, bad: str) -> Check:
    betas = ", ".join(f"{beta:.4g}" for beta in record.grid.beta[failing][:10])
    return Check(
        name, not failing.any(), f"{bad} at beta = {betas}; raise warmup and sweeps" if failing.any() else good
    )


def swap_rates(record: Record, traffic: Traffic, advice: str) -> Check:
    rates, grid = np.nan_to_num(traffic.rates, nan=1.0), record.grid
    lower, upper, axis, _ = traffic.pairs[rates.argmin()]
    if rates.min() >= ladder.DEAD_RATE:
        return Check("swap rates", True, f"the worst pair swaps at a rate of {rates.min():.3f}")
    name, values = ("scale", grid.scale) if axis else ("beta", grid.beta)
    where = f"{name} = {values[lower]:.4g} and {values[upper]:.4g}"
    remedy = "put more scales between them" if axis else advice
    return Check("swap rates", False, f"dead pair: {where} swap at a rate of {rates.min():.2g}; {remedy}")


def link_identity(record: Record, bonds: int) -> Check:
    """In equilibrium, unit Gaussian couplings have [E] = -beta scale^2 bonds (1 - [link overlap])."""
    energy, link = (sums.sum(axis=0) / counts.sum() for sums, counts in record.binned("energy", "link_overlap"))
    grid = record.grid
    gap = energy + record.reference + (grid.beta * grid.scale**2 * bonds)[:, None] * (1 - link)
    # On a cold rung the right side rests on rare samples, whose absence is no sign of a fault.
    unseen = 10 * grid.beta * grid.scale**2 * np.sqrt(bonds) / gap.shape[1]
    good, bad = "the energy matches the link overlap", "the energy does not match the link overlap"
    return by_rung("link overlap", record, equilibration.off_zero(gap, unseen), good, bad)
