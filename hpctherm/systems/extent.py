"""How far a continuous system extends, found by trying its functions along straight lines."""

import numpy as np

from hpctherm.systems.system import System
from hpctherm.systems.trial import energy_of

DISTANCES = 4.0 ** np.arange(-30, 31)  # Those that are tried. They span any sensible choice of units.
DENSITY_DROP = 2.0  # A Gaussian base density has fallen so far at two standard deviations.
FAR = 1e4  # Times the distance that replicas have wandered.
PROBES = np.array([-1.0, -0.73, -0.31, 0.17, 0.59, 0.89])  # Uneven, so that they do not fall in step with a period.
ROUNDING = 1e-6  # Relative changes below this count as none.
FLAT_GROWTH = 10  # Along a free coordinate, values far out vary at most this many times as much as those nearby.


def log_density_at(system: System, x: np.ndarray) -> float:
    """Return ln of the base density, which is -inf outside the domain."""
    x = x.reshape(system.start.shape)
    functions = system.functions
    if "in_domain" in functions and not system.evaluate("in_domain", x):
        return -np.inf
    return float(system.evaluate("log_density", x)) if "log_density" in functions else 0.0


def domain_reach(system: System) -> np.ndarray:
    """Return roughly how far the base density extends from the start, along each coordinate."""
    start = system.start.ravel()
    lowest = log_density_at(system, start) - DENSITY_DROP

    def reach(index: int, sign: int) -> float:
        x = start.copy()
        inside, outside = 0, len(DISTANCES)
        while outside - inside > 1:
            middle = (inside + outside) // 2
            x[index] = start[index] + sign * DISTANCES[middle]
            if log_density_at(system, x) > lowest:
                inside = middle
            else:
                outside = middle
        return 2 * DISTANCES[inside] if outside < len(DISTANCES) else max(abs(start[index]), 1.0)

    return np.array([max(reach(index, -1), reach(index, 1)) for index in range(len(start))])


def is_free(system: System, index: int, wandered: float) -> bool:
    """Return whether nothing confines a coordinate: it is an angle, or the whole state may be shifted along it.

    Such a coordinate drifts for ever, and harms no average. One that is merely slow meets a wall further out.
    """
    x = system.start.ravel()

    def effects(direction: np.ndarray, distance: float) -> np.ndarray:
        """Return the largest changes of the base density and the energy."""
        points = [x + probe * distance * direction for probe in (0, *PROBES)]
        densities = np.array([log_density_at(system, point) for point in points])
        if not np.isfinite(densities).all():
            return np.full(2, np.nan)
        values = np.stack([densities, [energy_of(system, point) for point in points]])
        return np.maximum(np.ptp(values, axis=1), ROUNDING * np.abs(values[:, 0]))

    def is_flat(stride: int) -> bool:
        """Shift every `stride`-th coordinate with this one: with 3, the x of all atoms, say."""
        direction = (np.arange(len(x)) % stride == index % stride).astype(float)
        far = effects(direction, FAR * wandered)
        return bool(np.isfinite(far).all() and np.all(far <= FLAT_GROWTH * effects(direction, wandered)))

    try:
        return any(is_flat(stride) for stride in {len(x), 1, 2, 3, system.start.shape[-1]})
    except (ArithmeticError, IndexError, ValueError):  # The functions may fail, or be NaN, so far out.
        return False
