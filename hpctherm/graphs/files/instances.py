"""Instance files: what their three columns mean in each format."""

import math
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from hpctherm.errors import InputError
from hpctherm.graphs.files.listing import Header, Listing, read_listing
from hpctherm.graphs.files.lookalikes import refuse_matrix, refuse_numbered_columns, refuse_size_line
from hpctherm.graphs.ising import Ising, Objective, finite, square_matrix


@dataclass(frozen=True)
class Format:
    objective: str
    sign: float = 1.0
    maximized: bool = False
    binary: bool = False
    pair_factor: float = 1.0  # 2 where a line stands for both entries of a symmetric matrix.
    mirrored_pairs_add: bool = False  # Otherwise a file that has both `i j` and `j i` is refused.
    is_cut: bool = False  # Whether the objective is the weight of the edges between unlike spins.
    has_offset: bool = True  # Whether comments may state an offset and a scale.
    has_problems: bool = False  # Whether a file holds several problems.
    may_count_pairs_only: bool = False  # Whether a header's count may leave out the lines of fields.


FORMATS = {
    "maxcut": Format("cut", maximized=True, is_cut=True, has_offset=False),
    "ising-plus": Format("energy", mirrored_pairs_add=True, may_count_pairs_only=True),
    "ising-minus": Format("energy", sign=-1.0, may_count_pairs_only=True),
    "qubo": Format("value", binary=True, mirrored_pairs_add=True),
    "qubo-symmetric": Format("value", binary=True, pair_factor=2.0),
    "orlib": Format("value", maximized=True, binary=True, pair_factor=2.0, has_offset=False, has_problems=True),
}


def read_instance(path: Path, format: str | None, maximize: bool = False, problem: int | None = None) -> Ising:
    """Read a file as an Ising model whose ground state is the instance's optimum."""
    if format not in FORMATS:
        raise InputError(f"{path}: the columns alone do not say what they mean; give a format: {', '.join(FORMATS)}")
    form = FORMATS[format]
    listing = read_listing(Path(path))
    if listing.vartype and (listing.vartype[1] == "BINARY") != form.binary:
        raise listing.error(listing.vartype[0], f"vartype {listing.vartype[1]} does not fit the format {format}")
    if problem is not None and not form.has_problems:
        raise InputError(f"only an orlib file holds several problems, so `problem` does not go with {format}")
    header, terms = pick_problem(listing, problem) if form.has_problems else only_problem(listing)
    if not header:
        refuse_size_line(listing, terms)
    if not form.has_problems:
        refuse_matrix(listing, header, terms, has_diagonal=not form.is_cut)
        refuse_numbered_columns(listing)
    if header and len(header.counts) == 2:
        pairs = np.count_nonzero(terms[:, 0] != terms[:, 1])
        if header.counts[1] != len(terms) and (header.counts[1] != pairs or not form.may_count_pairs_only):
            cause = f"the header counts {header.counts[1]:,} lines of data, but {len(terms):,} follow"
            raise listing.header_error(header, header.line, cause)
    labels, sites = number_sites(listing, header, terms)
    if not form.mirrored_pairs_add:
        refuse_mirrored_pairs(listing, terms, sites, len(labels), format)
    if form.is_cut:
        for label, _, _, line in terms[(sites[:, 0] == sites[:, 1]) & (terms[:, 2] != 0)][:1]:
            raise listing.error(line, f"vertex {label:.0f} is joined to itself; is this an Ising or QUBO file?")
    model = to_ising(form, sites, terms[:, 2], len(labels), maximize, *scale_and_offset(listing, format))
    return replace(model, labels=labels)


def scale_and_offset(listing: Listing, format: str) -> tuple[float, float]:
    scale, offset = listing.comments.scale_and_offset()
    if (scale, offset) != (1, 0) and not FORMATS[format].has_offset:
        # In a graph it most likely leads back to the problem that the graph came from, by a rule that we do not know.
        line = min(statement.line for statement in listing.comments.stated.values())
        raise listing.error(line, f"{format} has no offset or scale; delete the comment, and apply it to the result")
    return scale, offset


def read_qubo(terms: Any, maximize: bool) -> Ising:
    """Take x'Qx from a matrix, or from a dictionary {(i, j): Q} with any labels."""
    form = FORMATS["qubo"]
    if hasattr(terms, "shape") or not isinstance(terms, Mapping):  # A sparse matrix may be a dictionary too.
        matrix = square_matrix(terms, "the entries of Q").tocoo()
        sites = np.stack([matrix.row, matrix.col], axis=1)
        return to_ising(form, sites, matrix.data, matrix.shape[0], maximize)
    index: dict[Hashable, int] = {}
    for pair in terms:
        if not isinstance(pair, tuple) or len(pair) != 2:
            raise InputError(f"the keys of a QUBO are pairs of labels, with (i, i) for a linear term, not {pair!r}")
        for label in pair:
            index.setdefault(label, len(index))
    sites = np.array([(index[i], index[j]) for i, j in terms], dtype=np.int64).reshape(-1, 2)
    weights = finite(list(terms.values()), "the entries of Q", len(terms))
    return replace(to_ising(form, sites, weights, len(index), maximize), labels=list(index))


def only_problem(listing: Listing) -> tuple[Header | None, np.ndarray]:
    terms = listing.terms()
    for position, header in enumerate(listing.headers):
        if position or (len(terms) and header.line > terms[0, 3]):
            cause = f"expected three numbers, `i j weight`, not {len(header.counts)}"
            raise listing.error(header.line, f"{cause}; a cell is empty" if header.has_empty_cell else cause)
    return next(iter(listing.headers), None), terms


def pick_problem(listing: Listing, problem: int | None) -> tuple[Header, np.ndarray]:
    terms = listing.terms()
    headers = listing.headers
    if len(headers) < 2 or len(headers[0].counts) != 1 or np.any(terms[:, 3] < headers[1].line):
        raise listing.error(1, "an orlib file starts with the number of problems, and each problem with `n m`")
    if (count := headers[0].counts[0]) != len(headers) - 1:
        raise listing.error(headers[0].line, f"the header counts {count} problems, but {len(headers) - 1} follow")
    if problem is None and count == 1:
        problem = 1
    if problem is None or not 1 <= problem <= count:
        raise listing.error(
            headers[0].line,
            f"the file holds {count} problems; pick one, from 1, with `problem` (`number` in hpctherm.solve)",
        )
    end = headers[problem + 1].line if problem < count else math.inf
    return headers[problem], terms[(terms[:, 3] > headers[problem].line) & (terms[:, 3] < end)]


def number_sites(listing: Listing, header: Header | None, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the labels, in order, and each term's two sites. A header's count brings in isolated vertices."""
    ends = terms[:, :2].astype(np.int64)
    if header and not header.counts[0] and len(terms):
        raise listing.header_error(header, header.line, "the header counts no vertices")
    if not (header.counts[0] if header else len(terms)):
        raise InputError(f"{listing.path} holds no vertices; expected lines of `i j weight`")
    if header:
        size = header.counts[0]
        for first in header.first_label, 1 - header.first_label:
            if not len(ends) or (ends.min() >= first and ends.max() < first + size):
                return np.arange(first, first + size), ends - first
    labels = np.unique(ends)
    if header and len(labels) != size:
        first = int(labels[0] != 0)
        i, j, _, line = terms[np.any((ends < first) | (ends >= first + size), axis=1)][0]
        raise listing.header_error(header, line, f"{i:.0f} {j:.0f} lies outside the {size:,} vertices of the header")
    if labels[-1] - labels[0] == len(labels) - 1:
        return labels, ends - labels[0]
    return labels, np.searchsorted(labels, ends)


def refuse_mirrored_pairs(listing: Listing, terms: np.ndarray, sites: np.ndarray, size: int, format: str) -> None:
    i, j = sites.T
    pairs = np.minimum(i, j) * size + np.maximum(i, j)
    # A key's last bit says which way round its pair is listed, so mirrored pairs differ in that bit alone.
    ordered = np.sort(2 * pairs + (i > j))
    for key in ordered[1:][(ordered[1:] ^ ordered[:-1]) == 1][:1]:
        first, second = sorted(terms[(pairs == key // 2) & way][0, 3] for way in (i < j, i > j))
        a, b = terms[terms[:, 3] == second][0, :2]
        raise listing.error(
            second,
            f"{a:.0f} {b:.0f} mirrors line {first:.0f}, and {format} does not say whether the two are one "
            "term or add up; list each pair once",
        )


def to_ising(
    form: Format,
    sites: np.ndarray,
    weights: np.ndarray,
    size: int,
    maximize: bool,
    scale: float = 1.0,
    constant: float = 0.0,
) -> Ising:
    """The objective is `scale * (sum of the terms + constant)`. Neither number changes the couplings."""
    i, j = sites.T
    paired = i != j
    weights = form.sign * weights * np.where(paired, form.pair_factor, 1.0)
    # The objective, as offset + sum(quadratic s s) + sum(linear s).
    quadratic = weights[paired]
    offset = 0.0
    linear: np.ndarray = np.bincount(i[~paired], weights[~paired], size)
    if form.is_cut:
        offset = quadratic.sum() / 2
        quadratic = -quadratic / 2
    elif form.binary:
        offset = quadratic.sum() / 4 + linear.sum() / 2
        quadratic = quadratic / 4
        linear = linear / 2 + np.bincount(i[paired], quadratic, size) + np.bincount(j[paired], quadratic, size)
    factor = -1.0 if maximize or form.maximized else 1.0
    if form.is_cut:
        factor = -0.5  # An edge of weight w then has the coupling -w.

    def evaluate(spins: np.ndarray) -> float:
        if form.is_cut:
            return math.fsum(weights[spins[i] != spins[j]])
        values = (spins + 1) // 2 if form.binary else spins
        return scale * math.fsum(np.append(weights * values[i] * np.where(paired, values[j], 1), constant))

    model = Ising.from_edges(sites[paired], -quadratic / factor, -linear / factor, size)
    objective = Objective(form.objective, scale * factor, scale * float(offset + constant), form.binary, evaluate)
    return replace(model, objective=objective)


def instance_lines(model: Ising, sample: int) -> Iterator[str]:
    """Write a sample in the format ising-minus, with sites counted from 1. Vacant sites are left out."""
    if not isinstance(model, Ising):
        raise InputError("only an Ising model can be exported")
    model = model.sample(sample)
    fielded = np.flatnonzero(model.fields)
    yield f"{model.size} {len(model.bonds) + len(fielded)}\n"
    for (i, j), coupling in zip(np.sort(model.bonds).tolist(), model.couplings.tolist(), strict=True):
        yield f"{i + 1} {j + 1} {coupling!r}\n"
    for site in fielded:
        yield f"{site + 1} {site + 1} {float(model.fields[site])!r}\n"
