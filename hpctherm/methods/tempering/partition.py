"""ln Z along the ladder."""

import numpy as np

from hpctherm.analysis.unseen import MISSED
from hpctherm.core.entries import Entries, Entry, reason
from hpctherm.methods.tempering.averages import Measured, averaged, measure
from hpctherm.methods.tempering.block import bridge_factors
from hpctherm.methods.tempering.record import Record, Traffic
from hpctherm.systems import excursions
from hpctherm.systems.excluded import UNCOUNTED, is_counted, log_allowed_share

IN_RANGE = 2.0**400  # The kernel holds its exponentials within 2^500 either way.
OUT_OF_RANGE = "NaN beyond a wide gap whose energies were far from equilibrium when measuring began; raise warmup"
NO_VOLUME = "ln_z is relative to the hottest rung: to be absolute it needs beta_min = 0, and log_volume with a domain"
TOO_FAR = "ln_z is relative to the hottest rung, which is too far from beta = 0; lower beta_min"


def differences(record: Record, from_zero: bool) -> Measured:
    """Chain the ratios Z(b) / Z(a) = <exp(-d E)>_a / <exp(d E)>_b, where d = (b - a) / 2.

    This is Bennett's (1976) bridge with a geometric mean. The chain starts from beta = 0, or from the hottest rung.
    """
    grid, across = record.grid, len(record.grid.scales)
    hotter, colder = np.repeat(bridge_factors(grid.betas), across, axis=1)[..., None]
    colder_reference = record.reference - record.state["bridge_shifts"][:, :, 0]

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


def partition_function(record: Record, traffic: Traffic, allowance: np.ndarray) -> tuple[Entries, np.ndarray]:
    """Return the datasets, and each sample's ln Z."""
    family, grid = record.family, record.grid
    direct = family.has_finite_volume and traffic.is_near_zero(family, record.settings.copies)
    bridged = bool(np.isfinite(record.state["hot_ln_z"]).all())
    found, start = differences(record, from_zero=direct), family.log_volume if direct else 0.0
    why_not = TOO_FAR if record.can_bridge else NO_VOLUME
    if bridged:
        start, start_error = np.tile(record.state["hot_ln_z"], (1, len(grid.betas), 1))
        found = found.widened(start_error)
    elif direct and excursions.COUNTS[0] in record.names:
        share = allowed_share(record)
        direct, why_not = is_counted(record.mean(excursions.COUNTS[excursions.LOST]), share.error), UNCOUNTED
        if direct:
            found = Measured(found.replicates + share.value, np.hypot(found.error, share.error))
        else:
            start = 0.0
    found = Measured(found.replicates + start, found.error).widened(allowance)

    absolute = direct or bridged
    entries = averaged(record, "ln_z", "ln Z" if absolute else "ln Z - ln Z(hottest beta, same scale)", found)
    if bridged and family.uses_bits:  # The scatter of samples misses noise that they share.
        average = entries["results/ln_z_error"]
        entries["results/ln_z_error"] = average._replace(values=np.hypot(average.values, start_error.mean(axis=1)))
    entries["ladder/ln_z_absolute"] = Entry(
        absolute, "whether ln_z is absolute; if not, it is zero on the hottest rung"
    )
    if np.isnan(found.value).any():
        entries |= reason("ln_z", OUT_OF_RANGE)
    elif not absolute:
        entries |= reason("ln_z", why_not)
    return entries, found.value


def allowed_share(record: Record) -> Measured:
    """Return ln of the share of the volume that has a finite energy, from the excursions at beta = 0."""
    started, steps, _ = excursions.COUNTS
    at_zero = np.arange(record.grid.rungs) % len(record.grid.scales)
    found = measure(record, log_allowed_share, started, steps).widened(MISSED / record.sums(started).sum(axis=0))
    return Measured(found.replicates[:, at_zero], found.error[at_zero])
