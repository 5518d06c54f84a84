"""A seeded slice of scripts/validate, and tests that it finds what it is there to find."""

import itertools
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from helpers import long
from validation import __main__ as command
from validation import running, summary
from validation.compare import Tally, deviations
from validation.draw_spins import cells, subject_of
from validation.enumeration import Enumerated
from validation.jobs import Job
from validation.spectrum import Exact
from validation.spins import Spins, lattice_bonds
from validation.systems import Gaussian, Well
from validation.transfer import Transferred

import hpctherm

SEED = 1
SETTINGS = {
    "tempering": {"betas": [0.0, 0.15, 0.3], "sweeps": 20_000},
    "wang_landau": {"target_error": 0.05, "temperatures": [2.0]},
}


def drawn(family):
    return (job for job in (Job(SEED, SEED, number) for number in itertools.count()) if job.family == family)


def spins(kind, shape, field=0.0):
    bonds = lattice_bonds(shape)
    return Spins([kind(bonds, np.ones(len(bonds)), np.full(math.prod(shape), field))], shape, cells(shape))


def ring_job(method):
    job = Job(SEED, SEED, 0)
    job.method = method
    job.settings = SETTINGS[method]
    job.subject = subject_of({"kind": "lattice", "shape": [6]}, spins(Enumerated, [6]))
    return job


def shares_kernels(job):
    """Of the lattices, take square ones with whole terms. Each other kind would cost another compilation."""
    table = job.subject.table
    if table["kind"] != "lattice":
        return True
    is_square = len(table["shape"]) == 2 and table["periodic"] and "geometry" not in table
    is_whole = table["couplings"] != "gaussian" and table.get("field", 0) in (0, 1, -1)
    return is_square and is_whole and "clusters" not in job.settings


def failures(job, result):
    assert result.passed
    return set(dict(running.judge(job, result).failures))


@pytest.mark.parametrize("family", ["lattice", long("polymer")])
def test_a_slice_of_the_validation(family):
    jobs = list(itertools.islice(filter(shares_kernels, drawn(family)), 8))
    outcomes = [running.run_job(job, Path.cwd()) for job in jobs]
    assert {outcome.number: outcome.failures for outcome in outcomes if outcome.failures} == {}
    judged = {job.method for job, outcome in zip(jobs, outcomes, strict=True) if outcome.tallies}
    assert judged == set(SETTINGS)


@pytest.mark.parametrize(("method", "name"), [("tempering", "results/energy"), ("wang_landau", "thermodynamics/ln_z")])
def test_another_hamiltonian_is_caught(method, name):
    job = ring_job(method)
    result = hpctherm.run(job.write(Path.cwd()), quiet=True)
    assert name not in failures(job, result)
    job.subject.exact = spins(Enumerated, [6], field=0.5)
    assert name in failures(job, result)


@pytest.mark.parametrize("method", SETTINGS)
def test_an_estimate_without_a_counterpart_is_a_failure(method):
    job = ring_job(method)
    result = hpctherm.run(job.write(Path.cwd()), quiet=True)
    result.entries["results/novelty"] = result.entries["results/novelty_error"] = result.entries["results/energy"]
    assert "results/novelty" in failures(job, result)


def test_a_missing_level_is_caught():
    job = ring_job("wang_landau")
    job.settings = job.settings | {"energy_min": -2}
    result = hpctherm.run(job.write(Path.cwd()), quiet=True)
    assert "missing levels" not in failures(job, result)
    job.settings = SETTINGS["wang_landau"]
    assert "missing levels" in failures(job, result)


@pytest.mark.parametrize(("error", "name"), [(ZeroDivisionError, "crash"), (hpctherm.InputError, "refusal")])
def test_a_crash_or_a_refusal_fails_and_leaves_the_job(monkeypatch, error, name):
    def run(*arguments, **keywords):
        raise error("broken")

    def run_here(jobs, scratch, processes):
        return [running.run_job(job, scratch) for job in jobs]

    monkeypatch.setattr(hpctherm, "run", run)
    monkeypatch.setattr(command, "run_jobs", run_here)
    job = next(drawn("graph"))
    done = CliRunner().invoke(command.main, ["--seed", SEED, "--only", str(job.number), "--keep", "kept"])
    assert done.exit_code == 1
    assert f"{name}: " in done.output
    saved = Path("kept", job.name, f"{job.name}.toml")
    assert saved.read_text() == replace(job).text
    assert hpctherm.model(saved).size == job.subject.exact.size


def test_only_rounding_excuses_a_value_without_an_error():
    values = np.array([1 + 1e-15, 1 + 1e-11, 1 + 1e-11, 1.5, np.nan, np.inf])
    errors = np.array([0, 0, np.nan, 0.1, 0.1, 0.1])
    np.testing.assert_allclose(deviations(values, errors, Exact(1.0)), [0, np.inf, np.inf, 5, np.nan, np.inf])
    assert deviations(1.0, 0.1, Exact(np.nan)) == np.inf


@pytest.mark.parametrize(("far", "passing", "objections"), [(1, 9, 0), (30, 9, 1), (1, 8, 1)])
def test_the_verdict_has_limits(far, passing, objections):
    job = Job(SEED, SEED, 0)
    job.is_sensible = True
    outcomes = [running.Outcome(number, passed=number < passing) for number in range(10)]
    outcomes[0].tallies = {"energy": Tally(compared=10_000, far=far)}
    assert len(summary.objections([(job, outcome) for outcome in outcomes])) == objections


@pytest.mark.parametrize("field", [0.0, -0.3])
def test_transfer_matrices_agree_with_enumeration(field):
    rungs = np.array([0.0, 0.4, 3.0]), np.array([1.0, 0.5, 1.0])
    ((listed,), listed_ratios), ((transferred,), transferred_ratios) = (
        spins(kind, [5, 2], field).thermal(*rungs, copies=4) for kind in (Enumerated, Transferred)
    )
    for name, answer in (listed | listed_ratios).items():
        found = (transferred | transferred_ratios)[name].value
        # At beta = 0 the correlation length is the square root of a rounding error.
        np.testing.assert_allclose(found, answer.value, rtol=1e-6, atol=1e-7, err_msg=name)


@pytest.mark.parametrize("dimension", [1, 2, 5])
def test_quadrature_gives_a_gaussian_to_rounding(dimension):
    betas = np.geomspace(0.01, 1e5, 8)
    (answers,), _ = Gaussian(2 * np.eye(dimension), np.zeros(dimension)).thermal(betas, np.ones(8), copies=4)
    np.testing.assert_allclose(answers["ln_z"].value, dimension / 2 * np.log(np.pi / 2 / betas), atol=1e-13, rtol=0)
    np.testing.assert_allclose(answers["heat_capacity"].value, dimension / 2, rtol=1e-13)


@pytest.mark.parametrize("form", ["anisotropic", "double", "separate"])
def test_the_wells_volumes_agree_with_counting(form):
    well = Well(3, form)
    corner = np.array([3.5, 1.2, 1.2])
    points = np.random.default_rng(SEED).uniform(-corner, corner, (40_000, 3))
    inside = np.count_nonzero([well.energy(point) < 1 for point in points])
    counted = np.prod(2 * corner) * inside / len(points)
    assert well.spectrum().mass.sum() == pytest.approx(counted, rel=4 / math.sqrt(inside))
