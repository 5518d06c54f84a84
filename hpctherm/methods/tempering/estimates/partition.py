"""ln Z along the ladder."""

from typing import NamedTuple

import numpy as np

from hpctherm.analysis.unseen import Excitations
from hpctherm.core.entries import Entries, Entry, reason
from hpctherm.methods.tempering.estimates.averages import Measured, contribution, measure
from hpctherm.methods.tempering.estimates.record import Record
from hpctherm.methods.tempering.family import ThermalFamily
from hpctherm.methods.tempering.ladder import bridge_factors

IN_RANGE = 2.0**400  # The kernel holds its exponentials within 2^500 either way.
OUT_OF_RANGE = "NaN beyond a wide gap whose energies were far from equilibrium when measuring began; raise warmup"


class Tie(NamedTuple):
    """How ln Z is tied to beta = 0."""

    hot_ln_z: np.ndarray  # [value, error][scale][sample]. It is finite where there was a bridge.
    is_absolute: bool  # Whether every sample had one, or has a hottest rung that can be reweighted there.

    @property
    def bridge_errors(self) -> np.ndarray:
        return np.nan_to_num(self.hot_ln_z[1], posinf=0)


def differences(record: Record, from_zero: bool) -> Measured:
    """Multiply up the ratios Z(b) / Z(a) = <exp(-d E)>_a / <exp(d E)>_b, where d = (b - a) / 2.

    This is Bennett's (1976) bridge with a geometric mean. The product starts from beta = 0, or from the hottest rung.
    """
    grid, across = record.grid, len(record.grid.scales)
    hotter, colder = np.repeat(bridge_factors(grid.betas), across, axis=1)[..., None]
    assert record.raw.bridge_shifts is not None
    colder_reference = record.reference - record.raw.bridge_shifts[:, :, 0]

    def halves(to_hotter: np.ndarray, to_colder: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return ln Z(rung) - ln Z(halfway to the hotter), and ln Z(halfway to the colder) - ln Z(rung)."""
        logs = [np.log(np.where((m > 1 / IN_RANGE) & (m < IN_RANGE), m, np.nan)) for m in (to_hotter, to_colder)]
        return -logs[0] - hotter * record.reference, logs[1] + colder * colder_reference

    def down_the_ladder(steps: np.ndarray) -> np.ndarray:
        return steps.reshape(*steps.shape[:-2], len(grid.betas), -1).cumsum(axis=-2).reshape(steps.shape)

    def ln_z(to_hotter: np.ndarray, to_colder: np.ndarray) -> np.ndarray:
        steps, onwards = halves(to_hotter, to_colder)
        steps[:, across:] += onwards[:, :-across]
        if not from_zero:
            steps[:, :across] = 0
        return down_the_ladder(steps)

    found = measure(record, ln_z, "to_hotter", "to_colder")
    # Both means have the relative variance Z(a) Z(b) / Z(halfway)^2 - 1, even if the terms that make it were not met.
    arriving, leaving = halves(record.mean("to_hotter"), record.mean("to_colder"))
    variance = np.zeros_like(arriving)
    variance[across:] = 2 * np.expm1(np.clip(arriving[across:] - leaving[:-across], 0, 100))
    return found._replace(error=np.maximum(found.error, np.sqrt(down_the_ladder(variance) / record.count("energy"))))


def tied_to_zero(family: ThermalFamily, record: Record, is_near: bool) -> Measured | str:
    """Return the absolute ln Z if the hottest rung can be reweighted to beta = 0, and else why not."""
    if not (family.has_finite_volume and is_near):
        return family.why_relative
    share = family.log_allowed_share(record)
    if isinstance(share, str):
        return share
    found = differences(record, from_zero=True).widened(share.error)
    return Measured(found.replicates + share.value + family.log_volume, found.error)


def partition_function(
    family: ThermalFamily, record: Record, tie: Tie, excitations: Excitations
) -> tuple[Measured, Entries]:
    why_relative = ""
    if tie.is_absolute and np.isfinite(hot_ln_z := tie.hot_ln_z[..., record.numbers]).all():
        start, start_error = np.tile(hot_ln_z, (1, len(record.grid.betas), 1))
        found = differences(record, from_zero=False).widened(start_error)
        found = Measured(found.replicates + start, found.error)
    elif isinstance(tied := tied_to_zero(family, record, tie.is_absolute), str):
        why_relative = tied
        found = differences(record, from_zero=False)
    else:
        found = tied
    found = found.widened(excitations.allowances(record.grid.beta[:, None], record.count("energy"))["ln_z"])

    name = "ln Z - ln Z(hottest beta, same scale)" if why_relative else "ln Z"
    entries = {"results/ln_z": contribution(record, name, found)}
    description = "whether ln_z is absolute; if not, it is zero on the hottest rung"
    entries["ladder/ln_z_absolute"] = Entry(not why_relative, description)
    if why := OUT_OF_RANGE if np.isnan(found.value).any() else why_relative:
        entries |= reason("ln_z", why)
    return found, entries
