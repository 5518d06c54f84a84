"""With exact weights held fixed, a right move gives a flat histogram, and one with a wrong Hastings ratio does not."""

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pytest
from internals import fix_weights, move_of, only_block, replace_move, started
from systems_used import system

from hpctherm.systems import built_in as systems
from hpctherm.systems.moves.step import Mix, adapt, propose, reverse
from hpctherm.systems.system import System

RANGE = {"energy_min": 0, "energy_max": 1, "bin_width": 0.1, "split_bins": False, "steps": 1e12}
WELL = Path(systems.__file__).with_name("well.py")
# Minima that are a little off, and so Hessians that differ, make darting's ratio matter in a symmetric well.
ADDITIONS = """

def minima():
    return np.stack([-0.8 * CENTRE, 1.05 * CENTRE])

def controls_stretch():
    return [0.1]

def propose_stretch(x, y, controls, rng):
    axis = rng.integers(len(x))
    y[axis] += controls[0] * rng.standard_normal()
    return reverse_stretch(x, y, controls)

def reverse_stretch(x, y, controls):
    return -0.5 * np.sum((y - x) ** 2) / controls[0] ** 2 - math.log(controls[0])

def adapt_stretch(controls, gain, stayed, accepted):
    controls[0] *= math.exp(0.1 * gain * (stayed - 0.3))
"""
ALL_MOVES = sorted(["gaussian", "no-overstep", "cone", "darting", "stretch"])
# The shares of the moves in each case. The first is the one whose ratio is broken.
CASES = {
    "gaussian": {"gaussian": 1},
    "no-overstep": {"no-overstep": 1},
    "cone": {"cone": 1},
    "darting": {"darting": 0.5, "gaussian": 0.5},
    "the user's own": {"stretch": 1},
    "a mix": {"cone": 0.5, "gaussian": 0.3, "darting": 0.2},
}


class Switched(NamedTuple):
    """A move whose ln Hastings ratio is multiplied by 1 or 0. Both have one type, and so one compiled kernel."""

    move: Any
    factor: float


@propose.register(Switched)
def propose_switched(switched, walker, ensemble, here):
    return switched.factor * propose(switched.move, walker, ensemble, here)


@reverse.register(Switched)
def reverse_switched(switched, walker, ensemble, here, there):
    return reverse(switched.move, walker, ensemble, here, there) if switched.factor else 0.0


@adapt.register(Switched)
def adapt_switched(switched, controls, stayed, accepted):
    if switched.factor:
        adapt(switched.move, controls, stayed, accepted)


def components(mix):
    """Return the moves of a mix in the order of their names."""
    return [*components(mix.rest), mix.first] if isinstance(mix, Mix) else [mix]


def remixed(moves, shares, broken=None):
    """All cases mix all moves, most with no share, so that they need only one compilation."""
    mix = None
    total = 0.0
    for name, move in zip(ALL_MOVES, moves, strict=True):
        switched = Switched(move, float(name != broken))
        share = shares.get(name, 0)
        total += share
        mix = switched if mix is None else Mix(share / total if share else 0.0, switched, mix)
    return mix


def flatness(shares, broken=None):
    """Return the largest departure from a flat histogram on the quartic double well, in standard errors."""
    parameters = {"dimension": 6, "form": "double"}
    model = system(WELL.read_text() + ADDITIONS, **parameters)
    block = only_block(started({"model": model, "wang_landau": RANGE | {"move": dict.fromkeys(ALL_MOVES, 1.0)}}))
    moves = components(move_of(block))
    replace_move(block, remixed(moves, shares))
    block.advance(0, 50)  # Tunes the controllers.
    volume = System(WELL, parameters).functions["log_volume"].__globals__["volume"]
    fix_weights(block, np.log(np.diff([0, *(math.exp(volume(top)) for top in np.linspace(0.1, 1, 10))])))
    replace_move(block, remixed(moves, shares, broken))
    block.advance(50, 50)
    visits = block.windows.visits
    visits[:] = 0
    block.advance(100, 1000)
    found = visits / visits.sum(axis=1, keepdims=True)
    return np.abs((found.mean(axis=0) - 0.1) / found.std(axis=0, ddof=1)).max() * math.sqrt(len(found))


@pytest.mark.parametrize("name", CASES)
def test_a_move_is_flat_only_with_its_hastings_ratio(name):
    shares = CASES[name]
    right, wrong = flatness(shares), flatness(shares, broken=next(iter(shares)))
    print(f"{right:.1f} standard errors, and {wrong:.1f} when broken")
    assert right < 4 and wrong > 6
