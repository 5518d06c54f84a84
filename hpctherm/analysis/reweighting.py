"""Curves between the rungs, by multi-histogram reweighting (Ferrenberg and Swendsen; the unbinned form is MBAR)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hpctherm.analysis.jackknife import Estimate, from_replicates

NAMES = "ln_z", "energy", "heat_capacity", "magnetization_abs", "susceptibility", "binder"
BLOCKS = 16  # Of time, for the jackknife of one sample.
CLASSES = 512  # Of energy, for each rung: far finer than a rung's distribution.


def solve_ln_z(betas: np.ndarray, energies: np.ndarray, counts: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """Return ln Z on each rung, the first as guessed, from the pooled counts of rungs with equally many points."""
    ln_z = guess.copy()
    for _ in range(100):  # Newton's method; from the run's own ln Z it takes two or three steps.
        logs = -np.outer(betas, energies) - ln_z[:, None]
        shares = np.exp(logs - logs.max(axis=0))
        shares /= shares.sum(axis=0)
        expected = shares @ counts
        curvature = np.diag(expected) - (shares * counts) @ shares.T
        step = np.linalg.lstsq(curvature[1:, 1:], (expected - counts.sum() / len(betas))[1:])[0]
        ln_z[1:] += step / max(np.abs(step).max(), 1)
        if np.abs(step).max() < 1e-7:
            break
    return ln_z


def curves(
    betas: np.ndarray, energies: np.ndarray, sums: np.ndarray, guess: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """Return [quantity][target]. `sums` holds each energy's count and its sums of |M|, M^2 and M^4."""
    ln_z = solve_ln_z(betas, energies, sums[0], guess)
    mixture = np.logaddexp.reduce(-np.outer(betas, energies) - ln_z[:, None], axis=0) + np.log(
        sums[0].sum() / len(betas)
    )
    logs = np.where(sums[0] > 0, -np.outer(targets, energies) - mixture, -np.inf)
    weights = np.exp(logs - logs.max(axis=1, keepdims=True))
    total, size, square, fourth = sums @ weights.T
    energy = weights @ (sums[0] * energies) / total
    variance = (weights * (energies - energy[:, None]) ** 2) @ sums[0] / total
    spin = size / total, targets * (square / total - (size / total) ** 2), 1 - fourth * total / (3 * square**2)
    return np.array([np.log(total) + logs.max(axis=1), energy, targets**2 * variance, *spin])


def histogram(energies: np.ndarray, magnetizations: np.ndarray, blocks: int) -> tuple[np.ndarray, np.ndarray]:
    """Pool [rung][copy][point] series. Return the mean energy of each class, and sums as [block][moment][class]."""
    edges = np.unique(np.linspace(energies.min(axis=(1, 2)), energies.max(axis=(1, 2)), CLASSES))
    _, index = np.unique(np.searchsorted(edges[:: max(len(energies) // 4, 1)], energies.ravel()), return_inverse=True)
    count = index.max() + 1
    block = np.broadcast_to(np.arange(energies.shape[-1]) * blocks // energies.shape[-1], energies.shape).ravel()
    sums = [
        np.bincount(block * count + index, np.abs(magnetizations).ravel() ** power, blocks * count)
        for power in (0, 1, 2, 4)
    ]
    levels = np.bincount(index, energies.ravel()) / np.bincount(index)
    return levels, np.reshape(sums, (4, blocks, count)).swapaxes(0, 1)


def anchored(
    name: str, curves: np.ndarray, targets: np.ndarray, betas: np.ndarray, own: np.ndarray, reweighted: np.ndarray
) -> np.ndarray:
    """Many samples have series so short that a variance is biased. Remove the bias that the rungs show."""
    if name == "binder":
        return curves + np.interp(targets, betas, np.nan_to_num(own - reweighted))
    if name in ("heat_capacity", "susceptibility"):  # They fall exponentially in the cold, so a shift would not do.
        return curves * (np.interp(targets, betas, own) + 1e-300) / (np.interp(targets, betas, reweighted) + 1e-300)
    return curves


def reweight(result: Mapping[str, Any], targets: ArrayLike) -> dict[str, Estimate]:
    """Estimate at any betas, at scale 1, from a run's stored series. Betas outside the ladder give NaN."""
    rungs, wanted = result["scale"] == 1, np.array(targets, float)
    betas, reference = result["beta"][rungs], result["series/reference"][rungs]
    series = result["series/energy"][rungs]
    spins = result["series/magnetization"][rungs] if "series/magnetization" in result else np.ones_like(series)
    guesses = result.get("samples/ln_z", result["ln_z"][None])[:, rungs]
    samples, found = len(guesses), []
    names = NAMES if "series/magnetization" in result else NAMES[:3]
    anchors = betas if samples > 1 else []
    with np.errstate(divide="ignore", invalid="ignore"):
        for sample in range(samples):
            energies = series[:, sample] + reference[:, sample, None, None]
            blocks = min(BLOCKS, series.shape[-1]) if samples == 1 else 1
            levels, sums = histogram(energies, spins[:, sample].astype(float), blocks)
            parts = [sums.sum(axis=0), *(sums.sum(axis=0) - sums if samples == 1 else [])]
            found += [curves(betas, levels, part, guesses[sample], np.append(anchors, wanted)) for part in parts]
        at_rungs, between = np.split(np.array(found)[:, : len(names)], [len(anchors)], axis=-1)
        for row, name in enumerate(names if samples > 1 else ()):
            own = result[name][rungs]
            between[:, row] = anchored(name, between[:, row], wanted, betas, own, at_rungs[:, row].mean(axis=0))
        values = np.where((wanted >= betas[0] * (1 - 1e-12)) & (wanted <= betas[-1] * (1 + 1e-12)), between, np.nan)
    if samples == 1:
        value, error = from_replicates(values, in_time=True)
        error[0] = np.hypot(error[0], result["ln_z_error"][rungs][0])
    else:
        value, error = values.mean(axis=0), values.std(axis=0, ddof=1) / np.sqrt(samples)
    return {name: Estimate(value[row], error[row]) for row, name in enumerate(names)}
