"""What many tests share."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import hpctherm
from hpctherm import Ising
from hpctherm.cli import main
from hpctherm.graphs.exact import enumerate_states
from hpctherm.job.reading import validate
from hpctherm.runtime import signals
from hpctherm.runtime.build import build_model

TESTS = Path(__file__).parent
ROOT = TESTS.parent
BIN = Path(sys.executable).parent


def lattice(*shape, couplings="ferro", **more):
    return {"kind": "lattice", "shape": shape, "couplings": couplings, **more}


def model_of(spec, seed=1):
    return build_model(validate({"model": spec, "tempering": {"betas": [1, 2]}}, "test").model, seed)


def random_graph(size=14, seed=0, fields=True):
    """Gaussian couplings, and a last spin that has no bond."""
    rng = np.random.default_rng(seed)
    pairs = [(i, j) for i in range(size - 1) for j in range(i) if rng.random() < 0.35]
    return Ising.from_edges(pairs, rng.normal(size=len(pairs)), rng.normal(0, 0.7, size) * fields)


def temper(model, seed=1, **settings):
    return hpctherm.run({"seed": seed, "model": model, "tempering": settings}, quiet=True)


def walk(model, seed=1, **settings):
    return hpctherm.run({"seed": seed, "model": model, "wang_landau": settings}, quiet=True)


def long(*values, **options):
    """A case of a parametrised test that only scripts/validate --long runs."""
    return pytest.param(*values, marks=pytest.mark.long, **options)


@np.errstate(invalid="ignore")  # A state of no magnetisation has no Binder ratio.
def exact_rungs(model, result, sample=0):
    states, rows, model = enumerate_states(model, sample), [], model.sample(sample)
    total = states.spins.sum(axis=1, dtype=float)
    for beta, scale in zip(result.beta, result.scale, strict=True):
        energy, p, ln_z = states.boltzmann(beta, scale)
        correlation = (states.spins.T * p) @ states.spins
        excess = total - p @ total * model.fields.any()
        rows.append(
            {
                "energy": p @ energy,
                "heat_capacity": beta**2 * p @ (energy - p @ energy) ** 2,
                "magnetization_abs": p @ np.abs(total),
                "susceptibility": beta * (p @ excess**2 - (p @ np.abs(total)) ** 2 * (not model.fields.any())),
                "binder": 1 - p @ excess**4 / (3 * (p @ excess**2) ** 2),
                "overlap2": np.mean(correlation**2),
                "link_overlap": np.mean(correlation[tuple(model.bonds.T)] ** 2),
                "ln_z": ln_z,
            }
        )
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def scores(result, name, exact, floor=0.0):
    """Return the differences in standard errors. The floor is for rungs too frozen to show an error."""
    gap = np.asarray(result[name] - exact)
    return np.sign(gap) * np.maximum(np.abs(gap) - floor, 0) / (result[f"{name}_error"] + 1e-300)


def assert_agrees(result, name, exact, floor=0.0, limit=4):
    found = scores(result, name, exact, floor)
    assert np.abs(found).max() < limit, f"{name}: {np.round(found, 1)}"


def rms(values):
    return float(np.sqrt(np.mean(np.square(values))))


def assert_identical(first, second):
    assert list(first) == list(second)
    for name in first:
        np.testing.assert_array_equal(first[name], second[name], err_msg=name)


def data_file(name):
    if "HPCTHERM_DATA" not in os.environ:
        pytest.skip("HPCTHERM_DATA does not name the folder of public instances")
    return Path(os.environ["HPCTHERM_DATA"]) / name


def command(*arguments, ranks=0):
    return [*([BIN / "mpiexec", "-n", str(ranks)] if ranks else []), BIN / "hpctherm", *map(str, arguments)]


def cli(*arguments, ranks=0, env=None, **options):
    return subprocess.run(
        command(*arguments, ranks=ranks),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
        env=os.environ | (env or {}),
        **options,
    )


def cli_here(*arguments):
    """As `cli`, but in this process, which saves the start of an interpreter."""
    with signals.caught():  # Puts back the handlers that a command replaces.
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    return subprocess.CompletedProcess(arguments, result.exit_code, result.stdout, result.stderr)


def invoke(*arguments):
    done = cli_here(*arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def refusal(*arguments):
    done = cli_here(*arguments)
    assert done.returncode == 2, done.stderr
    return done.stderr


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.suffix != ".lock"}
