"""One estimate across one gap of a ladder: its level comes from the two rungs, and its shape from the series.

The rungs rest on every measurement, and the series on few. With weights a and b that run from (1, 0) to (0, 1),

    Q(beta) = a Q(hotter) + b Q(colder) + [S(beta) - a S(hotter) - b S(colder)],

where S is the reweighted series. The bracket is the "bend", in which most of the noise of S cancels.
"""

from typing import NamedTuple

import numpy as np

from hpctherm.analysis.jackknife import Estimate, disorder_variance, from_replicates

BY_CHANCE = 2.0  # Errors. The step of the series across a gap may differ so much from that of the rungs.
SWIFTEST_DECAY = 10  # A state that a series lacks has beta times its cost near this, so it fades within beta / 10.
LARGEST_GROWTH = 2.0  # The most by which a power of beta may magnify the hotter rung, which may lie at beta = 0.
HARMLESS_CONCENTRATION = 4.0  # Beyond it, states that the rungs met too seldom weigh more than their errors allow.
BIAS_DOUBT = 0.5  # The share of the jackknife's correction for bias that is added to the error.


class Gap(NamedTuple):
    ends: np.ndarray  # The betas of the hotter and the colder rung.
    betas: np.ndarray  # The wanted ones between them.
    progress: np.ndarray  # At each of those, from 0 at the hotter rung to 1 at the colder.

    def growth(self, beta_power: int) -> np.ndarray:
        """Return [end][beta]: what an estimate's factor of beta makes of each rung's value."""
        return np.minimum(self.betas / self.ends[:, None], LARGEST_GROWTH) ** beta_power

    def weights(self, beta_power: int = 0) -> np.ndarray:
        return np.array([1 - self.progress, self.progress]) * self.growth(beta_power)

    def exposure(self) -> np.ndarray:
        """Return how much each beta may suffer from states that the series lack: from 0 on a rung, up to 1."""
        hotter, colder = self.ends
        distance = np.minimum(self.betas - hotter, colder - self.betas)
        return np.minimum(distance * np.maximum(1 / (colder - hotter), SWIFTEST_DECAY / self.betas), 1)

    def log_concentration(self, ln_z: np.ndarray) -> np.ndarray:
        """Return ln of the most by which a state can be likelier at each beta than it is on both rungs.

        It is how far ln Z, given as [the two ends, then each beta][sample], sags below its chord.
        """
        chord = ln_z[0] + ((self.betas - self.ends[0]) / np.diff(self.ends))[:, None] * (ln_z[1] - ln_z[0])
        return chord - ln_z[2:]


class Bend(NamedTuple):
    """What the series of some samples say of an estimate."""

    values: np.ndarray  # [beta][sample]
    errors: np.ndarray
    # The rest are summed over the samples.
    replicates: np.ndarray  # [all time bins, then each left out][beta]. They show the noise that samples share.
    step: np.ndarray  # Likewise, of the estimate from the hotter rung to the colder.
    bias: np.ndarray  # [beta], which has been taken out of `values`.

    @classmethod
    def of(cls, gap: Gap, series: np.ndarray, beta_power: int, unseen: np.ndarray | float) -> "Bend":
        """`series` is [variant of `Means`][the two ends, then each beta][sample]. `unseen` is an allowance."""
        ends = series[:, :2]
        bend = series[:, 2:] - gap.weights(beta_power).T @ ends
        replicates, moved = bend[:-1], bend[-1]
        value, scatter = from_replicates(replicates, in_time=True)
        # The series of many samples are short, and the bias of that would not average out.
        bias = np.clip((len(replicates) - 2) * (replicates[1:].mean(axis=0) - value), -scatter, scatter)
        errors = np.sqrt(scatter**2 + (moved - value) ** 2 + (gap.exposure() * unseen)[:, None] ** 2)
        step = ends[:-1].sum(axis=-1) @ (gap.growth(beta_power) * [[-1], [1]])
        return cls(value - bias, errors, replicates.sum(axis=-1), step, bias.sum(axis=-1))

    @classmethod
    def joined(cls, parts: list["Bend"]) -> "Bend":
        values, errors, *summed = zip(*parts, strict=True)
        return cls(np.hstack(values), np.hstack(errors), *(np.sum(each, axis=0) for each in summed))


class Anchors(NamedTuple):
    """What the two rungs say of an estimate."""

    values: np.ndarray  # [end][sample]
    errors: np.ndarray
    average_error: np.ndarray  # [end]


class Curve(NamedTuple):
    """An average over the samples, with the parts of its error that a ratio of averages needs."""

    value: np.ndarray  # [beta]
    error: np.ndarray
    in_time: np.ndarray  # [replicate][beta]: the value, and how it moves as the series leave out each time bin,
    by_sample: np.ndarray  # or each sample.
    allowance: np.ndarray  # [beta], for what the series may have missed.
    magnification: np.ndarray  # [beta], of the rungs' thermal errors.


def anchored(gap: Gap, anchors: Anchors, bend: Bend, beta_power: int, concentration: np.ndarray) -> Curve:
    """`concentration` is that of a typical sample, as `Gap.log_concentration` defines it."""
    samples, weights = bend.values.shape[1], gap.weights(beta_power).T
    values = weights @ anchors.values + bend.values
    value = values.mean(axis=1)
    in_time = value + (bend.replicates - bend.replicates[0]) / samples
    left_out = (bend.values.mean(axis=1) - bend.values.T) / max(samples - 1, 1)
    by_sample = value + np.vstack([np.zeros_like(value), left_out])

    # If the series do not step across the gap as the rungs do, they have missed something that matters.
    step, step_error = from_replicates(bend.step / samples, in_time=True)
    mismatch = anchors.values.mean(axis=1) @ (gap.growth(beta_power) * [[-1], [1]]) - step
    missed = gap.exposure() / 2 * np.sqrt(np.maximum(mismatch**2 - (BY_CHANCE * step_error) ** 2, 0))
    allowance = np.hypot(missed, BIAS_DOUBT * bend.bias / samples)

    own_noise = np.sum(bend.errors**2, axis=1) / samples**2
    variance = np.maximum(own_noise, from_replicates(in_time, in_time=True).error ** 2) + allowance**2
    rungs_variance = anchors.average_error**2
    if samples > 1:  # The disorder's share is taken from the samples' own curves.
        rungs_variance = np.maximum(rungs_variance - disorder_variance(anchors.values, anchors.errors), 0)
        variance += disorder_variance(values, np.hypot(weights @ anchors.errors, bend.errors))
    magnification = np.maximum(concentration / HARMLESS_CONCENTRATION, 1)
    variance += (magnification * (weights @ np.sqrt(rungs_variance))) ** 2
    return Curve(value, np.sqrt(variance), in_time, by_sample, allowance, magnification)


def ratio_of(top: Curve, bottom: Curve, exponent: int = 1) -> Estimate:
    """Return top / bottom^exponent, with only that part of its error which comes from the series."""
    value = top.value / bottom.value**exponent
    scatter = from_replicates(top.in_time / bottom.in_time**exponent, in_time=True).error
    if len(top.by_sample) > 2:
        scatter = np.maximum(scatter, from_replicates(top.by_sample / bottom.by_sample**exponent).error)
    allowance = np.hypot(top.allowance / bottom.value**exponent, exponent * value * bottom.allowance / bottom.value)
    return Estimate(value, np.hypot(scatter, allowance))


def looseness(curve: Curve) -> np.ndarray:
    """Return the relative error that a curve owes to the series."""
    return np.hypot(from_replicates(curve.in_time, in_time=True).error, curve.allowance) / curve.value
