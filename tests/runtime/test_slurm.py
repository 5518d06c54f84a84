"""The shipped batch scripts under a real SLURM. The first test starts one, and runs the other beside it."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest
from helpers import BIN, ROOT, assert_identical

import hpctherm

JOB = """seed = {seed}
[model]
kind = "lattice"
shape = [8, 8, 8]
couplings = "pm"
[tempering]
beta_min = 0.3
beta_max = 0.8
rungs = 32
swap_every = 500
warmup = 50_000
sweeps = {sweeps}
[checkpoint]
every = "0.2s"
"""
OPEN_MPI = {
    "HPCTHERM_LAUNCHER": "srun --mpi=pmix",
    "MPI4PY_LIBMPI": "libmpi.so.40",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
}


@pytest.mark.slurm
def test_the_batch_scripts_under_a_private_slurm():
    env = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}", "PYTHONPATH": f"{ROOT}:{ROOT / 'tests'}"}
    finished = subprocess.run(
        [ROOT / "scripts/private-slurm", sys.executable, __file__], env=env, capture_output=True, text=True
    )
    logs = "".join(f"\n--- {path}\n{path.read_text()[-1500:]}" for path in Path().glob("slurm-*.out"))
    assert finished.stdout.endswith("all held\n"), finished.stdout + finished.stderr + logs


def shell(*command, **env):
    return subprocess.run(command, check=True, capture_output=True, text=True, env=os.environ | env).stdout.strip()


def submit(script, *arguments, options=(), **env):
    options = "--parsable", "--time=20", *options
    return shell(
        "sbatch", *options, str(ROOT / "slurm" / script), *arguments, HPCTHERM_SLURM=str(ROOT / "slurm"), **env
    )


def state(job):
    found = re.search(r"JobState=(\w+).*?Restarts=(\d+)", shell("scontrol", "show", "job", job), re.DOTALL)
    return found[1], int(found[2])


def wait_for(condition):
    deadline = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline, shell("squeue")
        time.sleep(0.1)


def is_running(name):
    return Path(f"{name}.h5").exists() and hpctherm.load(f"{name}.h5").progress.done > 0


def scenarios():
    requeued = {"mpich": 1, "openmpi": 2, "second": 3}
    for name, seed in (requeued | {"first": 4, "cancelled": 5}).items():
        Path(f"{name}.toml").write_text(
            JOB.format(seed=seed, sweeps={"cancelled": 10**12, "first": 50_000}.get(name, 400_000))
        )
    Path("unbroken").mkdir()
    for name in requeued:
        shell("hpctherm", "run", f"{name}.toml", f"--set=output=unbroken/{name}.h5")

    jobs = {}
    for name, env in ("mpich", {}), ("openmpi", OPEN_MPI):
        jobs[name] = submit("job.sbatch", f"{name}.toml", **env)
        wait_for(lambda name=name: is_running(name))
        shell("scancel", "--batch", "--signal=USR1", jobs[name])  # As SLURM does before the time limit.
    cancelled = submit("job.sbatch", "cancelled.toml")
    wait_for(lambda: is_running("cancelled"))
    shell("scancel", cancelled)
    array = submit("array.sbatch", "first.toml", "second.toml", options=["--array=0-1", "--ntasks=1"])
    wait_for(lambda: is_running("second"))
    shell("scancel", "--batch", "--signal=USR1", jobs.setdefault("second", f"{array}_1"))

    wait_for(lambda: not shell("squeue", "--noheader"))
    for name, job in jobs.items():
        assert state(job) == ("COMPLETED", 1), (name, state(job))
        assert_identical(hpctherm.load(f"{name}.h5"), hpctherm.load(f"unbroken/{name}.h5"))
    assert state(f"{array}_0")[1] == 0 and hpctherm.load("first.h5").status == "finished"
    assert state(cancelled) == ("CANCELLED", 0) and hpctherm.load("cancelled.h5").status == "stopped"
    mismatched = subprocess.run(
        ["srun", "--mpi=none", "-n2", "hpctherm", "run", "first.toml"], capture_output=True, text=True
    )
    assert mismatched.returncode == 2 and "does not match" in mismatched.stderr
    launches()
    print("all held")


def launches():
    """Each way of starting a job gives one job, on the ranks that were asked for."""

    def run(name):
        Path(f"{name}.toml").write_text(JOB.format(seed=1, sweeps=500).replace("50_000", "0"))
        return f"hpctherm run {name}.toml"

    mpirun = "mpirun.openmpi --allow-run-as-root --oversubscribe -n 2"
    nested = f"{mpirun} {run('nested')} 2> nested.log"
    subprocess.run(["srun", "--mpi=pmi2", "-n1", "bash", "-c", nested], env=os.environ | OPEN_MPI, timeout=120)
    typed = f"""echo $(hpctherm example) > example.log
        {run("typed")} 2> typed.log < /dev/null
        srun --overlap --mpi=pmi2 -n2 {run("step")} 2> step.log < /dev/null
        exit
        """
    keyboard, terminal = os.openpty()
    os.write(keyboard, typed.encode())
    prompt = ["srun", "--mpi=pmi2", "-n2", "--pty", "bash", "--norc"]
    subprocess.run(prompt, stdin=terminal, stdout=terminal, stderr=terminal, timeout=120)
    run("batch")
    submit("job.sbatch", "batch.toml", options=["--nodes=1", "--ntasks-per-node=3", "--output=batch.log"])
    wait_for(lambda: not shell("squeue", "--noheader"))
    assert "glass" in Path("example.log").read_text()
    for name, ranks in {"nested": "2", "typed": "1", "step": "2", "batch": "3"}.items():
        log = Path(f"{name}.log").read_text()
        assert re.findall(r"seed 1; (\d+) rank", log) == [ranks] and log.count("finished") == 1, (name, log)


if __name__ == "__main__":
    scenarios()
