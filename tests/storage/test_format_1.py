"""Files that version 0.2.0 wrote open, report and resume. Each lies beside the job file or instance that made it."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from helpers import TESTS, cli_here, invoke

import hpctherm

FIXTURES = TESTS / "fixtures"
OUTPUTS = sorted(path.name for path in FIXTURES.glob("format-1-*.h5"))
STUDY = [name for name in OUTPUTS if "study" in name]
# For each job, the key that lengthens it, and an estimate to compare.
JOBS = {
    "tempering": ("tempering.sweeps", "energy"),
    "study": ("tempering.sweeps", "energy"),
    "potts": ("tempering.sweeps", "energy"),
    "wang-landau": ("wang_landau.steps", "ln_g"),
    "well": ("wang_landau.steps", "ln_g"),
}


@pytest.fixture(autouse=True)
def copies(tmp_path):
    shutil.copytree(FIXTURES, tmp_path, dirs_exist_ok=True)


def doubled(job):
    """Resume a job for as long again. Return each of its results as it was, and as it is."""
    old = [hpctherm.load(name) for name in OUTPUTS if name.startswith(f"format-1-{job}")]
    invoke("run", f"format-1-{job}.toml", f"--set={JOBS[job][0]}={2 * old[0].progress.done}")
    return [(each, hpctherm.load(each.path)) for each in old]


@pytest.mark.parametrize("name", OUTPUTS)
def test_a_file_opens_whole(name):
    result = hpctherm.load(name)
    assert result.attributes["format_version"] == 1
    with h5py.File(name) as file:
        paths = []
        file.visit(paths.append)
        paths = [path for path in paths if isinstance(file[path], h5py.Dataset) and not path.startswith("state/")]
        assert all(added.startswith(("model/", "order/")) for added in set(result) - set(paths))
        for path in paths:
            dataset = file[path].asstr() if h5py.check_string_dtype(file[path].dtype) else file[path]
            np.testing.assert_array_equal(result[path], dataset[()], err_msg=path, strict=True)


@pytest.mark.parametrize("name", [name for name in OUTPUTS if name not in STUDY])
def test_a_file_is_reported_in_every_form(name):
    assert "best energy" in invoke("report", name, "--html=page.html")
    assert "best energy" in Path("page.html").read_text()
    assert json.loads(invoke("report", name, "--json"))["passed"] == hpctherm.load(name).passed


def test_a_study_is_reported_with_its_crossings():
    text = invoke("report", *STUDY, "--html=page.html")
    assert "Crossings" in text and "Crossings" in Path("page.html").read_text()
    report = json.loads(invoke("report", *STUDY, "--json"))
    assert len(report["runs"]) == 2 and report["crossings"]
    assert all(each["sides"] == [4, 6] and 1.25 < each["temperature"] < 5 for each in report["crossings"])


@pytest.mark.parametrize("job", JOBS)
def test_a_run_resumes(job):
    estimate = JOBS[job][1]
    for old, new in doubled(job):
        assert new.attributes["format_version"] > 1 and new.progress.done >= 2 * old.progress.done
        assert np.all(np.abs(new[estimate] - old[estimate]) < 5 * old[f"{estimate}_error"])


@pytest.mark.parametrize("job", ["tempering", "potts", "wang-landau", "well"])
def test_a_finished_run_is_saved_again_without_a_warning(job, capsys):
    assert hpctherm.run(f"format-1-{job}.toml", quiet=True).attributes["format_version"] > 1
    assert not capsys.readouterr().err


def test_a_search_resumes():
    old = hpctherm.load("format-1-search.h5")
    options = "--format=maxcut", "--target=1000", "--time-limit=0.1", "--output=format-1-search.h5"
    assert cli_here("solve", "format-1-search.txt", *options).returncode == 3  # No cut reaches the target.
    new = hpctherm.load("format-1-search.h5")
    assert new.attributes["format_version"] > 1 and new.seed == old.seed and new.progress.done > old.progress.done
    assert new["best/energy"] <= old["best/energy"]


def test_connected_quantities_that_were_never_measured_are_nan_and_say_why():
    ((_, new),) = doubled("tempering")
    for name in "binder", "spin_glass_susceptibility", "wave_power", "correlation_length":
        assert np.isnan(new[name]).all() and "began this run did not take" in new[f"reasons/{name}"]
    assert np.isfinite(new.susceptibility).all()


def test_an_extended_ladder_has_the_energies_that_version_0_2_0_would_give():
    """The couplings are whole numbers, and 0.2.0 gives these energies with and without fused arithmetic."""
    expected = [[-6.2405, -13.993166666666667, -17.967333333333332], [-14.317166666666667, -33.673, -45.58983333333333]]
    np.testing.assert_allclose([new.energy for _, new in doubled("study")], expected, rtol=1e-14)
