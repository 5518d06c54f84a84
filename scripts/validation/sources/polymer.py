"""A self-avoiding chain on the square lattice, given by its turns. Each contact of two sticky beads gives -1."""

import numpy as np

sticky = np.ones(9, np.int64)
ln_count = 0.0


def chain_energy(turns, beads):
    """Sum the steps between each two beads, which needs no list of places."""
    total = 0.0
    for bead in range(len(beads) - 3):
        along, across = 1, 0
        x, y = 1, 0
        for other in range(bead + 2, len(beads)):
            turn = int(turns[other - 2])
            if turn:
                along, across = -turn * across, turn * along
            x += along
            y += across
            if x == 0 and y == 0:
                return np.inf
            if abs(x) + abs(y) == 1:
                total -= beads[bead] * beads[other]
    return total


def start():
    return np.zeros(len(sticky) - 2, np.int8)


def energy(turns):
    return chain_energy(turns, sticky)


def observables(turns):
    return np.count_nonzero(turns)


def log_volume():
    return ln_count


def propose(turns, rng):
    joint = rng.integers(len(turns))
    turn = rng.integers(3) - 1
    old = turns[joint]
    before = energy(turns)
    turns[joint] = turn
    change = energy(turns) - before
    turns[joint] = old
    return (joint, turn), change, 0.0


def apply(turns, move):
    turns[move[0]] = move[1]
