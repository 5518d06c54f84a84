"""Setting up the exchange for a block of slots, and moving its replicas in and out of a state."""

from collections.abc import Iterable
from typing import Generic, TypeVar

import numpy as np

from hpctherm.core.exchange import FIELD, LABEL, Exchange
from hpctherm.core.family import Store
from hpctherm.core.patch import Patch, round_up, to_words
from hpctherm.core.state import Arrays
from hpctherm.core.team import Team
from hpctherm.simd.random import Purpose, keys

AnyStore = TypeVar("AnyStore", bound=Store)
Pairing = tuple[int, np.ndarray]  # How many rungs apart its pairs are, and which rungs are their lower halves.


def make_exchange(
    patch: Patch, pairings: list[Pairing], cargo_rows: int, packed_size: int, seed: int, team: Team
) -> Exchange:
    per_rung = patch.copies * patch.width
    reach = per_rung * max(step for step, _ in pairings)
    length = round_up(2 * reach + patch.padded + 16, 64)
    slot = np.arange(length) - reach
    rung, copy, sample = patch.locate(slot)
    offsets = np.array([step * per_rung for step, _ in pairings])
    leads = np.array([(rung >= 0) & np.append(lower, False)[np.clip(rung, 0, len(lower))] for _, lower in pairings])
    leads &= (slot + offsets[:, None] >= 0) & (slot < patch.slots)
    crossing = leads & (slot < 0), leads & (slot + offsets[:, None] >= patch.slots)
    crosses = np.stack([side.any(axis=1) for side in crossing], axis=1)
    cargo = np.zeros((cargo_rows, length))
    cargo[LABEL] = rung
    return Exchange(
        slots=patch.slots,
        reach=reach,
        cargo=cargo,
        keys=keys(seed, Purpose.SWAP, np.maximum(rung, 0), copy, sample),
        offsets=offsets,
        leads=to_words(leads),
        crosses=crosses,
        accepted=np.zeros(length // 64, np.uint64),
        listed=np.zeros(length, np.int64),
        link=team.link,
        first_side=1 - team.rank % 2,
        packed_size=packed_size,
        mail=np.zeros((2, reach * max(cargo_rows, -(-packed_size // 8)) * int(crosses.any()))),
    )


def own(exchange: Exchange, table: np.ndarray) -> np.ndarray:
    """Drop the ghosts of the rank below from a [...][place] table."""
    return table[..., exchange.reach :]


def energy_terms(exchange: Exchange) -> np.ndarray:
    return own(exchange, exchange.cargo[: FIELD + 1])


class Block(Generic[AnyStore]):
    """A block of slots with its replicas. A method adds its own arrays to `views`."""

    def __init__(self, patch: Patch, exchange: Exchange, store: AnyStore) -> None:
        self.patch, self.exchange, self.store = patch, exchange, store

    def views(self) -> Arrays:
        return {"cargo": self.patch.view(own(self.exchange, self.exchange.cargo))} | self.store.views()

    def packed(self, best: bool = False) -> np.ndarray:
        slots = self.patch.slot_numbers
        return self.store.read(slots.ravel(), best).reshape(*slots.shape, -1)

    def export(self) -> Arrays:
        return self.views() | {"configurations": self.packed()}

    def load(self, piece: Arrays) -> None:
        for name, view in self.views().items():
            if name in piece:
                view[...] = piece[name]
        self.store.write(self.patch.slot_numbers.ravel(), piece["configurations"])

    def audit(self) -> list[str]:
        faults = [f"its {name} are not finite" for name, view in self.views().items() if not is_finite(name, view)]
        held = self.patch.view(energy_terms(self.exchange))
        summed, tolerance = self.store.recompute_energies()
        if not np.all(np.abs(held - self.patch.view(summed)) <= tolerance):
            faults.append("its energies do not match its configurations")
        return faults


def is_finite(name: str, values: np.ndarray) -> bool:
    return values.dtype.kind != "f" or not np.any(np.isnan(values) if "best" in name else ~np.isfinite(values))


def audit(blocks: Iterable[Block], state: Arrays) -> list[str]:
    """Say what is wrong with a rank's blocks, or with the whole state, which only rank 0 has."""
    faults = [fault for block in blocks for fault in block.audit()]
    if state and not np.all(np.arange(len(state["cargo"])) == np.sort(state["cargo"][..., LABEL], axis=0).T):
        faults.append("its replica labels are not a permutation")
    return faults
