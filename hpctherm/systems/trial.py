"""Trying a system's functions against each other, as the walk computes them, before any time is spent on it."""

import functools

import numpy as np

from hpctherm.errors import InputError
from hpctherm.systems.contract import takes_step
from hpctherm.systems.hooks import as_terms
from hpctherm.systems.system import System

GRADIENT_POINTS = 12  # At which the gradient is tried, ever nearer to the start.
MOVES = 60  # How many of a system's own moves are tried.
LARGE_STATE = 10_000  # From this many numbers on, each trial is slow, so fewer moves are tried.
MOVES_OF_LARGE_STATE = 4
STEP = 0.1  # What a move's step size starts as.
REPLAYED_MOVES = 200  # Enough to meet again an error that only some moves raise.
GRADIENT_TOLERANCE = 1e-3  # Relative. It allows for the error of finite differences.
CHANGE_TOLERANCE = 1e-6  # Relative, of the change of energy that a move claims.
# Both also allow for the rounding of the energies themselves, relative to those.
SLOPE_ROUNDING = 1e-11
CHANGE_ROUNDING = 1e-9
SHOWN = 100  # A message abridges a state of more numbers.


def not_a_number(system: System, what: str, x: np.ndarray) -> InputError:
    state = np.array2string(x.reshape(system.start.shape), separator=", ", threshold=SHOWN, floatmode="unique")
    return InputError(f"{system.name}: {what} is NaN at the state {state}")


def terms_of(system: System, x: np.ndarray) -> tuple[float, float]:
    energy = system.evaluate("energy", x)
    expected = 2 if isinstance(energy, tuple) else 1
    if energy is None or np.size(energy) != expected:
        raise InputError(f"{system.name}: energy must return a number, or a tuple of two, not {energy!r:.60}")
    return as_terms(energy)


def energy_of(system: System, x: np.ndarray) -> float:
    if np.isnan(energy := sum(terms_of(system, x))):
        raise not_a_number(system, "energy", x)
    return energy


def log_density_of(system: System, x: np.ndarray) -> float:
    if "log_density" not in system.functions:
        return 0.0
    if np.isnan(log_density := system.evaluate("log_density", x)):
        raise not_a_number(system, "log_density", x)
    return log_density


def is_valid(system: System, x: np.ndarray, checks: tuple[str, ...] = ("in_domain",)) -> bool:
    passes = all(system.evaluate(name, x) for name in checks if name in system.functions)
    return passes and bool(np.isfinite(energy_of(system, x)))


def try_out(system: System) -> None:
    functions = system.functions
    x = system.start.copy()
    rng = np.random.default_rng(0)
    with system.blame(InputError), np.errstate(all="ignore"):
        if not is_valid(system, x, ("in_domain", "slow_check")):
            raise InputError(f"{system.name}: start() must pass in_domain and slow_check, and have a finite energy")
        if energy_of(system, x) != energy_of(system, x):
            raise InputError(f"{system.name}: energy gives two values for one state")
        if not np.isfinite(log_density_of(system, x)):
            raise InputError(f"{system.name}: log_density must be finite at start()")
        if "observables" in functions:
            system.evaluate("observables", x)
        if not np.array_equal(x, system.start):
            raise InputError(f"{system.name}: only apply() may change the state that it is given")
        if system.has_own_move:
            try_moves(system, x.ravel())
        elif "gradient" in functions:
            for size in np.geomspace(0.3, 1e-3, GRADIENT_POINTS) * max(np.abs(x).max(), 1) / np.sqrt(x.size):
                if is_valid(system, point := x + size * rng.standard_normal(x.shape)):
                    log_density_of(system, point)
                    try_gradient(system, point, size, rng)


def try_gradient(system: System, x: np.ndarray, size: float, rng: np.random.Generator) -> None:
    gradient = np.asarray(system.evaluate("gradient", x))
    direction = rng.standard_normal(x.shape)
    if gradient.size != x.size:
        raise InputError(f"{system.name}: gradient returns {gradient.size} numbers for a state of {x.size}")
    claimed = gradient.ravel() @ direction.ravel()
    slopes = []
    for shift in size * np.array([1e-2, 1e-4, 1e-6]):
        ahead, behind = x + shift * direction, x - shift * direction
        if is_valid(system, ahead) and is_valid(system, behind):
            slopes.append((energy_of(system, ahead) - energy_of(system, behind)) / (2 * shift))
    allowed = GRADIENT_TOLERANCE * np.linalg.norm(gradient) + SLOPE_ROUNDING * abs(energy_of(system, x)) / size
    if slopes and not np.any(np.abs(np.array(slopes) - claimed) <= allowed):
        raise InputError(
            f"{system.name}: gradient does not match energy: near start(), it gives a slope of {claimed:.6g} "
            f"along a line where the energy has {slopes[len(slopes) // 2]:.6g}"
        )


def move_plainly(system: System, x: np.ndarray, rng: np.random.Generator) -> None:
    """Make moves from one state in plain Python, for the sake of any error that they raise."""
    propose = system.functions["propose"]
    y = system.plain_copy(x)
    for _ in range(REPLAYED_MOVES):
        move, change, log_ratio = propose(y, rng, STEP) if takes_step(propose) else propose(y, rng)
        if log_ratio > -np.inf and np.isfinite(sum(as_terms(change))):
            system.functions["apply"](y.copy(), move)


def try_moves(system: System, x: np.ndarray) -> None:
    attempt = system.adapter().attempter(system.functions["propose"], system.functions["apply"])
    stream = np.random.SFC64(0).state["state"]["state"]
    before = np.array(terms_of(system, x))
    for _ in range(MOVES if x.size < LARGE_STATE else MOVES_OF_LARGE_STATE):
        given, y = x.copy(), x.copy()
        twin_y, twin_stream = x.copy(), stream.copy()  # The same move is made twice, and must come out the same.
        with system.repeating(functools.partial(move_plainly, system, x, np.random.default_rng(0))):
            change, log_ratio = attempt(given, y, stream, STEP)
            if not np.array_equal(x, given):
                raise InputError(f"{system.name}: propose must leave the state alone, and let apply change it")
            again = attempt(given, twin_y, twin_stream, STEP)
        if repr(again) != repr((change, log_ratio)) or y.tobytes() != twin_y.tobytes():
            raise InputError(f"{system.name}: propose must draw from its rng alone, or no run could be repeated")
        claimed = np.array(change)
        if log_ratio == -np.inf or np.isinf(claimed.sum()):
            continue
        if np.isnan(claimed.sum()):
            raise not_a_number(system, "the energy change that propose gives", x)
        if np.isnan(log_ratio):
            raise not_a_number(system, "the log ratio that propose gives", x)
        if is_valid(system, y):
            log_density_of(system, y)
            after = np.array(terms_of(system, y))
            rounding = CHANGE_ROUNDING * (np.abs(before).sum() + np.abs(after).sum())
            if not np.all(np.abs(after - before - claimed) <= CHANGE_TOLERANCE * np.abs(claimed).sum() + rounding):
                has_two = after[1] or before[1] or claimed[1]
                said, actual = (tuple(each.tolist()) if has_two else each[0] for each in (claimed, after - before))
                raise InputError(
                    f"{system.name}: propose gives an energy change of {said}, but energy changes by {actual}"
                )
            x, before = y, after


def replay(system: System, states: np.ndarray) -> None:
    """Call everything on these states, so that an error of compiled code comes again with its line."""
    rng = np.random.default_rng(0)
    for state in states:
        x = system.plain_copy(state)
        if "in_domain" not in system.functions or system.functions["in_domain"](x):
            for name in {"energy", "gradient", "log_density", "observables", "slow_check"} & set(system.functions):
                system.functions[name](x)
        if system.has_own_move:
            move_plainly(system, x, rng)


def hessian(system: System, x: np.ndarray, shift: float) -> np.ndarray:
    """The steps may leave the domain, where a NaN is no error."""

    def energy(point: np.ndarray) -> float:
        return sum(terms_of(system, point))

    def gradient(point: np.ndarray) -> np.ndarray:
        return np.ravel(system.evaluate("gradient", point))

    steps = shift * np.eye(len(x))
    if "gradient" in system.functions:
        rows = [gradient(x + step) - gradient(x - step) for step in steps]
        return (np.array(rows) + np.transpose(rows)) / (4 * shift)
    ahead = np.array([energy(x + step) for step in steps])
    both = np.array([[energy(x + a + b) for a in steps] for b in steps])
    return (both - ahead - ahead[:, None] + energy(x)) / shift**2
