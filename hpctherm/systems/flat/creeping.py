"""Whether walkers have seen only a sliver of some direction, found by trying the system's functions beyond it.

Such a direction need not be an axis. Its walkers may diffuse no more slowly than the energy does, so no pace can tell.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from hpctherm.analysis.mixing import stuck_numbers
from hpctherm.systems.extent import log_density_at
from hpctherm.systems.system import System
from hpctherm.systems.trial import energy_of

ROOM = 10  # Times the distance that walkers have wandered.
HARDLY = 0.3  # A change of ln of the base density, or of the energy in units of its spread.
MOST_AXES = 32  # Principal ones. The curvature takes half the square of this in calls of the energy.
NUDGE = 0.01  # Of the walkers' spread along an axis: the step from which the curvature is taken.
THINNEST = 1e-9  # An axis so much shorter than the longest is what rounding leaves of a constraint.


def creeping(system: System, coordinates: np.ndarray, energy_spread: float) -> np.ndarray:
    """Take [walker][moment][coordinate], and flag the coordinate that leads each creeping direction."""
    slow, spreads = stuck_numbers(coordinates), coordinates.std(axis=(0, 1))
    flags = np.zeros_like(slow)
    for index in np.flatnonzero(slow).tolist():
        flags[index] = has_room(system, spreads * (np.arange(len(slow)) == index), energy_spread)
    if slow.any():
        for step, course in oblique_directions(system, coordinates, energy_spread):
            if stuck_numbers(course[..., None])[0] and has_room(system, step, energy_spread):
                flags[np.argmax(np.abs(step) / np.where(spreads > 0, spreads, np.inf))] = True
    return flags


def oblique_directions(
    system: System, coordinates: np.ndarray, energy_spread: float
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield steps as long as the walkers' spread along them, each with the [walker][moment] positions on it.

    A principal axis of so few points is tilted, and soon runs into a stiff wall. The curvature sets it straight.
    """
    points = coordinates.reshape(-1, coordinates.shape[-1])
    courses, lengths, axes = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    count = int(np.sum(lengths[:MOST_AXES] > THINNEST * lengths[0]))
    steps = axes[:count] * lengths[:count, None] / np.sqrt(len(points))
    bending = curvature(system, NUDGE * steps, energy_spread)
    mixtures = np.eye(count)
    if np.isfinite(bending).all():
        mixtures = np.vstack([mixtures, np.linalg.eigh(bending).eigenvectors.T])
    for mixture in mixtures:
        yield mixture @ steps, (courses[:, :count] @ mixture).reshape(coordinates.shape[:2])


def curvature(system: System, steps: np.ndarray, energy_spread: float) -> np.ndarray:
    """Return the second differences of the total cost at the start, as [step][step]."""
    here = costs(system, steps[0] * 0, energy_spread).sum()
    along = [costs(system, step, energy_spread).sum() for step in steps]
    table = np.zeros((len(steps), len(steps)))
    for first, second in itertools.combinations_with_replacement(range(len(steps)), 2):
        both = costs(system, steps[first] + steps[second], energy_spread).sum()
        table[first, second] = table[second, first] = both - along[first] - along[second] + here
    return table


def has_room(system: System, step: np.ndarray, energy_spread: float) -> bool:
    """Return whether the state could go many such steps either way from the start, at hardly any cost."""
    found = [costs(system, count * step, energy_spread) for count in (0, -ROOM, ROOM)]
    return bool(np.all(np.ptp(found, axis=0) < HARDLY))


def costs(system: System, shift: np.ndarray, energy_spread: float) -> np.ndarray:
    """Return -ln of the base density, and the energy in units of its spread, with the first coordinates shifted."""
    x = system.start.ravel().copy()
    x[: len(shift)] += shift
    try:
        if np.isfinite(log_density := log_density_at(system, x)):
            return np.array([-log_density, np.divide(energy_of(system, x), energy_spread)])
    except (ArithmeticError, IndexError, ValueError):  # The functions may fail, or be NaN, so far out.
        pass
    return np.full(2, np.nan)
