"""A first look at a general system, by annealing: it leads walkers into the range, and finds what is left open."""

from typing import NamedTuple

import numpy as np

from hpctherm.errors import InputError
from hpctherm.job import WangLandau
from hpctherm.kernels.walkers import thermalise
from hpctherm.replicas.bins import unreachable
from hpctherm.replicas.moves import MoveSet
from hpctherm.replicas.place import Place
from hpctherm.replicas.systems import SystemFamily, ThermalSystemStore

SCOUTS = 8
STAGES = 200
DECADES = 8  # Of beta, in one annealing.
ENTRY_TRIES = 5


class Survey(NamedTuple):
    packed: np.ndarray  # A state inside the range for each walker.
    energies: np.ndarray  # All that were seen inside it.
    length: float  # About the diameter of the domain.


class Annealer:
    def __init__(self, family: SystemFamily, seed: int, floor: float, ceiling: float) -> None:
        self.moves = moves = MoveSet(
            family.model, family.adapter, None if family.model.has_own_move else "gaussian", False
        )
        self.store = ThermalSystemStore(
            family, moves, Place(range(1), SCOUTS), np.zeros((2, SCOUTS)), seed, (floor, ceiling)
        )
        self.steps = max(50, 2 * family.size)

    @property
    def energies(self) -> np.ndarray:
        return self.store.terms.sum(axis=0)

    def walk(self, betas: np.ndarray | float, steps: int) -> None:
        self.store.data.method.betas[:] = betas
        self.store.data.controls[:, 0] = 0  # Keeps the step sizes nimble.
        with self.store.blame():
            thermalise(self.store.data, steps, True)


def lead_in(family: SystemFamily, settings: WangLandau, seed: int, floor: float, ceiling: float) -> np.ndarray:
    """Anneal towards the range, from whichever side a scout is on, for longer and longer."""
    annealer, everyone = Annealer(family, seed, -np.inf, np.inf), np.arange(SCOUTS)
    packed, found, nearest = annealer.store.read(everyone), np.zeros(SCOUTS, bool), [annealer.energies]
    gap = np.abs(np.clip(nearest[0][0], floor, ceiling) - nearest[0][0]) + 1e-9
    for attempt in range(ENTRY_TRIES):
        for beta in np.geomspace(1e-1, 10.0**DECADES, 10 * STAGES << attempt) / gap:
            energies = annealer.energies
            arrived = (energies >= floor) & (energies < ceiling) & ~found
            packed[arrived], found = annealer.store.read(everyone[arrived]), found | arrived
            if found.all():
                return packed
            nearest.append(energies)
            annealer.walk(np.where(energies < floor, -beta, beta), annealer.steps // 10)
        if found.any():
            return packed[np.resize(np.flatnonzero(found), SCOUTS)]
    raise unreachable(settings.energy_min, settings.energy_max, np.concatenate(nearest))


def survey(family: SystemFamily, settings: WangLandau, seed: int) -> Survey:
    floor = -np.inf if settings.energy_min is None else settings.energy_min
    ceiling = np.inf if settings.energy_max is None else settings.energy_max
    if family.model.has_own_move and not settings.bin_width:  # Levels include both limits.
        ceiling = np.nextafter(ceiling, np.inf)
    annealer, everyone = Annealer(family, seed + 1, floor, ceiling), np.arange(SCOUTS)
    annealer.store.write(everyone, lead_in(family, settings, seed, floor, ceiling))
    annealer.store.refresh()
    seen, length = [annealer.energies], 0.0
    for _ in range(STAGES // 4):
        annealer.walk(0.0, annealer.steps)
        seen.append(annealer.energies)
        states = annealer.store.data.states.astype(float)
        length = max(length, np.linalg.norm(states - states[0], axis=1).max())
    if not family.model.has_own_move and np.median(annealer.store.data.controls[:, 1]) > annealer.moves.limit - 0.3:
        raise InputError(
            f"walkers of {family.model.name} drift off without limit; give wang_landau.energy_max if the energy has "
            "no bound, or define in_domain if the coordinates have none, as with angles"
        )
    packed, typical = annealer.store.read(everyone), np.median(seen[-10:])
    spread = float(np.std(seen[-10:])) or abs(typical) or 1.0
    for sign in -1, 1:
        annealer.store.write(everyone, packed)
        annealer.store.refresh()
        for beta in np.geomspace(1e-3, 10.0 ** (DECADES - 5), STAGES) / spread:
            annealer.walk(sign * beta, annealer.steps)
            seen.append(annealer.energies)
        limit = settings.energy_max if sign < 0 else settings.energy_min
        if limit is None and not np.abs(seen[-1] - typical).max() < 1e4 * spread:
            side = "max" if sign < 0 else "min"
            raise InputError(
                f"the energy of {family.model.name} seems to have no bound; give wang_landau.energy_{side}"
            )
    return Survey(packed[np.arange(settings.walkers) % SCOUTS], np.concatenate(seen), 2 * float(length) or 1.0)
