"""The exact value of all that is measured of an Ising model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from validation.spectrum import ROUNDING, Canonical, Exact


def length(uniform, wave, side):
    """The wave's power is known to the rounding of the uniform one, and the square root magnifies that near zero."""
    ratio = uniform / np.maximum(wave, 2 * ROUNDING * uniform)
    excess = np.maximum(ratio - 1, 0)
    slack = np.sqrt(excess + ROUNDING * ratio**2) - np.sqrt(excess)
    wavenumber = 2 * np.sin(np.pi / side)
    return Exact(np.sqrt(excess) / wavenumber, slack / ROUNDING / wavenumber)


def central_moment(values, chances, order):
    """Return <|v - <v>|^order> at each rung. Measured from the likeliest entry, tiny fluctuations do not cancel."""
    shifted = values - values[chances.argmax(axis=1), None]
    squares = np.abs(shifted - np.sum(chances * shifted, axis=1, keepdims=True)) ** 2
    return np.sum(chances * squares ** (order // 2), axis=1)


def contracted(correlation, weights):
    """Return sum_ij w_i C_ij conj(w_j) at each rung."""
    return (correlation @ weights.conj() @ weights).real


class Order(NamedTuple):
    kind: str  # As in /order/kind.
    weights: np.ndarray | None = None  # For each site of the model. None if the order is uniform, or the overlap.


UNIFORM = Order("uniform")


@dataclass
class Spins:
    """An Ising model with all its samples, and what a job measures of it."""

    samples: list
    shape: tuple = ()  # Empty unless it is a lattice.
    positions: np.ndarray | None = None  # [site][axis], in units of the lattice vectors.
    order: Order = UNIFORM
    wave_vectors: np.ndarray | None = None  # [point][axis], of the structure factor.
    observables: Callable | None = None  # From states as [site][entry] to values as [observable][entry].

    has_volume = True
    is_bounded = True
    is_discrete = True
    takes_scales = True

    def __post_init__(self):
        self.size = len(self.samples[0].occupied)
        self.has_field = any(sample.fields.any() for sample in self.samples)

    @property
    def power(self):
        """The name of the order's mean square."""
        if self.order.kind != "overlap":
            return "order2"
        return "replicon" if self.has_field else "overlap2"

    def spectrum(self, edges=()):
        return self.samples[0].spectrum

    def energy_of(self, state, sample):
        return Exact(self.samples[sample].energy_of(state), self.samples[sample].magnitude)

    def thermal(self, betas, scales, copies):
        """Return the answers for each sample, and those that are formed from averages over the samples.

        With no copies, all that needs the correlations is left out.
        """
        each = [self.within(sample, Canonical(sample.spectrum, betas, scales), copies) for sample in self.samples]

        def average(name):
            return np.mean([answers[name].value for answers in each], axis=0)

        pooled = {}
        if copies > 1:
            ratio = (3 - average("overlap4") / average("overlap2") ** 2) / 2
            pooled["overlap_binder"] = Exact(np.nan if self.has_field else ratio)
        if "wave_power" in each[0]:
            pooled["correlation_length"] = length(average(self.power), average("wave_power"), max(self.shape))
        return each, pooled

    def within(self, sample, canonical, copies):
        answers = canonical.answers() | self.magnetic(sample, canonical)
        if self.observables:
            for number, values in enumerate(np.atleast_2d(np.array(self.observables(sample.states), float))):
                answers[f"observable_{number}"] = Exact(canonical.weights @ values, np.abs(values).max())
        if not copies or (copies == 1 and not self.shape):
            return answers
        means, connected = sample.correlations(canonical)
        whole = connected + means[:, :, None] * means[:, None, :]
        # The square of a connected correlation takes four copies to measure.
        squared = connected**2 if copies >= 4 or not self.has_field else np.full_like(connected, np.nan)
        if self.shape and self.order.kind != "overlap":
            answers["wave_power"] = self.wave_power(sample, connected)
        elif self.shape and copies > 1:
            answers["wave_power"] = self.wave_power(sample, squared)
        if self.wave_vectors is not None:
            waves = np.exp(2j * np.pi * self.wave_vectors @ self.positions[sample.sites].T)
            factors = np.transpose([contracted(whole, wave) for wave in waves]) / sample.size
            answers["structure_factor"] = Exact(factors, sample.size)
        if copies > 1:
            answers |= self.of_two_copies(sample, canonical, whole, squared)
        return answers

    def magnetic(self, sample, canonical):
        """Return the moments of the magnetisation, and of the order parameter F."""
        total, size = sample.magnetization, sample.size
        answers = {"magnetization": Exact(canonical.weights @ total, size)}
        answers["magnetization_abs"], answers["susceptibility"], answers["binder"] = self.moments(total, canonical)
        if self.order.weights is not None:
            total = sample.weighted_sum(self.order.weights[sample.sites])
            moments = self.moments(total, canonical)
            answers["order_abs"], answers["order_susceptibility"], answers["order_binder"] = moments
        largest = np.abs(total).max()
        answers["order2"] = Exact(central_moment(total, canonical.weights, 2) / size**2, (largest / size) ** 2)
        answers["disconnected_susceptibility"] = Exact(np.abs(canonical.weights @ total) ** 2, largest**2)
        return answers

    def moments(self, total, canonical):
        """Return the mean size, the susceptibility and Binder's ratio. Without a field, the mean of `total` is zero."""
        chances, largest = canonical.weights, np.abs(total).max()
        variance = central_moment(total, chances, 2)
        fluctuation = variance if self.has_field else central_moment(np.abs(total), chances, 2)
        return (
            Exact(chances @ np.abs(total), largest),
            Exact(canonical.betas * fluctuation, canonical.betas * largest**2),
            Exact(1 - central_moment(total, chances, 4) / variance / (3 * variance)),
        )

    def wave_power(self, sample, correlation):
        side = max(self.shape)
        weights = np.ones(sample.size) if self.order.weights is None else self.order.weights[sample.sites]
        places = self.positions[sample.sites].T[np.equal(self.shape, side)]
        waves = np.exp(2j * np.pi / side * np.concatenate([places, -places]))
        powers = [contracted(correlation, weights * wave) for wave in waves]
        return Exact(np.mean(powers, axis=0) / sample.size**2, np.abs(weights).max() ** 2)

    def of_two_copies(self, sample, canonical, whole, squared):
        first, second = sample.bonds.T
        # Two copies of a sample without bonds differ on none, so their link overlap is 1.
        links = 1 - np.sum(1 - whole[:, first, second] ** 2, axis=1) / max(len(first), 1)
        chances = sample.overlaps(canonical)[:, ::-1]
        overlap = np.linspace(-1, 1, sample.size + 1)
        # With vacancies, q counts at the nearest value that the full model has. Halfway between two, either is right.
        distance = np.abs((overlap[:, None] + 1) * self.size / 2 - np.arange(self.size + 1))
        is_halfway = np.isclose(distance, 0.5)
        doubtful = chances @ is_halfway / 2
        return {
            "spin_glass_susceptibility": Exact(squared.sum(axis=(1, 2)) / sample.size, sample.size),
            "replicon": Exact(squared.mean(axis=(1, 2))),
            "link_overlap": Exact(links),
            "overlap": Exact(chances @ overlap),
            "overlap2": Exact(chances @ overlap**2),
            "overlap4": Exact(chances @ overlap**4),
            "overlap_chances": Exact(chances @ ((distance < 0.5) & ~is_halfway) + doubtful, 1 + doubtful / ROUNDING),
        }
