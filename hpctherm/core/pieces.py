"""The state of the slots, in pieces that any rank may hold, and the way in which it gets from one layout to another."""

import functools
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hpctherm.core.state import Arrays
from hpctherm.core.team import Team

SMALL_STATE = 2**26  # Bytes. A state of at most so many is gathered on rank 0, and saved in the output.


class Region(NamedTuple):
    """Some rungs or windows of some samples, with all their copies."""

    rungs: range
    samples: np.ndarray  # Their numbers, in rising order.

    @classmethod
    def whole(cls, rungs: int, samples: int) -> "Region":
        return cls(range(rungs), np.arange(samples))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rungs), len(self.samples)

    @property
    def selection(self) -> tuple[slice, np.ndarray]:
        """Where it lies in an array of all the slots."""
        return slice(self.rungs.start, self.rungs.stop), self.samples

    def overlap(self, other: "Region") -> "Region":
        rungs = range(max(self.rungs.start, other.rungs.start), min(self.rungs.stop, other.rungs.stop))
        return Region(rungs, np.intersect1d(self.samples, other.samples, assume_unique=True))

    def within(self, outer: "Region") -> tuple[slice, np.ndarray]:
        first = self.rungs.start - outer.rungs.start
        return slice(first, first + len(self.rungs)), np.searchsorted(outer.samples, self.samples)


class Piece(NamedTuple):
    """It is read only when it is needed, so that the state is never in memory twice."""

    region: Region
    read: Callable[[], Mapping[str, Any]]  # It gives arrays, or a file's datasets, as [rung][sample][...].

    @classmethod
    def of(cls, region: Region, arrays: Mapping[str, Any]) -> "Piece":
        return cls(region, lambda: arrays)

    def copied(self) -> "Piece":
        return Piece.of(self.region, {name: np.array(values) for name, values in self.read().items()})


class Snapshot(NamedTuple):
    """A method's state, as one rank has it."""

    common: Arrays  # All that is not by slot. Only rank 0 has it.
    pieces: list[Piece]


class Delivery(NamedTuple):
    turn: int  # The position of the region among those that its taker wants.
    giver: int
    taker: int
    piece: int  # Its position among the giver's.
    region: Region

    @property
    def order(self) -> tuple[int, ...]:
        """All ranks follow one order, so none waits for ever. In a chain of givers, every other one goes first."""
        distance = abs(self.giver - self.taker)
        return self.turn, distance, self.giver // max(distance, 1) % 2, self.giver, self.taker, self.piece


def overlaps(own: Sequence[Region], by_rank: list[list[Region]]) -> Iterator[tuple[int, int, int, Region]]:
    """Yield (position among `own`, rank, position among that rank's, overlap) for the pairs that have one."""
    others = [(rank, at, region) for rank, regions in enumerate(by_rank) for at, region in enumerate(regions)]
    bounds = np.array([(*each.samples[[0, -1]], each.rungs[0], each.rungs[-1]) for *_, each in others]).reshape(-1, 4)
    first, last, lowest, highest = bounds.T
    for position, region in enumerate(own):
        rungs, samples = region
        is_near = (first <= samples[-1]) & (last >= samples[0]) & (lowest <= rungs[-1]) & (highest >= rungs[0])
        for rank, at, other in (others[index] for index in np.flatnonzero(is_near)):
            if len((overlap := region.overlap(other)).samples):
                yield position, rank, at, overlap


def deliveries(team: Team, held: list[Region], wanted: list[Region]) -> list[Delivery]:
    """Return those in which this rank takes part, in order."""
    all_held, all_wanted = map(list, zip(*team.from_all((held, wanted)), strict=True))
    given = [Delivery(turn, team.rank, to, piece, region) for piece, to, turn, region in overlaps(held, all_wanted)]
    all_held[team.rank] = []
    taken = [Delivery(turn, by, team.rank, piece, region) for turn, by, piece, region in overlaps(wanted, all_held)]
    return sorted(given + taken, key=lambda delivery: delivery.order)


def cut_out(arrays: Mapping[str, Any], outer: Region, inner: Region) -> Arrays:
    rungs, samples = inner.within(outer)
    span = slice(samples[0], samples[-1] + 1)  # A file is read quickly only in slices.
    picks = slice(None) if len(samples) == span.stop - span.start else samples - span.start
    return {name: values[rungs, span][:, picks] for name, values in arrays.items()}


def paste(arrays: Arrays, outer: Region, inner: Region, part: Arrays) -> None:
    index = inner.within(outer)
    for name, values in part.items():
        if inner.shape == outer.shape:
            arrays[name] = np.require(values, requirements=["C", "O", "W"])
        else:
            if name not in arrays:
                arrays[name] = np.zeros((*outer.shape, *values.shape[2:]), values.dtype)
            arrays[name][index] = values


def redistributed(team: Team, pieces: Iterable[Piece], wanted: list[Region]) -> Iterator[Arrays]:
    """Yield the arrays of each wanted region, from whichever ranks hold them. Those that none holds have no arrays.

    All ranks must run this to its end. It lets go of each piece after its last use.
    """
    held = dict(enumerate(pieces))
    del pieces
    waiting = deque(deliveries(team, [piece.region for piece in held.values()], wanted))
    uses = Counter(delivery.piece for delivery in waiting if delivery.giver == team.rank)
    read = functools.lru_cache(1)(lambda piece: held[piece].read())

    def give(delivery: Delivery) -> Arrays:
        part = cut_out(read(delivery.piece), held[delivery.piece].region, delivery.region)
        uses[delivery.piece] -= 1
        if not uses[delivery.piece]:
            del held[delivery.piece]
            read.cache_clear()
        return part

    for turn, region in enumerate(wanted):
        arrays: Arrays = {}
        while waiting and waiting[0].turn == turn:
            delivery = waiting.popleft()
            if delivery.taker != team.rank:
                team.send(give(delivery), delivery.taker)
            elif delivery.giver != team.rank:
                paste(arrays, region, delivery.region, team.receive(delivery.giver))
            else:
                paste(arrays, region, delivery.region, give(delivery))
        yield arrays
    for delivery in waiting:
        team.send(give(delivery), delivery.taker)


def gathered(team: Team, pieces: Iterable[Piece], whole: Region) -> Arrays:
    """Return the arrays of all the slots on rank 0, and none elsewhere."""
    found = list(redistributed(team, pieces, [whole] if team.rank == 0 else []))
    return found[0] if found else {}


def as_pieces(arrays: Arrays) -> list[Piece]:
    """Undo `gathered`."""
    return [Piece.of(Region.whole(*next(iter(arrays.values())).shape[:2]), arrays)] if arrays else []
