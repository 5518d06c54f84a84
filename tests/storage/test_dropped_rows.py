"""Resuming from a file that holds the sums of an observable which is no longer there."""

from pathlib import Path

import numpy as np
import pytest
from helpers import lattice

import hpctherm
from hpctherm.storage import file


@pytest.mark.parametrize(
    "method", [{"tempering": {"betas": [0.1, 0.5], "sweeps": 300}}, {"wang_landau": {"steps": 1e6}}]
)
def test_a_warning_names_what_is_dropped(method, capsys):
    path = Path("run.h5")
    job = {"seed": 1, "model": lattice(4, 4), "output": path} | method
    for _ in range(2):
        hpctherm.run(job, quiet=True)
    assert not capsys.readouterr().err

    entries, attributes = file.read(path, with_state=True)
    rows = entries["state/rows"]
    entries["state/rows"] = rows._replace(values=np.array([*rows.values[:-1], "from_an_extension"]))
    state = {name: entry for name, entry in entries.items() if name.startswith("state/")}
    for name, entry in state.items():
        if entry.values.dtype == object:
            state[name] = entry._replace(values=entry.values.astype(str))
    file.write(path, state.items(), attributes)
    hpctherm.run(job, quiet=True)
    assert "measurements of from_an_extension" in capsys.readouterr().err
