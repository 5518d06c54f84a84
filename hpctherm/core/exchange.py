"""Swapping replicas between slots, inside a rank and with its two neighbours. Both methods use it.

Tables here are indexed by place: `reach` ghosts of the rank below, the rank's own slots, then `reach` ghosts
of the rank above. A pair is named by its lower place.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types

from hpctherm.core.replicas import pack, swap, unpack
from hpctherm.simd.bits import ONE
from hpctherm.simd.intrinsics import Code, instruction
from hpctherm.simd.jit import inline
from hpctherm.simd.vector import Vector, load_mask, lowest_bit

BELOW, ABOVE = 0, 1
# The rows of the cargo, which travels with each replica.
BOND, FIELD, LABEL, HEADING, DEPARTURE = range(5)
ADRIFT, OUTBOUND, HOMEBOUND = 0.0, 1.0, 2.0


class Exchange(NamedTuple):
    slots: int
    reach: int
    cargo: np.ndarray  # [row][place]
    keys: np.ndarray  # [place]: the pair's own random stream.
    offsets: np.ndarray  # [pairing]: from the lower place of a pair to the upper.
    leads: np.ndarray  # [pairing][word]: a bit for each place that is the lower of a pair.
    crosses: np.ndarray  # [pairing][side]
    accepted: np.ndarray  # A bit for each place.
    listed: np.ndarray
    link: int  # The address of sendrecv(side, outbox, inbox, bytes).
    first_side: int  # Alternates from rank to rank, so that none waits for more than a neighbour.
    packed_size: int
    mail: np.ndarray  # [outbox, inbox][word], as float64.


@instruction
def call_link(*_: Any) -> Any:
    def emit(code: Code, address: Any, *arguments: Any) -> Any:
        signature = ir.FunctionType(ir.VoidType(), [ir.IntType(64)] * len(arguments))
        return code.builder.call(code.builder.inttoptr(address, signature.as_pointer()), arguments)

    return types.none, emit


@inline
def sendrecv(exchange: Exchange, side: int, size: int) -> None:
    call_link(exchange.link, side, exchange.mail[0].ctypes.data, exchange.mail[1].ctypes.data, size)


@inline
def leading(exchange: Exchange, pairing: int, place: int) -> Vector:
    """Return which of 16 places are the lower of a pair."""
    return load_mask(exchange.leads[pairing], place >> 3, 16)


@inline
def fill_ghosts(exchange: Exchange, table: np.ndarray, pairing: int) -> None:
    """Fill the ghosts of a [row][place] table that this pairing needs."""
    reach = exchange.reach
    for turn in range(2):
        side = turn ^ exchange.first_side
        if exchange.crosses[pairing, side]:
            own, ghost = (reach, 0) if side == BELOW else (exchange.slots, exchange.slots + reach)
            for row in range(len(table)):
                for step in range(reach):
                    exchange.mail[0, row * reach + step] = table[row, own + step]
            sendrecv(exchange, side, 8 * len(table) * reach)
            for row in range(len(table)):
                for step in range(reach):
                    table[row, ghost + step] = exchange.mail[1, row * reach + step]


@inline
def list_bits(words: np.ndarray, listed: np.ndarray) -> int:
    count = 0
    for index in range(len(words)):
        word = words[index]
        while word:
            listed[count] = 64 * index + lowest_bit(word)
            count += 1
            word &= word - ONE
    return count


@inline
def carry_out(exchange: Exchange, replicas: Any, pairing: int) -> None:
    """Swap the accepted pairs. A configuration crosses to another rank only now."""
    offset, listed, cargo = exchange.offsets[pairing], exchange.listed, exchange.cargo
    count = list_bits(exchange.accepted, listed)
    for row in range(len(cargo)):
        for index in range(count):
            lower, upper = np.uint64(listed[index]), np.uint64(listed[index] + offset)
            cargo[row, lower], cargo[row, upper] = cargo[row, upper], cargo[row, lower]
    inside = outside = 0  # The pairs are sorted, so those that cross stand at the two ends.
    for index in range(count):
        slot = listed[index] - exchange.reach
        inside += slot < 0
        outside += slot + offset < exchange.slots
        listed[index] = slot + offset if slot < 0 else slot
    for turn in range(2):
        side = turn ^ exchange.first_side
        leaving = listed[:inside] if side == BELOW else listed[outside:count]
        if len(leaving):
            pack(replicas, leaving, exchange.mail[0].view(np.uint8))
            sendrecv(exchange, side, len(leaving) * exchange.packed_size)
            unpack(replicas, leaving, exchange.mail[1].view(np.uint8))
    swap(replicas, listed[inside:outside], offset)


@inline
def turn_round(heading: float, at_home: bool, at_far_end: bool) -> float:
    """Return a replica's heading on its round trips, which start at home: the hot end, or the lowest bin."""
    if at_home:
        return OUTBOUND
    return HOMEBOUND if at_far_end and heading == OUTBOUND else heading
