"""Rounds of parallel tempering: sweep, measure, exchange."""

from typing import Any, NamedTuple

import numpy as np

from hpctherm.core.exchange import (
    BOND,
    FIELD,
    HEADING,
    HOMEBOUND,
    OUTBOUND,
    Exchange,
    carry_out,
    fill_ghosts,
    leading,
    list_bits,
    turn_round,
)
from hpctherm.core.replicas import keep
from hpctherm.methods.tempering.tally import Tally, add_to, energy_at, measure
from hpctherm.simd.binding import Bound, call_address
from hpctherm.simd.elementary import exponential
from hpctherm.simd.jit import inline, kernel
from hpctherm.simd.random import keyed_uniform
from hpctherm.simd.vector import full, load, multiply_add, put, put_mask, where

NEVER = 2**62  # A round that does not come.
# The rows of the counters, as `traffic.Counters` names them. The first two are the swaps along each axis.
ENERGY, OUTWARD, HOMEWARD, TRIPS = 2, 3, 4, 5


class Ladder(NamedTuple):
    sweep: Bound
    swap_every: int
    scale: np.ndarray  # [slot]
    gaps: np.ndarray  # [axis][bond, field][place]: this rung's weight of the term less the next rung's.
    ends: np.ndarray  # The slots on the hottest and the coldest rungs.
    is_hot: np.ndarray  # For each of those.
    counters: np.ndarray  # [counter][place], summed over the present stage.
    best_energy: np.ndarray
    goal: float  # Rounds stop early once a replica is this low.


@inline
def keep_best(ladder: Ladder, exchange: Exchange, replicas: Any) -> bool:
    """Record each slot's lowest state under the model as given. Return whether one meets the goal."""
    exchange.accepted[:] = 0
    for at in range(0, replicas.slots, 16):
        energy = load(replicas.bond_energy, at, 16) + load(replicas.field_energy, at, 16)
        best = load(ladder.best_energy, at, 16)
        put_mask(exchange.accepted, at >> 3, energy < best)
        put(ladder.best_energy, at, where(energy < best, energy, best))
    count, met = list_bits(exchange.accepted, exchange.listed), False
    if count:
        keep(replicas, exchange.listed[:count])
        for slot in exchange.listed[:count]:
            met |= ladder.best_energy[slot] <= ladder.goal
    return met


@inline
def follow_replicas(ladder: Ladder, exchange: Exchange, replicas: Any) -> None:
    heading, counters = exchange.cargo[HEADING], ladder.counters
    for index in range(len(ladder.ends)):
        place, hot = ladder.ends[index] + exchange.reach, ladder.is_hot[index]
        counters[TRIPS, place] += hot and heading[place] == HOMEBOUND
        heading[place] = turn_round(heading[place], hot, not hot)
    one = full(1, np.float64, 16)
    for at in range(0, replicas.slots, 16):
        place = at + exchange.reach
        add_to(counters, ENERGY, place, energy_at(replicas, ladder.scale, at))
        add_to(counters, OUTWARD, place, where(load(heading, place, 16) == OUTBOUND, one, 0.0))
        add_to(counters, HOMEWARD, place, where(load(heading, place, 16) == HOMEBOUND, one, 0.0))


@inline
def judge_pairs(ladder: Ladder, exchange: Exchange, axis: int, pairing: int, tick: int) -> None:
    bond, field, offset = exchange.cargo[BOND], exchange.cargo[FIELD], exchange.offsets[pairing]
    exchange.accepted[:] = 0
    for at in range(0, exchange.reach + exchange.slots, 16):
        leads = leading(exchange, pairing, at)
        gain = load(ladder.gaps[axis, BOND], at, 16) * (load(bond, at, 16) - load(bond, at + offset, 16))
        change = load(field, at, 16) - load(field, at + offset, 16)
        gain = multiply_add(load(ladder.gaps[axis, FIELD], at, 16), change, gain)
        chance = where(leads, exponential(where(gain > 0.0, 0.0, gain)), 0.0)
        add_to(ladder.counters, axis, at, chance)
        put_mask(exchange.accepted, at >> 3, keyed_uniform(load(exchange.keys, at, 16), tick) < chance)


@kernel
def temper(
    replicas: Any, ladder: Ladder, exchange: Exchange, tally: Tally, first: int, rounds: int, measuring_from: int
) -> int:
    """Run rounds, numbered from `first`. Return how many were run."""
    for number in range(first, first + rounds):
        call_address(ladder.sweep.code, ladder.sweep.argument, ladder.swap_every, number * ladder.swap_every)
        met = keep_best(ladder, exchange, replicas)
        follow_replicas(ladder, exchange, replicas)
        if number >= measuring_from:
            measure(tally, replicas, number - measuring_from)
        for axis in range(len(ladder.gaps)):
            pairing = 2 * axis + number % 2
            fill_ghosts(exchange, exchange.cargo, pairing)
            judge_pairs(ladder, exchange, axis, pairing, 2 * number + axis)
            carry_out(exchange, replicas, pairing)
        if met:
            return number + 1 - first
    return rounds
