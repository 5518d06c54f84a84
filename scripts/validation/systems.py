"""Exact answers for general systems: discrete ones by listing states, continuous ones by quadrature over energy."""

import math

import numpy as np
from scipy import special

from validation.spectrum import Canonical, Exact, Spectrum

NODES = 32  # In each panel. With panels that double in width, exp(-beta E) is integrated to rounding at any beta.
OCTAVES = 70  # Of energy above the ground state that the panels cover.
UNBOUNDED = 2.0**24  # In a system's units of energy: far above what any drawn temperature reaches.


class System:
    """What the answers of all general systems have in common."""

    has_volume = True  # Whether the system gives `log_volume`.
    is_bounded = True  # Whether its energy is.
    takes_scales = False

    def thermal(self, betas, scales, copies):
        spectrum = self.spectrum()
        canonical = Canonical(spectrum, betas, scales)
        answers = canonical.answers()
        for name, values in spectrum.means.items():
            answers[name] = Exact(canonical.weights @ values, canonical.weights @ np.abs(values))
        return [answers], {}

    def energy_of(self, state, sample):
        return Exact(self.energy(state), self.spectrum().magnitude + abs(self.energy(state)))

    def log_ratio(self, state):
        """A change of measure whose mean is known wherever that of `probe` is."""
        return math.log1p(self.probe(state))


class Listed(System):
    """A discrete system. `probe` is a function of the state, not negative, and its observable if it has one."""

    is_discrete = True

    def __init__(self, states, energy, probe, is_observed):
        self.energy = energy
        self.probe = probe
        self.size = len(states[0])
        energies = np.array([energy(state) for state in states], np.longdouble)
        means = {"probe": np.array([probe(state) for state in states], float)}
        if is_observed:
            means["observable_0"] = means["probe"]
        self.listed = Spectrum(energies, 0 * energies, np.ones(len(states)), float(np.abs(energies).max()), means)

    def spectrum(self, edges=()):
        return self.listed


class Continuous(System):
    """The energy is offset + unit * height. A subclass gives the volume and the means at each height."""

    is_discrete = False
    offset = 0.0
    unit = 1.0
    share = 0.0  # Of unit * height in the first term, if the energy is a pair.
    reach = 0.0  # If positive, the greatest height.
    warmth = 0.0  # If positive, the base density is exp(-height / warmth).
    kinks = ()  # Heights at which the volume is not smooth.

    @property
    def is_bounded(self):
        return bool(self.reach)

    @property
    def takes_scales(self):
        return bool(self.share)

    def spectrum(self, edges=()):
        """No panel of the quadrature crosses one of the `edges`, so each bin's mass is right."""
        top = self.reach or UNBOUNDED
        halvings = 0.5 ** np.arange(OCTAVES)
        near_kinks = [kink * (1 + side * halvings[:24]) for kink in self.kinks for side in (-1, 0, 1)]
        cuts = np.concatenate([[0], top * halvings, *near_kinks, (np.array(edges) - self.offset) / self.unit])
        cuts = np.unique(np.clip(cuts, 0, top))
        nodes, weights = special.roots_legendre(NODES)
        # Through this map, a square root at a panel's end becomes smooth.
        angles = (nodes + 1) * np.pi / 4
        widths = np.diff(cuts)[:, None]
        heights = (cuts[:-1, None] + widths * np.sin(angles) ** 2).ravel()
        volume = (widths * weights * np.sin(2 * angles) * np.pi / 4).ravel() * self.volume_at(heights)
        mass = volume * np.exp(-heights / self.warmth) if self.warmth else volume
        rise = self.unit * heights.astype(np.longdouble)
        scaled = self.share * rise if self.share else self.offset + rise
        fixed = self.offset + rise - scaled
        return Spectrum(scaled, fixed, mass, abs(self.offset) + self.unit, self.means_at(heights), volume)


def shell(dimension, heights):
    """Return dV / dh, where V is the volume of |y|^2 < h."""
    half = dimension / 2
    return np.pi**half / math.gamma(half) * heights ** (half - 1)


class Gaussian(Continuous):
    """The height is |y|^2 / 2, with y = matrix (x - centre); see sources/gaussian.py."""

    def __init__(self, matrix, centre, walls=0, offset=0.0, unit=1.0, share=0.0, reach=0.0, warmth=0.0):
        self.matrix = matrix
        self.centre = centre
        self.walls = walls
        self.offset = offset
        self.unit = unit
        self.share = share
        self.reach = reach
        self.warmth = warmth
        self.size = len(centre)
        self.has_volume = bool(reach or warmth)

    def energy(self, x):
        y = self.matrix @ (x - self.centre)
        return np.inf if np.any(y[: self.walls] < 0) else self.offset + self.unit * (y @ y) / 2

    def energy_of(self, state, sample):
        """Each component of y is a sum, whose terms nearly cancel if the matrix is badly conditioned."""
        exact = super().energy_of(state, sample)
        shift = state - self.centre
        terms = np.abs(self.matrix) @ np.abs(shift)
        return Exact(exact.value, exact.magnitude + self.unit * np.abs(self.matrix @ shift) @ terms)

    def probe(self, x):
        return (self.matrix[0] @ (x - self.centre)) ** 2

    def volume_at(self, heights):
        return 2 * shell(self.size, 2 * heights) / abs(np.linalg.det(self.matrix)) / 2**self.walls

    def means_at(self, heights):
        square = 2 * heights / self.size
        last = np.zeros_like(heights)
        if self.walls == self.size:  # The mean of |y_i| on a sphere.
            last = np.sqrt(2 * heights / np.pi) * math.gamma(self.size / 2) / math.gamma((self.size + 1) / 2)
        return {"probe": square, "observable_0": square, "observable_1": last}


class Spring(Gaussian):
    """Its observables are those of x, not of y; see sources/spring.py."""

    def __init__(self, stiffness):
        super().__init__(math.sqrt(stiffness) * np.eye(2), np.zeros(2))
        self.stiffness = stiffness

    def means_at(self, heights):
        return super().means_at(heights) | {"observable_0": heights / self.stiffness}


class Islands(Continuous):
    """See sources/islands.py."""

    reach = 1.0

    def __init__(self, dimension, side, radius, lift):
        self.size = dimension
        self.side = side
        self.radius = radius
        self.lift = lift
        self.kinks = (lift,) if lift else ()

    def energy(self, x):
        square = (abs(x[0]) - self.side / 2) ** 2 + x[1:] @ x[1:]
        return self.lift + square if x[0] > 0 else square / self.radius**2

    probe = energy

    def larger_volume_at(self, heights):
        return np.where(heights > self.lift, shell(self.size, np.abs(heights - self.lift)), 0)

    def volume_at(self, heights):
        return shell(self.size, heights) * self.radius**self.size + self.larger_volume_at(heights)

    def means_at(self, heights):
        return {"probe": heights, "observable_0": self.larger_volume_at(heights) / self.volume_at(heights)}


class Well(Continuous):
    """The built-in wells, from their formulas in the manual. The double well must have three dimensions."""

    reach = 1.0
    RAISED = 0.05  # The bottom of the second of the separate wells.

    def __init__(self, dimension, form, temperature=0.0):
        self.size = dimension
        self.form = form
        self.warmth = temperature
        self.kinks = {"double": (0.25,), "separate": (self.RAISED,)}.get(form, ())
        self.has_volume = not (temperature and self.kinks)
        self.stiffness = np.arange(1.0, dimension + 1) if form == "anisotropic" else np.ones(dimension)
        self.second_stiffness = np.linspace(0.5, 1.2, dimension)

    def energy(self, x):
        if self.form == "double":
            return (x[0] ** 2 - 0.5) ** 2 + x[1:] @ x[1:]
        if self.form == "separate":
            centre = 2 * np.eye(self.size)[0]
            return min(np.sum((x + centre) ** 2), self.RAISED + self.second_stiffness @ (x - centre) ** 2)
        return self.stiffness @ x**2

    probe = energy

    def second_volume_at(self, heights):
        volume = np.zeros_like(heights)
        above = heights > self.RAISED
        volume[above] = shell(self.size, heights[above] - self.RAISED) / math.sqrt(self.second_stiffness.prod())
        return volume

    def volume_at(self, heights):
        if self.form == "double":  # The other two coordinates give pi, for each x_1 whose term is below the height.
            root = np.sqrt(heights)
            return 2 * np.pi * (np.sqrt(0.5 + root) - np.sqrt(np.maximum(0.5 - root, 0)))
        first = shell(self.size, heights) / math.sqrt(self.stiffness.prod())
        return first + self.second_volume_at(heights) if self.form == "separate" else first

    def means_at(self, heights):
        means = {"probe": heights}
        if self.form == "double":
            means["observable_0"] = np.full_like(heights, 0.5)
        if self.form == "separate":
            means["observable_0"] = self.second_volume_at(heights) / self.volume_at(heights)
        return means
