"""A model's states as a weighted list, and the canonical averages over it."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

# What float64 may lose, relative to the terms that a value is made of, in sums over a whole run.
ROUNDING = 256 * np.finfo(float).eps


class Exact(NamedTuple):
    value: np.ndarray  # NaN where no number is right.
    magnitude: np.ndarray = 1.0  # Of the terms that make up the value. It sets the value's rounding.


@dataclass
class Spectrum:
    """Each entry is a state, a class of states, or a node of a quadrature. Energies are long doubles."""

    scaled: np.ndarray  # The term of the energy that tempering's scales multiply.
    fixed: np.ndarray
    mass: np.ndarray
    magnitude: float  # Of the terms of an energy.
    means: dict = field(default_factory=dict)  # Of the observables, within each entry.
    volume: np.ndarray | None = None  # The mass without the base density.

    @property
    def energy(self):
        return self.scaled + self.fixed


class Canonical:
    """The Boltzmann distribution at each (beta, scale). Arrays are [rung] or [rung][entry]."""

    def __init__(self, spectrum, betas, scales):
        self.betas = betas
        self.scales = scales
        distinct, row = np.unique(scales, return_inverse=True)
        energies = distinct[:, None] * spectrum.scaled + spectrum.fixed
        lowest = energies.min(axis=1)
        # Only differences from the ground state are rounded to float64, so no beta is too cold.
        excess = (energies - lowest[:, None]).astype(float)[row]
        ground = lowest.astype(float)[row]
        weights = spectrum.mass * np.exp(-betas[:, None] * excess)
        total = weights.sum(axis=1)
        self.weights = weights / total[:, None]
        mean_excess = np.sum(self.weights * excess, axis=1)
        self.ln_z = np.log(total) - betas * ground
        self.energy = ground + mean_excess
        self.heat_capacity = betas**2 * np.sum(self.weights * (excess - mean_excess[:, None]) ** 2, axis=1)
        self.magnitude = spectrum.magnitude * np.maximum(scales, 1) + mean_excess

    def answers(self):
        exponent = self.betas * self.magnitude
        fluctuation = exponent * (2 * np.sqrt(self.heat_capacity) + ROUNDING * exponent)
        return {
            "ln_z": Exact(self.ln_z, 1 + exponent + np.abs(self.ln_z)),
            "energy": Exact(self.energy, self.magnitude),
            "heat_capacity": Exact(self.heat_capacity, 1 + fluctuation),
        }
