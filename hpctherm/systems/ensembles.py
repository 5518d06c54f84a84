"""The weights under which a general system walks: one temperature, or one Wang-Landau window.

A move's controls, such as its step size, belong to a cell: a slot at a temperature, or a bin of a window.
"""

import math
from typing import Any, NamedTuple

from hpctherm.methods.wang_landau.books import UNSEEN, Windows, catches_all, cell_of, note_offers
from hpctherm.simd.jit import generic

Terms = tuple[float, float]  # The bond and the field term of an energy.
LEAST_BETA = 1e-3  # Keeps a step in energy finite at beta = 0.


class Canonical(NamedTuple):
    cell: int
    beta: float
    scale: float
    floor: float  # Energies outside these two are refused.
    ceiling: float


class Flat(NamedTuple):
    windows: Windows
    window: int


@generic
def admit(ensemble: Any, terms: Terms) -> int:
    """Return the cell of a valid state, or -1 if the ensemble does not admit it."""
    energy = terms[0] + terms[1]
    return ensemble.cell if math.isfinite(energy) and ensemble.floor <= energy < ensemble.ceiling else -1


@admit.register(Flat)
def admit_to_window(ensemble: Flat, terms: Terms) -> int:
    energy = terms[0] + terms[1]
    cell = cell_of(ensemble.windows, ensemble.window, energy)
    if cell < 0 and math.isfinite(energy):
        note_offers(ensemble.windows, ensemble.window, energy, energy)
    return cell


@generic
def log_gain(ensemble: Any, cell: int, terms: Terms, new_cell: int, new_terms: Terms) -> float:
    """Return ln of the new weight over the old."""
    return ensemble.beta * (ensemble.scale * (terms[0] - new_terms[0]) + (terms[1] - new_terms[1]))


@log_gain.register(Flat)
def log_gain_in_window(ensemble: Flat, cell: int, terms: Terms, new_cell: int, new_terms: Terms) -> float:
    return ensemble.windows.ln_g[cell] - ensemble.windows.ln_g[new_cell]


@generic
def is_new(ensemble: Any, cell: int) -> bool:
    """Return whether no walker has stood in a cell yet, so that its controls are untuned."""
    return False


@is_new.register(Flat)
def is_unseen(ensemble: Flat, cell: int) -> bool:
    return ensemble.windows.ln_g[cell] == UNSEEN


@generic
def has_stayed(ensemble: Any, cell: int, offered: int, accepted: bool) -> bool:
    """Return what a step size is tuned by. In a window, acceptance would shrink the top bin's steps."""
    return accepted


@has_stayed.register(Flat)
def has_stayed_in_bin(ensemble: Flat, cell: int, offered: int, accepted: bool) -> bool:
    """No step is too long to stay in a bin without an end, so there only the base density can limit it."""
    return offered == cell and (accepted or not catches_all(ensemble.windows, ensemble.window, cell))


@generic
def energy_step(ensemble: Any) -> float:
    """Return a change of energy that is usually accepted; the same for every state."""
    return 0.5 / max(abs(ensemble.beta), LEAST_BETA)


@energy_step.register(Flat)
def half_a_bin(ensemble: Flat) -> float:
    axis = ensemble.windows.axis
    return axis.unit * len(axis.bin_of) / (len(axis.edges) - 1) / 2
