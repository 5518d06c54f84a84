"""Rounds of replica-exchange Wang-Landau sampling: wander, update the schedule, exchange."""

from typing import Any

import numpy as np

from hpctherm.kernels.elementary import exponential
from hpctherm.kernels.exchange import BOND, FIELD, Chain, carry_out, leading, share
from hpctherm.kernels.jit import inline, kernel
from hpctherm.kernels.random import keyed_uniform
from hpctherm.kernels.replicas import wander
from hpctherm.kernels.vector import load, store_mask
from hpctherm.kernels.windows import OFFERS, SWAPS, UNSEEN, Windows, cell_of, follow_schedule
from hpctherm.kernels.words import bit_of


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
def judge_pairs(windows: Windows, chain: Chain, pairing: int, tick: int) -> None:
    """Each side weighs the other's energy, and the two trade the results, since each knows only its own weights."""
    cargo, gains, reach = chain.cargo, windows.gains[0], chain.reach
    share(chain, cargo, pairing)
    for slot in range(chain.slots):
        place = slot + reach
        other = place + reach if is_set(chain.leads[pairing], place) else slot
        own, offered = cargo[BOND, place] + cargo[FIELD, place], cargo[BOND, other] + cargo[FIELD, other]
        gains[place] = swap_gain(windows, slot // windows.walkers, own, offered)
    share(chain, windows.gains, pairing)
    for at in range(0, reach + chain.slots, 16):
        chance = exponential(load(gains, at, 16) + load(gains, at + reach, 16))
        taken = keyed_uniform(load(chain.keys, at, 16), tick) < chance
        store_mask(chain.accepted, at >> 3, taken & leading(chain, pairing, at))
    for slot in range(chain.slots):
        windows.tracks[OFFERS, slot] += is_set(chain.leads[pairing], slot + reach)
        windows.tracks[SWAPS, slot] += is_set(chain.accepted, slot + reach)


@kernel
def flatten(replicas: Any, windows: Windows, chain: Chain, first: int, rounds: int) -> None:
    """Run rounds, numbered from `first`."""
    for number in range(first, first + rounds):
        for window in range(len(windows.bounds)):
            wander(replicas, windows, chain, window, windows.swap_every, number * windows.swap_every)
            follow_schedule(windows, window)
        judge_pairs(windows, chain, number % 2, number)
        carry_out(chain, replicas, number % 2)
