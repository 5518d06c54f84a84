"""Outputs describe themselves, and reports show them in every form."""

import csv
import json
import re
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray
from click.testing import CliRunner
from helpers import invoke, refusal
from jobs_used import JOB_TEXT

import hpctherm
from hpctherm.cli import main


@pytest.fixture
def outputs():
    study = JOB_TEXT.replace("[4, 4]", "[[4, 4], [6, 6]]").replace('"pm"', '"pm"\nsamples = 20')
    density = JOB_TEXT[: JOB_TEXT.index("[tempering]")] + "[wang_landau]\nsteps = 1e7\nwindows = 2"
    for name, text in ("=<b>", JOB_TEXT), ("study", study), ("density", density):
        Path(f"{name}.toml").write_text(text)
        hpctherm.run(f"{name}.toml", quiet=True)
    return sorted(Path().glob("*.h5"))


def test_outputs_are_plain_described_and_named(outputs):
    assert len(outputs) == 4
    for path in outputs:
        with h5py.File(path) as file:
            assert {"format_version", "status", "job", "seed", "versions"} <= set(file.attrs)
            assert all(dataset.attrs["description"] for dataset in file["results"].values())
            errors = [name for name in file["results"] if name.endswith("_error")]
            assert errors and all(name.removesuffix("_error") in file["results"] for name in errors)
        with xarray.open_dataset(path, group="results", engine="h5netcdf") as opened:
            assert opened.energy.dims == hpctherm.load(path).to_xarray().energy.dims and opened.energy.dims in [
                ("rung",),
                ("bin",),
            ]


def test_reports_in_every_form_keep_a_users_text_as_text(outputs):
    text = invoke("report", *outputs, "--csv=table.csv", "--html=page.html")
    verdicts = re.findall(r"^\S+\.h5: (.*)", text, re.MULTILINE)
    assert verdicts == ["converged: all checks passed"] * 4
    rows = list(csv.DictReader(Path("table.csv").read_text().splitlines()))
    mine = [float(row["energy"]) for row in rows if row["file"] == "./=<b>.h5"]
    np.testing.assert_array_equal(mine, hpctherm.load("=<b>.h5").energy)
    page = Path("page.html").read_text()
    assert "<b>" not in page and "=&lt;b&gt;.h5" in page and not re.search(r'(src|href)="(?!data:|#)', page)
    assert page.count("<img") == len(hpctherm.figures(*map(hpctherm.load, outputs))) > 12
    assert len(json.loads(invoke("report", *outputs, "--json"))["runs"]) == 4
    invoke("report", "study-4x4.h5", "--csv=samples.csv", "--table=samples")
    assert Path("samples.csv").read_text().startswith("file,sample,rung,")


def test_a_report_overwrites_only_a_report():
    Path("job.toml").write_text(JOB_TEXT)
    Path("weights.csv").write_text("1,2,3")
    hpctherm.run("job.toml", quiet=True)
    for option, name in ("--csv", "job.toml"), ("--html", "job.toml"), ("--csv", "job.h5"), ("--csv", "weights.csv"):
        before = Path(name).read_bytes()
        assert f"{name} exists and is not a report" in refusal("report", "job.h5", option, name)
        assert Path(name).read_bytes() == before
    for _ in range(2):
        invoke("report", "job.h5", "--csv=table.csv", "--html=page.html")
    assert "both name" in refusal("report", "job.h5", "--csv=same", "--html=./same")
    assert "merged with no other run" in CliRunner().invoke(main, ["report", "job.h5", "--merge"]).stderr
