"""Sets of samples, and single samples, as runs use them."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import BIN, assert_agrees, assert_identical, command, invoke, lattice, model_of, refusal, walk

import hpctherm
from hpctherm.graphs.exact import enumerate_states

JOB = """seed = 1
model = { kind = "file", path = "g*.txt", format = "ising-minus" }
tempering = { betas = [0.2, 0.5], sweeps = 4000 }
"""


def write_job(folder):
    Path(folder).mkdir()
    Path(folder, "job.toml").write_text(JOB)
    for k in range(3):
        Path(folder, f"g{k}.txt").write_text(f"1 2 {k + 1}\n2 3 -1\n3 4 2\n")


def test_a_set_resumes_until_one_of_its_files_changes():
    write_job("a")
    invoke("run", "a/job.toml")
    shutil.move("a", "b")
    invoke("run", "b/job.toml", "--set", "tempering.sweeps=8000")
    Path("b/g2.txt").write_text("1 2 4\n2 3 -1\n3 4 2\n")
    assert "the content of the model (b/g*.txt) has changed" in refusal("run", "b/job.toml")


def test_a_function_resumes_until_one_of_its_samples_changes():
    def write_function(last):
        Path("f.py").write_text(f"import numpy\nsample = lambda k: numpy.eye(4, k=1) * [1, 2, {last}][k]\n")

    Path("job.toml").write_text(
        'model = { kind = "function", path = "f.py", samples = 3 }\ntempering = { betas = [0.2, 0.5], sweeps = 200 }'
    )
    write_function("3")
    hpctherm.run("job.toml", quiet=True)
    write_function("1 + 2")
    hpctherm.run("job.toml", quiet=True)
    write_function("4")
    assert "the content of the model (f.py) has changed" in refusal("run", "job.toml")


@pytest.mark.long
def test_each_node_may_have_its_own_copy_of_the_files():
    def run_from_two_folders():
        first, second = (["-n", "1", *command("run", f"{each}/job.toml", "--set", f"output={output}")] for each in "ab")
        return subprocess.run([BIN / "mpiexec", *first, ":", *second], capture_output=True, text=True, timeout=300)

    output = Path("two.h5").resolve()
    write_job("a")
    write_job("b")
    assert run_from_two_folders().returncode == 0
    assert_identical(hpctherm.load(output), hpctherm.run("a/job.toml", quiet=True))
    Path("b/g2.txt").write_text("1 2 4\n2 3 -1\n3 4 2\n")
    refused = run_from_two_folders()
    assert refused.returncode == 2 and "the model" in refused.stderr


@pytest.mark.long
def test_wang_landau_takes_one_diluted_sample():
    spec = lattice(4, 4, couplings="pm", site_occupancy=0.8, field="pm", samples=5)
    states = enumerate_states(model_of(spec), 3)
    levels, counts = np.unique(states.bond_energy + states.field_energy, return_counts=True)
    result = walk(spec | {"sample": 3}, steps=2_000_000)
    assert len(states.spins) < 2**16 and result.energy.tolist() == levels.tolist()
    assert_agrees(result, "ln_g", np.log(counts), limit=4.5)
