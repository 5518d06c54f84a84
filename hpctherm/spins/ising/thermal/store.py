"""A store of Ising replicas at fixed temperatures, laid out for the kernel that its job chose."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from hpctherm.core.patch import Patch, round_up, to_words
from hpctherm.core.state import State
from hpctherm.simd.bits import ALL
from hpctherm.simd.draws import make_draws
from hpctherm.simd.random import Purpose, keys
from hpctherm.simd.vector import aligned
from hpctherm.spins.ising.family import SpinStore, Streams, make_streams
from hpctherm.spins.ising.thermal.bits import WORDS
from hpctherm.spins.ising.thermal.choice import KernelChoice
from hpctherm.spins.ising.thermal.clusters import Clusters
from hpctherm.spins.ising.thermal.counting import padded_bonds
from hpctherm.spins.ising.thermal.layouts import bit_model, couplings_in, dense_model, transposed_model
from hpctherm.spins.ising.thermal.links import OwnLinks, SharedLinks
from hpctherm.spins.ising.thermal.probes import Probe, make_probe, with_copies
from hpctherm.spins.ising.thermal.quenched import Quenched
from hpctherm.spins.ising.thermal.sweep import Spins, Sweeper
from hpctherm.spins.ising.thermal.transposed import sum_bond_terms
from hpctherm.spins.ising.thresholds import Logistic, Table
from hpctherm.spins.ising.words import pack_spins

CLUSTER_SWEEPS = 8  # Between cluster moves, each of which costs about as much as that many sweeps.


class ThermalSpinStore(SpinStore):
    """By itself it sweeps in lanes, or with kept fields. The two classes below lay the slots out in other ways."""

    def __init__(
        self,
        choice: KernelChoice,
        clusters: str,
        quenched: Quenched,
        watched: np.ndarray,
        patch: Patch,
        terms: np.ndarray,
        seed: int,
    ) -> None:
        """`watched` are pairs of sites."""
        super().__init__(quenched.graph, patch, terms, quenched.fields, choice.tolerance, seed)
        self.choice = choice
        self.watched = watched
        self.occupied = quenched.occupied
        self.link_steps = 2 / np.maximum(quenched.bond_counts, 1)
        self.callbacks: list[Any] = []  # What its probes call in Python must live as long as it does.
        self.failure: BaseException | None = None  # Of one of those.
        self.first_probe: Probe | None = None
        self.rule_slots = np.arange(patch.padded)  # The slot that each lane of the rule's tables serves.
        model = self.lay_out(quenched)
        self.held_streams = self.rule_streams(seed)
        self.sweeper = Sweeper(
            patch.slots,
            *self.terms,
            self.words,
            self.graph.bonds,
            self.couplings,
            self.fields,
            model,
            rule=self.make_rule(self.held_streams),
            clusters=None if clusters == "none" else self.make_clusters(clusters == "wolff", seed),
        )
        masks = np.zeros(len(self.words), np.uint64)
        self.replicas = Spins(
            patch.slots, *self.terms, self.words, self.best, masks, model if choice.is_dense else None
        )
        self.refresh()

    def lay_out(self, quenched: Quenched) -> Any:
        """Return the kernel's model."""
        self.couplings = quenched.couplings()
        self.present = quenched.present
        if self.choice.is_dense:
            return dense_model(self.graph, self.couplings, self.choice.lane, self.patch)
        return self.graph.lanes(self.couplings, self.choice.lane, self.patch.slots)

    def rule_streams(self, seed: int) -> np.ndarray:
        return self.streams

    def rule_fields(self) -> np.ndarray:
        return self.fields

    def make_rule(self, streams: np.ndarray) -> Any:
        choice, count = self.choice, streams.shape[1]
        if levels := len(choice.levels):
            chances, limits = aligned((levels, count), np.uint32), aligned((levels, 64, 2), np.int16)
            return Table(streams, (0,) * levels, choice.step, chances, limits)
        fields = None
        if choice.spins.has_field:
            given = self.rule_fields()
            fields = aligned((len(given) + 1, *given.shape[1:]), choice.precision)
            fields[:-1] = given / choice.lane.unit
        spread, pull = aligned((2, count), choice.precision)
        return Logistic(make_draws(streams), spread, pull, fields)

    def probe(self, values: np.ndarray, copies: int = 1) -> Probe:
        """Lay the spins out for an observable, each of whose values needs so many copies. All share room to work."""
        self.first_probe = self.first_probe or make_probe(self.graph, self.patch, self.words, self.occupied)
        return with_copies(self.first_probe, self.patch, values, copies)

    def links(self, probe: Probe) -> Any:
        """Lay the bonds out for the link overlap."""
        return SharedLinks(probe, padded_bonds(self.graph.bonds, self.present), self.link_steps)

    @contextlib.contextmanager
    def blame(self) -> Iterator[None]:
        """A callback cannot pass an exception up through compiled code, so it leaves it here."""
        yield
        if self.failure:
            raise self.failure

    def make_clusters(self, wolff: bool, seed: int) -> Clusters:
        patch, graph = self.patch, self.graph
        rung, copy, _ = patch.coordinates
        return Clusters(
            graph.adjacency,
            every=CLUSTER_SWEEPS,
            wolff=wolff,
            movers=to_words((rung < patch.rungs.stop) & (wolff | ((copy % 2 == 0) & (copy < patch.copies - 1)))),
            key=keys(seed, Purpose.CLUSTER)[0],
            copy_offset=patch.width,
            bonds=graph.bonds,
            bond_of=graph.bond_of,
            present=np.full(len(graph.bonds), ALL) if self.present is None else self.present,
            draws=make_draws(self.streams),
            refusal=np.zeros(patch.padded, np.float32),
            antiferro=ALL if np.any(self.choice.spins.traits.means < 0) else np.uint64(0),
            open_bonds=np.zeros(len(graph.bonds), np.uint64),
            differ=aligned(graph.padded, np.uint64),
            member=aligned(graph.padded, np.uint64),
            queue=np.zeros(2 ** (graph.sites + 1).bit_length(), np.uint32),
            queued=np.zeros(graph.sites, np.bool_),
        )

    def heat(self, betas: np.ndarray, scales: np.ndarray, tuning: bool) -> None:
        rule, unit = self.sweeper.rule, self.choice.lane.unit
        slope = 2 * betas * scales * unit
        if self.sweeper.clusters:
            self.sweeper.clusters.refusal[:] = np.exp(-slope)
        slope, betas = slope[self.rule_slots], betas[self.rule_slots]
        if isinstance(rule, Table):
            rarity = np.exp(-np.outer(self.choice.levels, slope))
            rule.chances[:] = np.rint(2.0**32 * rarity / (1 + rarity))
        else:
            # Held inside the range of the type, so that beta = 0 gives a huge threshold and never a NaN.
            limit = float(np.finfo(self.choice.precision).max) ** 0.6
            rule.spread[:] = 1 / np.clip(slope, 1 / limit, limit)
            rule.pull[:] = -np.minimum(2 * betas * unit, limit)

    def scatter(self, ladder: np.ndarray) -> None:
        """Each replica has started from its own random spins."""

    def features(self) -> np.ndarray:
        """Return a bit for each watched pair of sites."""
        first, second = self.watched.T
        size = round_up(max(len(first), 1), 64) // 8
        products = np.zeros((len(self.words), 8 * size), np.uint64)
        partners = np.where(first == second, np.uint64(0), self.words[:, second])
        products[:, : len(first)] = self.words[:, first] ^ partners
        packed = np.empty((self.patch.slots, size), np.uint8)
        pack_spins(products, np.arange(self.patch.slots), packed.ravel())
        return packed

    def tuned(self) -> list[State]:
        return []


class BitStore(ThermalSpinStore):
    """The 64 samples of a word share one lane of the rule."""

    def lay_out(self, quenched: Quenched) -> Any:
        self.present = quenched.present
        self.rule_slots = np.resize(self.rule_slots[::64], round_up(len(self.words), WORDS))
        return bit_model(quenched, self.choice.lane.unit)

    def rule_streams(self, seed: int) -> np.ndarray:
        return make_streams(keys(seed, Purpose.SWEEP, *self.patch.locate(64 * np.arange(len(self.rule_slots)))))

    def recompute_energies(self) -> tuple[np.ndarray, float]:
        return self.summed(self.graph.bonds, couplings_in(self.sweeper.model)), self.tolerance

    def by_slot(self) -> list[State]:
        """A word's one stream stands in the state once for each of its samples."""
        patch, streams = self.patch, self.held_streams
        shape = len(patch.rungs), len(patch.samples), patch.copies, 4
        strides = patch.copies * streams.itemsize, 0, streams.itemsize, streams.strides[0]
        return [Streams(np.ndarray(shape, np.uint32, streams, 0, strides))]


class TransposedStore(ThermalSpinStore):
    """The rule's tables hold one sample after another."""

    def lay_out(self, quenched: Quenched) -> Any:
        self.present = quenched.present if quenched.traits.shares_bonds else None
        model = transposed_model(quenched, self.choice.lane, self.patch, self.terms[0])
        chains = np.minimum(np.arange(model.transposed.energy.shape[1]), len(self.words) - 1)
        self.rule_slots = np.add.outer(np.arange(64), 64 * chains).ravel()
        return model

    def rule_streams(self, seed: int) -> np.ndarray:
        return make_streams(keys(seed, Purpose.SWEEP, *self.patch.locate(self.rule_slots)))

    def rule_fields(self) -> np.ndarray:
        return self.fields.T.ravel() if self.fields.ndim > 1 else np.tile(self.fields, 64)

    def links(self, probe: Probe) -> Any:
        if self.choice.spins.traits.shares_bonds:
            return super().links(probe)
        bonds, couplings, words, *_ = self.sweeper.model.transposed
        if not couplings.all():
            bonds = bonds * (couplings != 0)[..., None]
        return OwnLinks(probe, bonds, self.link_steps, words, aligned(bonds.shape[1], np.uint64), np.zeros(64))

    def recompute_energies(self) -> tuple[np.ndarray, float]:
        terms = self.summed(self.graph.bonds[:0], self.couplings)
        sum_bond_terms(self.sweeper.model.transposed, self.words, terms[0].reshape(-1, 64))
        return terms, self.tolerance

    def by_slot(self) -> list[State]:
        patch = self.patch
        by_sample = self.held_streams.reshape(4, 64, -1)[:, : len(patch.samples), : len(self.words)]
        return [Streams(by_sample.reshape(4, -1, len(patch.rungs), patch.copies).transpose(2, 1, 3, 0))]
