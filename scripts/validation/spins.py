"""Exact answers for Ising models, by listing every state."""

import itertools
import math
from functools import cached_property

import numpy as np
from scipy.linalg import hadamard

from validation.spectrum import ROUNDING, Canonical, Exact, Spectrum


def lattice_bonds(shape, periodic=True, triangular=False):
    """Return the pairs of sites, which are numbered in C order. A periodic side of 2 joins its pairs twice."""
    steps = list(np.eye(len(shape), dtype=int))
    if triangular:
        steps.append(np.array([1, 1]))
    bonds = []
    for place, step in itertools.product(np.ndindex(*shape), steps):
        ahead = place + step
        if periodic or np.all(ahead < shape):
            pair = sorted(int(np.ravel_multi_index(each, shape, mode="wrap")) for each in (place, ahead))
            if pair[0] != pair[1]:
                bonds.append(pair)
    return np.array(sorted(bonds))


def walsh_hadamard(values):
    """Transform each row of 2^N values, as a product of two smaller transforms."""
    rows = 1 << (values.shape[1].bit_length() // 2)
    blocks = values.reshape(len(values), rows, -1)
    return (hadamard(rows, float) @ blocks @ hadamard(blocks.shape[2], float)).reshape(values.shape)


def length(uniform, wave, side):
    """The wave's power is known to the rounding of the uniform one, and the square root magnifies that near zero."""
    ratio = uniform / np.maximum(wave, 2 * ROUNDING * uniform)
    excess = np.maximum(ratio - 1, 0)
    slack = np.sqrt(excess + ROUNDING * ratio**2) - np.sqrt(excess)
    wavenumber = 2 * np.sin(np.pi / side)
    return Exact(np.sqrt(excess) / wavenumber, slack / ROUNDING / wavenumber)


class Enumerated:
    """One sample. Bit i of a state's number is set if spin i is down."""

    def __init__(self, bonds, couplings, fields):
        self.bonds = bonds
        self.couplings = couplings
        self.fields = fields
        self.size = len(fields)
        self.magnitude = np.abs(couplings).sum() + np.abs(fields).sum()

    def energy_of(self, spins):
        products = spins[self.bonds[:, 0]] * spins[self.bonds[:, 1]]
        return -math.fsum([*(self.couplings * products), *(self.fields * spins)])

    @cached_property
    def down(self):
        return (np.arange(1 << self.size)[:, None] >> np.arange(self.size) & 1).astype(np.int8)

    @cached_property
    def magnetization(self):
        return self.size - 2.0 * self.down.sum(axis=1)

    @cached_property
    def spectrum(self):
        matrix = np.zeros((self.size, self.size), np.longdouble)
        np.add.at(matrix, (self.bonds.max(axis=1), self.bonds.min(axis=1)), self.couplings)
        bond_energy = np.zeros(1, np.longdouble)
        field_energy = np.zeros(1, np.longdouble)
        for site in range(self.size):  # Each new spin doubles the list.
            local = np.zeros(1, np.longdouble)
            for coupling in matrix[site, :site]:
                local = np.concatenate([local + coupling, local - coupling])
            bond_energy = np.concatenate([bond_energy - local, bond_energy + local])
            field_energy = np.concatenate([field_energy - self.fields[site], field_energy + self.fields[site]])
        means = {"magnetization_abs": np.abs(self.magnetization)}
        return Spectrum(bond_energy, field_energy, np.ones(1 << self.size), self.magnitude, means)

    def correlations(self, canonical):
        """Return <s_i> as [rung][i], and <s_i s_j> - <s_i><s_j> as [rung][i][j]."""
        spins = 1.0 - 2.0 * self.down
        connected = []
        for weights in canonical.weights:
            # Measured from the likeliest state, a frozen rung's tiny fluctuations do not cancel.
            shifts = spins - spins[weights.argmax()]
            mean = weights @ shifts
            connected.append((shifts.T * weights) @ shifts - np.outer(mean, mean))
        return canonical.weights @ spins, np.array(connected)

    def overlaps(self, canonical):
        """Return the chance that two copies differ on d sites, as [rung][d]."""
        differences = walsh_hadamard(walsh_hadamard(canonical.weights) ** 2) / (1 << self.size)
        distance = self.down.sum(axis=1)
        return np.array([np.bincount(distance, row) for row in differences])


class Spins:
    """An Ising model with all its samples. `shape` is empty unless it is a lattice."""

    has_volume = True
    is_bounded = True
    is_discrete = True
    takes_scales = True

    def __init__(self, samples, shape=(), is_ferro=False):
        self.samples = samples
        self.shape = shape
        self.is_ferro = is_ferro
        self.size = samples[0].size
        self.has_field = bool(samples[0].fields.any())

    def spectrum(self, edges=()):
        return self.samples[0].spectrum

    def energy_of(self, state, sample):
        return Exact(self.samples[sample].energy_of(state), self.samples[sample].magnitude)

    def thermal(self, betas, scales, copies):
        """Return the answers for each sample, and those that are formed from averages over the samples."""
        each = [self.within(sample, Canonical(sample.spectrum, betas, scales), copies) for sample in self.samples]

        def average(name):
            return np.mean([answers[name].value for answers in each], axis=0)

        pooled = {}
        if copies > 1:
            ratio = (3 - average("overlap4") / average("overlap2") ** 2) / 2
            pooled["overlap_binder"] = Exact(np.nan if self.has_field else ratio)
        if "wave_power" in each[0]:
            pooled["correlation_length"] = length(average("uniform_power"), average("wave_power"), max(self.shape))
        return each, pooled

    def within(self, sample, canonical, copies):
        answers = canonical.answers() | self.magnetic(sample.magnetization, canonical)
        if not copies or (copies == 1 and not self.shape):
            return answers
        means, connected = sample.correlations(canonical)
        # The square of a connected correlation takes four copies to measure.
        squared = connected**2 if copies >= 4 or not self.has_field else np.full_like(connected, np.nan)
        if self.shape:
            answers |= self.waves(connected if self.is_ferro else squared)
        if copies > 1:
            first, second = sample.bonds.T
            links = connected[:, first, second] + means[:, first] * means[:, second]
            chances = sample.overlaps(canonical)[:, ::-1]
            overlap = np.linspace(-1, 1, self.size + 1)
            answers |= {
                "spin_glass_susceptibility": Exact(squared.sum(axis=(1, 2)) / self.size, self.size),
                "link_overlap": Exact(np.mean(links**2, axis=1)),
                "overlap": Exact(chances @ overlap),
                "overlap2": Exact(chances @ overlap**2),
                "overlap4": Exact(chances @ overlap**4),
                "overlap_chances": Exact(chances),
            }
        return answers

    def magnetic(self, magnetization, canonical):
        weights = canonical.weights

        def central_moment(values, order):
            shifted = values - values[weights.argmax(axis=1), None]
            squares = (shifted - np.sum(weights * shifted, axis=1, keepdims=True)) ** 2
            return np.sum(weights * squares ** (order // 2), axis=1)

        variance = central_moment(magnetization, 2)
        fluctuation = variance if self.has_field else central_moment(np.abs(magnetization), 2)
        return {
            "magnetization": Exact(weights @ magnetization, self.size),
            "magnetization_abs": Exact(weights @ np.abs(magnetization), self.size),
            "susceptibility": Exact(canonical.betas * fluctuation, canonical.betas * self.size**2),
            "binder": Exact(1 - central_moment(magnetization, 4) / variance / (3 * variance)),
        }

    def waves(self, correlation):
        side = max(self.shape)
        places = np.indices(self.shape).reshape(len(self.shape), -1)[np.equal(self.shape, side)]
        phases = np.cos(2 * np.pi / side * (places[:, :, None] - places[:, None, :])).mean(axis=0)
        return {
            "uniform_power": Exact(correlation.mean(axis=(1, 2))),
            "wave_power": Exact((correlation * phases).mean(axis=(1, 2))),
        }
