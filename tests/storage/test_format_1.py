"""Files that version 0.2.0 wrote open, report and resume."""

import shutil

import numpy as np
import pytest
from helpers import TESTS, cli

import hpctherm

FIXTURES = TESTS / "fixtures"


@pytest.mark.parametrize("name", ["tempering", "wang-landau", "well"])
def test_a_file_of_format_version_1_opens_and_resumes(name):
    for suffix in ".toml", ".h5":
        shutil.copy(FIXTURES / f"format-1-{name}{suffix}", f"job{suffix}")
    old = hpctherm.load("job.h5")
    assert old.attributes["format_version"] == 1 and "best energy" in cli("report", "job.h5", "--html=job.html").stdout
    longer = "tempering.sweeps" if name == "tempering" else "wang_landau.steps"
    assert cli("run", "job.toml", f"--set={longer}={2 * old.progress.done}").returncode == 0
    new, estimate = hpctherm.load("job.h5"), "energy" if name == "tempering" else "ln_g"
    assert new.progress.done >= 2 * old.progress.done
    assert np.all(np.abs(new[estimate] - old[estimate]) < 5 * old[f"{estimate}_error"])
