"""Jumps between the basins of known minima, at almost constant energy.

From a random minimum, go out along a random ray, shaped by the Hessian, until the energy is near the walker's.
Darting is due to Andricioaei, Straub and Voter (2001), and this form of it to Chevallier and Cazals (2020).
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from hpctherm.errors import InputError
from hpctherm.simd.generator import below, generator, uniform
from hpctherm.simd.jit import inline
from hpctherm.systems.ensembles import energy_step
from hpctherm.systems.moves.line import along, dot, draw_direction, energy_at
from hpctherm.systems.moves.recipe import Recipe, built_in
from hpctherm.systems.moves.step import Position, Walker, propose, reverse
from hpctherm.systems.trial import energy_of, hessian, is_valid

SHARE = 0.1  # Of all proposals. A dart costs tens of energies, and a few suffice to join the basins.
HESSIAN_STEP = 1e-4  # Of the finite differences, relative to the largest coordinate, or 1.
SOFTEST_MODE = 1e-3  # Relative to the stiffest. Softer modes are raised to it, or rays along them would never rise.
LEAST_CURVATURE = 1e-12  # The same for a minimum that is flat in every direction.
# The solver for the distance along a ray. The tolerances are relative.
MOST_ITERATIONS = 200  # Far more than halving needs to reach the rounding of float64.
WIDENING = 1.5  # The distance grows by this factor until the energy is too high.
ENERGY_TOLERANCE = 1e-11
DISTANCE_TOLERANCE = 1e-13
SAME_ROOT = 1e-6  # Two distances that differ by less are one solution.
SLOPE_STEP = 1e-6  # Of the finite difference along a ray.


class Darting(NamedTuple):
    minima: np.ndarray
    energies: np.ndarray
    roots: np.ndarray  # H^(1/2) of each.
    inverse_roots: np.ndarray
    log_determinants: np.ndarray  # Of H^(1/2).
    unit: np.ndarray  # This and the next two are room to work in.
    ray: np.ndarray
    probe: np.ndarray


@inline
def nearest_minimum(move: Darting, x: np.ndarray) -> int:
    nearest = 0
    shortest = math.inf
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
    # The solution lies between `near` and `far`. A gap is the energy there, less the one that is sought.
    near, near_gap = 0.0, -rise
    far, far_gap = math.sqrt(2 * rise), math.nan
    trial = far
    last_moved = 0  # -1 for the near end, and 1 for the far one.
    bracketed = False
    for _ in range(MOST_ITERATIONS):
        gap = energy_on_ray(move, walker, minimum, trial) - energy
        if abs(gap) <= ENERGY_TOLERANCE * rise:
            return trial
        if gap < 0:
            near, near_gap = trial, gap
            if last_moved < 0:
                far_gap *= 0.5
            last_moved = -1
        else:  # Outside the domain counts as too far.
            far, far_gap = trial, gap
            if last_moved > 0:
                near_gap *= 0.5
            last_moved = 1
            bracketed = True
        if not bracketed:
            trial *= WIDENING
        elif far - near <= DISTANCE_TOLERANCE * far:
            return trial if math.isfinite(far_gap) else math.nan
        elif math.isfinite(far_gap):  # The Illinois form of false position (Dowell and Jarratt, 1971).
            trial = (near * far_gap - far * near_gap) / (far_gap - near_gap)
        else:
            trial = (near + far) / 2
    return math.nan


@inline
def log_density_on_ray(move: Darting, walker: Walker, minimum: int, distance: float) -> float:
    shift = SLOPE_STEP * distance
    ahead = energy_on_ray(move, walker, minimum, distance + shift)
    rise = ahead - energy_on_ray(move, walker, minimum, distance - shift)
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
    if not abs(solve(move, walker, minimum, here.terms[0] + here.terms[1]) - distance) <= SAME_ROOT * distance:
        return -math.inf
    return log_density_on_ray(move, walker, minimum, distance)


def make_darting(minima: np.ndarray, energies: np.ndarray, hessians: np.ndarray) -> Darting:
    curvatures, modes = np.linalg.eigh(hessians)
    softest = SOFTEST_MODE * np.abs(curvatures).max(axis=1, keepdims=True) + LEAST_CURVATURE
    frequencies = np.sqrt(np.maximum(curvatures, softest))

    def matrices(eigenvalues: np.ndarray) -> np.ndarray:
        return np.einsum("pik,pk,pjk->pij", modes, eigenvalues, modes).copy()

    log_determinants = np.log(frequencies).sum(axis=1)
    unit, ray, probe = np.zeros((3, minima.shape[1]))
    return Darting(
        minima, energies, matrices(frequencies), matrices(1 / frequencies), log_determinants, unit, ray, probe
    )


@built_in
class DartingRecipe(Recipe):
    name = "darting"
    needs = ("minima",)
    is_tuned = False
    share_beside_default = SHARE

    @functools.cached_property
    def move(self) -> Darting:
        system = self.system
        with system.blame(InputError):
            minima = np.array(system.functions["minima"](), float).reshape(-1, self.dimension)
            if not len(minima) or not all(is_valid(system, x) for x in minima):
                raise InputError(f"{system.name}: minima() must return valid states, one to a row")
            hessians = np.array([hessian(system, x, HESSIAN_STEP * max(np.abs(x).max(), 1)) for x in minima])
            return make_darting(minima, np.array([energy_of(system, x) for x in minima]), hessians)

    def joins_default(self) -> bool:
        return len(self.move.minima) > 1

    def prepare(self) -> None:
        _ = self.move  # Bad minima are bad input, and are found before the run starts.

    def build(self, column: int, length: float) -> Darting:
        return self.move
