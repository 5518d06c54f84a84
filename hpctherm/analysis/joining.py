"""One ln g from many measured differences, by weighted least squares."""

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse, special
from scipy.sparse import csgraph

WEAKEST = 1e-8  # Relative to the strongest link; a wider range would be lost to rounding.
NEWTON_STEPS = 3  # From least squares, which is a few errors off at worst.
FEW_MOVES = 5  # A smaller count says too little about its own scatter.
WILDEST_STEP = 4  # The most that one pair may ask a Newton step to change its difference of ln g by.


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


def pieces(count: int, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """Return the number of the connected piece that each bin is in."""
    graph = sparse.coo_array((np.ones(len(lower)), (lower, upper)), (count, count))
    return csgraph.connected_components(graph, directed=False)[1]


def join(count: int, links: Links, spare: Links | None = None) -> np.ndarray:
    """Return ln g as [replicate][bin], zero in the first bin. `spare` links serve only to join separate pieces."""
    links = links.select(links.weights >= WEAKEST * links.weights.max(initial=0))
    links = links._replace(weights=links.weights / links.weights.max(initial=1e-300))
    if spare is not None:
        piece = pieces(count, links.lower, links.upper)
        spare = spare.select(piece[spare.lower] != piece[spare.upper])
        spare = spare._replace(weights=np.full(len(spare.lower), WEAKEST))
        links = Links(*(np.concatenate(parts) for parts in zip(links, spare, strict=True)))
    lower, upper, differences, weights = links
    ln_g = np.zeros((count, differences.shape[1]))
    if count == 1:
        return ln_g.T
    # The normal equations have the Laplacian of the links for their matrix, and it is banded.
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


class Traffic(NamedTuple):
    """Moves between pairs of bins, as [pair][group]. On average ln(up / down) = ln g[upper] - ln g[lower] + offset."""

    lower: np.ndarray
    upper: np.ndarray
    up: np.ndarray
    down: np.ndarray
    offsets: np.ndarray
    exposures: np.ndarray  # Each group's share of the trials in the lower bin, less that in the upper.


def balance(count: int, traffic: Traffic, spare: Links) -> np.ndarray:
    """Return the ln g that makes the counts likeliest, as [replicate][bin].

    Least squares of their logarithms is only the start. Where counts are small it is biased in each pair, and a sum
    over many pairs reduces the noise but not the bias.
    """
    up, down = traffic.up.sum(axis=1), traffic.down.sum(axis=1)
    both_ways = (up > 0) & (down > 0)
    piece = pieces(count, traffic.lower[both_ways], traffic.upper[both_ways])
    usable = piece[traffic.lower] == piece[traffic.upper]  # Moves in one direction alone cannot join two pieces.
    lower, upper = traffic.lower[usable], traffic.upper[usable]
    up, down = up[usable], down[usable]
    offsets = traffic.offsets[usable]
    plain = spare._replace(differences=spare.differences[:, :1])

    def fit(differences: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return join(count, Links(lower, upper, differences[:, None], weights), plain)[0]

    ln_g = fit(np.log((up + 0.5) / (down + 0.5)) - offsets, (up + 0.5) * (down + 0.5) / (up + down + 1))
    for _ in range(NEWTON_STEPS):
        rise = ln_g[upper] - ln_g[lower]
        upward, downward = special.expit(rise + offsets), special.expit(-rise - offsets)
        excess = up * downward - down * upward
        weights = np.maximum((up + down) * upward * downward, 1e-300)
        damped = np.maximum(weights, np.abs(excess) / WILDEST_STEP)
        ln_g = fit(rise + excess / damped, damped)
    # The replicates come from each group's influence on each pair, to first order.
    influence = traffic.up[usable] * (downward / weights)[:, None] - traffic.down[usable] * (upward / weights)[:, None]
    influence -= traffic.exposures[usable]
    # A count that has stayed near zero by chance shows no scatter, so it is given that of the moves that it lacks.
    lacking = np.flatnonzero(np.where(excess < 0, up, down) < FEW_MOVES)
    scatter = np.sqrt(np.abs(excess) / influence.shape[1]) * np.where(excess < 0, downward, upward) / weights
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (len(lacking), influence.shape[1]))
    influence[lacking] += scatter[lacking, None] * signs
    influence -= influence.mean(axis=1, keepdims=True)
    links = Links(lower, upper, with_replicates(np.zeros(len(lower)), influence), weights)
    return ln_g + join(count, links, spare._replace(differences=spare.differences - plain.differences))
