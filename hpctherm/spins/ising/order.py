"""The order parameter F = sum_x w_x s_x: the one in which a model would order, or the one that the job names."""

from typing import NamedTuple

import numpy as np

from hpctherm.core.entries import Entries, Entry
from hpctherm.errors import InputError
from hpctherm.graphs.ensemble import Traits
from hpctherm.graphs.ising import Ising
from hpctherm.job.measure import OwnOrder

MOST_PARITIES = 10  # Axes and sites of a cell. All patterns of their signs are tried.
LEAST_GAIN = 0.25  # A pattern must win this share of what satisfying every mean coupling would,
RIVAL = 0.9  # and the next best must fall below this share of it. Else the model is frustrated.
LOOPS = 8  # On a lattice of z neighbours, disorder counts 1 + LOOPS / z times as much as in mean-field theory.


class Order(NamedTuple):
    """The weight of a site at x is its amplitude times exp(2 pi i k.x)."""

    kind: str
    amplitudes: np.ndarray | None = None  # By the model's sites; None stands for ones.
    wave_vector: tuple[float, ...] | None = None

    @property
    def has_own_weights(self) -> bool:
        return self.amplitudes is not None or self.wave_vector is not None

    @property
    def largest_weight(self) -> float:
        return 1.0 if self.amplitudes is None else float(np.abs(self.amplitudes).max())


UNIFORM, OVERLAP = Order("uniform"), Order("overlap")


def order_entries(kind: str, binder: str, power: str) -> Entries:
    return {
        "order/kind": Entry(kind, "the order parameter"),
        "order/binder": Entry(binder, "the name of its Binder ratio in /results"),
        "order/power": Entry(
            power, "the name of its mean square over N^2, from which the correlation length is formed"
        ),
    }


def chosen_order(model: Ising, traits: Traits, wanted: str | OwnOrder) -> Order:
    if isinstance(wanted, OwnOrder):
        return own_order(model, wanted)
    if wanted == "staggered":
        return staggered_order(model, traits)
    return natural_order(model, traits) if wanted == "auto" else Order(wanted)


def own_order(model: Ising, wanted: OwnOrder) -> Order:
    if wanted.wave_vector is not None:
        require_wave_vector(model, wanted.wave_vector, "measure.order.wave_vector")
    if wanted.weights is None:
        return Order("wave vector", wave_vector=wanted.wave_vector)
    weights, in_cell = np.array(wanted.weights), sites_in_cell(model)
    if model.shape and len(weights) == in_cell:
        weights = np.resize(weights, model.size)
    if len(weights) != model.size:
        alternative = f", or for each of the {in_cell} in a cell" if in_cell > 1 else ""
        raise InputError(
            f"measure.order.weights has {len(weights):,} numbers; give one for each of the {model.size:,} sites"
            + alternative
        )
    return Order("weights", weights, wanted.wave_vector)


def require_wave_vector(model: Ising, vector: tuple[float, ...], key: str) -> None:
    if not model.shape:
        raise InputError(f"{key} needs a lattice, and this model's sites have no positions")
    if len(vector) != len(model.shape):
        raise InputError(f"{key}: {list(vector)} has {len(vector)} numbers, and the lattice {len(model.shape)} axes")


def sites_in_cell(model: Ising) -> int:
    return 1 if model.basis is None else len(model.basis)


def staggered_order(model: Ising, traits: Traits) -> Order:
    if (natural := natural_order(model, traits)).kind == "staggered":
        return natural
    signs = two_colouring(model.bonds, model.size) if traits.shares_bonds else None
    if signs is None and model.shape and sites_in_cell(model) == 1:
        signs = 1.0 - 2.0 * (np.indices(model.shape).sum(axis=0).ravel() % 2)
    if signs is None:
        raise InputError('measure.order = "staggered" needs two sublattices; give weights or a wave_vector instead')
    return Order("staggered", signs)


def natural_order(model: Ising, traits: Traits) -> Order:
    """Take the pattern that suits the mean couplings, unless frustration or disorder leaves only a glass."""
    means = traits.means
    signs: np.ndarray | None = None
    if np.all(means >= 0):
        gain = means.mean() if means.size else 0.0
    elif not traits.shares_bonds or (signs := best_pattern(model, means)) is None:
        return OVERLAP
    else:
        gain = np.mean(means * signs[model.bonds[:, 0]] * signs[model.bonds[:, 1]])
    if len(model.bonds):
        neighbours = 2 * len(model.bonds) / model.size
        # Dilution frustrates nothing, so only the scatter of the couplings that are present counts.
        variance = np.mean(traits.presence * traits.squares - means**2)
        if gain < LEAST_GAIN * np.abs(means).mean() or (neighbours * gain) ** 2 < (neighbours + LOOPS) * variance:
            return OVERLAP
    return UNIFORM if signs is None or np.all(signs == 1) else Order("staggered", signs)


def best_pattern(model: Ising, means: np.ndarray) -> np.ndarray | None:
    """Return the signs with the lowest energy among a few plain patterns, or None if no one of them stands out."""
    if model.shape and (codes := parity_codes(model)) is not None:
        patterns = np.arange(1 << int(codes.max()).bit_length())
        summed = np.bincount(codes[model.bonds[:, 0]] ^ codes[model.bonds[:, 1]], means, len(patterns))
        gains = signs_of(patterns[:, None], patterns) @ summed
        if np.count_nonzero(gains > RIVAL * gains.max()) == 1:
            return signs_of(gains.argmax(), codes)
    if np.all(means <= 0):
        return two_colouring(model.bonds[means < 0], model.size)
    return None if model.shape else np.ones(model.size)


def parity_codes(model: Ising) -> np.ndarray | None:
    """Give each site a bit for each axis along which its cell is odd, and one for its place in the cell."""
    sides, in_cell = [side for side in model.shape if side > 1], sites_in_cell(model)
    if len(sides) + in_cell - 1 > MOST_PARITIES:
        return None
    codes = (1 << np.arange(in_cell, dtype=np.int16)) >> 1
    for axis, side in enumerate(reversed(sides)):
        codes = np.add.outer(np.arange(side, dtype=np.int64) % 2 << (in_cell - 1 + axis), codes).astype(np.int16)
    return codes.ravel()


def signs_of(pattern: np.ndarray | np.integer, codes: np.ndarray) -> np.ndarray:
    return 1.0 - 2.0 * (np.bitwise_count(pattern & codes) % 2)


def two_colouring(bonds: np.ndarray, sites: int) -> np.ndarray | None:
    """Return signs that differ across every bond, if there are any.

    Each site is doubled, and each bond joins a site's first copy to its neighbour's second. The two copies of a site
    are then connected only if it lies on a loop of odd length.
    """
    from scipy import sparse

    first, second = bonds.astype(np.int64).T
    ends = np.append(first, second), np.append(second, first) + sites
    doubled = sparse.coo_array((np.ones(len(ends[0]), bool), ends), shape=(2 * sites, 2 * sites))
    labels = sparse.csgraph.connected_components(doubled, directed=False)[1].reshape(2, sites)
    return None if np.any(labels[0] == labels[1]) else np.where(labels[0] < labels[1], 1.0, -1.0)
