"""Rounds of parallel tempering: sweep, measure, exchange."""

from typing import Any, NamedTuple

import numpy as np

from hpctherm.kernels.elementary import exponential
from hpctherm.kernels.exchange import (
    BOND,
    FIELD,
    HEADING,
    HOMEBOUND,
    OUTBOUND,
    Chain,
    carry_out,
    leading,
    list_bits,
    share,
    turn_round,
)
from hpctherm.kernels.jit import inline, kernel
from hpctherm.kernels.random import keyed_uniform
from hpctherm.kernels.replicas import keep, sweep
from hpctherm.kernels.tally import Tally, add_to, energy_at, measure
from hpctherm.kernels.vector import full, load, multiply_add, store, store_mask, where

COUNTERS = "beta_rate", "scale_rate", "energy", "outbound", "homebound", "round_trips"
ENERGY, OUTWARD, HOMEWARD, TRIPS = 2, 3, 4, 5


class Ladder(NamedTuple):
    swap_every: int
    gaps: np.ndarray  # [axis][bond, field][place]: this rung's weight of the term less the next rung's.
    ends: np.ndarray  # The slots on the hottest and the coldest rungs.
    is_hot: np.ndarray  # For each of those.
    counters: np.ndarray  # [counter][place], summed over the present stage.
    best_energy: np.ndarray
    goal: float  # Rounds stop early once a replica is this low.


@inline
def keep_best(ladder: Ladder, chain: Chain, replicas: Any) -> bool:
    """Record each slot's lowest state under the model as given. Return whether one meets the goal."""
    chain.accepted[:] = 0
    for at in range(0, replicas.slots, 16):
        energy = load(replicas.bond_energy, at, 16) + load(replicas.field_energy, at, 16)
        best = load(ladder.best_energy, at, 16)
        store_mask(chain.accepted, at >> 3, energy < best)
        store(ladder.best_energy, at, where(energy < best, energy, best))
    count, met = list_bits(chain.accepted, chain.listed), False
    if count:
        keep(replicas, chain.listed[:count])
        for slot in chain.listed[:count]:
            met |= ladder.best_energy[slot] <= ladder.goal
    return met


@inline
def follow_replicas(ladder: Ladder, chain: Chain, replicas: Any, scale: np.ndarray) -> None:
    heading, counters = chain.cargo[HEADING], ladder.counters
    for index in range(len(ladder.ends)):
        place, hot = ladder.ends[index] + chain.reach, ladder.is_hot[index]
        counters[TRIPS, place] += hot and heading[place] == HOMEBOUND
        heading[place] = turn_round(heading[place], hot, not hot)
    one = full(1, np.float64, 16)
    for at in range(0, replicas.slots, 16):
        place = at + chain.reach
        add_to(counters, ENERGY, place, energy_at(replicas, scale, at))
        add_to(counters, OUTWARD, place, where(load(heading, place, 16) == OUTBOUND, one, 0.0))
        add_to(counters, HOMEWARD, place, where(load(heading, place, 16) == HOMEBOUND, one, 0.0))


@inline
def judge_pairs(ladder: Ladder, chain: Chain, axis: int, pairing: int, tick: int) -> None:
    bond, field, offset = chain.cargo[BOND], chain.cargo[FIELD], chain.offsets[pairing]
    chain.accepted[:] = 0
    for at in range(0, chain.reach + chain.slots, 16):
        leads = leading(chain, pairing, at)
        gain = load(ladder.gaps[axis, BOND], at, 16) * (load(bond, at, 16) - load(bond, at + offset, 16))
        change = load(field, at, 16) - load(field, at + offset, 16)
        gain = multiply_add(load(ladder.gaps[axis, FIELD], at, 16), change, gain)
        chance = where(leads, exponential(where(gain > 0.0, 0.0, gain)), 0.0)
        add_to(ladder.counters, axis, at, chance)
        store_mask(chain.accepted, at >> 3, keyed_uniform(load(chain.keys, at, 16), tick) < chance)


@kernel
def temper(
    replicas: Any, ladder: Ladder, chain: Chain, tally: Tally, first: int, rounds: int, measuring_from: int
) -> int:
    """Run rounds, numbered from `first`. Return how many were run."""
    for number in range(first, first + rounds):
        sweep(replicas, ladder.swap_every, number * ladder.swap_every)
        met = keep_best(ladder, chain, replicas)
        follow_replicas(ladder, chain, replicas, tally.scale)
        if number >= measuring_from:
            measure(tally, replicas, number - measuring_from)
        for axis in range(len(ladder.gaps)):
            pairing = 2 * axis + number % 2
            share(chain, chain.cargo, pairing)
            judge_pairs(ladder, chain, axis, pairing, 2 * number + axis)
            carry_out(chain, replicas, pairing)
        if met:
            return number + 1 - first
    return rounds
