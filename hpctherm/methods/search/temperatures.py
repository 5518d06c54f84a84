"""Choosing a search's ladder from the local minima that a quench finds. Temperatures are in typical fields."""

import numpy as np

from hpctherm.core.block import energy_terms
from hpctherm.methods.search.family import SearchFamily
from hpctherm.methods.tempering.block import LadderBlock
from hpctherm.methods.tempering.ladder import Grid
from hpctherm.methods.tempering.rounds import NEVER

RUNGS = 32  # With two copies, they fill one vector.
QUENCH_BETAS, QUENCH_ROUNDS = (2.0, 6.0, 1e9), 4
VARIABLES_LOOKED_AT, MOST_MINIMA = 4000, 16
# The rest are tuned on the instances of benchmarks/solve.py.
HOTTEST, COOLEST_HOT_END, WARMEST_COLD_END = 0.8, 0.02, 0.25
COLD_EXCITED, COLD_EXCITED_SHARE = (
    3.0,
    0.004,
)  # Of a minimum's variables, the lesser of these is excited at the cold end,
WARM_EXCITED_SHARE = 0.1  # and this share at half the hot end's temperature.
WIDEST_EVEN_RANGE = 100  # A ladder whose ends differ by a greater factor is geometric.


def ladder_of(betas: np.ndarray) -> Grid:
    return Grid(betas, np.ones(1))


def excited_variables(family: SearchFamily, minima: np.ndarray, temperatures: np.ndarray) -> np.ndarray:
    """Return how many variables of a typical minimum would be out of place at each temperature."""
    fields = np.concatenate([np.abs(family.local_fields(minimum)) for minimum in minima]) / family.typical_field
    counts, edges = np.histogram(fields, np.append(temperatures, temperatures[-1] * 1.1 ** np.arange(1, 30)))
    return np.exp(-2 * edges[:-1][counts > 0] / temperatures[:, None]) @ counts[counts > 0] / len(minima)


def choose_betas(family: SearchFamily, block: LadderBlock) -> np.ndarray:
    """Quench a block, and put the cold end where its local minima have only a few variables excited."""
    unit = family.typical_field
    for step, beta in enumerate(QUENCH_BETAS):
        block.heat(ladder_of(np.full(RUNGS, beta / unit)), tuning=True)
        block.advance(QUENCH_ROUNDS * step, QUENCH_ROUNDS, NEVER)
    slots = np.arange(np.clip(VARIABLES_LOOKED_AT // family.size, 1, MOST_MINIMA))
    tried = np.geomspace(1e-13, HOTTEST, 300)
    excited = excited_variables(family, family.configuration(block.store.read(slots)), tried)
    cold = np.interp(min(COLD_EXCITED, COLD_EXCITED_SHARE * family.size), excited, tried)
    warm = np.interp(WARM_EXCITED_SHARE * family.size, excited, tried)
    hottest = min(HOTTEST, max(2 * warm, COOLEST_HOT_END))
    coldest = min(cold, WARMEST_COLD_END * hottest / HOTTEST)
    # Penalties make every single change costly, yet the ladder must still tell the lowest quarter of the minima apart.
    energies = np.sort(energy_terms(block.exchange)[:, :64].sum(axis=0))
    spread = (energies[16] - energies[0]) / unit / 8
    if family.resolution / unit < spread < coldest / 2:
        return 1 / (unit * np.geomspace(hottest, spread, RUNGS))
    spacing = np.linspace if WIDEST_EVEN_RANGE * coldest > hottest else np.geomspace
    return 1 / (unit * spacing(hottest, coldest, RUNGS))
