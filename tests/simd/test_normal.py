"""The ziggurat that draws normal deviates."""

import numba
import numpy as np

from hpctherm.simd.normal import fill_normal


@numba.njit
def normals(stream, out):
    fill_normal(stream, out, None, 1.0)


def test_normal_deviates_are_normal_into_their_tails():
    from scipy import stats

    draws = np.empty(20_000_000)
    normals(np.random.SeedSequence(1).generate_state(4, np.uint64), draws)
    edges = np.array([-np.inf, *np.linspace(-4.5, 4.5, 181), np.inf])
    assert stats.chisquare(np.histogram(draws, edges)[0], len(draws) * np.diff(stats.norm.cdf(edges))).pvalue > 1e-3
