"""The bonds of a lattice, in any of the geometries."""

import math
from dataclasses import dataclass

import numpy as np

from hpctherm.errors import InputError, require_memory
from hpctherm.graphs import geometries
from hpctherm.graphs.ensemble import Sample, Traits
from hpctherm.graphs.ising import MAX_SPINS, Ising

BYTES_PER_BOND = 100  # At the peak, while neighbour lists are built.
LARGEST_COUNTED = 10**99  # Sites. A far larger number would overflow a float.


def lattice_bonds(shape: tuple[int, ...], periodic: bool = True, geometry: str = "hypercubic") -> np.ndarray:
    """Return the bonds, direction by direction. A periodic side of 2 joins its pairs twice."""
    size = math.prod(shape)
    steps = geometries.named(geometry).steps(shape)
    require_memory(float(min(size, LARGEST_COUNTED)) * len(steps) * BYTES_PER_BOND, f"model.shape = {list(shape)}")
    if size > MAX_SPINS:
        raise InputError(f"model.shape gives {size:,} sites; the limit is {MAX_SPINS:,}")
    sites = np.arange(size, dtype=np.uint32).reshape(shape)
    bonds = []
    for step in steps:
        inside = tuple(slice(None) if periodic else staying_inside(along) for along in step)
        ahead = np.roll(sites, np.negative(step), tuple(range(len(shape))))
        bonds.append(np.stack([sites[inside].ravel(), ahead[inside].ravel()], axis=1))
    pairs = np.concatenate(bonds)
    return pairs[pairs[:, 0] != pairs[:, 1]]


def staying_inside(along: int) -> slice:
    """Return the positions on an open side from which a step of this length does not leave it."""
    return slice(None, -along) if along > 0 else slice(-along, None)


@dataclass(frozen=True)
class Disorder:
    kind: str
    seed: int
    samples: int
    bonds: np.ndarray
    fields: np.ndarray

    @property
    def traits(self) -> Traits:
        is_gaussian = self.kind == "gaussian"
        return Traits(
            shares_bonds=True,
            shares_fields=True,
            has_vacancies=False,
            has_gaps=False,
            values=None if is_gaussian else np.array([-1.0, 1.0]),
            strongest=(3.5 if is_gaussian else 1.0) * np.bincount(self.bonds.ravel(), minlength=1).max(),
            strongest_field=np.abs(self.fields).max(),
            degree=0,
            means=np.zeros(len(self.bonds)),
            squares=np.ones(len(self.bonds)),
            gaussian_width=float(is_gaussian),
        )

    def draw(self, number: int) -> Sample:
        rng, count = np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(0, number))), len(self.bonds)
        couplings = rng.standard_normal(count) if self.kind == "gaussian" else 1.0 - 2.0 * (rng.random(count) < 0.5)
        return Sample(self.bonds, couplings, self.fields)

    def keys(self) -> np.ndarray:
        return np.random.SeedSequence(self.seed).generate_state(self.samples, np.uint64)

    def content(self) -> bytes:
        return b""


def lattice_model(bonds: np.ndarray, shape: tuple[int, ...], field: float, kind: str, seed: int, samples: int) -> Ising:
    fields = np.full(math.prod(shape), field + 0.0)
    if kind == "ferro":
        return Ising(bonds, np.ones(len(bonds)), fields, shape=shape)
    disorder = Disorder(kind, seed, samples, bonds, fields)
    return Ising(bonds, disorder.draw(0).couplings, fields, shape=shape, ensemble=disorder)
