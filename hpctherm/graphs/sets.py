"""A set of models, from files, a list or a function, as the samples of one model."""

import contextlib
import hashlib
import math
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from hpctherm.errors import InputError, require_memory
from hpctherm.graphs.ensemble import Sample, is_same
from hpctherm.graphs.ising import Ising
from hpctherm.graphs.survey import Survey, bonds_of, pair_numbers

DIGEST_BYTES = 16


class Source(Protocol):
    seed: int | None  # Set once a model has depended on it.
    is_function: bool  # Then its models are not kept, but made again.
    size_advice: str  # Ends a message about a wrong number of spins.

    def model(self, number: int) -> Ising: ...

    def name(self, number: int) -> str: ...


class SampleSet:
    """An ensemble. `numbers` are those of its samples in the source."""

    def __init__(self, source: Source, numbers: range, shape: tuple[int, ...] = ()) -> None:
        """A `shape` says that the models' sites are those of a lattice."""
        self.source, self.numbers, self.samples = source, numbers, len(numbers)
        first = source.model(numbers[0])
        self.size, self.labels = first.size, first.labels
        if shape and self.labels is not None:
            with contextlib.suppress(TypeError):  # A graph lists its nodes as they were added, not as they lie.
                self.labels = sorted(self.labels)  # type: ignore[type-var]
        # A run holds at least a byte for each site of each sample.
        each = first.size if source.is_function else first.bonds.nbytes + first.couplings.nbytes + first.fields.nbytes
        require_memory(float(each) * self.samples, f"{self.samples:,} samples of {first.size:,} spins")
        self.digests: list[bytes] = []
        self.kept: list[Sample] = []
        self.objectives: list[tuple[float, float]] = []  # The factor and the offset of each.
        self.shares_labels = self.shares_cells = True
        survey = Survey(self.aligned(first, 0).terms())
        for sample in range(self.samples):
            member = self.aligned(source.model(numbers[sample]) if sample else first, sample)
            self.shares_labels &= member.labels is self.labels
            self.shares_cells &= cells_of(member) == cells_of(first)
            self.note(member)
            survey.add(member.terms())
        self.traits, self.union, self.seed = survey.traits(), survey.union, source.seed
        self.shape, self.basis = self.cells(first, shape)

    def note(self, member: Ising) -> None:
        self.digests.append(digest(member.terms()))
        self.objectives.append((member.objective.factor, member.objective.offset) if member.objective else (1, 0))
        if not self.source.is_function:
            is_as_before = self.kept and is_same(member.bonds, self.kept[-1].bonds)
            self.kept.append(member.terms()._replace(bonds=self.kept[-1].bonds if is_as_before else member.bonds))

    def cells(self, first: Ising, shape: tuple[int, ...]) -> tuple[tuple[int, ...], np.ndarray | None]:
        """Return the shape and the basis of the lattice on which all samples lie, if there is one."""
        if self.shares_cells and first.shape:
            return first.shape, first.basis
        if not shape:
            return (), None
        per_cell, left = divmod(self.size, math.prod(shape))
        if left:
            raise InputError(
                f"{self.name(0)} has {self.size:,} spins, which do not fill the cells of model.shape = {list(shape)}"
            )
        return shape, np.zeros((per_cell, len(shape))) if per_cell > 1 else None

    def name(self, sample: int) -> str:
        return self.source.name(self.numbers[sample])

    def aligned(self, model: Ising, sample: int) -> Ising:
        """Return a model with its sites in the order of the set's labels, if it has those, and its bonds sorted."""
        if model.samples > 1:
            raise InputError(f"{self.name(sample)} must be one sample, but has {model.samples:,}")
        if model.size != self.size:
            raise InputError(
                f"{self.name(sample)} has {model.size:,} spins and {self.name(0)} has {self.size:,}, so they cannot "
                f"be samples of one model{self.source.size_advice}"
            )
        model = replace(Ising(**vars(model)), ensemble=None)  # Of this class, even if it was a set of one.
        if model.labels is not None and self.labels is not None:
            model = relabelled(model, self.labels)
        return with_sorted_bonds(model)

    def member(self, sample: int) -> Ising:
        """Make a sample again, with its own labels and objective."""
        member = self.aligned(self.source.model(self.numbers[sample]), sample)
        if digest(member.terms()) != self.digests[sample]:
            advice = "; it must always give the same model, so take its random numbers from an argument `rng`"
            raise InputError(f"{self.name(sample)} has changed since it was read{advice * self.source.is_function}")
        return member

    def draw(self, number: int) -> Sample:
        sample = self.kept[number] if self.kept else self.member(number).terms()
        return self.union.spread(sample) if self.union else sample

    def keys(self) -> np.ndarray:
        keys = np.frombuffer(b"".join(self.digests), np.uint64)[:: DIGEST_BYTES // 8]
        # Small samples that were drawn independently are often equal by chance, but seldom under the same number.
        return keys + np.array(self.numbers, np.uint64) * np.uint64(self.source.is_function)

    def model(self) -> Ising:
        bonds, couplings, fields, occupied = self.draw(0)
        labels = self.labels if self.shares_labels else None
        objective = self.member(0).objective if self.samples == 1 else None
        return SetOfModels(bonds, couplings, fields, labels, objective, self.shape, self.basis, occupied, self)


class SetOfModels(Ising):
    """Each sample has an objective of its own."""

    ensemble: SampleSet

    def sample(self, number: int) -> Ising:
        alone = super().sample(number)
        if self.terms(number).occupied is not None:
            return alone
        return replace(self.ensemble.member(number), shape=self.shape, basis=self.basis)

    def datasets(self) -> dict[str, tuple[Any, str, tuple[str, ...]]]:
        factors, offsets = np.array(self.ensemble.objectives, float).T
        if np.all(factors == 1) and not offsets.any():
            return super().datasets()
        return super().datasets() | {
            "objective_factor": (factors, "a sample's own objective is offset + factor * energy", ("sample",)),
            "objective_offset": (offsets, "that offset", ("sample",)),
        }


def cells_of(model: Ising) -> tuple[tuple[int, ...], list[list[float]] | None]:
    return model.shape, None if model.basis is None else model.basis.tolist()


def relabelled(model: Ising, labels: Any) -> Ising:
    """Put the sites in the order of these labels. A model with other labels keeps its order."""
    own: Any = model.labels
    if np.array_equal(own, labels) if isinstance(own, np.ndarray) else own == list(labels):
        return replace(model, labels=labels)
    site_of = {label: site for site, label in enumerate(labels)}
    if not all(label in site_of for label in own):
        return model
    new = np.array([site_of[label] for label in own], np.uint32)
    old, objective = np.argsort(new), model.objective
    if objective:
        evaluate = objective.evaluate
        objective = replace(objective, evaluate=lambda spins: evaluate(spins[new]))
    return Ising(new[model.bonds], model.couplings, model.fields[old], labels, objective)


def with_sorted_bonds(model: Ising) -> Ising:
    """List each pair once, in ascending order, and none without a coupling."""
    pairs = pair_numbers(model.bonds)
    if np.all(pairs[:-1] < pairs[1:]) and model.couplings.all():
        return model
    pairs, pair_of = np.unique(pairs, return_inverse=True)
    couplings = np.bincount(pair_of, model.couplings)
    return replace(model, bonds=bonds_of(pairs[couplings != 0]), couplings=couplings[couplings != 0])


def digest(sample: Sample) -> bytes:
    hashed = hashlib.sha256()
    for array in sample:
        if array is not None:
            hashed.update(np.ascontiguousarray(array).data)
    return hashed.digest()[:DIGEST_BYTES]
