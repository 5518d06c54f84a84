"""The commands, the job file and the output, as users meet them."""

import csv
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray
from click.testing import CliRunner
from helpers import cli, data_file

import hpctherm
from hpctherm.cli import main
from hpctherm.job.values import seconds

JOB = """seed = 1
[model]
kind = "lattice"
shape = [4, 4]
couplings = "pm"
[tempering]
beta_min = 0.2
beta_max = 1.0
sweeps = 2000
"""
FILE_JOB = JOB.replace('"lattice"\nshape = [4, 4]\ncouplings = "pm"', '"file"\npath = "graph.txt"\nformat = "maxcut"')
DOCS = Path(__file__).parents[1]


def invoke(*arguments):
    """Run a command that leaves the signal handlers alone, in this process."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def refusal(*arguments):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 2, result.output
    return result.stderr


BAD = {
    "misspelt key": (JOB.replace("beta_max", "beta_mx"), "tempering.beta_mx: unknown key; did you mean beta_max?"),
    "misspelt table": (JOB.replace("[tempering]", "[temperng]"), "did you mean tempering?"),
    "misplaced key": (JOB + "field = 1", "tempering.field: this key does not belong here"),
    "range": (JOB.replace("1.0", "0.2"), "beta_min (0.2) must be below beta_max (0.2)"),
    "two ranges": (JOB + "t_min = 1", "not beta_min with beta_max with t_min"),
    "NaN": (JOB.replace("0.2", "nan"), "tempering.beta_min = nan"),
    "text": (JOB + 'rungs = "many"', "tempering.rungs = 'many'"),
    "true": (JOB + "copies = true", "tempering.copies"),
    "scales": (JOB + "scales = [0.5, 0.8]", "scales must contain 1"),
    "syntax": (JOB + "copies 4", "line 10"),
    "duration": (JOB + '[checkpoint]\nevery = "soon"', "checkpoint.every: 'soon' is not a duration"),
    "kind": (JOB.replace("lattice", "grid"), "model: kind must be"),
    "huge lattice": (JOB.replace("4, 4", "9000, 9000, 9000"), "model.shape = [9000, 9000, 9000] would need"),
    "huge ladder": (JOB + "copies = 1_000_000_000", "1,000,000,000 copies"),
    "bad line": (FILE_JOB, "graph.txt, line 2"),
    "no format": (FILE_JOB.replace('format = "maxcut"', ""), "model.format is missing"),
    "no file": (FILE_JOB.replace("graph", "absent"), "cannot read absent.txt"),
}


@pytest.mark.parametrize(
    ("name", "ranks"), [(name, 0) for name in BAD] + [(name, 3) for name in ("NaN", "bad line", "huge ladder")]
)
def test_bad_input_gets_one_message_and_touches_nothing(name, ranks):
    text, message = BAD[name]
    Path("job.toml").write_text(text)
    Path("graph.txt").write_text("1 2 1\n2 3 x")
    refused = cli("run", "job.toml", ranks=ranks)
    assert refused.returncode == 2 and message in refused.stderr and refused.stderr.count("\n") == 1
    assert sorted(os.listdir()) == ["graph.txt", "job.toml"]


@pytest.mark.parametrize(
    ("text", "value"), [("30s", 30), ("1.5h", 5400), ("23:30:00", 84600), ("1-12:00:00", 129600), ("2:05", 125)]
)
def test_durations(text, value):
    assert seconds(text) == value


def test_every_example_passes_its_check_and_overwrites_nothing():
    names = re.findall(r"^\S+", invoke("example"), re.MULTILINE)
    assert "glass" in names
    for name in names:
        assert f"{name}.toml" in invoke("example", name)
        assert "ranks: it can use" in invoke("check", f"{name}.toml")
    Path("glass.toml").write_text("mine")
    assert cli("example", "glass").returncode == 2 and Path("glass.toml").read_text() == "mine"


def test_a_gset_graph_from_job_file_to_report_on_two_ranks():
    Path("jobs").mkdir()
    Path("jobs/graph.txt").write_bytes(data_file("maxcut/G11.txt").read_bytes())
    Path("jobs/cut.toml").write_bytes(b"\xef\xbb\xbf" + FILE_JOB.replace("\n", "\r\n").encode())
    settings = "--set", "tempering.beta_max=2", "--set", "tempering.sweeps=2e5"
    finished = cli("run", "jobs/cut.toml", *settings, ranks=2)
    assert (finished.returncode, finished.stdout) == (0, "") and "\r" not in finished.stderr
    report = json.loads(cli("report", "jobs/cut.h5", "--json", ranks=2).stdout)
    assert report["passed"] and report["best"]["objective"] == 564 and report["best"]["labels"][:2] == [1, 2]


def test_a_dead_ladder_exits_with_3_and_says_how_many_rungs_it_needs():
    Path("job.toml").write_text(JOB.replace("4, 4", "12, 12").replace("0.2", "0.02").replace("1.0", "8") + "rungs = 4")
    for _ in range(2):
        failed = cli("run", "job.toml", ranks=2)
        assert failed.returncode == 3 and re.search(r"dead pair.*needs about \d+ rungs", failed.stderr)


@pytest.fixture
def outputs():
    study = JOB.replace("[4, 4]", "[[4, 4], [6, 6]]").replace('"pm"', '"pm"\nsamples = 20')
    density = JOB[: JOB.index("[tempering]")] + "[wang_landau]\nsteps = 1e7\nwindows = 2"
    for name, text in ("=<b>", JOB), ("study", study), ("density", density):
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
    assert page.count("<img") == len(hpctherm.figures(*map(hpctherm.load, outputs))) == 13
    assert len(json.loads(invoke("report", *outputs, "--json"))["runs"]) == 4
    invoke("report", "study-4x4.h5", "--csv=samples.csv", "--table=samples")
    assert Path("samples.csv").read_text().startswith("file,sample,rung,")


def test_a_report_overwrites_only_a_report():
    Path("job.toml").write_text(JOB)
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


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("~results/j.h5", "names no user's home"),
        (".", "is a folder"),
        ("", "is a folder"),
        ("..", "is a folder"),
        ("x" * 251, "too long"),
        ("x" * 300 + "/j.h5", "too long"),
        ("a\\u0000b", "null character"),
    ],
    ids=lambda value: value[:14],
)
@pytest.mark.parametrize("shape", ["[4, 4]", "[[4, 4], [6, 6]]"])
def test_an_output_that_cannot_be_is_bad_input(output, message, shape):
    Path("job.toml").write_text(f'output = "{output}"\n' + JOB.replace("[4, 4]", shape))
    with pytest.raises(hpctherm.InputError, match=message):
        hpctherm.run("job.toml")
    assert os.listdir() == ["job.toml"]


def test_names_that_are_not_utf_8_work():
    name = os.fsdecode("caf\u00e9".encode("latin-1"))
    Path(name).mkdir()
    Path(name, "graph.txt").write_text("1 2 1\n2 3 -1")
    Path(name, f"{name}.toml").write_text(FILE_JOB)
    output = hpctherm.run(f"{name}/{name}.toml", quiet=True).path
    done = cli("report", output, "--csv=table.csv", "--html=page.html", env={"PYTHONIOENCODING": "utf-8:strict"})
    assert done.returncode == 0, done.stderr
    assert all("caf" in text for text in (done.stdout, Path("table.csv").read_text(), Path("page.html").read_text()))


@pytest.mark.parametrize("shapes", [[[4, 4], [6, 6]], ((4, 4), (6, 6)), np.array([[4, 4], [6, 6]])])
@pytest.mark.parametrize("output", [None, "study.h5"])
def test_a_dictionary_may_list_shapes(shapes, output):
    job = {"output": output, "model": {"kind": "lattice", "shape": shapes}, "tempering": {"betas": [0.1, 0.2]}}
    assert [each.job["model"]["shape"] for each in hpctherm.run(job, quiet=True)] == [[4, 4], [6, 6]]
    assert sorted(map(str, Path().glob("*.h5"))) == (["study-4x4.h5", "study-6x6.h5"] if output else [])


def test_a_serial_run_needs_no_mpi_and_importing_loads_nothing_heavy():
    Path("job.toml").write_text(JOB)
    code = "import sys, hpctherm.cli; assert 'numpy' not in sys.modules; sys.modules['mpi4py'] = None\n"
    code += "assert hpctherm.run('job.toml').passed"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("page", ["README.md", *sorted(f"docs/{path.name}" for path in DOCS.glob("docs/*.md"))])
def test_the_manuals_examples_work(page):
    """A block that starts with a file's name is saved under it. Jobs are checked, and other Python is run."""
    text, names = (DOCS / page).read_text(), {}
    for target in re.findall(r"\]\((?!http|#)([^)#]+)", text):
        assert (DOCS / page).parent.joinpath(target).exists()
    for language, block in re.findall(r"^```(python|toml|text)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if named := re.match(r"# (\S+\.\w+)\n", block):
            Path(named[1]).write_text(block)
            assert language != "toml" or "ranks:" in invoke("check", named[1])
        elif language == "python":
            exec(block, names)
