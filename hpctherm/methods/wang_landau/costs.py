"""What a run will need of memory and time, from counts alone."""

from hpctherm.errors import InputError
from hpctherm.job.methods import WangLandau
from hpctherm.methods.wang_landau.family import FlatFamily
from hpctherm.methods.wang_landau.history import MAX_SNAPSHOTS
from hpctherm.methods.wang_landau.layout import Layout, window_share

LONGEST_ROUND = 10.0  # Seconds. Signals and the wall time are heeded only between rounds.
# The numbers below are fitted to the peaks in benchmarks/memory.py.
COPIES = 3.5  # The walk's own arrays, and the copies that rank 0 gathers to review and to save.
WALKER_BYTES = 1500  # For streams, tracks and cargo, with their copies.
ANALYSIS_ARRAYS = 12  # Of [replicate][bin], at once.
LINK_ARRAYS = 5  # Of [replicate][pair of bins].
# These two count the fields of Books.
CELL_NUMBERS = 4  # From `ln_g` to `travel`.
GROUP_NUMBERS = 5  # The three counts, and the two sums of the energy.


def walker_memory(family: FlatFamily, walkers: int) -> float:
    """Each walker has its present configuration and its best."""
    each = COPIES * (2 * family.packed_size + family.walker_bytes) + WALKER_BYTES
    return walkers * each + family.model_bytes


def bin_memory(family: FlatFamily, whole: Layout, windows: int, overlap: float) -> float:
    """`whole` has all the bins in one window."""
    bins = len(whole.bins)
    width = max(bins * window_share(windows, overlap), min(family.narrowest_window(whole.bins), bins))
    cells = windows * width
    powers = 0 if whole.bins.discrete else 2
    numbers = CELL_NUMBERS + whole.groups * (GROUP_NUMBERS + len(family.bin_observables) + powers + whole.jumps)
    books = cells * (8 * numbers + family.cell_bytes(int(cells), whole.jumps, whole.groups))
    snapshots = 4 * MAX_SNAPSHOTS * bins
    analysis = 8 * (whole.groups + 1) * (ANALYSIS_ARRAYS * bins + LINK_ARRAYS * cells * whole.band / 2)
    return COPIES * (books + snapshots) + analysis


def require_short_rounds(family: FlatFamily, settings: WangLandau, windows: int) -> None:
    """`windows` is how many a rank holds."""
    longest = LONGEST_ROUND / (windows * settings.walkers * family.step_seconds)
    allowed = max(int(longest) // family.stretch * family.stretch, family.swap_every)
    if (settings.swap_every or 0) > allowed:
        raise InputError(
            f"wang_landau.swap_every = {settings.swap_every} makes a round so long that the run could not stop or "
            f"save in time; for this job it may be at most {allowed}"
        )
