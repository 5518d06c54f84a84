"""The commands, the job file and the output, as users meet them."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import cli, cli_here, data_file, invoke
from jobs_used import FILE_JOB_TEXT, JOB_TEXT

import hpctherm


def test_every_example_passes_its_check_and_overwrites_nothing():
    names = re.findall(r"^\S+", invoke("example"), re.MULTILINE)
    assert "glass" in names
    for name in names:
        assert f"{name}.toml" in invoke("example", name)
        assert "ranks: it can use" in invoke("check", f"{name}.toml")
    Path("glass.toml").write_text("mine")
    assert cli_here("example", "glass").returncode == 2 and Path("glass.toml").read_text() == "mine"


@pytest.mark.long
def test_a_gset_graph_from_job_file_to_report_on_two_ranks():
    Path("jobs").mkdir()
    Path("jobs/graph.txt").write_bytes(data_file("maxcut/G11.txt").read_bytes())
    Path("jobs/cut.toml").write_bytes(b"\xef\xbb\xbf" + FILE_JOB_TEXT.replace("\n", "\r\n").encode())
    settings = "--set", "tempering.beta_max=2", "--set", "tempering.sweeps=2e5"
    finished = cli("run", "jobs/cut.toml", *settings, ranks=2)
    assert (finished.returncode, finished.stdout) == (0, "") and "\r" not in finished.stderr
    report = json.loads(cli("report", "jobs/cut.h5", "--json", ranks=2).stdout)
    assert report["passed"] and report["best"]["objective"] == 564 and report["best"]["labels"][:2] == [1, 2]


def test_a_dead_ladder_exits_with_3_and_says_how_many_rungs_it_needs():
    Path("job.toml").write_text(
        JOB_TEXT.replace("4, 4", "12, 12").replace("0.2", "0.02").replace("1.0", "8") + "rungs = 4"
    )
    for failed in cli("run", "job.toml", ranks=2), cli_here("run", "job.toml"):  # The second finds it finished.
        assert failed.returncode == 3 and re.search(r"dead pair.*needs about \d+ rungs", failed.stderr)


def test_names_that_are_not_utf_8_work():
    name = os.fsdecode("caf\u00e9".encode("latin-1"))
    Path(name).mkdir()
    Path(name, "graph.txt").write_text("1 2 1\n2 3 -1")
    Path(name, f"{name}.toml").write_text(FILE_JOB_TEXT)
    output = hpctherm.run(f"{name}/{name}.toml", quiet=True).path
    done = cli("report", output, "--csv=table.csv", "--html=page.html", env={"PYTHONIOENCODING": "utf-8:strict"})
    assert done.returncode == 0, done.stderr
    assert all("caf" in text for text in (done.stdout, Path("table.csv").read_text(), Path("page.html").read_text()))


def test_a_serial_run_needs_no_mpi_and_importing_loads_nothing_heavy():
    Path("job.toml").write_text(JOB_TEXT)
    code = "import sys, hpctherm.cli; assert 'numpy' not in sys.modules; sys.modules['mpi4py'] = None\n"
    code += "assert hpctherm.run('job.toml').passed"
    subprocess.run([sys.executable, "-c", code], check=True)
