"""How the sizes of a study share the ranks."""

import pytest

from hpctherm.core.method import Plan
from hpctherm.runtime.lines import Line, form_lines


def plans(*sizes):
    return {number: Plan("", 0, 0, ranks, [], "", work) for number, (work, ranks) in enumerate(sizes)}


@pytest.mark.parametrize(
    ("sizes", "ranks", "lines"),
    [
        ([(1, 100), (8, 100), (64, 100)], 8, [((0, 1, 2), 8)]),
        ([(3, 1), (4, 1), (8, 1)], 2, [((0, 1), 1), ((2,), 1)]),
        ([(1, 16), (8, 16), (64, 16)], 20, [((0,), 1), ((1,), 3), ((2,), 16)]),
        ([(0, 1), (0, 1)], 2, [((0, 1), 2)]),
    ],
    ids=["each fills the ranks", "none does", "spare ranks go to the small ones", "Wang-Landau"],
)
def test_the_quicker_way_is_chosen(sizes, ranks, lines):
    assert form_lines(plans(*sizes), ranks) == [Line(*each) for each in lines]
