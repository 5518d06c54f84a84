"""How quickly a walk between bins mixes, from its banded transition matrix."""

import numpy as np
from scipy import linalg, sparse

LARGEST_DENSE = 2048  # Bins. The singular values of a larger matrix take too long for a report.


def unband(bins: np.ndarray, chances: np.ndarray) -> sparse.csr_array:
    """Turn [bin][jump] into a square matrix over the bins that were seen."""
    row, column = np.nonzero(np.nan_to_num(chances))
    target = bins[row] + column - chances.shape[1] // 2
    rank = np.minimum(np.searchsorted(bins, target), len(bins) - 1)
    seen = bins[rank] == target
    return sparse.csr_array((chances[row, column][seen], (row[seen], rank[seen])), (len(bins), len(bins)))


def condition_number(matrix: sparse.csr_array) -> float:
    """The ratio of the extreme singular values. It can fall while the walk gets slower, so read it with care."""
    return float(np.linalg.cond(matrix.toarray())) if matrix.shape[0] <= LARGEST_DENSE else np.nan


def relaxation_time(matrix: sparse.csr_array) -> float:
    """Return 1 / (1 - lambda_2), in steps. A reversible walk's matrix is similar to a symmetric one."""
    count = matrix.shape[0]
    if count < 2:
        return np.nan
    lower = sparse.tril(matrix.multiply(matrix.T).sqrt(), -1).tocoo()
    bands = np.zeros((int((lower.row - lower.col).max(initial=0)) + 1, count))
    bands[lower.row - lower.col, lower.col] = lower.data
    bands[0] = matrix.diagonal()
    second, first = linalg.eigvals_banded(bands, lower=True, select="i", select_range=(count - 2, count - 1))
    return float(1 / (first - second)) if first > second else np.inf
