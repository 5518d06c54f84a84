"""Files of three columns that are not lines of `i j w`: a 3 x 3 matrix, and a listing under a line that is no term."""

import logging

import numpy as np

from hpctherm.graphs.files.listing import Header, Listing

log = logging.getLogger("hpctherm")


def refuse_matrix(listing: Listing, header: Header | None, terms: np.ndarray, has_diagonal: bool) -> None:
    """Any three lines could be a matrix. Refuse those that are shaped like one, and remark on the others."""
    if listing.names_weight or (header and header.counts not in ([3], [3, 3])):
        return
    is_numbered = len(terms) == 4 and terms[0, :3].tolist() in ([0, 1, 2], [1, 2, 3])  # As pandas heads columns.
    if len(terms) != 3 and not is_numbered:
        return
    matrix = terms[-3:, :3]
    if matrix.diagonal().any() and not has_diagonal:
        return
    is_counted = header is not None and len(header.counts) == 2
    is_triangular = not np.tril(matrix, -1).any() or not np.triu(matrix, 1).any()
    is_symmetric = np.array_equal(matrix, matrix.T)
    has_negative_labels = matrix[:, :2].min() < 0
    if is_triangular or has_negative_labels or (is_symmetric and not is_counted):
        raise listing.error(
            terms[-3, 3],
            "this looks like a 3 x 3 matrix, but files are read as lines of `i j weight`; list its entries so, "
            "or if these are such lines, put the line `i j weight` above them",
        )
    if not is_counted and not is_numbered:
        log.warning(f"{listing.path}: taken as three lines of `i j weight`, and not as a 3 x 3 matrix")


def refuse_size_line(listing: Listing, terms: np.ndarray) -> None:
    """Sparse-matrix tools start with `rows columns entries`, which would pass for a field on the last site."""
    if len(terms) < 2:
        return
    size, columns, count, line = terms[0]
    ends = terms[1:, :2]
    first = min(ends.min(), 1)
    if size != columns or count < 1 or count % 1 or first < 0 or ends.max() >= first + size:
        return
    shown = f"`{size:.0f} {size:.0f} {count:.0f}`"
    pairs = np.count_nonzero(ends[:, 0] != ends[:, 1])
    # Tools count the lines, or the pairs, or the entries of both triangles.
    if count in (len(ends), pairs, len(ends) + pairs):
        raise listing.error(
            line,
            f"{shown} looks like a size line; if so, write `{size:.0f} {len(ends)}`, "
            "and if it is a term, move it to the end",
        )
    log.warning(f"{listing.path}, line {line:.0f}: {shown} is taken as a term; as a size line, its count is wrong")


def refuse_numbered_columns(listing: Listing) -> None:
    if listing.has_numbered_columns:
        remedy = "if so, write `i,j,weight` in its place, and else above it"
        raise listing.error(1, f"`0,1,2` may be how pandas heads unnamed columns; {remedy}")
