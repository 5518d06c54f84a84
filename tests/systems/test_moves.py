"""With exact weights held fixed, a right move gives a flat histogram, and one with a wrong Hastings ratio does not."""

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pytest
from helpers import started

from hpctherm.methods.wang_landau import books
from hpctherm.systems import built_in as systems
from hpctherm.systems.moves.step import Mix, propose, reverse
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
MOVES = {
    "gaussian": "gaussian",
    "no-overstep": "no-overstep",
    "cone": "cone",
    "darting": {"darting": 0.5, "gaussian": 0.5},
    "the user's own": "stretch",
    "a mix": {"cone": 0.5, "gaussian": 0.3, "darting": 0.2},
}


class Unweighted(NamedTuple):
    """A move that forgets its Hastings ratio."""

    move: Any


@propose.register(Unweighted)
def propose_unweighted(broken, walker, ensemble, here):
    return 0 * propose(broken.move, walker, ensemble, here)


@reverse.register(Unweighted)
def reverse_unweighted(broken, walker, ensemble, here, there):
    return 0.0


def break_ratio(move, name):
    if name == "darting":  # Only darting itself, not its Gaussian partner.
        return move._replace(rest=Unweighted(move.rest))
    if isinstance(move, Mix):
        return move._replace(rest=break_ratio(move.rest, name))
    return Unweighted(move)


def flatness(name, broken=False):
    """Return the largest departure from a flat histogram on the quartic double well, in standard errors."""
    Path("quartic.py").write_text(WELL.read_text() + ADDITIONS)
    parameters = {"dimension": 6, "form": "double"}
    model = {"kind": "python", "path": "quartic.py", "parameters": parameters}
    sampler = started({"model": model, "wang_landau": RANGE | {"move": MOVES[name]}})
    (block,) = sampler.blocks
    block.advance(0, 50)  # Tunes the controllers.
    volume = System(WELL, parameters).functions["log_volume"].__globals__["volume"]
    windows = block.windows
    windows.ln_g[:] = np.log(np.diff([0, *(math.exp(volume(top)) for top in np.linspace(0.1, 1, 10))]))
    windows.schedule[0, [books.PHASE, books.INCREMENT]] = books.HALVING, 0
    if broken:
        block.store.data = block.store.data._replace(move=break_ratio(block.store.data.move, name))
    block.advance(50, 50)
    windows.visits[:] = 0
    block.advance(100, 1000)
    shares = windows.visits / windows.visits.sum(axis=1, keepdims=True)
    return np.abs((shares.mean(axis=0) - 0.1) / shares.std(axis=0, ddof=1)).max() * math.sqrt(len(shares))


@pytest.mark.parametrize("name", MOVES)
def test_a_move_is_flat_only_with_its_hastings_ratio(name):
    right, wrong = flatness(name), flatness(name, broken=True)
    print(f"{right:.1f} standard errors, and {wrong:.1f} when broken")
    assert right < 4 and wrong > 6
