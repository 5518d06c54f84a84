"""Cluster moves, grown in the 64 slots of a word at once."""

from typing import NamedTuple

import numpy as np

from hpctherm.simd.bits import ONE
from hpctherm.simd.draws import CHUNK, VALUES, Draws, draw_at, fill_draws
from hpctherm.simd.jit import inline
from hpctherm.simd.random import keyed_draw
from hpctherm.simd.vector import full, load, put, to_word
from hpctherm.spins.ising.lanes import Adjacency
from hpctherm.spins.ising.words import difference


class Clusters(NamedTuple):
    adjacency: Adjacency
    every: int  # Sweeps between moves.
    wolff: bool  # Else Houdayer.
    movers: np.ndarray  # A word for each row: the slots that start a cluster.
    key: np.uint64
    copy_offset: int
    bonds: np.ndarray
    bond_of: np.ndarray  # [edge]
    present: np.ndarray  # [bond]: the slots whose sample has it.
    draws: Draws
    refusal: np.ndarray  # [slot]: the chance that a satisfied bond does not join a Wolff cluster.
    antiferro: np.uint64  # All ones if the couplings are negative.
    open_bonds: np.ndarray
    differ: np.ndarray
    member: np.ndarray
    queue: np.ndarray
    queued: np.ndarray


@inline
def flood(moves: Clusters) -> None:
    """Spread `member` along the open bonds until it stops growing."""
    member, queue, queued, adjacency = moves.member, moves.queue, moves.queued, moves.adjacency
    head = tail = 0
    wrap = len(queue) - 1
    for site in range(len(adjacency.offsets) - 1):
        if member[site]:
            queue[tail], queued[site] = site, True
            tail += 1
    while head < tail:
        site = queue[head & wrap]
        queued[site] = False
        head += 1
        for edge in range(adjacency.offsets[site], adjacency.offsets[site + 1]):
            other = adjacency.neighbours[edge]
            joining = member[site] & moves.open_bonds[moves.bond_of[edge]] & ~member[other]
            member[other] |= joining
            fresh = (joining != 0) & (not queued[other])
            queue[tail & wrap] = other
            queued[other] |= fresh
            tail += fresh


@inline
def open_satisfied(moves: Clusters, row: np.ndarray, first: int) -> None:
    lanes, bonds = full(0, np.uint32, 64), moves.bonds
    for start in range(0, len(bonds), CHUNK):
        count = min(CHUNK, len(bonds) - start)
        bar = load(moves.refusal, first, lanes) * VALUES - fill_draws(moves.draws, count, first, lanes)[0]
        for bond in range(start, start + count):
            satisfied = moves.present[bond] & ~(row[bonds[bond, 0]] ^ row[bonds[bond, 1]] ^ moves.antiferro)
            moves.open_bonds[bond] = satisfied & to_word(draw_at(moves.draws, bond - start, lanes) > bar)


@inline
def toss(moves: Clusters, first: int) -> np.uint64:
    """Return a random bit for each slot of a word."""
    lanes = full(0, np.uint32, 64)
    bar = full(VALUES / 2, np.float32, 64) - fill_draws(moves.draws, 1, first, lanes)[0]
    return to_word(draw_at(moves.draws, 0, lanes) > bar)


@inline
def flip_clusters(moves: Clusters, words: np.ndarray, tick: int) -> None:
    """Wolff: flip the cluster of one random site. Houdayer: flip, in two copies, a cluster where they differ."""
    sites, bonds, differ = len(moves.adjacency.offsets) - 1, moves.bonds, moves.differ
    for word in range(len(words)):
        movers, row = moves.movers[word], words[word]
        if not movers:
            continue
        takers = movers
        if moves.wolff:
            open_satisfied(moves, row, 64 * word)
            # Each slot takes one of two sites. With one, all copies would turn a frozen piece over together, and
            # their overlap would never change.
            takers = toss(moves, 64 * word)
        else:
            difference(words, word, moves.copy_offset, differ)
            for bond in range(len(bonds)):
                moves.open_bonds[bond] = moves.present[bond] & differ[bonds[bond, 0]] & differ[bonds[bond, 1]]
        moves.member[:] = 0
        # Slots try the same sites, so that their clusters grow in step and a site is visited few times.
        # The move leaves `differ` as it is, so any choice of site that looks only at it is reversible.
        for attempt in range(2 if moves.wolff else 16):
            site = keyed_draw(moves.key, 16 * tick + attempt) % np.uint64(sites)
            moves.member[site] |= movers & (takers if moves.wolff else differ[site])
            takers = movers = movers & ~moves.member[site]
        flood(moves)
        shift, following = np.uint64(moves.copy_offset), words[min(word + 1, len(words) - 1)]
        for site in range(0, len(row), 16):
            cluster = load(moves.member, site, 16)
            put(row, site, load(row, site, 16) ^ cluster)
            if not moves.wolff:
                put(row, site, load(row, site, 16) ^ ((cluster << (shift - ONE)) << 1))
                put(following, site, load(following, site, 16) ^ (cluster >> (np.uint64(64) - shift)))
