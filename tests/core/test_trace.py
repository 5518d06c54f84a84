"""The moments that a trace keeps."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hpctherm.core.patch import Patch
from hpctherm.core.trace import MOMENTS, UNTAKEN, Trace, next_moment


@given(st.integers(1, 3000))
def test_a_trace_keeps_evenly_spaced_moments(rounds):
    trace, now = Trace(Patch(range(1), 1), np.zeros((1, 1))), 0
    while (now := next_moment(now)) <= rounds:
        trace.take(now, np.full((1, 1), now), np.zeros(1))
    kept = trace.features[trace.labels != UNTAKEN].ravel()
    assert min(rounds, MOMENTS // 2) <= len(kept) and rounds < kept[-1] + kept[0]
    np.testing.assert_array_equal(kept, kept[0] * np.arange(1, len(kept) + 1))
