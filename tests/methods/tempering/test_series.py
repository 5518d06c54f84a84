"""The time series that a ladder keeps of its costly rows."""

import shutil

import numpy as np
import pytest
from helpers import TESTS, invoke, lattice, temper

import hpctherm
from hpctherm.spins.ising.thermal.observables.overlap import Overlap

GLASS = lattice(3, 4, couplings="pm", samples=3)


@pytest.fixture(autouse=True)
def overlaps_in_series(monkeypatch):
    begin = Overlap.__init__

    def marked(self, *arguments):
        begin(self, *arguments)
        self.rows = tuple(row._replace(in_series=True) for row in self.rows)

    monkeypatch.setattr(Overlap, "__init__", marked)


def test_a_short_sparse_series_holds_every_costly_measurement_with_its_energy():
    result = temper(GLASS, betas=[0.2, 0.5, 0.9], copies=3, sweeps=395, swap_every=1)
    overlap = result["sparse_series/overlap"]
    assert overlap.shape == (3, 3, 2, 40)
    np.testing.assert_allclose(np.mean(overlap**2, axis=(2, 3)).T, result["samples/overlap2"], rtol=1e-5)
    np.testing.assert_array_equal(result["sparse_series/energy"], result["series/energy"][..., ::10])


def test_a_long_sparse_series_is_thinned_evenly_and_keeps_its_energies_in_full_precision():
    result = temper(GLASS | {"couplings": "gaussian"}, betas=[0.2, 0.5, 0.9], copies=2, sweeps=50_000, swap_every=10)
    assert result["sparse_series/energy"].shape[-1] == 1250
    np.testing.assert_array_equal(result["sparse_series/energy"], result["series/energy"])


def test_a_run_that_began_without_the_sparse_series_never_shows_one(tmp_path):
    shutil.copytree(TESTS / "fixtures", tmp_path, dirs_exist_ok=True)
    done = hpctherm.load("format-1-tempering.h5").progress.done
    for factor in 2, 3:
        invoke("run", "format-1-tempering.toml", f"--set=tempering.sweeps={factor * done}")
        result = hpctherm.load("format-1-tempering.h5")
        assert not result.group("sparse_series") and "series/magnetization" in result
