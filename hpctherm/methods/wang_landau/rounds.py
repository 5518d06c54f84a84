"""Rounds of replica-exchange Wang-Landau sampling: wander, update the schedule, exchange.

The swaps between windows are those of Vogel, Li, Wuest and Landau (2013).
"""

from typing import Any

import numpy as np

from hpctherm.core.exchange import BOND, FIELD, Exchange, carry_out, fill_ghosts, leading
from hpctherm.core.replicas import wander
from hpctherm.methods.wang_landau.books import UNSEEN, Windows, cell_of, follow_schedule
from hpctherm.simd.bits import bit_of
from hpctherm.simd.elementary import exponential
from hpctherm.simd.jit import inline, kernel
from hpctherm.simd.random import keyed_uniform
from hpctherm.simd.vector import load, put_mask


@inline
def is_set(words: np.ndarray, place: int) -> bool:
    return (words[place >> 6] & bit_of(place)) != 0


@inline
def swap_gain(windows: Windows, window: int, own: float, offered: float) -> float:
    """Return one window's term of the log acceptance; -inf unless it has seen the offered energy's bin."""
    here, there = cell_of(windows, window, own), cell_of(windows, window, offered)
    if min(here, there) < 0 or min(windows.ln_g[here], windows.ln_g[there]) == UNSEEN:
        return -np.inf
    return windows.ln_g[here] - windows.ln_g[there]


@inline
def judge_pairs(windows: Windows, exchange: Exchange, pairing: int, tick: int) -> None:
    """Each side weighs the other's energy, and the two trade the results, since each knows only its own weights."""
    cargo, reach = exchange.cargo, exchange.reach
    gains = windows.gains[0]
    fill_ghosts(exchange, cargo, pairing)
    for slot in range(exchange.slots):
        place = slot + reach
        other = place + reach if is_set(exchange.leads[pairing], place) else place - reach
        own, offered = cargo[BOND, place] + cargo[FIELD, place], cargo[BOND, other] + cargo[FIELD, other]
        gains[place] = swap_gain(windows, slot // windows.walkers, own, offered)
    fill_ghosts(exchange, windows.gains, pairing)
    for at in range(0, reach + exchange.slots, 16):
        chance = exponential(load(gains, at, 16) + load(gains, at + reach, 16))
        taken = keyed_uniform(load(exchange.keys, at, 16), tick) < chance
        put_mask(exchange.accepted, at >> 3, taken & leading(exchange, pairing, at))
    for slot in range(exchange.slots):
        windows.tracks[slot].swap_offers += is_set(exchange.leads[pairing], slot + reach)
        windows.tracks[slot].swaps += is_set(exchange.accepted, slot + reach)


@kernel
def flatten(replicas: Any, windows: Windows, exchange: Exchange, first: int, rounds: int) -> None:
    """Run rounds, numbered from `first`."""
    for number in range(first, first + rounds):
        for window in range(len(windows.bounds)):
            wander(replicas, windows, exchange, window, windows.swap_every, number * windows.swap_every)
            follow_schedule(windows, window)
        judge_pairs(windows, exchange, number % 2, number)
        carry_out(exchange, replicas, number % 2)
