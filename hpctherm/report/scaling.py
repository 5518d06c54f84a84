"""The transition and the exponents of a study, or why its data cannot give them."""

import dataclasses
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from hpctherm.analysis import scaling as fits
from hpctherm.analysis.scaling_curves import FEWEST_RUNGS, SizeCurves
from hpctherm.analysis.scaling_limit import FEWEST_SIZES, Correction
from hpctherm.errors import InputError
from hpctherm.report import study
from hpctherm.report.pinning import is_pinned
from hpctherm.report.runs import binder_of, is_disordered, is_on_lattice, power_of, samples_in, side_of
from hpctherm.report.size_curves import size_curves
from hpctherm.report.study import Crossing, Size
from hpctherm.storage.result import Result

WANTED = "t_c", "nu", "eta"
FEWEST_SAMPLES = 8  # Of a random model. Fewer say too little of how samples scatter.
FEWEST_REPLICATES = 8  # Likewise of time bins.
POOR_FIT = 4  # Chi-squared for each degree of freedom, above which a fit is remarked on.
PINNED = (
    "the field pins the order parameter, so its Binder ratio and correlation length show no transition; "
    "only random fields, with many samples, have a ratio that does"
)
NO_STUDY = "it takes tempering runs of spins, of several sizes of one model"


@dataclasses.dataclass
class Scaling(Mapping[str, Any]):
    """Each field is an attribute, and also a key. What the data cannot determine is NaN, and is in `reasons`."""

    t_c: float = math.nan
    t_c_error: float = math.nan
    nu: float = math.nan
    nu_error: float = math.nan
    eta: float = math.nan
    eta_error: float = math.nan
    sides: list[int] = dataclasses.field(default_factory=list)
    ratios: dict[str, float] = dataclasses.field(default_factory=dict)  # Those fitted, each at T_c for large sizes.
    error_parts: dict[str, dict[str, float]] = dataclasses.field(default_factory=dict)
    crossings: list[Crossing] = dataclasses.field(default_factory=list)  # Of all pairs of sizes.
    not_crossing: list[Crossing] = dataclasses.field(default_factory=list)
    passed: bool = False  # Whether all the runs have finished, and passed their checks.
    remarks: list[str] = dataclasses.field(default_factory=list)
    reasons: dict[str, str] = dataclasses.field(default_factory=dict)

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def __len__(self) -> int:
        return len(vars(self))

    def record(self, name: str, value: float, derivative: float, fitted: fits.Fitted) -> None:
        """Keep a function of what was fitted."""
        setattr(self, name, value)
        setattr(self, f"{name}_error", abs(derivative) * fitted.error)
        parts = "noise", "drift", "smoothing"
        self.error_parts[name] = {part: abs(derivative) * getattr(fitted, part) for part in parts}
        if fitted.misfit > POOR_FIT:
            self.remarks.append(
                f"the fit of {name} is poor, with a chi-squared of {fitted.misfit:.1f} for each degree of freedom; "
                "its error is widened to match, but larger sizes would be safer"
            )


class UndeterminedError(Exception):
    """The data cannot locate a transition."""


def undetermined(why: str) -> Scaling:
    return Scaling(reasons=dict.fromkeys(WANTED, why))


def scaling(results: Iterable[Result], omega: float | None = None) -> Scaling:
    """Fit T_c, nu and eta to the sizes of one study. `omega` is the exponent of the leading correction, if known."""
    results = [results] if isinstance(results, Result) else list(results)
    if not all(isinstance(result, Result) for result in results):
        raise InputError("scaling takes results, as hpctherm.run and hpctherm.load return them")
    if omega is not None and not 0 < omega < math.inf:
        raise InputError(f"omega must be a positive number, not {omega}")
    series = study.size_series(results) or study.as_one_series(results)
    if len(series) > 1:
        examples = " and ".join(str(sizes[0].result.path) for sizes in series[:2])
        raise InputError(f"these runs hold {len(series)} studies, such as those of {examples}; give one at a time")
    return scaling_of(series[0], omega) if series else undetermined(NO_STUDY)


def scaling_of(sizes: list[Size], omega: float | None = None) -> Scaling:
    meetings = study.all_meetings(sizes)
    found = Scaling(
        sides=[side_of(size.result) for size in sizes],
        crossings=[each for each in meetings if np.isfinite(each.temperature)],
        not_crossing=[each for each in meetings if np.isnan(each.temperature)],
        passed=all(size.result.passed for size in sizes),
        remarks=[remark for size in sizes for remark in size.remarks],
    )
    correction = correction_for(sizes[0].result)
    try:
        fit(found, sizes, correction._replace(omegas=(omega,)) if omega else correction)
    except UndeterminedError as why:
        found.reasons = dict.fromkeys(WANTED, str(why))
    return found


def correction_for(result: Result) -> Correction:
    if not is_on_lattice(result):
        return fits.BY_SITES
    if is_pinned(result):
        return fits.IN_RANDOM_FIELDS
    return fits.ON_LATTICES if np.all(result.job["model"].get("periodic", True)) else fits.WITH_SURFACES


def fit(found: Scaling, sizes: list[Size], correction: Correction) -> None:
    """Fill in what can be fitted."""
    ratios = telling_ratios(sizes, found.crossings)
    useful = [each for each in found.crossings if each.quantity in ratios]
    start = 1 / min(useful, key=lambda each: (-each.sides[1], each.error)).temperature
    power = power_of(sizes[0].result)
    has_power = all(f"replicates/{power}" in each or f"samples/{power}" in each for each, _ in sizes)
    curves = usable_curves(sizes, ratios, power if has_power else None, start, found.remarks)

    beta, levels = fits.transition(curves, start, correction)
    low, high = fits.shared_range(curves)
    if not low <= beta.value <= high:
        side = "colder" if beta.value > high else "hotter"
        raise UndeterminedError(f"the crossings drift to {side} temperatures than all sizes have; widen the ladder")
    found.record("t_c", 1 / beta.value, beta.value**-2, beta)
    found.ratios = dict(zip(ratios, levels.tolist(), strict=True))

    inverse_nu, growth = fits.exponents(curves, beta.value, levels[0], correction)
    if inverse_nu and inverse_nu.value > inverse_nu.error:
        found.record("nu", 1 / inverse_nu.value, inverse_nu.value**-2, inverse_nu)
    else:
        found.reasons["nu"] = "the slopes do not grow with the size beyond their errors; add sizes, sweeps or samples"
    if growth:
        found.record("eta", 2 - growth.value, 1, growth)
    else:
        too_old = f"it needs {power} and its replicates, which the version that wrote these runs did not keep"
        found.reasons["eta"] = "the curves are too noisy; add sweeps or samples" if has_power else too_old


def telling_ratios(sizes: list[Size], crossings: list[Crossing]) -> list[str]:
    """Return the ratios that show a transition. The first, at which the exponents are taken, is xi / L if it does."""
    if not (ratios := study.ratios_of(sizes)):
        result = sizes[0].result
        if is_pinned(result):
            raise UndeterminedError(PINNED)
        name = binder_of(result)
        why = result.get(f"reasons/{name}", "an overlap needs two copies; raise tempering.copies")
        raise UndeterminedError(f"these runs have no ratio that could cross, not even {name}: {why}")
    crossed = Counter(each.quantity for each in crossings)
    if not (clear := [name for name in reversed(ratios) if crossed[name] and study.shows_transition(sizes, name)]):
        raise UndeterminedError(
            "no two sizes cross beyond their errors: there is no transition in this range, "
            "or the runs need more sweeps or samples"
        )
    # A glass's Binder ratios part slowly below T_c. They still help, if most pairs cross.
    return clear + [name for name in ratios if name not in clear and 2 * crossed[name] > math.comb(len(sizes), 2)]


def usable_curves(
    sizes: list[Size], ratios: list[str], power: str | None, start: float, remarks: list[str]
) -> list[SizeCurves]:
    """Return the curves of the sizes that the fit can use, and add a remark on each of the others."""
    curves, unused = [], []
    for result, _ in sizes:
        why = obstacle_in_run(result, ratios)
        if not why and not (why := obstacle_in_curves(size := size_curves(result, ratios, power, start), start)):
            curves.append(size)
        else:
            unused.append(f"{result.path} is not in the fit: {why}")
    remarks += unused
    if len(curves) < FEWEST_SIZES:
        why = f"it takes {FEWEST_SIZES} sizes to see how the crossing drifts with size, and the fit has {len(curves)}"
        raise UndeterminedError("; ".join([why, *unused[:1]]))
    return curves


def obstacle_in_run(result: Result, ratios: list[str]) -> str:
    if is_disordered(result) and samples_in(result) < FEWEST_SAMPLES:
        return f"an average over disorder needs {FEWEST_SAMPLES} samples or more, and it has {samples_in(result)}"
    for name in ratios:
        if name not in result:
            return f"it has no {name}"
        if samples_in(result) == 1 and len(result.get(f"replicates/{name}", ())) <= FEWEST_REPLICATES:
            return "it is too short to have errors"
    return ""


def obstacle_in_curves(size: SizeCurves, start: float) -> str:
    if len(size.betas) < FEWEST_RUNGS:
        return f"it has estimates on fewer than {FEWEST_RUNGS} rungs"
    return "" if size.betas[0] <= start <= size.betas[-1] else "its estimates do not reach the crossing"
