"""A job without an output makes no file, and gives the very result that it would have given with one."""

import pickle
import tempfile

import numpy as np
import pytest
from helpers import assert_identical, files, lattice
from internals import FAULTS, corrupt_at_the_end

import hpctherm
from hpctherm.errors import HpcthermError
from hpctherm.storage import file

LADDER = {"betas": [0.1, 0.3, 0.5, 0.7], "sweeps": 300}
JOBS = {
    "tempering": {"model": lattice(4, 4), "tempering": LADDER},
    "samples": {"model": lattice(4, 4, couplings="pm", samples=3), "tempering": LADDER},
    "levels": {"model": lattice(4, 4), "wang_landau": {"steps": 1e6, "windows": 2}},
    "cut bins": {"model": lattice(4, 4, couplings="gaussian"), "wang_landau": {"steps": 1e6, "energy_max": -3}},
    "system": {"model": {"kind": "well", "dimension": 3}, "wang_landau": {"steps": 1e5, "energy_max": 1}},
}


def run(name, **more):
    return hpctherm.run({"seed": 1} | JOBS[name] | more, quiet=True)


def form_of(result):
    """Return all but the numbers."""
    return [
        (name, type(values), np.shape(values), getattr(values, "dtype", None), description, axes)
        for name, (values, description, axes) in result.entries.items()
    ] + [(name, type(value)) for name, value in result.attributes.items()]


@pytest.mark.parametrize("name", JOBS)
def test_the_result_is_that_of_a_file(name):
    kept, loaded = run(name), run(name, output="run.h5")
    assert_identical(kept, loaded)
    assert form_of(kept) == form_of(loaded) == form_of(pickle.loads(pickle.dumps(kept)))
    assert kept.attributes | {"job": ""} == loaded.attributes | {"job": ""}
    assert kept.job | {"output": "run.h5"} == loaded.job
    assert kept.passed == loaded.passed


def test_no_file_is_made_even_for_a_while(monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", "no such folder")
    monkeypatch.delattr(file, "write")
    study = run("tempering", model={"kind": "lattice", "shape": [[4, 4], [6, 6]]}, checkpoint={"every": 0.001})
    assert [result.status for result in study] == ["finished"] * 2
    assert not files()


def test_the_wall_time_gives_a_stopped_result():
    result = run("tempering", tempering=LADDER | {"sweeps": 1e12, "warmup": 100}, checkpoint={"wall_time": 0.1})
    assert result.status == "stopped" and not result.passed


@pytest.mark.parametrize("every", [1e-9, 1000], ids=["to a checkpoint", "to the start"])
def test_an_unsound_state_is_rolled_back(every, monkeypatch, capsys):
    good = run("tempering")
    corrupt_at_the_end(monkeypatch, next(iter(FAULTS)), 1)
    assert_identical(run("tempering", checkpoint={"every": every}), good)
    assert "rolling back" in capsys.readouterr().err


def test_a_state_that_stays_unsound_gives_no_result(monkeypatch):
    corrupt_at_the_end(monkeypatch, next(iter(FAULTS)), 2)
    with pytest.raises(HpcthermError, match="failed its check again"):
        run("tempering")
