"""A damaged file or a full disk is noticed, and costs no good checkpoint."""

import random
import resource
import signal
from pathlib import Path

import pytest
from helpers import assert_identical, cli, cli_here, files
from jobs_used import ENDLESS_TEXT, GRAPH_JOB, run_graph

import hpctherm
from hpctherm import InputError


def damaged(content, rng):
    content, at = bytearray(content), int(len(content) * rng.random() ** 4)  # Often in the header and metadata.
    if (kind := rng.randrange(3)) == 0:
        return content[:at]
    if kind == 1:
        content[at] ^= 1 << rng.randrange(8)
    else:
        content[at : at + 4096] = bytes(len(content[at : at + 4096]))
    return content


def test_damage_anywhere_is_caught_or_harmless():
    good, content, rng, caught = run_graph(), Path("run.h5").read_bytes(), random.Random(1), 0
    for _ in range(600):
        Path("copy.h5").write_bytes(damaged(content, rng))
        try:
            assert_identical(hpctherm.load("copy.h5"), good)
        except InputError as error:
            assert "damaged" in str(error)
            caught += 1
    assert caught > 400


def test_a_damaged_file_is_set_aside_and_the_run_rolls_back(capsys):
    run_graph(sweeps=1000), run_graph(sweeps=2000)
    Path("run.h5").write_bytes(broken := Path("run.h5").read_bytes()[:-1])
    assert_identical(run_graph(), hpctherm.run(GRAPH_JOB | {"output": None}, quiet=True))
    assert "rolling back to run.h5.previous" in capsys.readouterr().err
    assert Path("run.h5.damaged-1").read_bytes() == broken


@pytest.mark.parametrize("names", [["run.h5"], ["run.h5", "run.h5.previous"]])
def test_without_a_good_file_nothing_is_touched(names):
    for name in names:
        Path(name).write_text("a year of work")
    with pytest.raises(InputError, match="No good checkpoint"):
        run_graph()
    assert files() == dict.fromkeys(names, b"a year of work")


def test_deleting_the_output_frees_its_name_for_another_job():
    run_graph()
    Path("run.h5").unlink()
    assert run_graph(beta_max=2).beta[-1] == 2
    assert Path("run.h5.previous.old-1").exists()


def test_a_full_disk_is_a_clear_error_and_spares_the_file():
    Path("job.toml").write_text(ENDLESS_TEXT)
    cli_here("run", "job.toml", "--set=tempering.sweeps=100")
    before = files()

    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    failed = cli("run", "job.toml", "--set=tempering.sweeps=200", preexec_fn=limit)
    assert failed.returncode == 1 and "Traceback" not in failed.stderr
    assert "cannot write job.h5: File too large; the last checkpoint is still good" in failed.stderr
    assert files() == before


def test_the_file_does_not_grow_with_the_run():
    sizes = [run_graph(sweeps=sweeps).path.stat().st_size for sweeps in (2**15 - 1, 2**18 - 1)]  # Both fill it.
    assert sizes[1] < 1.01 * sizes[0]
