"""A state that is saved in pieces counts only when they are all there, and as the output names them."""

import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from helpers import BIN, assert_identical, cli, lattice
from hypothesis import given
from hypothesis import strategies as st

import hpctherm
from hpctherm.core import slabs
from hpctherm.core.pieces import Piece, Region, redistributed
from hpctherm.runtime import saved_state
from hpctherm.runtime.team import Ranks

JOB = """seed = 1
model = { kind = "lattice", shape = [4, 4], couplings = "gaussian", samples = 7 }
tempering = { betas = [0.1, 0.3, 0.6], copies = 2, warmup = 100, sweeps = 1000 }
"""
FULL_ON_RANK_1 = """
import resource
from mpi4py import MPI
from hpctherm.cli import main
if MPI.COMM_WORLD.rank == 1:
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
main()
"""
FOLDER = Path("run.h5.state")


def run(sweeps, output="run.h5", pieces=1):
    ladder = {"betas": [0.1, 0.3, 0.6], "copies": 2, "warmup": 100, "sweeps": sweeps}
    job = {"seed": 1, "output": output, "model": lattice(4, 4, couplings="gaussian", samples=7), "tempering": ladder}
    return hpctherm.run(job | {"checkpoint": {"pieces": pieces}}, quiet=True)


def newest_piece():
    with h5py.File("run.h5") as file:
        assert "slots" not in file["state"]
        return next(path for path in FOLDER.iterdir() if path.name in file.attrs["pieces"])


def test_a_small_job_is_one_file_and_a_large_one_keeps_the_pieces_of_two_saves(monkeypatch):
    small = run(1000, pieces=None)
    assert not FOLDER.exists()
    monkeypatch.setattr(saved_state, "SMALL_STATE", 1000)
    for sweeps in 1100, 1200, 1300:
        run(sweeps, pieces=None)
    assert len(list(FOLDER.iterdir())) == 2 and newest_piece()
    assert_identical(run(1400, pieces=0), run(1400, None))
    run(1500, pieces=0)
    assert not FOLDER.exists() and list(small) == list(run(1500))


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda piece, older: piece.unlink(), "is missing"),
        (lambda piece, older: piece.write_bytes(piece.read_bytes()[:-9]), "its checksum is wrong"),
        (lambda piece, older: shutil.copy(older, piece), "is from another save"),
    ],
    ids=["missing", "damaged", "stale"],
)
def test_a_bad_piece_rolls_the_run_back(harm, message, capsys):
    run(1000)
    older = newest_piece()
    run(2000)
    harm(newest_piece(), older)
    assert_identical(run(3000), run(3000, None))
    said = capsys.readouterr().err
    assert message in said and "rolling back to run.h5.previous" in said


def test_the_results_do_not_need_the_pieces_but_going_on_does():
    result = run(1000)
    shutil.rmtree(FOLDER)
    assert_identical(run(1000), result)
    with pytest.raises(hpctherm.InputError, match=r"must be copied and renamed with its output.*nothing was changed"):
        run(2000)
    assert_identical(hpctherm.load("run.h5"), result)


def test_what_a_killed_save_left_is_cleared_away():
    run(1000)
    (FOLDER / "0123456789ab.piece-0.h5.tmp").write_bytes(b"half")
    (FOLDER / "notes.txt").write_text("the user's")
    run(2000)
    assert sorted(path.suffix for path in FOLDER.iterdir()) == [".h5", ".h5", ".txt"]


def test_a_full_disk_on_one_rank_loses_nothing():
    Path("run.toml").write_text(JOB + "checkpoint.pieces = 2\n")
    assert cli("run", "run.toml", ranks=2).returncode == 0
    before = {path: path.read_bytes() for path in [*FOLDER.iterdir(), Path("run.h5")]}
    assert len(before) == 5
    longer = [BIN / "mpiexec", "-n", "2", sys.executable, "-c", FULL_ON_RANK_1, "run", "run.toml"]
    failed = subprocess.run([*longer, "--set=tempering.sweeps=2000"], input="", capture_output=True, text=True)
    assert failed.returncode == 1 and "Traceback" not in failed.stderr
    assert failed.stderr.count("piece-1.h5: File too large; the last checkpoint is still good") == 1
    assert {path: path.read_bytes() for path in [*FOLDER.iterdir(), Path("run.h5")]} == before
    assert_identical(run(2000), run(2000, None))


@pytest.mark.parametrize(("ranks", "files"), [(1, 1), (8, 8), (100, 64), (1024, 64)])
def test_the_files_are_few_and_each_has_its_own_writer(ranks, files):
    assert saved_state.count_files(None, 2**40, ranks) == files
    assert len({saved_state.keeper_of(number, files, ranks) for number in range(files)}) == files


@given(st.lists(st.integers(0, 2), min_size=1, max_size=9), st.integers(1, 4), st.data())
def test_any_region_is_put_together_from_any_pieces(owners, cut, data):
    whole = np.arange(5 * len(owners) * 2).reshape(5, len(owners), 2)
    cuts = [
        (rungs, np.flatnonzero(np.equal(owners, owner))) for rungs in (range(cut), range(cut, 5)) for owner in {*owners}
    ]
    pieces = [Piece.of(region, {"x": whole[region.selection]}) for region in (Region(*each) for each in cuts)]
    samples = data.draw(st.sets(st.integers(0, len(owners) - 1), min_size=1))
    wanted = Region(range(data.draw(st.integers(0, 4)), 5), np.array(sorted(samples)))
    (found,) = redistributed(Ranks(), pieces, [wanted])
    np.testing.assert_array_equal(found["x"], whole[wanted.selection])


def test_blocks_that_are_moved_a_rung_at_a_time_give_the_same_results(monkeypatch):
    ladder = {"beta_min": 0.01, "beta_max": 3, "copies": 2, "warmup": 200, "sweeps": "auto", "max_sweeps": 1000}
    job = {"seed": 1, "model": lattice(4, 4, couplings="gaussian", samples=7), "tempering": ladder}
    whole = hpctherm.run(job, quiet=True)
    monkeypatch.setattr(slabs, "SLAB_BYTES", 1)
    job |= {"output": "run.h5", "checkpoint": {"pieces": 1}}
    hpctherm.run(job | {"tempering": ladder | {"max_sweeps": 200}}, quiet=True)
    assert_identical(hpctherm.run(job, quiet=True), whole)
    with h5py.File(newest_piece()) as file:
        assert min(len(piece["rungs"]) for piece in file.values()) == 1
    assert len(set(whole["samples/sweeps"])) > 1 and np.isnan(whole["ladder/epoch_beta"]).any()
