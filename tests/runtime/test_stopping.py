"""Signals, limits of time and failures on one rank end a run cleanly."""

import os
import signal
import subprocess
import time
from pathlib import Path

import h5py
import pytest
from bowl import SELDOM_RAISES
from helpers import cli, cli_here, command, long
from jobs_used import ENDLESS_TEXT
from systems_used import bowl, line_of_bowl
from validation.jobs import toml

import hpctherm
from hpctherm.runtime.timing import Timer


@pytest.mark.parametrize(
    ("ranks", "number", "code"),
    [(0, signal.SIGINT, 130), long(0, signal.SIGHUP, 129), long(2, signal.SIGTERM, 143), (2, signal.SIGUSR1, 75)],
)
def test_a_signal_saves_and_meanwhile_the_output_is_readable_and_locked(ranks, number, code):
    Path("job.toml").write_text(ENDLESS_TEXT + '[checkpoint]\nevery = "0.2s"')
    with subprocess.Popen(command("run", "job.toml", ranks=ranks), stdin=subprocess.DEVNULL) as process:
        try:
            while not (Path("job.h5").exists() and hpctherm.load("job.h5").progress.phase == "measuring"):
                assert process.poll() is None
                time.sleep(0.1)
            with h5py.File("job.h5") as file:
                second = cli_here("run", "job.toml")
                assert file.attrs["status"] == "running" and len(file["results/beta"]) == 8
            assert second.returncode == 2 and "another job is running" in second.stderr
            assert "not finished" in cli_here("report", "job.h5").stdout
        finally:
            process.send_signal(number)
        assert process.wait(60) == code
    assert hpctherm.load("job.h5").status == "stopped"


def test_wall_time_and_the_end_of_a_slurm_job_stop_the_run(monkeypatch):
    Path("job.toml").write_text(ENDLESS_TEXT)
    assert cli("run", "job.toml", "--set=checkpoint.wall_time=2s", ranks=2).returncode == 75
    first = hpctherm.load("job.h5").progress
    monkeypatch.setenv("SLURM_JOB_END_TIME", str(int(time.time()) + 4))
    stopped = hpctherm.run("job.toml")  # In this process, since a slow start could outlast the four seconds.
    second = stopped.progress
    assert stopped.status == "stopped"
    assert second.phase == "measuring" and (first.phase != "measuring" or second.done > first.done)


def test_slow_saves_become_rarer_by_default():
    timer = Timer(hpctherm.Checkpoint(), time.monotonic())
    timer.saved_at -= 700
    assert timer.must_save()
    timer.save_cost = 10
    assert not timer.must_save()


def test_an_exception_on_one_rank_ends_them_all():
    Path("job.toml").write_text(
        f"model = {toml(bowl(SELDOM_RAISES))}\n[tempering]\nbetas = [0.01, 5, 6, 7]\nsweeps = 1e12"
    )
    failed = cli("run", "job.toml", ranks=2)
    line = line_of_bowl("only the hottest rung")
    assert failed.returncode == 1 and f'bowl.py", line {line}' in failed.stderr and "rank 0" in failed.stderr


def test_a_launcher_that_does_not_match_is_caught_before_any_file_is_touched():
    Path("job.toml").write_text(ENDLESS_TEXT)
    refused = cli("run", "job.toml", env={"SLURM_STEP_NUM_TASKS": "4"})
    assert refused.returncode == 2 and "does not match the MPI library" in refused.stderr
    assert os.listdir() == ["job.toml"]
