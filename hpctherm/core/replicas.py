"""What compiled methods ask of a store of replicas. Each kind of store registers its own bodies.

A store is a named tuple with `slots`, and with `bond_energy` and `field_energy`, which it keeps current.
"""

from typing import Any

import numpy as np

from hpctherm.simd.jit import generic, inline

REFRESH = 256  # Sweeps after which an energy that is kept by its changes is summed afresh.


@inline
def is_due(every: int, ahead: int, done: int) -> bool:
    """Return whether the next `ahead` sweeps or steps pass a multiple of `every`."""
    return (done + ahead) // every > done // every


@generic
def wander(replicas: Any, windows: Any, chain: Any, window: int, steps: int, done: int) -> None:
    """Advance a Wang-Landau window's walkers, tallying as they go. Each has made `done` steps before."""
    raise NotImplementedError


@generic
def keep(replicas: Any, slots: np.ndarray) -> None:
    """Record these slots' configurations as their best."""
    raise NotImplementedError


@generic
def swap(replicas: Any, slots: np.ndarray, offset: int) -> None:
    """Exchange each slot's configuration with that of the slot `offset` further on."""
    raise NotImplementedError


@generic
def pack(replicas: Any, slots: np.ndarray, packed: np.ndarray) -> None:
    raise NotImplementedError


@generic
def unpack(replicas: Any, slots: np.ndarray, packed: np.ndarray) -> None:
    raise NotImplementedError
