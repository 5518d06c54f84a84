"""What happens around a run, to its files and its streams, costs it no work and leaves no false result."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    assert_identical,
    command,
    lattice,
    random_graph,
)
from internals import meanwhile

import hpctherm
from hpctherm import HpcthermError, InputError
from hpctherm.runtime import signals
from hpctherm.storage import file
from hpctherm.storage.output import Output

LADDER = {"betas": [0.3, 0.8], "warmup": 200, "save_every": 100}


def run(sweeps, output="run.h5", seed=1):
    job = {"seed": seed, "output": output, "model": random_graph(), "tempering": LADDER | {"sweeps": sweeps}}
    return hpctherm.run(job, quiet=True)


def sweeps_of(result, **options):
    return [sweep for sweep, _ in result.configurations(**options)]


@pytest.mark.parametrize("stream", ["closed pipe", "full disk", "closed"])
def test_a_run_finishes_though_it_cannot_speak(stream):
    Path("job.toml").write_text(
        'seed = 1\nmodel = {kind = "lattice", shape = [4, 4]}\ntempering = {betas = [0.1, 0.2], sweeps = 20_000}'
    )
    reader, pipe = os.pipe()
    os.close(reader)
    with open(pipe if stream == "closed pipe" else "/dev/full", "wb") as errors:
        close = (lambda: os.close(2)) if stream == "closed" else None
        assert subprocess.run(command("run", "job.toml"), stderr=errors, preexec_fn=close).returncode == 0
    assert hpctherm.load("job.h5").passed


def test_nohup_is_respected():
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        with signals.caught():
            signal.raise_signal(signal.SIGHUP)
            assert not signals.pending()
    finally:
        signal.signal(signal.SIGHUP, before)


def delete_files():
    for path in Path().glob("run.h5*"):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def test_a_job_whose_name_was_taken_spares_the_other_and_keeps_its_own_work(monkeypatch):
    other = run(500, "other.h5", seed=2)

    def replace():
        delete_files()
        shutil.copy("other.h5", "run.h5")
        shutil.copytree("other.h5.configurations", "run.h5.configurations")

    meanwhile(monkeypatch, replace)
    with pytest.raises(HpcthermError, match=r"another job has taken run.h5, so this one is saved as run.rescued-1.h5"):
        run(1000)
    assert Path("run.h5").read_bytes() == Path("other.h5").read_bytes()
    assert_identical(dict(hpctherm.load("run.h5").configurations()), dict(other.configurations()))
    assert_identical(run(1000, "run.rescued-1.h5"), run(1000, "whole.h5"))


def test_a_job_gives_way_to_one_that_has_its_lock_and_has_not_yet_saved(monkeypatch):
    other = Output(Path("run.h5"))
    meanwhile(monkeypatch, lambda: (delete_files(), other.acquire()))
    with pytest.raises(HpcthermError, match="another job has taken"):
        run(1000)
    other.release()
    assert not Path("run.h5").exists()


def test_a_run_whose_folder_is_deleted_makes_it_again(monkeypatch):
    meanwhile(monkeypatch, lambda: shutil.rmtree("results"))
    assert run(1000, "results/run.h5").status == "finished"


def test_a_run_whose_working_folder_is_deleted_says_so(monkeypatch, tmp_path):
    Path("work").mkdir()
    monkeypatch.chdir("work")
    meanwhile(monkeypatch, lambda: shutil.rmtree(tmp_path / "work"))
    with pytest.raises(HpcthermError, match="cannot write output"):
        run(1000)


def test_missing_configurations_are_an_error_that_says_how_to_read_the_rest(capsys):
    run(500)
    shutil.copy("run.h5", "copy.h5")
    with pytest.raises(InputError, match=r"sweeps 100 to 500 are missing from .*copy.h5.configurations"):
        sweeps_of(hpctherm.load("copy.h5"))
    extended = run(800, "copy.h5")
    assert "missing from copy.h5.configurations" in capsys.readouterr().err
    with pytest.raises(InputError, match=r"after=500"):
        sweeps_of(extended)
    assert sweeps_of(extended, after=500) == [600, 700, 800]


def test_a_result_has_its_own_configurations_wherever_and_whenever_they_are_read(monkeypatch):
    early = run(500)
    shutil.copy("run.h5", "backup")
    whole = dict(run(1000).configurations())
    shutil.copy("backup", "run.h5")
    assert sweeps_of(hpctherm.load("run.h5")) == [100, 200, 300, 400, 500]
    assert_identical(dict(run(700).configurations()), {sweep: whole[sweep] for sweep in range(100, 701, 100)})
    monkeypatch.chdir("..")
    assert sweeps_of(early) == [100, 200, 300, 400, 500]


def test_the_configurations_of_another_job_are_neither_read_nor_overwritten():
    run(1000), run(500, "other.h5", seed=2)
    shutil.copy("other.h5", "run.h5")
    with pytest.raises(InputError, match="another job"):
        sweeps_of(hpctherm.load("run.h5"))
    run(700, seed=2)
    assert len(os.listdir("run.h5.configurations.old-1")) == 1


def test_new_temperatures_are_added_to_a_finished_job():
    job = {"seed": 1, "model": lattice(4, 4), "output": "run.h5"}
    first, second = (hpctherm.run(job | {"wang_landau": {"steps": 1e6, "temperatures": t}}) for t in ([2], [1, 3]))
    assert second["thermodynamics/temperature"].tolist() == second.job["wang_landau"]["temperatures"] == [1, 3]
    assert second.progress.done == first.progress.done and second.status == "finished"


def test_a_finished_search_is_judged_by_its_new_target():
    best = hpctherm.solve(random_graph(), time_limit=0.2, target=-1000, output="run.h5")
    assert not hpctherm.load("run.h5").passed
    hpctherm.solve(random_graph(), target=best.objective + 1, output="run.h5")
    assert hpctherm.load("run.h5").passed


def test_a_finished_job_in_an_older_format_is_saved_again(monkeypatch):
    old = run(500)
    monkeypatch.setattr(file, "FORMAT_VERSION", file.FORMAT_VERSION + 1)
    new = run(500)
    assert new.attributes["format_version"] == old.attributes["format_version"] + 1
    assert_identical(old, new)


def test_the_stored_job_is_never_shorter_than_what_was_measured(monkeypatch, capsys):
    meanwhile(monkeypatch, lambda: signal.raise_signal(signal.SIGUSR1))
    stopped, ended = run(10**9), run(100)
    assert (stopped.status, ended.status) == ("stopped", "finished")
    assert ended.job["tempering"]["sweeps"] == ended.progress.done == stopped.progress.done > 100
    assert "tempering.sweeps is 100, but" in capsys.readouterr().err


def test_saves_keep_the_outputs_permissions():
    run(500).path.chmod(0o600)
    run(1000)
    written = "run.h5", "run.h5.previous", max(Path("run.h5.configurations").iterdir())
    assert [os.stat(path).st_mode & 0o777 for path in written] == [0o600] * 3


def test_saved_configurations_are_samples_and_survive_a_resume():
    model, job = random_graph(), {"seed": 1, "model": random_graph()}
    settings = {"betas": [0.3, 0.8], "save_every": 20}
    whole = hpctherm.run(job | {"output": "whole.h5", "tempering": settings | {"sweeps": 8000}})
    for sweeps in 3000, 8000:
        parts = hpctherm.run(job | {"output": "parts.h5", "tempering": settings | {"sweeps": sweeps}})
    saved = dict(whole.configurations())
    assert_identical(saved, dict(parts.configurations()))
    assert list(saved) == list(range(20, 8001, 20))
    energies = [model.energy(spins) for states in saved.values() for spins in states[1, 0]]
    assert abs(np.mean(energies) - whole.energy[1]) < 4 * np.std(energies) / np.sqrt(len(energies))
