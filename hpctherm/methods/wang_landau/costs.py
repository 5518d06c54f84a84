"""What a run will need of memory and time, from counts alone."""

from hpctherm.core import trace
from hpctherm.errors import InputError
from hpctherm.job.methods import WangLandau
from hpctherm.methods.wang_landau.history import MAX_SNAPSHOTS
from hpctherm.methods.wang_landau.layout import Layout
from hpctherm.spins.ising.flat.family import FlatSpinFamily
from hpctherm.systems.flat.family import FlatSystem

Family = FlatSystem | FlatSpinFamily

LONGEST_ROUND = 10.0  # Seconds. Signals and the wall time are heeded only between rounds.
# The numbers below are fitted to the peaks in benchmarks/memory.py.
COPIES = 3.5  # The walk's own arrays, a snapshot, and the file that is built in memory.
SITE_BYTES = 200  # For a model's bonds, and the tables that are made of them.
BOND_BYTES = 100
WALKER_BYTES = 1500  # For streams, tracks and cargo, with their copies.
ANALYSIS_ARRAYS = 12  # Of [replicate][bin], at once.
LINK_ARRAYS = 5  # Of [replicate][pair of bins].


def walker_memory(family: Family, walkers: int) -> float:
    """Each walker has its present state and its best."""
    memory = walkers * (2 * COPIES * family.packed_size + WALKER_BYTES)
    if isinstance(family, FlatSystem):
        memory += walkers * COPIES * trace.MOMENTS * family.trace_bytes
    else:
        memory += SITE_BYTES * family.size + BOND_BYTES * len(family.model.couplings)
    return memory


def bin_memory(family: Family, whole: Layout, windows: int, overlap: float) -> float:
    bins, jumps = len(whole.bins), 2 * whole.band + 1
    width = max(bins / (1 + (windows - 1) * (1 - overlap)), min(family.narrowest_window(whole.bins), bins))
    cells = windows * width
    numbers = whole.groups * (jumps + 4 + len(family.observables) + 2 * (not whole.bins.discrete)) + 4
    books = 8 * cells * numbers
    if isinstance(family, FlatSystem):
        kept = family.kept_states(int(cells), whole.groups)
        books += cells * (16 * jumps + whole.groups * kept * family.packed_size)
    analysis = 8 * (whole.groups + 1) * (ANALYSIS_ARRAYS * bins + LINK_ARRAYS * cells * whole.band / 2)
    return COPIES * (books + 4 * MAX_SNAPSHOTS * bins) + analysis


def require_short_rounds(family: Family, settings: WangLandau, windows: int) -> None:
    """`windows` is how many a rank holds."""
    longest = LONGEST_ROUND / (windows * settings.walkers * family.step_seconds)
    block = family.block_steps if isinstance(family, FlatSystem) else 1
    allowed = max(int(longest) // block * block, family.swap_every)
    if (settings.swap_every or 0) > allowed:
        raise InputError(
            f"wang_landau.swap_every = {settings.swap_every} makes a round so long that the run could not stop or "
            f"save in time; for this job it may be at most {allowed}"
        )
