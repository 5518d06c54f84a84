"""Exact answers, against which the samplers are tested. They share no formula with what they test."""

import math
from typing import NamedTuple

import numpy as np

from hpctherm.errors import InputError
from hpctherm.graphs.ising import Ising

MAX_ENUMERATED = 24  # Spins. The states of so many already take most of a gigabyte.


class Enumeration(NamedTuple):
    spins: np.ndarray  # [state][site]
    bond_energy: np.ndarray
    field_energy: np.ndarray

    def boltzmann(self, beta: float, scale: float = 1.0) -> tuple[np.ndarray, np.ndarray, float]:
        """Return each state's energy and probability, and ln Z."""
        energy = scale * self.bond_energy + self.field_energy
        weights = np.exp(-beta * (energy - energy.min()))
        return energy, weights / weights.sum(), float(np.log(weights.sum()) - beta * energy.min())


def enumerate_states(model: Ising, sample: int = 0) -> Enumeration:
    """List the states of one sample. Its vacant sites are left out, as in `Ising.sample`."""
    model = model.sample(sample)
    if model.size > MAX_ENUMERATED:
        raise InputError(f"enumeration stops at {MAX_ENUMERATED} spins, and this model has {model.size}")
    numbers = np.arange(2**model.size)
    spins = np.stack([(2 * (numbers >> site & 1) - 1).astype(np.int8) for site in range(model.size)])
    bond_energy, field_energy = np.zeros((2, len(numbers)))
    for (i, j), coupling in zip(model.bonds, model.couplings, strict=True):
        bond_energy -= coupling * (spins[i] * spins[j])
    for spin, field in zip(spins, model.fields, strict=True):
        field_energy -= field * spin
    return Enumeration(spins.T, bond_energy, field_energy)


def square_ln_z(side: int, beta: float) -> float:
    """Kaufman's (1949) partition function of the periodic side x side ferromagnet."""
    k = np.arange(2 * side)
    gamma = np.arccosh(np.maximum(np.cosh(2 * beta) / np.tanh(2 * beta) - np.cos(np.pi * k / side), 1))
    gamma[0] = 2 * beta + np.log(np.tanh(beta))  # Changes sign at the critical point.
    logs, signs = [], []
    for half in side * gamma[1::2] / 2, side * gamma[0::2] / 2:
        for sign in 1, -1:
            logs.append(np.sum(np.abs(half) + np.log1p(sign * np.exp(-2 * np.abs(half)))))
            signs.append(np.prod(np.sign(half)) if sign < 0 else 1)
    total = max(logs) + np.log(np.exp(np.array(logs) - max(logs)) @ signs / 2)
    return float(side**2 / 2 * np.log(2 * np.sinh(2 * beta)) + total)


def square_thermodynamics(side: int, beta: float) -> tuple[float, float]:
    """Return Kaufman's energy and heat capacity, by five-point differences."""
    step = 2e-3 * beta / math.sqrt(side)
    values = np.array([square_ln_z(side, beta + k * step) for k in range(-2, 3)])
    values -= values[2]
    return -values @ [1, -8, 0, 8, -1] / (12 * step), beta**2 * (values @ [-1, 16, -30, 16, -1]) / (12 * step**2)


def square_ln_g(side: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the levels and ln g of the periodic side x side ferromagnet, for an even side.

    Beale's (1996) form of Kaufman's result is a polynomial in x = exp(-2 beta) whose coefficients are g. It is
    evaluated exactly at roots of unity modulo many primes, and the residues are put together again.
    """
    if side % 2 or side < 2:
        raise InputError("the exact density of states needs an even side")
    sites = side * side
    order = 2 * sites  # Of the roots of unity. The polynomial's degree in x^2 is `sites`.
    counts = [0] * (sites + 1)
    modulus = 1  # The product of the primes so far, modulo which the counts are known.
    prime = 2**31 // order * order + 1
    while modulus.bit_length() <= sites + 1:
        prime -= order
        if np.all(prime % np.arange(2, math.isqrt(prime) + 1)):
            inverse = pow(modulus, -1, prime)
            residues = counts_modulo(side, prime).tolist()
            counts = [
                old + modulus * ((new - old) * inverse % prime) for old, new in zip(counts, residues, strict=True)
            ]
            modulus *= prime
    levels = [k for k, count in enumerate(counts) if count]
    return 4.0 * np.array(levels) - 2 * sites, np.array([math.log(counts[k]) for k in levels])


def counts_modulo(side: int, p: int) -> np.ndarray:
    """Return the number of states on each level, modulo the prime p."""
    sites = side * side
    order = 2 * sites
    factors = [f for f in range(2, side + 1) if side % f == 0]
    candidates = (pow(base, (p - 1) // order, p) for base in range(2, p))
    root = next(r for r in candidates if all(pow(r, order // f, p) != 1 for f in factors))
    powers = np.array([pow(root, k, p) for k in range(order)])
    x = powers[:sites]  # x^2 runs over all the roots of unity of order `sites`.
    half = (p + 1) // 2

    def power(base: np.ndarray) -> np.ndarray:
        result = np.ones_like(base)
        for bit in f"{side:b}":
            result = result * result % p * (base % p if bit == "1" else 1) % p
        return result

    b = 2 * x * ((1 - x * x) % p) % p
    b_power = power(b)
    products = np.ones((4, sites), np.int64)  # The four terms of Kaufman's sum.
    for k in range(1, side):
        cosine = (powers[k * side] + powers[-k * side]) * half % p
        a = (((1 + x * x) % p) ** 2 - b * cosine) % p
        # (a + r)^side + (a - r)^side with r^2 = a^2 - b^2, by the recurrence of its two roots.
        before, now = np.full(sites, 2), 2 * a % p
        b2 = b * b % p
        for _ in range(side - 1):
            before, now = now, (2 * a % p * now - b2 * before) % p
        for term, sign in enumerate((1, -1), 0 if k % 2 else 2):
            products[term] = products[term] * ((now + 2 * sign * b_power) % p) % p
    for term, sign in (2, 1), (3, -1):
        for edge in power(1 - x) + sign * power(x * (1 + x)), power(1 + x) + sign * power(x * (1 - x)):
            products[term] = products[term] * (edge % p) % p
    halving = np.array([pow(half, side * (side // 2 - (term > 1)) + 1, p) for term in range(4)])
    values = (products * halving[:, None] % p).sum(axis=0) % p
    points = np.arange(sites)
    counts = np.array([(values * powers[-2 * points * level % order] % p).sum() % p for level in range(sites)])
    counts = counts * pow(sites, -1, p) % p
    return np.concatenate([[2], counts[1:], [2]])  # The two ground levels fall on one coefficient.
