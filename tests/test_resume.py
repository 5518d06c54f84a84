"""Stopping changes nothing, and nothing is lost."""

import os
import random
import re
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import h5py
import kill_test
import numpy as np
import pytest
from helpers import assert_identical, cli, command, lattice, random_graph, started

import hpctherm
from hpctherm import HpcthermError, InputError
from hpctherm.core.exchange import LABEL
from hpctherm.methods.tempering.sampler import TemperingSampler
from hpctherm.runtime.timing import Timer

LADDER = {"beta_min": 0.2, "beta_max": 1.5, "sweeps": 3000}
JOB = {"seed": 3, "output": "run.h5", "model": random_graph(), "tempering": LADDER}
LONG = """
[model]
kind = "lattice"
shape = [6, 6, 6]
couplings = "pm"
[tempering]
beta_min = 0.3
beta_max = 1.0
rungs = 8
warmup = 1000
sweeps = 1e12
"""
FIXTURES = Path(__file__).with_name("fixtures")


def run(**changes):
    return hpctherm.run(JOB | {"tempering": LADDER | changes}, quiet=True)


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.suffix != ".lock"}


@pytest.mark.parametrize(
    "job",
    [
        {"model": random_graph(), "tempering": LADDER | {"scales": [0.7, 1], "warmup": 600, "sweeps": 700}},
        {"model": lattice(4, 4, couplings="pm", samples=70), "tempering": LADDER | {"warmup": 100, "sweeps": 200}},
        {"model": lattice(8, 8), "wang_landau": {"windows": 3, "steps": 2e7}},
        {"model": {"kind": "well", "dimension": 25}, "wang_landau": {"windows": 2, "move": "gaussian", "steps": 1e6}},
    ],
    ids=["grid", "bits", "spins", "continuous"],
)
def test_a_run_rebuilt_from_its_state_again_and_again_equals_the_unbroken_one(job):
    """Wang-Landau is stopped after every round, so also just before and just after each switch to 1/t."""
    whole, broken, phases = started(job), started(job), set()
    while not whole.done:
        whole.advance(10**6)
    while not broken.done:
        broken.advance(37 if "tempering" in job else 1)
        state, broken = broken.snapshot(), type(broken)(broken.family, broken.settings, broken.seed, broken.team)
        broken.restore(state)
        phases.add(broken.progress().phase)
    assert_identical(whole.snapshot(), broken.snapshot())
    assert len(phases) > 1 and (job["model"] != lattice(8, 8) or "1/t" in phases)


@pytest.mark.parametrize("name", kill_test.JOBS)
def test_kills_change_nothing(name, tmp_path):
    assert kill_test.survive(name, 2, tmp_path).total() == 2


def test_raising_sweeps_extends_and_a_finished_job_is_left_alone():
    run(sweeps=1000)
    extended, before = run(), files()
    assert_identical(extended, hpctherm.run(JOB | {"output": None}, quiet=True))
    assert_identical(extended, run(sweeps=10))
    assert files() == before


@pytest.mark.parametrize(("key", "first", "second"), [("steps", 3e6, 1e7), ("target_error", 0.05, 0.01)])
def test_wang_landau_is_extended(key, first, second):
    job = {"seed": 1, "model": lattice(8, 8), "output": "run.h5"}
    short = hpctherm.run(job | {"wang_landau": {key: first}})
    extended = hpctherm.run(job | {"wang_landau": {key: second}})
    assert extended.progress.done > short.progress.done
    assert_identical(extended, hpctherm.run(job | {"output": None, "wang_landau": {key: second}}))


def test_a_drawn_seed_is_stored_and_used_again():
    job = {"model": lattice(4, 4, couplings="pm"), "output": "run.h5"}
    seed = hpctherm.run(job | {"tempering": LADDER | {"sweeps": 10}}).seed
    assert_identical(
        hpctherm.run(job | {"tempering": LADDER}),
        hpctherm.run(job | {"seed": seed, "output": None, "tempering": LADDER}),
    )


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"seed": 4}, "seed was 3 and is now 4"),
        ({"tempering": LADDER | {"beta_max": 2}}, "tempering.beta_max was 1.5 and is now 2"),
        ({"model": random_graph(seed=1)}, "content of the model"),
        ({"model": lattice(4, 4)}, "model.kind was"),
    ],
)
def test_another_job_is_refused(change, named):
    run()
    before = files()
    with pytest.raises(InputError, match=named):
        hpctherm.run(JOB | change)
    assert files() == before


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
    good, content, rng, caught = run(), Path("run.h5").read_bytes(), random.Random(1), 0
    for _ in range(600):
        Path("copy.h5").write_bytes(damaged(content, rng))
        try:
            assert_identical(hpctherm.load("copy.h5"), good)
        except InputError as error:
            assert "damaged" in str(error)
            caught += 1
    assert caught > 400


def test_a_damaged_file_is_set_aside_and_the_run_rolls_back(capsys):
    run(sweeps=1000), run(sweeps=2000)
    Path("run.h5").write_bytes(broken := Path("run.h5").read_bytes()[:-1])
    assert_identical(run(), hpctherm.run(JOB | {"output": None}, quiet=True))
    assert "rolling back to run.h5.previous" in capsys.readouterr().err
    assert Path("run.h5.damaged-1").read_bytes() == broken


@pytest.mark.parametrize("names", [["run.h5"], ["run.h5", "run.h5.previous"]])
def test_without_a_good_file_nothing_is_touched(names):
    for name in names:
        Path(name).write_text("a year of work")
    with pytest.raises(InputError, match="No good checkpoint"):
        run()
    assert files() == dict.fromkeys(names, b"a year of work")


def test_deleting_the_output_frees_its_name_for_another_job():
    run()
    Path("run.h5").unlink()
    assert run(beta_max=2).beta[-1] == 2
    assert Path("run.h5.previous.old-1").exists()


FAULTS = {
    "energies": lambda block: np.invert(block.store.words[0, :1], out=block.store.words[0, :1]),
    "labels": lambda block: block.exchange.cargo[LABEL].fill(0),
    "not finite": lambda block: block.tally.sums.fill(np.nan),
}


def corrupt_at_the_end(monkeypatch, fault, times):
    advance, left = TemperingSampler.advance, [times]

    def corrupting(sampler, rounds):
        done = advance(sampler, rounds)
        if sampler.done and left[0]:
            left[0] -= 1
            FAULTS[fault](sampler.blocks[0])
        return done

    monkeypatch.setattr(TemperingSampler, "advance", corrupting)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_state_that_fails_in_memory_is_rolled_back(fault, monkeypatch, capsys):
    good = hpctherm.run(JOB | {"output": None}, quiet=True)
    corrupt_at_the_end(monkeypatch, fault, 1)
    assert_identical(run(), good)
    assert re.search(f"failed its check: .*{fault}.*rolling back", capsys.readouterr().err)


def test_a_state_that_fails_twice_ends_the_run_and_spares_the_file(monkeypatch):
    run(sweeps=1000)
    before = files()
    corrupt_at_the_end(monkeypatch, "energies", 2)
    with pytest.raises(HpcthermError, match="failed its check again"):
        run()
    assert files() == before


def test_a_full_disk_is_a_clear_error_and_spares_the_file():
    Path("job.toml").write_text(LONG)
    cli("run", "job.toml", "--set=tempering.sweeps=100")
    before = files()

    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    failed = cli("run", "job.toml", "--set=tempering.sweeps=200", preexec_fn=limit)
    assert failed.returncode == 1 and "Traceback" not in failed.stderr
    assert "cannot write job.h5: File too large; the last checkpoint is still good" in failed.stderr
    assert files() == before


def test_the_file_does_not_grow_with_the_run():
    sizes = [run(sweeps=sweeps).path.stat().st_size for sweeps in (2**12 - 1, 2**18 - 1)]
    assert sizes[1] < 1.01 * sizes[0]


@pytest.mark.parametrize(
    ("ranks", "number", "code"),
    [(0, signal.SIGINT, 130), (0, signal.SIGHUP, 129), (2, signal.SIGTERM, 143), (2, signal.SIGUSR1, 75)],
)
def test_a_signal_saves_and_meanwhile_the_output_is_readable_and_locked(ranks, number, code):
    Path("job.toml").write_text(LONG + '[checkpoint]\nevery = "0.2s"')
    with subprocess.Popen(command("run", "job.toml", ranks=ranks), stdin=subprocess.DEVNULL) as process:
        try:
            while not (Path("job.h5").exists() and hpctherm.load("job.h5").progress.phase == "measuring"):
                assert process.poll() is None
                time.sleep(0.1)
            with h5py.File("job.h5") as file:
                second = cli("run", "job.toml")
                assert file.attrs["status"] == "running" and len(file["results/beta"]) == 8
            assert second.returncode == 2 and "another job is running" in second.stderr
            assert "not finished" in cli("report", "job.h5").stdout
        finally:
            process.send_signal(number)
        assert process.wait(60) == code
    assert hpctherm.load("job.h5").status == "stopped"


def test_wall_time_and_the_end_of_a_slurm_job_stop_the_run(monkeypatch):
    Path("job.toml").write_text(LONG)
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
    Path("faulty.py").write_text(
        "import numpy as np\ndef start(): return np.zeros(2)\ndef energy(x):\n"
        "    if 20 < x[0] < 20 + 1e-4:\n        raise ValueError('only the hottest rung gets here')\n    return x @ x\n"
    )
    Path("job.toml").write_text(
        '[model]\nkind = "python"\npath = "faulty.py"\n[tempering]\nbetas = [0.01, 5, 6, 7]\nsweeps = 1e12'
    )
    failed = cli("run", "job.toml", ranks=2)
    assert failed.returncode == 1 and 'faulty.py", line 5' in failed.stderr and "rank 0" in failed.stderr


def test_a_launcher_that_does_not_match_is_caught_before_any_file_is_touched():
    Path("job.toml").write_text(LONG)
    refused = cli("run", "job.toml", env={"SLURM_STEP_NUM_TASKS": "4"})
    assert refused.returncode == 2 and "does not match the MPI library" in refused.stderr
    assert os.listdir() == ["job.toml"]


def test_the_compile_cache_may_be_damaged_or_unwritable(tmp_path):
    code = "from helpers import *; from hpctherm.spins.ising.graph import Graph; print(Graph(random_graph()).position)"

    def attempt(cache):
        env = os.environ | {"HPCTHERM_CACHE": str(cache), "PYTHONPATH": str(Path(__file__).parent)}
        return subprocess.Popen([sys.executable, "-c", code], env=env, stdout=subprocess.PIPE)

    first, *others = (process.communicate()[0] for process in [attempt(tmp_path / "cache") for _ in range(4)])
    cached = [path for path in tmp_path.glob("cache/*/*") if path.suffix != ".lock"]
    assert first and others == [first] * 3 and len(cached) == 2
    cached[0].write_bytes(b"")
    cached[1].write_bytes(cached[1].read_bytes()[:-9])
    assert attempt(tmp_path / "cache").communicate()[0] == first
    assert attempt(cached[0] / "under a file").communicate()[0] == first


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
