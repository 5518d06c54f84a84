"""Means at any beta from the series of a few rungs, by multi-histogram reweighting (Ferrenberg and Swendsen, 1989).

The points are taken as draws from the mixture of the rungs' ensembles. The mixture's constants are the run's own ln Z,
which rests on every measurement, so nothing is left to solve. A row of k copies is a function of k independent
replicas, whose energies add up and whose ln Z is k times that of one.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from hpctherm.analysis.formulas import DERIVED_ROWS, IMAGINARY, REAL
from hpctherm.analysis.order import relative_weights

GROUPS = "series", "sparse_series"  # Of the output. The rows of each were measured at the moments of its energy.


class Source(NamedTuple):
    """Rows of one source share their weights."""

    group: str
    copies: int  # That go into each value.


def source_of(result: Mapping[str, Any], row: str) -> Source | None:
    """Say where the series of a row is, or those of the rows from which it follows. A file may have none."""
    for group in GROUPS:
        if f"{group}/{row}" in result:
            return Source(group, result["series/energy"].shape[2] + 1 - result[f"{group}/{row}"].shape[2])
    if row == IMAGINARY:  # A real order keeps none.
        return source_of(result, REAL)
    return source_of(result, DERIVED_ROWS[row][0][0]) if row in DERIVED_ROWS else None


def by_sample(result: Mapping[str, Any], name: str) -> np.ndarray:
    """Return an estimate as [sample][rung]."""
    return result.get(f"samples/{name}", result[name][None])


class Means(NamedTuple):
    """Reweighted means. Their variants come from all time bins, then with each left out, and last with ln Z moved."""

    rows: dict[str, np.ndarray]  # [variant][beta][sample]
    effective: np.ndarray  # [beta][sample]: how many equal weights would be as good as those of the points.


class Mixture:
    """The pooled points of some rungs and samples, as [sample][time bin][point]."""

    def __init__(
        self, result: Mapping[str, Any], source: Source, rungs: np.ndarray, colder: int, samples: slice, bins: int
    ) -> None:
        """The gap of interest ends at `rungs[colder]`."""
        self.result, self.source, self.rungs, self.samples, self.bins = result, source, rungs, samples, bins
        reference = result["series/reference"][rungs, samples]
        self.origin = reference[colder]  # Counting from a cold energy keeps beta E small.
        single = result[f"{source.group}/energy"][rungs, samples] + (reference - self.origin)[..., None, None]
        firsts = single.shape[2] + 1 - source.copies
        self.energy = self.in_time_bins(sum(single[:, :, copy : copy + firsts] for copy in range(source.copies)))
        self.known = {"energy": self.energy}

        betas = result["beta"][rungs]
        ln_z, ln_z_error = (by_sample(result, name)[samples, rungs].T for name in ("ln_z", "ln_z_error"))
        constants = source.copies * (ln_z + betas[:, None] * self.origin)
        shares, peak = relative_weights(-betas[:, None, None, None] * self.energy - constants[..., None, None], axis=0)
        total = shares.sum(axis=0)
        self.log_density = np.log(total) + peak
        # In a short run the error of ln Z matters too. It is tried by moving the step across the gap by its error.
        step_error = source.copies * np.sqrt(np.abs(ln_z_error[colder] ** 2 - ln_z_error[colder - 1] ** 2))
        moved = shares[:colder].sum(axis=0) + shares[colder:].sum(axis=0) * np.exp(-step_error)[:, None, None]
        self.moved_factor = total / moved

    def in_time_bins(self, series: Any) -> np.ndarray:
        """Pool [rung][sample][copy][point]. The few earliest points may not fit in."""
        split = series[..., series.shape[-1] % self.bins :].reshape(*series.shape[:-1], self.bins, -1)
        return split.transpose(1, 3, 0, 2, 4).astype(float, order="C").reshape(series.shape[1], self.bins, -1)

    def values(self, row: str) -> np.ndarray:
        if row not in self.known:
            if (path := f"{self.source.group}/{row}") in self.result:
                self.known[row] = self.in_time_bins(self.result[path][self.rungs, self.samples])
            elif row == IMAGINARY:
                self.known[row] = np.zeros_like(self.energy)
            else:
                sources, function = DERIVED_ROWS[row]
                self.known[row] = function(*map(self.values, sources))
        return self.known[row]

    def means(self, rows: list[str], betas: np.ndarray) -> Means:
        """The energy is counted from `origin`. A further row, "ln_z", is right only up to a constant."""
        logs = -betas[:, None] * self.energy[:, :, None] - self.log_density[:, :, None]
        weights, peak = relative_weights(logs, axis=(1, 3))  # [sample][time bin][beta][point]
        columns = np.stack([np.ones_like(self.energy), *map(self.values, rows)], axis=2).swapaxes(2, 3)
        in_bins = (weights @ columns).transpose(3, 1, 2, 0)  # [column][time bin][beta][sample]
        moved = ((weights * self.moved_factor[:, :, None]) @ columns).sum(axis=1).transpose(2, 1, 0)
        sums = np.empty((len(in_bins), self.bins + 2, *in_bins.shape[2:]))
        sums[:, 0] = in_bins.sum(axis=1)
        sums[:, 1:-1] = sums[:, :1] - in_bins
        sums[:, -1] = moved
        means = dict(zip(rows, sums[1:] / sums[0], strict=True))
        means["ln_z"] = np.log(sums[0]) + peak.T - betas[:, None] * self.origin
        return Means(means, sums[0, 0] ** 2 / np.einsum("stbp,stbp->bs", weights, weights))
