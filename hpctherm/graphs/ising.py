"""Ising models on any weighted graph: E = -sum J s s - sum h s, each bond once."""

import hashlib
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hpctherm.errors import InputError
from hpctherm.graphs.ensemble import Ensemble, Sample
from hpctherm.graphs.foreign import as_bqm, refuse_unread_attributes

MAX_SPINS = 10**8
MAX_COEFFICIENT = 1e100  # The square of an energy must still fit a float64.
STORED_TERMS = 200_000  # Bonds and sites. A larger model is left out of the output file.
SAMPLE_KEYS = "equal keys mean the same sample"
ASYMMETRY = 1e-12  # Relative. The two triangles of a symmetric matrix may differ by so much rounding.


@dataclass(frozen=True)
class Objective:
    """What a problem's own terms call the energy: `offset + factor * energy`."""

    name: str
    factor: float
    offset: float
    binary: bool  # Whether variables are 0 and 1 rather than -1 and 1.
    evaluate: Callable[[np.ndarray], float]  # From spins and the problem's own numbers.


@dataclass(frozen=True, eq=False)
class Ising:
    """Build one with `from_edges`, `from_matrix`, `from_networkx` or `from_dimod`.

    With an ensemble, its own arrays are those of sample 0, and `sample(k)` gives any other.
    """

    bonds: np.ndarray
    couplings: np.ndarray
    fields: np.ndarray
    labels: Sequence[Hashable] | np.ndarray | None = field(default=None, repr=False)
    objective: Objective | None = None
    shape: tuple[int, ...] = ()  # A lattice's cells. Its sites are numbered by cell, in C order, and then within it.
    basis: np.ndarray | None = None  # [site of a cell][axis], in fractions of the cell; None for one at its corner.
    occupied: np.ndarray | None = None  # None stands for all sites.
    ensemble: Ensemble | None = None

    @property
    def size(self) -> int:
        """The number of sites, vacant ones included."""
        return len(self.fields)

    @property
    def samples(self) -> int:
        return self.ensemble.samples if self.ensemble else 1

    def terms(self, sample: int = 0) -> Sample:
        if self.ensemble and sample:
            return self.ensemble.draw(sample)
        return Sample(self.bonds, self.couplings, self.fields, self.occupied)

    def sample(self, number: int) -> "Ising":
        """Return one sample as a model by itself, without its vacant sites and its missing bonds."""
        if not 0 <= number < self.samples:
            raise InputError(f"this model has no sample {number}; they run from 0 to {self.samples - 1}")
        bonds, couplings, fields, occupied = self.terms(number)
        present = couplings != 0
        if occupied is None:
            return replace(self, bonds=bonds[present], couplings=couplings[present], fields=fields, ensemble=None)
        renumbered = (np.cumsum(occupied) - 1).astype(np.uint32)
        return Ising(renumbered[bonds[present]], couplings[present], fields[occupied], np.flatnonzero(occupied))

    def couplings_of(self, sample: int) -> np.ndarray:
        return self.terms(sample).couplings

    @cached_property
    def occupancy(self) -> np.ndarray | None:
        """Whether each [sample][site] is occupied; None if all are."""
        if not (self.ensemble.traits.has_vacancies if self.ensemble else self.occupied is not None):
            return None
        flags = (self.terms(sample).occupied for sample in range(self.samples))
        return np.array([np.ones(self.size, bool) if each is None else each for each in flags])

    @cached_property
    def site_counts(self) -> np.ndarray:
        """The occupied sites of each sample."""
        return np.full(self.samples, self.size) if self.occupancy is None else self.occupancy.sum(axis=1)

    @cached_property
    def bond_counts(self) -> np.ndarray:
        """The bonds that are present in each sample."""
        if self.ensemble and self.ensemble.traits.shares_bonds and not self.ensemble.traits.has_gaps:
            return np.full(self.samples, len(self.bonds))
        return np.array([np.count_nonzero(self.couplings_of(sample)) for sample in range(self.samples)])

    def positions(self) -> np.ndarray:
        """Return where a lattice's sites lie, as [site][axis], in units of its lattice vectors."""
        cells = np.indices(self.shape, float).reshape(len(self.shape), -1).T
        return cells if self.basis is None else (cells[:, None] + self.basis).reshape(-1, len(self.shape))

    def energy(self, spins: np.ndarray, sample: int = 0) -> float:
        bonds, couplings, fields, _ = self.terms(sample)
        return float(-np.sum(couplings * (spins[bonds[:, 0]] * spins[bonds[:, 1]])) - np.sum(fields * spins))

    def value_of(self, spins: np.ndarray) -> float:
        """Return the objective, in the problem's own terms."""
        return self.objective.evaluate(spins) if self.objective else self.energy(spins)

    def variables(self, spins: np.ndarray) -> np.ndarray:
        return (spins + 1) // 2 if self.objective and self.objective.binary else spins

    def strengths(self) -> np.ndarray:
        """Return each site's sum of |J|."""
        return self.terms().strengths()

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for array in self.bonds, self.couplings, self.fields:
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def sample_keys(self) -> np.ndarray:
        return self.ensemble.keys() if self.ensemble else np.zeros(0, np.uint64)

    def datasets(self) -> dict[str, tuple[Any, str, tuple[str, ...]]]:
        """Return what the output says of the model. Its terms are left out if they would swamp every checkpoint."""
        about = extent_datasets(self.site_counts.mean(), self.shape, self.size)
        if self.ensemble:
            about["sample_keys"] = self.sample_keys(), SAMPLE_KEYS, ("sample",)
        if len(self.bonds) + self.size > STORED_TERMS:
            return about
        return about | {
            "bonds": (self.bonds, "the two sites of each bond, counting from 0", ("bond", "end")),
            "couplings": (self.couplings, "J of sample 0, in E = -sum J s s - sum h s", ("bond",)),
            "fields": (self.fields, "h of sample 0", ("site",)),
        }

    def describe(self) -> str:
        first = self.terms()
        spins = self.size if first.occupied is None else first.occupied.sum()
        graph = f"{spins:,} spins, {np.count_nonzero(first.couplings):,} bonds"
        if self.ensemble is None or self.samples == 1:
            return graph
        traits = self.ensemble.traits
        counts_vary = traits.has_gaps or traits.has_vacancies
        return f"{graph}{' in the first of' if counts_vary else ','} {self.samples:,} samples"

    @classmethod
    def from_edges(
        cls, edges: ArrayLike, couplings: ArrayLike = 1.0, fields: ArrayLike = 0.0, size: int | None = None
    ) -> "Ising":
        """Take pairs of sites, numbered from 0. A pair that is listed twice has its couplings added."""
        pairs = finite(edges, "edges")
        if not pairs.size:
            pairs = np.zeros((0, 2))
        if pairs.ndim != 2 or pairs.shape[1] != 2 or np.any(pairs != np.floor(pairs)) or np.any(pairs < 0):
            raise InputError("edges must be pairs of whole numbers, counting from 0")
        if size is None:
            size = int(np.size(fields) if np.ndim(fields) else pairs.max(initial=-1) + 1)
        if not 0 < size <= MAX_SPINS:
            raise InputError(f"a model needs 1 to {MAX_SPINS:,} spins, not {size:,}")
        if pairs.max(initial=0) >= size:
            raise InputError(f"edges name site {pairs.max():.0f}, but there are only {size} spins")
        low, high = np.minimum(*pairs.T).astype(np.int64), np.maximum(*pairs.T).astype(np.int64)
        if np.any(low == high):
            raise InputError(f"edges join site {low[low == high][0]} to itself; give that term in fields")
        keys, pair_of = np.unique(low * size + high, return_inverse=True)
        summed = np.bincount(pair_of, finite(couplings, "couplings", len(pairs)), len(keys)).astype(float)
        bonds = np.stack(np.divmod(keys[summed != 0], size), axis=1).astype(np.uint32)
        return cls(bonds, summed[summed != 0], finite(fields, "fields", size) + 0.0)

    @classmethod
    def from_matrix(cls, couplings: Any, fields: ArrayLike = 0.0) -> "Ising":
        """Take J as a symmetric or triangular matrix, dense or scipy sparse. J[i, j] is one bond's coupling."""
        from scipy import sparse

        matrix = square_matrix(couplings, "couplings")
        if matrix.diagonal().any():
            raise InputError(
                "the coupling matrix has entries on its diagonal; give those terms in fields, "
                'or for a QUBO, use solve(matrix, "qubo")'
            )
        upper, lower = sparse.triu(matrix), sparse.tril(matrix).T
        if upper.count_nonzero() and lower.count_nonzero() and abs(upper - lower).max() > ASYMMETRY * abs(upper).max():
            raise InputError("the coupling matrix must be symmetric or triangular")
        half = (upper if upper.count_nonzero() else lower).tocoo()
        return cls.from_edges(np.stack([half.row, half.col], axis=1), half.data, fields, matrix.shape[0])

    @classmethod
    def from_networkx(cls, graph: Any, coupling: str | None = "weight", field: str | None = "field") -> "Ising":
        """Take J from an edge attribute (1 where it is missing) and h from a node attribute (0). None reads none."""
        if graph.is_directed():
            raise InputError("a directed graph has no one coupling for each pair; use graph.to_undirected()")
        refuse_unread_attributes(graph, coupling, field)
        index = {node: site for site, node in enumerate(graph)}
        edges = list(graph.edges(data=True))
        model = cls.from_edges(
            [(index[i], index[j]) for i, j, _ in edges],
            [attributes.get(coupling, 1.0) for *_, attributes in edges],
            [attributes.get(field, 0.0) for _, attributes in graph.nodes(data=True)],
        )
        return replace(model, labels=list(index))

    @classmethod
    def from_dimod(cls, bqm: Any) -> "Ising":
        """Take a binary quadratic model, or its graph. Its energy, with dimod's sign and offset, is the objective."""
        bqm = as_bqm(bqm)
        labels = list(bqm.variables)
        binary = bqm.vartype.name == "BINARY"
        linear, (i, j, quadratic), offset = bqm.spin.to_numpy_vectors(labels)
        model = cls.from_edges(np.stack([i, j], axis=1), -quadratic, -linear)
        offset = float(finite(offset, "the offset"))

        def evaluate(spins: np.ndarray) -> float:
            return float(bqm.energy(((spins + 1) // 2 if binary else spins, labels)))

        return replace(model, labels=labels, objective=Objective("energy", 1.0, offset, binary, evaluate))


def extent_datasets(sites: float, shape: Sequence[int], size: int) -> dict[str, tuple[Any, str, tuple[str, ...]]]:
    return {
        "sites": (float(sites), "the mean number of occupied sites", ()),
        "side": (max(shape, default=size), "the cells along the longest axis; without a lattice, the sites", ()),
        "dimension": (len(shape), "the number of axes; 0 without a lattice", ()),
    }


def square_matrix(values: Any, name: str) -> Any:
    """Return a dense or sparse matrix as a sparse one of floats."""
    from scipy import sparse

    if not sparse.issparse(values):
        values = finite(values, name)
    if values.ndim != 2 or values.shape[0] != values.shape[1]:
        raise InputError(f"{name} must be a square matrix, not of shape {values.shape}")
    matrix = sparse.csr_array(values)
    finite(matrix.data, name)
    return matrix.astype(float)


def finite(values: ArrayLike, name: str, count: int | None = None) -> np.ndarray:
    try:
        array = np.asarray(values).astype(float, casting="same_kind" if np.iscomplexobj(values) else "unsafe")
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be real numbers: {error}") from None
    if not np.all(good := np.abs(array) <= MAX_COEFFICIENT):
        raise InputError(f"{name} must be finite and at most {MAX_COEFFICIENT:g}, not {array[~good][0]}")
    if count is not None and array.shape not in [(), (count,)]:
        raise InputError(f"{name} must be one number or {count} of them, not an array of shape {array.shape}")
    return array if count is None else np.broadcast_to(array, count)
