"""A few features of every replica, at evenly spaced moments of the run, for the check that replicas mix."""

from dataclasses import dataclass

import numpy as np

from hpctherm.core.patch import Patch
from hpctherm.core.state import State
from hpctherm.core.thinning import bin_length

MOMENTS = 16  # When they are all taken, every other one is dropped.
UNTAKEN = -1


def next_moment(rounds: int) -> int:
    """Return the number of rounds after which the next moment is taken. It does not depend on the run's length."""
    stride = bin_length(rounds, MOMENTS)
    return (rounds // stride + 1) * stride


@dataclass
class Traces(State):
    trace: np.ndarray  # [rung][sample][copy][moment][feature]
    trace_labels: np.ndarray  # Of the replica that stood in the slot at each moment.

    def by_replica(self, samples: slice = slice(None)) -> np.ndarray:
        """Follow each replica from slot to slot. Return the features as [sample][replica][moment][feature]."""
        taken = self.trace_labels[0, 0, 0] != UNTAKEN
        order = self.trace_labels[:, samples][..., taken].argsort(axis=0)
        sample, copy, moment = np.ix_(*map(np.arange, order.shape[1:]))
        followed = self.trace[:, samples][order, sample, copy, np.flatnonzero(taken)[moment]].swapaxes(0, 1)
        return followed.reshape(len(followed), len(order) * order.shape[2], *followed.shape[3:])


class Trace:
    def __init__(self, patch: Patch, features: np.ndarray) -> None:
        """`features` is [slot][feature], and gives only the shape and the type."""
        self.patch = patch
        self.features = np.zeros((MOMENTS, *features.shape), features.dtype)
        self.labels = np.full((MOMENTS, patch.slots), UNTAKEN, np.int32)

    def take(self, rounds: int, features: np.ndarray, labels: np.ndarray) -> None:
        moment = (rounds - 1) // bin_length(rounds - 1, MOMENTS)
        self.features[moment] = features
        self.labels[moment] = labels[: self.patch.slots]
        if moment == MOMENTS - 1:
            for table in self.features, self.labels:
                table[: MOMENTS // 2] = table[1::2]
            self.labels[MOMENTS // 2 :] = UNTAKEN

    def clear(self) -> None:
        self.features[:] = 0
        self.labels[:] = UNTAKEN

    def by_slot(self) -> Traces:
        return Traces(self.patch.view(self.features.swapaxes(1, 2)), self.patch.view(self.labels))
