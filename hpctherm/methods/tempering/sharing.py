"""Sharing ladders among the ranks: samples first, as they need no messages, and then each ladder's rungs."""

import numpy as np

from hpctherm.core.patch import Patch, portion
from hpctherm.core.team import Team
from hpctherm.methods.tempering.family import LadderFamily
from hpctherm.methods.tempering.ladder import Grid


def groups_in(family: LadderFamily, cohorts: list[np.ndarray]) -> list[int]:
    """Count the groups of each cohort. The samples of a group stay together."""
    return [-(-len(cohort) // family.sample_group) for cohort in cohorts]


def crew_of(family: LadderFamily, grid: Grid, cohorts: list[np.ndarray], team: Team) -> tuple[range, range]:
    """Return the ranks that share their ladders with this one, and the groups that they hold."""
    groups = sum(groups_in(family, cohorts))
    crews = min(team.size, groups)
    for number in range(crews):
        if team.rank in (crew := portion(team.size, crews, number)[: len(grid.betas)]):
            return crew, portion(groups, crews, number)
    return range(team.rank, team.rank + 1), range(0)


def patches_of(family: LadderFamily, grid: Grid, copies: int, cohorts: list[np.ndarray], team: Team) -> list[Patch]:
    """Return this rank's patches. None holds samples of two cohorts."""
    crew, held = crew_of(family, grid, cohorts, team)
    rungs, patches, first = portion(grid.rungs, len(crew), team.rank - crew.start), [], 0
    for cohort, groups in zip(cohorts, groups_in(family, cohorts), strict=True):
        start, stop = (max(group - first, 0) * family.sample_group for group in (held.start, held.stop))
        samples = cohort[start:stop].tolist()
        for width in family.widths(len(samples), grid.rungs * copies) if samples else ():
            patches.append(Patch(rungs, copies, tuple(samples[:width]), width))
            del samples[:width]
        first += groups
    return patches
