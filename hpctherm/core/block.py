"""A rank's block: a patch of slots, the tables by which they swap, and the store of their replicas."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

from hpctherm.core.exchange import FIELD, LABEL, Exchange
from hpctherm.core.family import Store
from hpctherm.core.patch import Patch, round_up, to_words
from hpctherm.core.state import Arrays, State, fill, merged
from hpctherm.core.team import Team
from hpctherm.simd.random import Purpose, keys

AnyStore = TypeVar("AnyStore", bound=Store)
Pairing = tuple[int, np.ndarray]  # How many rungs apart its pairs are, and which rungs are their lower halves.
ALL_RUNGS = slice(None)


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


@dataclass
class Replicas(State):
    """What travels with each replica, beside its configuration. Like all state by slot, it is [rung][sample][copy]."""

    bond_energy: np.ndarray
    field_energy: np.ndarray
    label: np.ndarray  # The rung or window in which it began.
    heading: np.ndarray  # On its round trips.
    departure: np.ndarray | None = None  # The step at which it took that heading, if the method keeps it.


@dataclass
class Configurations(State):
    """Each is packed into bytes."""

    configurations: np.ndarray
    best: np.ndarray  # The lowest that the slot has seen.


CONFIGURATIONS = tuple(field.name for field in fields(Configurations))


class Block(Generic[AnyStore]):
    """A patch of slots with its replicas. A method adds its own state to `by_slot`."""

    def __init__(self, patch: Patch, exchange: Exchange, store: AnyStore) -> None:
        self.patch = patch
        self.exchange = exchange
        self.store = store

    def replicas(self) -> Replicas:
        return Replicas(*map(self.patch.view, own(self.exchange, self.exchange.cargo)))

    def labels(self) -> np.ndarray:
        return own(self.exchange, self.exchange.cargo[LABEL])

    def by_slot(self) -> list[State]:
        """Return views of all that is mutable, but for the configurations."""
        return [self.replicas(), *self.store.by_slot()]

    def views(self) -> Arrays:
        return dict(self.named_views)

    @cached_property
    def named_views(self) -> Arrays:
        """They are made once, since a tiny job would else spend much of its time on them."""
        return merged(self.by_slot())

    def packed(self, rows: slice = ALL_RUNGS) -> Configurations:
        slots = self.patch.slot_numbers[rows]

        def read(best: bool) -> np.ndarray:
            return self.store.read(slots.ravel(), best).reshape(*slots.shape, -1)

        return Configurations(read(False), read(True))

    def arrays(self, rows: slice = ALL_RUNGS) -> Arrays:
        return {name: values[rows] for name, values in self.views().items()} | self.packed(rows).arrays()

    def load(self, arrays: Arrays, rows: slice = ALL_RUNGS) -> None:
        """Whatever the arrays lack, as those of an older file do, stays as it is."""
        views = {name: values[rows] for name, values in self.views().items()}
        slots = self.patch.slot_numbers[rows].ravel()
        fill(views, {name: values for name, values in arrays.items() if name in views})
        if "configurations" in arrays:
            packed = Configurations.of(arrays)
            self.store.write(slots, packed.configurations.reshape(len(slots), -1))
            self.store.write(slots, packed.best.reshape(len(slots), -1), best=True)

    def audit(self) -> list[str]:
        faults = [f"its {name} are not finite" for state in self.by_slot() for name in state.not_finite()]
        held = self.patch.view(energy_terms(self.exchange))
        summed, tolerance = self.store.recompute_energies()
        if not np.all(np.abs(held - self.patch.view(summed)) <= tolerance):
            faults.append("its energies do not match its configurations")
        return faults
