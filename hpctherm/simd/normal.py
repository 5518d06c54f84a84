"""Normal deviates by the ziggurat of Marsaglia and Tsang (2000). A batch keeps the generator in registers."""

import math

import numpy as np

from hpctherm.simd.generator import generator, uniform
from hpctherm.simd.jit import inline
from hpctherm.simd.random import sfc64

LAYERS = 256
TAIL = 3.6541528853610088  # Where the tail must begin for that many layers to reach the top exactly.


def layer_widths() -> np.ndarray:
    """Stack layers of equal area under exp(-x^2 / 2). The lowest is widened to stand for the tail too."""
    height = math.exp(-(TAIL**2) / 2)
    area = TAIL * height + math.sqrt(math.pi / 2) * math.erfc(TAIL / math.sqrt(2))
    widths = [area / height, TAIL]
    while len(widths) < LAYERS:
        height += area / widths[-1]
        widths.append(math.sqrt(-2 * math.log(height)))
    return np.array([*widths, 0.0])


WIDTHS = layer_widths()
HEIGHTS = np.exp(-(WIDTHS**2) / 2)


@inline
def settle(stream: np.ndarray, layer: int, x: float) -> float:
    """Judge a point in the tail or in a layer's corner. Return NaN to refuse it."""
    rng = generator(stream)
    if layer:
        height = HEIGHTS[layer] + uniform(rng) * (HEIGHTS[layer + 1] - HEIGHTS[layer])
        return x if height < math.exp(-x * x / 2) else math.nan
    while True:
        beyond = -math.log(1 - uniform(rng)) / TAIL
        if -2 * math.log(1 - uniform(rng)) > beyond * beyond:
            return math.copysign(TAIL + beyond, x)


@inline
def fill_normal(stream: np.ndarray, out: np.ndarray, centre: np.ndarray | None, sigma: float) -> None:
    """Fill `out` with deviates of standard deviation `sigma`, around `centre` or else zero."""
    state = stream[0], stream[1], stream[2], stream[3]
    filled = 0
    while filled < len(out):
        word, state = sfc64(state)
        layer = np.int64(word) & (LAYERS - 1)
        x = ((np.int64(word) >> 11) + 0.5) * (2.0**-52 * WIDTHS[layer])
        if abs(x) >= WIDTHS[layer + 1]:
            stream[0], stream[1], stream[2], stream[3] = state
            x = settle(stream, layer, x)
            state = stream[0], stream[1], stream[2], stream[3]
            if math.isnan(x):
                continue
        out[np.uint64(filled)] = sigma * x if centre is None else centre[np.uint64(filled)] + sigma * x
        filled += 1
    stream[0], stream[1], stream[2], stream[3] = state
