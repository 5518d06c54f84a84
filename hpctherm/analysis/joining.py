"""One ln g from many measured differences, by weighted least squares."""

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse import csgraph

WEAKEST = 1e-8  # Relative to the strongest link; a wider range would be lost to rounding.


class Links(NamedTuple):
    """Estimates of ln g[upper] - ln g[lower], as [link][all data, then each group left out]."""

    lower: np.ndarray
    upper: np.ndarray
    differences: np.ndarray
    weights: np.ndarray

    def select(self, chosen: np.ndarray) -> "Links":
        return Links(*(part[chosen] for part in self))


def shares(counts: np.ndarray) -> np.ndarray:
    """Return each group's share of [...][group] counts."""
    return counts / np.maximum(counts.sum(axis=-1, keepdims=True), 1e-300)


def with_replicates(value: np.ndarray, influence: np.ndarray) -> np.ndarray:
    """Form jackknife replicates to first order, which stays finite when one group holds all of a count."""
    groups = influence.shape[-1]
    return np.column_stack([value, value[:, None] - influence * (groups / (groups - 1))])


def join(count: int, links: Links, spare: Links | None = None) -> np.ndarray:
    """Return ln g as [replicate][bin], zero in the first bin. `spare` links serve only to join separate pieces."""
    links = links.select(links.weights >= WEAKEST * links.weights.max(initial=0))
    links = links._replace(weights=links.weights / links.weights.max(initial=1e-300))
    if spare is not None:
        _, piece = csgraph.connected_components(
            sparse.coo_array((links.weights, links[:2]), (count, count)), directed=False
        )
        spare = spare.select(piece[spare.lower] != piece[spare.upper])
        spare = spare._replace(weights=np.full(len(spare.lower), WEAKEST))
        links = Links(*(np.concatenate(parts) for parts in zip(links, spare, strict=True)))
    lower, upper, differences, weights = links
    ln_g = np.zeros((count, differences.shape[1]))
    if count == 1:
        return ln_g.T
    bands = np.zeros(((upper - lower).max() + 1, count))
    np.add.at(bands, (upper - lower, lower), -weights)
    bands[0] = np.bincount(lower, weights, count) + np.bincount(upper, weights, count)
    bands[0, 0] += 1  # Pins the first bin.
    rows = np.arange(len(lower))
    incidence = sparse.csr_array(
        (np.append(weights, -weights), (np.append(upper, lower), np.append(rows, rows))), (count, len(rows))
    )
    factor = linalg.cholesky_banded(bands, lower=True), True
    for _ in range(2):  # The second pass removes the rounding of the first.
        ln_g += linalg.cho_solve_banded(factor, incidence @ (differences - (ln_g[upper] - ln_g[lower])))
    return (ln_g - ln_g[0]).T
