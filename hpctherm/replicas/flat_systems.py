"""Replicas of a general system as Wang-Landau walkers."""

import numpy as np

from hpctherm.errors import InputError
from hpctherm.job import WangLandau
from hpctherm.kernels.walkers import Ledger
from hpctherm.method import State
from hpctherm.models.system import System
from hpctherm.replicas.bins import Bins, require_few_bins, round_width
from hpctherm.replicas.family import Cells
from hpctherm.replicas.lane_type import common_unit
from hpctherm.replicas.place import Place, round_up
from hpctherm.replicas.survey import survey
from hpctherm.replicas.systems import SystemFamily, SystemStore

PARTS = 16  # A bin may be split down to this fraction of its width.
LONGEST_JUMP = 32
KEPT_BYTES = 1 << 22
MAX_LEVELS = 100_000


class FlatSystem(SystemFamily):
    grows = True
    check_every = 100
    shown = -np.inf, np.inf
    bins = None  # Not known before the survey.
    length = 1.0

    def __init__(self, system: System, settings: WangLandau) -> None:
        super().__init__(system, settings.move, has_bins=True)
        self.settings, functions = settings, system.functions
        self.block_steps = settings.slow_check_every if "slow_check" in functions else 1
        if (settings.swap_every or 0) % self.block_steps:
            raise InputError("wang_landau.swap_every must be a multiple of slow_check_every")
        self.swap_every = round_up(128, self.block_steps)
        self.observables += ("inverse_density",) * ("log_density" in functions)
        # With nothing else to bound it, a finite log_volume can only mean the states below energy_max.
        self.cut_is_domain = not (system.has_own_move or {"in_domain", "log_density"} & set(functions))
        if settings.bin_width and settings.energy_min is not None and settings.energy_max is not None:
            require_few_bins(settings.energy_min, settings.energy_max, settings.bin_width)

    def survey(self, seed: int) -> tuple[Bins, np.ndarray, np.ndarray, float]:
        """Return the bins, a state inside them for each walker, energies whose bins must be sampled, and a length."""
        settings, found = self.settings, survey(self, self.settings, seed)
        low, high, width = settings.energy_min, settings.energy_max, settings.bin_width
        least, most = found.energies.min(), found.energies.max()
        bottom, top = least if low is None else low, most if high is None else high
        if not width and self.model.has_own_move:
            levels = np.unique(np.round(found.energies - least, 9))
            if (gap := common_unit(levels)) and (most - least) / gap < MAX_LEVELS:
                return Bins.covering(bottom, top, gap, least, True), found.packed, np.zeros(0), found.length
        width = width or (
            round_width((top - bottom) / (50 if self.model.has_own_move else 10) * 1.001) if top > bottom else 1.0
        )
        anchor = low if low is not None else high or 0.0
        parts = PARTS if settings.split_bins and self.model.start.dtype.kind == "f" else 1
        exact_top = high is not None and bool(settings.bin_width or not self.model.has_own_move or most < high)
        bins = Bins.covering(bottom, top, width, anchor, False, parts, exact_top=exact_top)
        # A bin that holds only a sliver of the range may be out of any walker's reach.
        known = found.energies[(found.energies >= least + width / 2) & (found.energies <= most - width / 2)]
        return bins, found.packed, known, found.length

    def narrowest_window(self, bins: Bins) -> int:
        return self.longest_jump(bins) * bins.discrete

    def longest_jump(self, bins: Bins) -> int:
        return 8 if bins.discrete else LONGEST_JUMP

    def store(self, place: Place, terms: np.ndarray, seed: int, cells: Cells) -> "FlatSystemStore":
        start, columns = self.model.start, 2 * cells.band + 1
        kept = int(np.clip(KEPT_BYTES / (cells.total * cells.groups * start.nbytes), 0, 16))
        ledger = Ledger(
            self.block_steps,
            proposed=np.zeros((cells.held, columns + 1)),
            accepted=np.zeros((cells.held, columns)),
            halves=np.zeros((cells.held, 2)),
            reference=np.zeros(cells.held),
            kept=np.zeros((cells.groups, cells.held, kept, start.size), start.dtype),
            saved=start.ravel().copy(),
        )
        move, controls = self.moves.build(self.length)
        return FlatSystemStore(self, place, terms, seed, move, np.tile(controls, (cells.held, 1)), ledger)


class FlatSystemStore(SystemStore):
    def cell_views(self) -> State:
        ledger = self.data.method
        return {
            "controls": self.data.controls,
            "proposed": ledger.proposed,
            "accepted": ledger.accepted,
            "halves": ledger.halves,
            "density_reference": ledger.reference,
            "kept_states": np.swapaxes(ledger.kept, 0, 1),
        }
