"""Whether the ranks that share a node fit into its memory together."""

import socket
from collections import defaultdict
from typing import NamedTuple

import psutil

from hpctherm.core.method import Method
from hpctherm.errors import CGROUP_WORDS, InputError, cgroup_limits, memory_at_first
from hpctherm.runtime.team import Ranks


class Pool(NamedTuple):
    """Memory on which several ranks may draw."""

    node: str
    cgroup: int | None  # None for all of the node's memory.
    size: int


class Claim(NamedTuple):
    size: float
    pools: set[Pool]


def require_room_for_all(method: Method, team: Ranks) -> None:
    """A method's own plan has refused what is too much for one rank."""
    if team.size > 1:
        plan = team.at_root(method.plan)
        claims = team.from_all(own_claim(plan.memory if team.rank == 0 else plan.memory_elsewhere))
        team.at_root(lambda: require_room(claims))


def own_claim(size: float) -> Claim:
    node, used = socket.gethostname(), memory_at_first()
    pools = {Pool(node, *each) for each in [(None, psutil.virtual_memory().total), *cgroup_limits()]}
    return Claim(size + used.rss - getattr(used, "shared", 0), pools)  # The ranks share their libraries.


def require_room(claims: list[Claim]) -> None:
    sizes = defaultdict(list)
    for claim in claims:
        for pool in claim.pools:
            sizes[pool].append(claim.size)
    tightest = max(sizes, key=lambda pool: sum(sizes[pool]) - pool.size)
    if len(sizes[tightest]) > 1 and (total := sum(sizes[tightest])) > tightest.size:
        source = "there is" if tightest.cgroup is None else f"{CGROUP_WORDS} is"
        raise InputError(
            f"the {len(sizes[tightest])} ranks on {tightest.node} would need {total / 1e9:.3g} GB of memory together, "
            f"and {source} {tightest.size / 1e9:.3g} GB; ask for more, or spread them over more nodes"
        )
