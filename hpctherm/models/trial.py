"""Trying a system's functions against each other in plain Python, before any time is spent on it."""

import copy
from typing import Any

import numpy as np

from hpctherm.errors import InputError
from hpctherm.kernels.contract import takes_step
from hpctherm.kernels.hooks import as_terms
from hpctherm.models.system import System

POINTS, MOVES = 4, 60


def energy_of(system: System, x: np.ndarray) -> float:
    energy = system.functions["energy"](x.reshape(system.start.shape))
    if energy is None or np.size(energy) != 1 + isinstance(energy, tuple):
        raise InputError(f"{system.name}: energy must return a number, or a tuple of two, not {energy!r:.60}")
    return sum(as_terms(energy))


def is_valid(system: System, x: np.ndarray, checks: tuple[str, ...] = ("in_domain",)) -> bool:
    x = x.reshape(system.start.shape)
    passes = all(system.functions[name](x) for name in checks if name in system.functions)
    return passes and bool(np.isfinite(energy_of(system, x)))


def try_out(system: System) -> None:
    functions, x, rng = system.functions, system.start.copy(), np.random.default_rng(0)
    with system.blame(InputError), np.errstate(all="ignore"):
        if not is_valid(system, x, ("in_domain", "slow_check")):
            raise InputError(f"{system.name}: start() must pass in_domain and slow_check, and have a finite energy")
        if energy_of(system, x) != energy_of(system, x):
            raise InputError(f"{system.name}: energy gives two values for one state")
        if not np.isfinite(functions.get("log_density", lambda _: 0.0)(x)):
            raise InputError(f"{system.name}: log_density must be finite at start()")
        functions.get("observables", np.size)(x)
        if not np.array_equal(x, system.start):
            raise InputError(f"{system.name}: only apply() may change the state that it is given")
        if system.has_own_move:
            try_moves(system, x, rng)
        elif "gradient" in functions:
            for size in np.geomspace(0.3, 1e-3, 3 * POINTS) * max(np.abs(x).max(), 1) / np.sqrt(x.size):
                if is_valid(system, point := x + size * rng.standard_normal(x.shape)):
                    try_gradient(system, point, size, rng)


def try_gradient(system: System, x: np.ndarray, size: float, rng: np.random.Generator) -> None:
    gradient, direction = np.asarray(system.functions["gradient"](x)), rng.standard_normal(x.shape)
    if gradient.size != x.size:
        raise InputError(f"{system.name}: gradient returns {gradient.size} numbers for a state of {x.size}")
    claimed, slopes = gradient.ravel() @ direction.ravel(), []
    for shift in size * np.array([1e-2, 1e-4, 1e-6]):
        ahead, behind = x + shift * direction, x - shift * direction
        if is_valid(system, ahead) and is_valid(system, behind):
            slopes.append((energy_of(system, ahead) - energy_of(system, behind)) / (2 * shift))
    allowed = 1e-3 * np.linalg.norm(gradient) + 1e-11 * abs(energy_of(system, x)) / size
    if slopes and not np.any(np.abs(np.array(slopes) - claimed) <= allowed):
        raise InputError(
            f"{system.name}: gradient does not match energy: near start(), it gives a slope of {claimed:.6g} "
            f"along a line where the energy has {slopes[len(slopes) // 2]:.6g}"
        )


def offer(system: System, x: np.ndarray, rng: np.random.Generator, size: float) -> Any:
    propose = system.functions["propose"]
    return propose(x, rng, size) if takes_step(propose) else propose(x, rng)


def try_moves(system: System, x: np.ndarray, rng: np.random.Generator) -> None:
    before = np.array(as_terms(system.functions["energy"](x)))
    for _ in range(MOVES if x.size < 10_000 else POINTS):
        y, twin = x.copy(), copy.deepcopy(rng)
        move, change, log_ratio = offer(system, y, rng, 0.1)
        if not np.array_equal(x, y):
            raise InputError(f"{system.name}: propose must leave the state alone, and let apply change it")
        again = offer(system, y, twin, 0.1)
        if " at 0x" not in repr(move) and repr(tuple(again)) != repr((move, change, log_ratio)):
            raise InputError(f"{system.name}: propose must draw from its rng alone, or no run could be repeated")
        claimed = np.array(as_terms(change))
        if not (log_ratio > -np.inf and np.isfinite(claimed.sum())):
            continue
        system.functions["apply"](y, move)
        if is_valid(system, y):
            after = np.array(as_terms(system.functions["energy"](y)))
            if not np.all(
                np.abs(after - before - claimed)
                <= 1e-6 * np.abs(claimed).sum() + 1e-9 * (np.abs(before).sum() + np.abs(after).sum())
            ):
                actual = tuple((after - before).tolist()) if after[1] or before[1] else after[0] - before[0]
                raise InputError(
                    f"{system.name}: propose gives an energy change of {change}, but energy changes by {actual}"
                )
            x, before = y, after


def replay(system: System, states: np.ndarray) -> None:
    """Call everything on these states, so that an error of compiled code comes again with its line."""
    rng = np.random.default_rng(0)
    for state in states:
        x = state.reshape(system.start.shape).copy()
        if system.functions.get("in_domain", np.size)(x):
            for name in {"energy", "gradient", "log_density", "observables", "slow_check"} & set(system.functions):
                system.functions[name](x)
        for _ in range(200 * system.has_own_move):
            system.functions["apply"](x.copy(), offer(system, x, rng, 0.1)[0])


def hessian(system: System, x: np.ndarray, shift: float) -> np.ndarray:
    steps = shift * np.eye(len(x))
    if gradient := system.functions.get("gradient"):
        shape = system.start.shape
        rows = [
            np.ravel(gradient((x + step).reshape(shape))) - np.ravel(gradient((x - step).reshape(shape)))
            for step in steps
        ]
        return (np.array(rows) + np.transpose(rows)) / (4 * shift)
    ahead = np.array([energy_of(system, x + step) for step in steps])
    both = np.array([[energy_of(system, x + a + b) for a in steps] for b in steps])
    return (both - ahead - ahead[:, None] + energy_of(system, x)) / shift**2
