"""Sharing the ranks among the sizes of a study.

Sizes that can keep all ranks busy take turns. Otherwise the ranks form lines, which run side by side.
"""

import functools
from typing import NamedTuple

from hpctherm.core.method import Plan

LEAST_GAIN = 1.1  # The estimates of work are rough, and taking turns wastes nothing if they are wrong.


class Line(NamedTuple):
    jobs: tuple[int, ...]  # Their numbers. They take turns.
    ranks: int


def duration(plans: dict[int, Plan], line: Line) -> float:
    return sum(plans[job].work / min(line.ranks, plans[job].ranks) for job in line.jobs)


def side_by_side(plans: dict[int, Plan], ranks: int) -> list[Line]:
    """Give each job, the largest first, to the line that ends first; and then each spare rank to the one that gains."""
    takes = functools.partial(duration, plans)
    lines = [Line((), 1)] * min(ranks, len(plans))
    for job in sorted(plans, key=lambda job: -plans[job].work):
        lines.sort(key=takes)
        lines[0] = Line(tuple(sorted((*lines[0].jobs, job))), 1)
    for _ in range(ranks - len(lines)):
        lines.sort(key=lambda line: (line.ranks >= plans[line.jobs[0]].ranks, -takes(line)))
        lines[0] = lines[0]._replace(ranks=lines[0].ranks + 1)
    return sorted(lines)


def form_lines(plans: dict[int, Plan], ranks: int) -> list[Line]:
    """A job that states no work may depend on the number of its ranks, and so gets them all."""
    in_turn = Line(tuple(plans), ranks)
    if len(plans) < 2 or ranks < 2 or not all(plan.work for plan in plans.values()):
        return [in_turn]
    lines = side_by_side(plans, ranks)
    slowest = max(duration(plans, line) for line in lines)
    return lines if LEAST_GAIN * slowest < duration(plans, in_turn) else [in_turn]
