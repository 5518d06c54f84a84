"""Walkers that have seen only a sliver of some direction are found out, however that direction lies."""

import numpy as np
import pytest
from systems_used import system

import hpctherm
from hpctherm.systems.flat.creeping import creeping, has_room

SIZE, WIDTH = 24, 1e4
TROUGH = f"""\
import numpy as np
SOFT = np.cos(np.arange({SIZE})) / np.linalg.norm(np.cos(np.arange({SIZE})))
def start(): return np.zeros({SIZE})
def energy(x): return 0.5 * (np.sum((x - np.sum(x * SOFT) * SOFT) ** 2) + (np.sum(x * SOFT) / {WIDTH}) ** 2)
"""


def model(spec):
    return hpctherm.model({"model": spec, "wang_landau": {"steps": 1e5}})


def test_there_is_room_only_while_the_energy_hardly_changes():
    well, axis = model({"kind": "well", "dimension": 2}), np.array([1.0, 0.0])
    assert has_room(well, 1e-4 * axis, energy_spread=0.3)
    assert not has_room(well, 0.05 * axis, energy_spread=0.3)
    assert not has_room(well, axis, energy_spread=1e9)  # That is beyond the domain.


@pytest.mark.parametrize(("wandered", "creeps"), [(WIDTH / 300, True), (WIDTH, False)])
def test_a_creeping_direction_is_found_across_the_axes(wandered, creeps):
    rng = np.random.default_rng(1)
    soft = np.cos(np.arange(SIZE)) / np.linalg.norm(np.cos(np.arange(SIZE)))
    along = rng.standard_normal((16, 12)).cumsum(axis=1)
    trace = rng.standard_normal((16, 12, SIZE)) + (wandered * along / along.std())[..., None] * soft
    assert creeping(model(system(TROUGH)), trace, energy_spread=np.sqrt(SIZE / 2)).any() == creeps
