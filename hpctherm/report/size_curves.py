"""The curves of one size, as the scaling fit takes them: the rungs, and reweighted points where those lie far apart."""

import numpy as np

from hpctherm.analysis.crossings import interpolate
from hpctherm.analysis.scaling import SMOOTHINGS
from hpctherm.analysis.scaling_curves import SizeCurves
from hpctherm.analysis.scaling_noise import deviations, with_deviations
from hpctherm.report.runs import reweighted, side_of, widened_curve_of
from hpctherm.report.study import unit_of
from hpctherm.storage.result import Result

WIDEST_GAP = 0.3  # Between rungs, in the unit of a smoothing's window. A polynomial does not bridge more.
MOST_PARTS = 4  # Into which reweighting cuts a gap.


def size_curves(result: Result, ratios: list[str], power: str | None, near: float) -> SizeCurves:
    """Return the curves at scale 1, where all are known. `near` is a beta near the transition."""
    names = [*ratios, power] if power else ratios
    curves = np.stack([widened_curve_of(result, name) for name in names], axis=1)  # [replicate][name][rung]

    def assembled(betas: np.ndarray, curves: np.ndarray) -> SizeCurves:
        scaled = np.swapaxes(curves / [[unit_of(result, name)] for name in names], 0, 1)
        if power:
            with np.errstate(invalid="ignore", divide="ignore"):
                scaled[-1] = np.log(result["model/sites"] * scaled[-1])
        known = np.isfinite(scaled).all(axis=(0, 1))
        scaled = scaled[..., known]
        return SizeCurves(side_of(result), betas[known], scaled[: len(ratios)], scaled[-1] if power else None)

    rungs = (result.scale == 1) & np.isfinite(curves).all(axis=(0, 1))
    betas, curves = result.beta[rungs], curves[..., rungs]
    size = assembled(betas, curves)
    if len(size.betas) < 2 or "series/energy" not in result or not len(targets := fillers(size, near)):
        return size
    return assembled(*with_reweighted(result, names, betas, curves, targets))


def fillers(size: SizeCurves, near: float) -> np.ndarray:
    """Return the betas that would fill the wide gaps near the transition."""
    steepness, reach = size.steepness(near), 2 * max(each.window for each in SMOOTHINGS)
    targets: list[float] = []
    for low, high in zip(size.betas, size.betas[1:], strict=False):
        if abs(np.clip(near, low, high) - near) * steepness < reach:
            parts = int(np.clip(np.ceil((high - low) * steepness / WIDEST_GAP), 1, MOST_PARTS))
            targets.extend(np.linspace(low, high, parts + 1)[1:-1])
    return np.array(targets)


def with_reweighted(
    result: Result, names: list[str], betas: np.ndarray, curves: np.ndarray, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Add points between the rungs. Each moves with its rungs, and has the rest of its error to itself."""
    found = reweighted(result, targets)
    if not all(name in found for name in names):
        return betas, curves
    values, errors = np.swapaxes([found[name] for name in names], 0, 1)
    known = np.isfinite(errors).all(axis=0)
    targets, values, errors = targets[known], values[:, known], errors[:, known]
    shared = deviations(interpolate(betas, curves, targets)[0])
    rest = np.sqrt(np.maximum(errors**2 - np.sum(shared**2, axis=0), 0))
    own = np.eye(len(targets))[:, None] * rest / np.sqrt(2)  # With both signs, so that the sources sum to zero.
    between = np.concatenate([shared, own, -own])
    on_rungs = np.pad(deviations(curves), [(0, 2 * len(own)), (0, 0), (0, 0)])
    joined = with_deviations(np.hstack([curves[0], values]), np.concatenate([on_rungs, between], axis=-1))
    betas = np.append(betas, targets)
    return np.sort(betas), joined[..., np.argsort(betas)]
