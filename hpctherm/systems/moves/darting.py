"""Jumps between the basins of known minima, at almost constant energy.

From a random minimum, go out along a random ray, shaped by the Hessian, until the energy is near the walker's.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from hpctherm.simd.generator import below, generator, uniform
from hpctherm.simd.jit import inline
from hpctherm.systems.ensembles import energy_step
from hpctherm.systems.moves.line import along, dot, draw_direction, energy_at
from hpctherm.systems.moves.step import Position, Walker, propose, reverse


class Darting(NamedTuple):
    column: int
    minima: np.ndarray
    energies: np.ndarray
    roots: np.ndarray  # H^(1/2) of each.
    inverse_roots: np.ndarray
    log_determinants: np.ndarray  # Of H^(1/2).
    unit: np.ndarray
    ray: np.ndarray
    probe: np.ndarray


@inline
def nearest_minimum(move: Darting, x: np.ndarray) -> int:
    nearest, shortest = 0, math.inf
    for index in range(len(move.minima)):
        along(move.probe, x, -1.0, move.minima[index])
        distance = dot(move.probe, move.probe)
        if distance < shortest:
            nearest = index
            shortest = distance
    return nearest


@inline
def energy_on_ray(move: Darting, walker: Walker, minimum: int, distance: float) -> float:
    along(move.probe, move.minima[minimum], distance, move.ray)
    return energy_at(walker, move.probe)


@inline
def solve(move: Darting, walker: Walker, minimum: int, energy: float) -> float:
    """Return the distance at which the ray has this energy, or NaN. It depends on nothing else."""
    rise = energy - move.energies[minimum]
    if not rise > 0:
        return math.nan
    near, near_gap, far = 0.0, -rise, math.sqrt(2 * rise)
    far_gap, trial, kept = math.nan, far, 0
    bracketed = False
    for _ in range(200):
        gap = energy_on_ray(move, walker, minimum, trial) - energy
        if abs(gap) <= 1e-11 * rise:
            return trial
        if gap < 0:
            near, near_gap, far_gap, kept = trial, gap, far_gap * (0.5 if kept < 0 else 1.0), -1
        else:  # Outside the domain counts as too far.
            far, far_gap, near_gap, kept, bracketed = trial, gap, near_gap * (0.5 if kept > 0 else 1.0), 1, True
        if not bracketed:
            trial *= 1.5
        elif far - near <= 1e-13 * far:
            return trial if math.isfinite(far_gap) else math.nan
        elif math.isfinite(far_gap):  # The Illinois form of false position.
            trial = (near * far_gap - far * near_gap) / (far_gap - near_gap)
        else:
            trial = (near + far) / 2
    return math.nan


@inline
def log_density_on_ray(move: Darting, walker: Walker, minimum: int, distance: float) -> float:
    shift = 1e-6 * distance
    rise = energy_on_ray(move, walker, minimum, distance + shift) - energy_on_ray(
        move, walker, minimum, distance - shift
    )
    return move.log_determinants[minimum] + math.log(abs(rise) / shift) - (len(move.ray) - 1) * math.log(distance)


@propose.register(Darting)
def propose_dart(move: Darting, walker: Walker, ensemble: Any, here: Position) -> float:
    rng = generator(walker.stream)
    minimum = below(rng, len(move.minima))
    energy = here.terms[0] + here.terms[1] + (2 * uniform(rng) - 1) * energy_step(ensemble)
    draw_direction(walker, move.unit)
    for index in range(len(move.ray)):
        move.ray[index] = dot(move.inverse_roots[minimum, index], move.unit)
    distance = solve(move, walker, minimum, energy)
    along(walker.y, move.minima[minimum], distance, move.ray)
    if math.isnan(distance) or nearest_minimum(move, walker.y) != minimum:
        return math.nan
    density = log_density_on_ray(move, walker, minimum, distance)
    return density if math.isfinite(density) else math.nan


@reverse.register(Darting)
def reverse_dart(move: Darting, walker: Walker, ensemble: Any, here: Position, there: Position) -> float:
    minimum = nearest_minimum(move, walker.x)
    along(move.ray, walker.x, -1.0, move.minima[minimum])
    for index in range(len(move.ray)):
        move.unit[index] = dot(move.roots[minimum, index], move.ray)
    distance = math.sqrt(dot(move.unit, move.unit))
    for index in range(len(move.ray)):
        move.ray[index] /= distance
    # A ray may meet the level twice, and the solver finds only one of the two.
    if not abs(solve(move, walker, minimum, here.terms[0] + here.terms[1]) - distance) <= 1e-6 * distance:
        return -math.inf
    return log_density_on_ray(move, walker, minimum, distance)


def make_darting(column: int, minima: np.ndarray, energies: np.ndarray, hessians: np.ndarray) -> Darting:
    values, vectors = np.linalg.eigh(hessians)
    values = np.sqrt(np.maximum(values, 1e-3 * np.abs(values).max(axis=1, keepdims=True) + 1e-12))  # Zero modes.
    roots, inverses = (np.einsum("pik,pk,pjk->pij", vectors, each, vectors).copy() for each in (values, 1 / values))
    return Darting(
        column, minima, energies, roots, inverses, np.log(values).sum(axis=1), *np.zeros((3, minima.shape[1]))
    )
