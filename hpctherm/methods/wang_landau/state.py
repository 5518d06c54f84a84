"""What a Wang-Landau run keeps for each window, walker and cell, whatever the model."""

from dataclasses import dataclass
from typing import Annotated, get_type_hints

import numpy as np

from hpctherm.core import sampler
from hpctherm.core.block import Replicas
from hpctherm.core.state import Arrays, Lowest, State
from hpctherm.methods.wang_landau.books import UNSEEN, Phase
from hpctherm.methods.wang_landau.layout import Layout

Whole = Annotated[np.ndarray, "whole numbers"]


@dataclass
class Clock(sampler.Clock):
    steps: int = 0  # Of all walkers together.
    next_review: int = 2  # The round after which rank 0 next looks at the whole state.
    scouting: bool = True
    windows: int = 1  # As many as there are to be after the scouting.


@dataclass
class Schedules(State):
    """How far each window has come, as [window]. Time is counted in tallies: the visits that its walkers have noted."""

    phase: Whole  # A Phase.
    increment: np.ndarray  # What a tally adds to ln g.
    tallies: np.ndarray  # The t of 1/t.
    next_check: np.ndarray  # When the histogram is next tested for flatness.
    flat_histograms: np.ndarray
    seen: np.ndarray  # The number of bins that a walker has stood in.
    bottom: np.ndarray  # The lowest of those bins.
    top: np.ndarray  # The highest.
    floor: np.ndarray  # Their lowest ln g at the last test, which a newly found bin is given.
    discovered_at: np.ndarray  # When the last new bin was found.
    counting_from: np.ndarray  # When the present statistics began.
    lowest_offer: np.ndarray  # The extreme energies of valid proposals, which may lie beyond the range.
    highest_offer: np.ndarray

    @property
    def is_learning(self) -> np.ndarray:
        return self.phase <= Phase.FLATTENING

    @property
    def extreme_offers(self) -> tuple[float, float]:
        return self.lowest_offer.min(), self.highest_offer.max()


@dataclass
class Tracks(State):
    """How the walkers get about, as [window][1][walker]."""

    window_heading: np.ndarray  # 1 if the end of its window that it last touched was the bottom, -1 if the top, or 0.
    crossings: np.ndarray  # Of its own window.
    climbs: np.ndarray  # Passages from the bottom of the whole range to its top that ended in this slot.
    climb_steps: np.ndarray  # The steps that they took in all.
    descents: np.ndarray
    descent_steps: np.ndarray
    swaps: np.ndarray  # With the window above.
    swap_offers: np.ndarray
    last_bin: np.ndarray  # Where it was last tallied, while scouting.

    @np.errstate(invalid="ignore")
    def passage_steps(self) -> tuple[float, float]:
        """Return the mean steps of a climb and of a descent, or NaN if there has been none."""
        return self.climb_steps.sum() / self.climbs.sum(), self.descent_steps.sum() / self.descents.sum()


@dataclass
class BestEnergies(State):
    best_energies: Lowest  # [window][1][walker]


@dataclass
class Books(State):
    """The weights and the statistics, as [cell][...]."""

    ln_g: np.ndarray
    ln_g_at_start: np.ndarray  # When the present statistics began.
    histogram: np.ndarray  # The tallies since the last flat one.
    travel: np.ndarray  # While scouting: the summed square of the jumps between tallies.
    visits: np.ndarray  # [cell][group]: the tallies since the statistics began.
    trials: np.ndarray  # [cell][group]: the number of terms in the sums and flows.
    early_trials: np.ndarray  # [cell][group]: those of them that the late rows have missed.
    sums: np.ndarray  # [cell][group][row]
    powers: np.ndarray  # [cell][group][cube, fourth power] of the energy less the centre, in units. Levels have none.
    flows: np.ndarray  # [cell][group][jump + band]: the moves to other bins, which give the transition matrix.

    @property
    def is_seen(self) -> np.ndarray:
        return self.ln_g != UNSEEN


@dataclass
class Rows(State):
    """Sums are matched by name when a run resumes, so a new observable needs no migration."""

    rows: np.ndarray  # The name of each.
    late_rows: np.ndarray  # Whether it was added after the statistics began.


def records(fields: type[State], count: int) -> np.ndarray:
    """Return zeroed records with the fields of a State. Compiled code reads them as `schedule[window].increment`."""
    hints = get_type_hints(fields, include_extras=True)
    kinds = [(name, np.int64 if kind == Whole else np.float64) for name, kind in hints.items()]
    return np.zeros(count, np.dtype(kinds, align=True))


def columns(table: np.ndarray) -> Arrays:
    """Return a view of each field of some records."""
    return {name: table[name] for name in table.dtype.names or ()}


class Gathered:
    """The whole state, as rank 0 has it. Its pieces are not copies, so a change to one is a change to `arrays`."""

    def __init__(self, arrays: Arrays, layout: Layout) -> None:
        self.arrays = arrays  # A family picks the state of its stores out of these.
        self.layout = layout
        self.clock = Clock.of(arrays)
        self.schedule = Schedules.of(arrays)
        self.tracks = Tracks.of(arrays)
        self.books = Books.of(arrays)
        self.rows = Rows.of(arrays)
        self.replicas = Replicas.of(arrays)
        self.best_energies = BestEnergies.of(arrays).best_energies

    @property
    def energies(self) -> np.ndarray:
        """Of the walkers, as [window][1][walker]."""
        return self.replicas.bond_energy + self.replicas.field_energy

    @property
    def seen_bins(self) -> np.ndarray:
        """The bin of each cell that a walker has stood in."""
        return self.layout.bin[self.books.is_seen]
