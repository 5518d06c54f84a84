"""Every estimate of a tempering run at any beta within its ladder, gap by gap.

`mixture.py` reweights the stored series, `formulas.py` makes estimates of their means, and `anchoring.py` ties those
to the rungs.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hpctherm.analysis import order
from hpctherm.analysis.anchoring import Anchors, Bend, Curve, Gap, anchored, looseness, ratio_of
from hpctherm.analysis.formulas import Formula, formulas
from hpctherm.analysis.jackknife import Estimate, from_replicates
from hpctherm.analysis.mixture import GROUPS, Mixture, Source, by_sample, source_of
from hpctherm.analysis.unseen import Excitations, binder_error, ratio_error, root_error

FACTOR = "structure_factor"
DENSE = Source("series", 1)
FURTHER_RUNGS = 1  # On either side of a gap, in its mixture. More add little to the bend.
MIXED_RUNGS = 2 + 2 * FURTHER_RUNGS
TIME_BINS, FEW_TIME_BINS, MANY_SAMPLES = 32, 8, 16  # For the jackknife. Many samples need fewer.
ROUNDING = 1e-12  # A beta that lies so near a rung, as 1 / (1 / beta) may, counts as on it.
FEWEST_POINTS = 30  # The effective number, in all samples together, below which a temperature is NaN,
FEWEST_IN_A_SAMPLE = 6  # and the same for the harmonic mean over the samples, below which the bias is out of hand.
NUMBERS_AT_ONCE = 2**20  # It bounds the memory.
BETAS_AT_ONCE = 32


def rung_estimates(result: Mapping[str, Any]) -> dict[str, tuple[Estimate, Estimate]]:
    """Return each estimate as [rung], and as [sample][rung]. Each point of the structure factor is one."""
    found = {}
    for path in result:
        if path.startswith("results/") and f"{path}_error" in result:
            pair = path.removeprefix("results/"), path.removeprefix("results/") + "_error"
            found[pair[0]] = Estimate(*(result[name] for name in pair)), Estimate(*(by_sample(result, n) for n in pair))
    if f"{FACTOR}/value" in result:
        average = np.array([result[f"{FACTOR}/value{suffix}"] for suffix in ("", "_error")])
        each = average[:, None]
        if f"samples/{FACTOR}" in result:
            each = np.array([result[f"samples/{FACTOR}{suffix}"] for suffix in ("", "_error")])
        for point in range(average.shape[-1]):
            found[f"{FACTOR}_{point}"] = Estimate(*average[..., point]), Estimate(*each[..., point])
    return found


def excitations_of(result: Mapping[str, Any]) -> Excitations:
    if "series/excitations" in result:
        return Excitations(*result["series/excitations"])
    return Excitations(np.inf, 1, result["best/state"].shape[-1], 0.0)  # Format 1 does not say.


def one_sided_binder(gap: Gap, series: np.ndarray, second: np.ndarray, unseen: dict[str, np.ndarray]) -> Bend:
    """Return the bend from the hotter rung alone. It is NaN from where the `second` moment is too loose."""
    series[:, 1] = series[:, 0]
    bend = Bend.of(gap, series, 0, 0.0)
    moment = from_replicates(second[:-1, 2:])  # A few time bins would often seem correlated in some sample.
    unseen = {name: allowance[:, None] for name, allowance in unseen.items()}
    moment_error = np.hypot(moment.error, unseen["second_moment"])
    return bend._replace(errors=binder_error(series[0, 2:], bend.errors, moment.value, moment_error, unseen))


class Ladder:
    """The rungs of a run at scale 1, and how each of its estimates is reweighted."""

    def __init__(self, result: Mapping[str, Any]) -> None:
        self.result = result
        self.rungs = np.flatnonzero(result["scale"] == 1)
        self.betas = result["beta"][self.rungs]
        self.estimates = rung_estimates(result)
        self.excitations = excitations_of(result)
        _, self.samples, self.copies, _ = result["series/energy"].shape
        sites = result.get("samples/sites", result.get("model/sites", self.excitations.size))
        self.sites = np.broadcast_to(sites, self.samples)
        self.points = {group: result[f"{group}/energy"].shape[-1] for group in GROUPS if f"{group}/energy" in result}
        self.bins = self.choose_bins()

        in_field = "magnetization" in result  # Without a field it is zero, and is not estimated.
        rows = [path.partition("/")[2] for path in result if path.startswith(GROUPS)]
        table = formulas(rows, result.get("order/kind", "uniform"), in_field)
        self.formulas: dict[Source, dict[str, Formula]] = defaultdict(dict)
        self.formulas[DENSE]["ln_z"] = Formula(("ln_z",))
        for name in self.estimates:
            formula = table.get(name, Formula((name,)))
            source = source_of(result, formula.rows[0])
            if source and all(source_of(result, row) == source for row in formula.rows):
                self.formulas[source][name] = formula
        # Ratios of averages, with the curves that they are made of.
        self.ratios = {"overlap_binder": ("overlap4", "overlap2")}
        self.ratios["correlation_length"] = result.get("order/power", ""), "wave_power"

    def choose_bins(self) -> int:
        """Return a number of time bins into which most points of both series fit."""
        wanted = TIME_BINS if self.samples < MANY_SAMPLES else FEW_TIME_BINS
        lengths = np.array(list(self.points.values()))
        if lengths.min() < 2 * wanted:
            wanted = min(wanted, int(lengths.min()))
        return min(range(wanted, 2 * wanted), key=lambda bins: np.sum(lengths % bins / lengths))

    def without_series(self) -> list[str]:
        """Name the estimates that the rungs have, and that the file has no series for."""
        served = {name for each in self.formulas.values() for name in each}
        served |= {name for name, parts in self.ratios.items() if served.issuperset(parts)}
        lacking = {name: average for name, (average, _) in self.estimates.items() if name not in served}
        return [name for name, average in lacking.items() if np.isfinite(average.value).any()]

    @np.errstate(all="ignore")
    def at(self, betas: np.ndarray) -> dict[str, Estimate]:
        found = {name: np.full((2, len(betas)), np.nan) for name in self.estimates}
        nearest = np.abs(self.betas - betas[:, None]).argmin(axis=1)
        is_on_rung = np.abs(self.betas[nearest] - betas) <= ROUNDING * self.betas[nearest]
        for name, (average, _) in self.estimates.items():
            found[name][:, is_on_rung] = np.array(average)[:, self.rungs[nearest[is_on_rung]]]
        colder = np.searchsorted(self.betas, betas)
        is_inside = (colder > 0) & (colder < len(self.betas)) & ~is_on_rung
        for gap in np.unique(colder[is_inside]).tolist():
            members = np.flatnonzero(is_inside & (colder == gap))
            for some in np.array_split(members, -(-len(members) // BETAS_AT_ONCE)):
                for name, estimate in self.across(gap, betas[some]).items():
                    found[name][:, some] = np.where(np.isfinite(estimate).all(axis=0), estimate, np.nan)
        points = [found.pop(name) for name in list(found) if name.startswith(f"{FACTOR}_")]
        if points:
            found[FACTOR] = np.stack(points, axis=-1)
        return {name: Estimate(*each) for name, each in found.items()}

    def mixture(self, source: Source, colder: int, samples: slice) -> Mixture:
        first = max(colder - 1 - FURTHER_RUNGS, 0)
        rungs = self.rungs[first : colder + 1 + FURTHER_RUNGS]
        return Mixture(self.result, source, rungs, colder - first, samples, self.bins)

    def samples_at_once(self, source: Source, columns: int) -> int:
        points = MIXED_RUNGS * self.copies * self.points[source.group]
        return max(NUMBERS_AT_ONCE // (points * columns), 1)

    def gap(self, colder: int, betas: np.ndarray) -> Gap:
        """Progress is measured by the fall of the energy, since a cold gap may be frozen over most of its width."""
        ends = self.betas[colder - 1 : colder + 1]
        mixture = self.mixture(DENSE, colder, slice(self.samples_at_once(DENSE, BETAS_AT_ONCE)))
        energy = mixture.means(["energy"], np.append(ends, betas)).rows["energy"][0].mean(axis=1)
        course = energy if energy[0] > energy[1] else -np.append(ends, betas)
        return Gap(ends, betas, np.clip((course[2:] - course[0]) / (course[1] - course[0]), 0, 1))

    def across(self, colder: int, betas: np.ndarray) -> dict[str, Estimate]:
        """Estimate at betas in the gap that ends at this rung."""
        gap, ends = self.gap(colder, betas), self.rungs[colder - 1 : colder + 1]
        curves: dict[str, Curve] = {}
        for source, table in self.formulas.items():
            bends, concentration = self.bends(source, colder, gap)
            for name, bend in bends.items():
                average, each = self.estimates[name]
                held = ends[[0, 0]] if self.hangs_on_hotter(name, table[name], colder) else ends
                anchors = Anchors(each.value[:, held].T, each.error[:, held].T, average.error[held])
                curves[name] = anchored(gap, anchors, bend, table[name].beta_power, concentration)
        found = {name: Estimate(curve.value, curve.error) for name, curve in curves.items()}
        for name, parts in self.ratios.items():
            if name in self.estimates and set(parts) <= set(curves):
                top, bottom = (curves[part] for part in parts)
                value, error = self.ratio(name, top, bottom)
                from_rungs = self.estimates[name][0].error[ends] @ gap.weights() * bottom.magnification
                found[name] = Estimate(value, np.hypot(error, from_rungs))
        return found

    def hangs_on_hotter(self, name: str, formula: Formula, colder: int) -> bool:
        """Binder's ratio is NaN on a frozen rung. The curve that leads there is tied to the hotter rung alone."""
        return formula.denominator is not None and bool(np.isnan(self.estimates[name][0].value[self.rungs[colder]]))

    def allowances(self, betas: np.ndarray, count: int) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        """Return what events that a series lacks may add to each error: of most estimates, and of the order's."""
        weight = np.abs(self.result.get("order/weights", 1.0)).max()
        of_order = self.excitations._replace(flipped=weight * self.excitations.flipped).allowances(betas, count)
        of_order["order_abs"] = of_order["magnetization_abs"]
        of_order["order_susceptibility"] = of_order["susceptibility"]
        of_order["order2"] = of_order["second_moment"] / self.sites.min() ** 2.0
        return self.excitations.allowances(betas, count), of_order

    def bends(self, source: Source, colder: int, gap: Gap) -> tuple[dict[str, Bend], np.ndarray]:
        """Return the bend of each estimate of a source, NaN where too few points count, and the concentration."""
        table, betas = self.formulas[source], np.append(gap.ends, gap.betas)
        rows = list(dict.fromkeys(row for formula in table.values() for row in formula.rows if row != "ln_z"))
        points = (self.copies + 1 - source.copies) * self.points[source.group]  # Of one rung and sample.
        # Only hotter rungs see a rare excitation more often than these betas do.
        of_spins, of_order = self.allowances(gap.betas, points * min(colder, 1 + FURTHER_RUNGS))
        at_once = self.samples_at_once(source, len(rows) + len(betas))
        parts, effective, sags = defaultdict(list), [], []
        for samples in (slice(first, first + at_once) for first in range(0, self.samples, at_once)):
            means, counts = self.mixture(source, colder, samples).means(rows, betas)
            effective.append(counts[2:])
            sags.append(gap.log_concentration(means["ln_z"][0]))
            for name, formula in table.items():
                unseen = of_order if name.startswith("order") else of_spins
                series = formula.evaluate(betas[:, None], self.sites[samples], *map(means.__getitem__, formula.rows))
                if formula.denominator and self.hangs_on_hotter(name, formula, colder):
                    second = formula.denominator.of_means(*map(means.__getitem__, formula.denominator.rows))
                    parts[name].append(one_sided_binder(gap, series, second, unseen))
                else:
                    parts[name].append(Bend.of(gap, series, formula.beta_power, unseen.get(name, 0.0)))
        concentration = np.exp(np.hstack(sags).mean(axis=1))
        # The weights may look even only because no point has the states that matter between the rungs.
        assured = MIXED_RUNGS * points / concentration
        typical = np.minimum(1 / np.mean(1 / np.hstack(effective), axis=1), assured)
        is_thin = (typical < FEWEST_IN_A_SAMPLE) | (typical * self.samples < FEWEST_POINTS)
        bends = {name: Bend.joined(each) for name, each in parts.items()}
        for bend in bends.values():
            bend.values[is_thin] = np.nan
        return bends, concentration

    def ratio(self, name: str, top: Curve, bottom: Curve) -> Estimate:
        """Return a ratio of averages, with the error that it owes to the series."""
        if name == "overlap_binder":
            error = ratio_error(ratio_of(top, bottom, exponent=2).error / 2, looseness(bottom))
            return Estimate(order.overlap_binder(bottom.value, top.value), error)
        ratio, error = ratio_of(top, bottom)
        side = self.result["model/side"]
        error = root_error(ratio - 1, ratio_error(error, looseness(bottom))) / (2 * np.sin(np.pi / side))
        return Estimate(order.correlation_length(top.value, bottom.value, side), error)


def reweight(result: Mapping[str, Any], betas: ArrayLike) -> dict[str, Estimate]:
    """Estimate at any betas, at scale 1. They give NaN outside the ladder, and in a gap that cannot be bridged."""
    return Ladder(result).at(np.array(betas, float))
