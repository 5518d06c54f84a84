"""What a job file may say, and how a wrong one is refused."""

import os
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, cli_here, long
from jobs_used import FILE_JOB_TEXT, JOB_TEXT

import hpctherm
from hpctherm.job.values import seconds

BAD = {
    "misspelt key": (JOB_TEXT.replace("beta_max", "beta_mx"), "tempering.beta_mx: unknown key; did you mean beta_max?"),
    "misspelt table": (JOB_TEXT.replace("[tempering]", "[temperng]"), "did you mean tempering?"),
    "misplaced key": (JOB_TEXT + "field = 1", "tempering.field: this key does not belong here"),
    "range": (JOB_TEXT.replace("1.0", "0.2"), "beta_min (0.2) must be below beta_max (0.2)"),
    "two ranges": (JOB_TEXT + "t_min = 1", "not beta_min with beta_max with t_min"),
    "NaN": (JOB_TEXT.replace("0.2", "nan"), "tempering.beta_min = nan"),
    "text": (JOB_TEXT + 'rungs = "many"', "tempering.rungs = 'many'"),
    "true": (JOB_TEXT + "copies = true", "tempering.copies"),
    "scales": (JOB_TEXT + "scales = [0.5, 0.8]", "scales must contain 1"),
    "syntax": (JOB_TEXT + "copies 4", "line 10"),
    "duration": (JOB_TEXT + '[checkpoint]\nevery = "soon"', "checkpoint.every: 'soon' is not a duration"),
    "kind": (JOB_TEXT.replace("lattice", "grid"), "model: kind must be"),
    "huge lattice": (JOB_TEXT.replace("4, 4", "9000, 9000, 9000"), "model.shape = [9000, 9000, 9000] would need"),
    "huge ladder": (JOB_TEXT + "copies = 1_000_000_000", "1,000,000,000 copies"),
    "bad line": (FILE_JOB_TEXT, "graph.txt, line 2"),
    "no format": (FILE_JOB_TEXT.replace('format = "maxcut"', ""), "model.format is missing"),
    "no file": (FILE_JOB_TEXT.replace("graph", "absent"), "cannot read absent.txt"),
}


ON_RANKS = [("bad line", 2), long("NaN", 3), long("bad line", 3), long("huge ladder", 3)]


@pytest.mark.parametrize(("name", "ranks"), [(name, 0) for name in BAD] + ON_RANKS)
def test_bad_input_gets_one_message_and_touches_nothing(name, ranks):
    text, message = BAD[name]
    Path("job.toml").write_text(text)
    Path("graph.txt").write_text("1 2 1\n2 3 x")
    refused = cli("run", "job.toml", ranks=ranks) if ranks else cli_here("run", "job.toml")
    assert refused.returncode == 2 and message in refused.stderr and refused.stderr.count("\n") == 1
    assert sorted(os.listdir()) == ["graph.txt", "job.toml"]


@pytest.mark.parametrize(
    ("text", "value"), [("30s", 30), ("1.5h", 5400), ("23:30:00", 84600), ("1-12:00:00", 129600), ("2:05", 125)]
)
def test_durations(text, value):
    assert seconds(text) == value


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
    Path("job.toml").write_text(f'output = "{output}"\n' + JOB_TEXT.replace("[4, 4]", shape))
    with pytest.raises(hpctherm.InputError, match=message):
        hpctherm.run("job.toml")
    assert os.listdir() == ["job.toml"]


@pytest.mark.parametrize("shapes", [[[4, 4], [6, 6]], ((4, 4), (6, 6)), np.array([[4, 4], [6, 6]])])
@pytest.mark.parametrize("output", [None, "study.h5"])
def test_a_dictionary_may_list_shapes(shapes, output):
    job = {"output": output, "model": {"kind": "lattice", "shape": shapes}, "tempering": {"betas": [0.1, 0.2]}}
    assert [each.job["model"]["shape"] for each in hpctherm.run(job, quiet=True)] == [[4, 4], [6, 6]]
    assert sorted(map(str, Path().glob("*.h5"))) == (["study-4x4.h5", "study-6x6.h5"] if output else [])
