"""A first look at a general system, by annealing: it leads walkers into the range, and finds what is left open."""

from typing import NamedTuple

import numpy as np

from hpctherm.core.patch import Patch
from hpctherm.errors import InputError
from hpctherm.job.methods import WangLandau
from hpctherm.methods.wang_landau.bins import unreachable
from hpctherm.systems.family import SystemFamily
from hpctherm.systems.moves.choice import MoveSet
from hpctherm.systems.thermal.store import ThermalSystemStore

SCOUTS = 8  # So many of the walkers look for the ends of the spectrum.
STAGES = 200  # The betas of an annealing that must reach an end of the spectrum.
ROUGH_STAGES = STAGES // 8  # Of one that need only show what lies beyond a cut.
EVEN_STAGES = STAGES // 4  # Of the walk at beta = 0 that tunes the step sizes.
SPREAD_STAGES = 10  # So many at beta = 0 show the spread of the energy.
FEWEST_STEPS = 50  # In a stage, which else has two for each coordinate.
FINER = 10  # Walkers that seek the range take this many times as many stages, each shorter, so as not to pass it.
COOLING = 1e-3, 1e3  # Beta times the spread of the energy, from a free walk to a frozen one.
APPROACH = 1e-1, 1e8  # Beta times the distance to the range, which may be far narrower than that.
ENTRY_TRIES = 5  # Each anneals twice as slowly as the last.
UNBOUNDED = 1e4  # Spreads. An energy that annealing takes further from the typical one has no bound.
NEAR_LIMIT = 0.3  # In ln of the step size. Steps that have grown so near to their limit have met no wall.
LIMIT_ROUNDING = 1e-12  # Relative. A level this near to a limit is within it.
HEADROOM = 30  # Where the volume may be infinite, walkers are first let this many ranges beyond a cut.

Limits = tuple[float, float]
EVERYWHERE = -np.inf, np.inf


class Descent(NamedTuple):
    """The way from a free walk into the range."""

    betas: np.ndarray
    energies: np.ndarray  # [stage][walker], before the walk at that beta.


class Survey(NamedTuple):
    packed: np.ndarray  # A configuration inside the range for each walker.
    energies: np.ndarray  # All that were seen inside it.
    length: float  # About the diameter of the domain.
    descent: Descent
    beyond: tuple[bool, bool]  # Whether there are states below and above the range, where the walk may go.


class Annealer:
    def __init__(self, family: SystemFamily, seed: int, limits: Limits, start: np.ndarray | int) -> None:
        """`start` is the walkers' configurations, or how many are to begin at the system's start."""
        self.moves = moves = MoveSet(
            family.model, family.adapter, None if family.model.has_own_move else "gaussian", False
        )
        self.everyone = np.arange(start if isinstance(start, int) else len(start))
        patch = Patch(range(1), len(self.everyone))
        self.store = ThermalSystemStore(family, moves, patch, np.zeros((2, patch.slots)), seed, limits)
        self.steps = max(FEWEST_STEPS, 2 * family.size)
        if not isinstance(start, int):
            self.store.write(self.everyone, start)
            self.store.refresh()

    @property
    def energies(self) -> np.ndarray:
        return self.store.terms.sum(axis=0)

    @property
    def packed(self) -> np.ndarray:
        return self.store.read(self.everyone)

    @property
    def log_step_size(self) -> float:
        """Of the Gaussian move, in the median walker."""
        return float(np.median(self.store.data.controls[:, 1]))

    def anneal(self, betas: np.ndarray) -> np.ndarray:
        """Return the energies, as [stage][walker]."""
        seen = []
        for beta in betas:
            self.store.anneal(beta, self.steps)
            seen.append(self.energies)
        return np.array(seen)


def lead_in(annealer: Annealer, limits: Limits, tries: int) -> tuple[np.ndarray, np.ndarray, Descent]:
    """Anneal towards the range, from whichever side a walker is on. Return configurations, who came, and how."""
    floor, ceiling = limits
    packed = annealer.packed
    found = np.zeros(len(annealer.everyone), bool)
    distances = np.abs(np.clip(annealer.energies, floor, ceiling) - annealer.energies)
    gap = float(np.median(distances[distances > 0])) if distances.any() else 1.0
    betas, seen = [], []
    for attempt in range(tries):
        for beta in np.geomspace(*APPROACH, FINER * STAGES * 2**attempt) / gap:
            energies = annealer.energies
            betas.append(beta)
            seen.append(energies)
            arrived = (energies >= floor) & (energies < ceiling) & ~found
            packed[arrived] = annealer.store.read(annealer.everyone[arrived])
            found |= arrived
            if found.all():
                break
            annealer.store.anneal(np.where(energies < floor, -beta, beta), annealer.steps // FINER)
        if found.any():
            break
    return packed, found, Descent(np.array(betas), np.array(seen))


def spread_of(energies: np.ndarray) -> float:
    return float(np.std(energies) or abs(np.median(energies)) or 1.0)


def cooling(spread: float, stages: int) -> np.ndarray:
    return np.geomspace(*COOLING, stages) / spread


class Surveyor:
    def __init__(self, family: SystemFamily, settings: WangLandau, seed: int, free: Limits) -> None:
        """`free` holds the energies whose volume is finite, which may go beyond the range."""
        self.family = family
        self.settings = settings
        self.seed = seed
        floor = -np.inf if settings.energy_min is None else settings.energy_min
        ceiling = np.inf if settings.energy_max is None else settings.energy_max
        if family.model.has_own_move and not settings.bin_width:  # Levels include both limits, despite rounding.
            floor -= LIMIT_ROUNDING * abs(floor)
            ceiling = np.nextafter(ceiling + LIMIT_ROUNDING * abs(ceiling), np.inf)
        self.limits = floor, ceiling
        self.free = min(free[0], floor), max(free[1], ceiling)

    def annealer(self, limits: Limits, start: np.ndarray | int) -> Annealer:
        self.seed += 1
        return Annealer(self.family, self.seed, limits, start)

    def enter(self) -> np.ndarray:
        """Return a configuration within the range for each scout."""
        packed, found, descent = lead_in(self.annealer(EVERYWHERE, SCOUTS), self.limits, ENTRY_TRIES)
        if not found.any():
            raise unreachable(self.settings.energy_min, self.settings.energy_max, descent.energies.ravel())
        return packed[np.resize(np.flatnonzero(found), SCOUTS)]

    def look_around(self, scouts: np.ndarray) -> tuple[Limits, tuple[bool, bool]]:
        """Return how far walkers may go to change their valleys, and whether the free energies pass each cut."""
        if not np.isfinite(self.limits).any():
            return self.limits, (False, False)
        settled = self.annealer(self.limits, scouts)
        betas = cooling(spread_of(settled.anneal(np.zeros(SPREAD_STAGES))), ROUGH_STAGES)
        seen = np.array([self.annealer(self.free, settled.packed).anneal(sign * betas) for sign in (1, -1)])
        beyond = bool(seen.min() < self.limits[0]), bool(seen.max() >= self.limits[1])
        inside = np.clip(np.append(seen, settled.energies), *self.limits)
        room = HEADROOM * (np.ptp(inside) or spread_of(inside))
        return (min(self.free[0], self.limits[0] - room), max(self.free[1], self.limits[1] + room)), beyond

    def scatter(self, scouts: np.ndarray, room: Limits) -> tuple[np.ndarray, Descent]:
        """Let each walker wander by itself beyond the cuts, and then find its own valley of the range."""
        starts = scouts[np.arange(max(self.settings.walkers, SCOUTS)) % SCOUTS]
        annealer = self.annealer(room, starts)
        annealer.anneal(np.zeros(ROUGH_STAGES))
        packed, found, descent = lead_in(annealer, self.limits, 1)
        return np.where(found[:, None], packed, starts), descent

    def settle(self, packed: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """Walk evenly over the range. Return the configurations, the energies on the way, and the domain's size."""
        model = self.family.model
        annealer = self.annealer(self.limits, packed)
        seen = [annealer.energies]
        length = 0.0
        for _ in range(EVEN_STAGES):
            annealer.store.anneal(0.0, annealer.steps)
            seen.append(annealer.energies)
            states = annealer.store.data.states[:SCOUTS].astype(float)
            length = max(length, np.linalg.norm(states - states[0], axis=1).max())
        if not model.has_own_move and annealer.log_step_size > annealer.moves.limit - NEAR_LIMIT:
            raise InputError(
                f"walkers of {model.name} drift off without limit; give wang_landau.energy_max if the energy has "
                "no bound, or define in_domain if the coordinates have none, as with angles"
            )
        return annealer.packed, np.array(seen), 2 * float(length) or 1.0

    def find_ends(self, scouts: np.ndarray, even: np.ndarray) -> np.ndarray:
        """Anneal to both ends of the range, from the energies of an even walk, and return all that were seen."""
        typical, spread = np.median(even), spread_of(even)
        seen = []
        for sign, side, limit in (-1, "max", self.limits[1]), (1, "min", self.limits[0]):
            seen.append(self.annealer(self.limits, scouts).anneal(sign * cooling(spread, STAGES)))
            if np.isinf(limit) and not np.abs(seen[-1][-1] - typical).max() < UNBOUNDED * spread:
                name = self.family.model.name
                raise InputError(f"the energy of {name} seems to have no bound; give wang_landau.energy_{side}")
        return np.ravel(seen)

    def survey(self) -> Survey:
        scouts = self.enter()
        room, beyond = self.look_around(scouts)
        packed, descent = self.scatter(scouts, room)
        packed, even, length = self.settle(packed)
        energies = np.append(even, self.find_ends(packed[:SCOUTS], even[-SPREAD_STAGES:]))
        return Survey(packed[: self.settings.walkers], energies, length, descent, beyond)
