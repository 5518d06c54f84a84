"""What Python learns of a user's functions is what the walk computes."""

from pathlib import Path

import numpy as np
import pytest

from hpctherm import InputError
from hpctherm.systems.system import System
from hpctherm.systems.trial import energy_of, try_out

RING = """\
import numpy as np
def start(): return np.ones(200, np.int8)
def energy(s):
    e = 0
    for i in range(len(s)):
        e -= s[i] * s[i - 1]
    return e
def propose(s, rng):
    i = rng.integers(len(s))
    return i, 2 * s[i] * (s[i - 1] + s[(i + 1) % len(s)]), 0.0
def apply(s, i): s[i] = -s[i]
"""
INTERPRETED = RING.replace("    e = 0", "    e = 0 * len(dir())").replace("    i = rng", "    dir()\n    i = rng")
BY_ARRAYS = RING + "def energy(s): return -np.einsum('i,i', s, np.roll(s, 1))"


def load(source):
    Path("system.py").write_text(source)
    return System(Path("system.py"), {})


@pytest.mark.parametrize("source", [RING, INTERPRETED, BY_ARRAYS], ids=["compiled", "interpreted", "arrays"])
def test_sums_of_int8_do_not_wrap(source):
    try_out(system := load(source))
    assert energy_of(system, system.start) == -200


def test_a_table_of_int8_is_summed_rightly_or_is_an_error():
    table = "\nJ = np.ones(200, np.int8)"
    compiled = load(RING.replace("s[i] * s[i - 1]", "J[i]") + table)
    assert energy_of(compiled, compiled.start) == -200
    with pytest.raises(InputError, match="runs in Python, where numpy reports overflow"):
        try_out(load(INTERPRETED.replace("s[i] * s[i - 1]", "J[i]") + table))


def test_code_that_reads_the_bytes_of_a_state_gets_them_as_they_are():
    system = load(RING + "def energy(s): return len(s.tobytes()) + 0 * len(dir())")
    assert energy_of(system, system.start) == 200


@pytest.mark.parametrize(
    ("source", "what"),
    [
        (INTERPRETED.replace("return e", "return e if s.min() > 0 else np.nan"), "energy"),
        (INTERPRETED.replace("i, 2 *", "i, np.nan *"), "the energy change that propose gives"),
        (INTERPRETED.replace(", 0.0", ", np.nan"), "the log ratio that propose gives"),
        (INTERPRETED + "def log_density(s): return 0.0 if s.min() > 0 else np.nan", "log_density"),
    ],
    ids=["energy", "change", "ratio", "density"],
)
def test_nan_is_an_error_that_shows_the_state(source, what):
    with pytest.raises(InputError, match=rf"{what} is NaN at the state \[ ?-?1, "):
        try_out(load(source))


def test_an_infinite_energy_is_allowed():
    try_out(load(INTERPRETED.replace("i, 2 *", "i, np.inf *")))
    system = load(INTERPRETED.replace("return e", "return e if s.min() > 0 else np.inf"))
    try_out(system)
    assert energy_of(system, -system.start) == np.inf
