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
from validation import draw_lattices, judge_spins, running, summary
from validation.compare import Comparison, Tally, deviations
from validation.distributions import could_give
from validation.draw_spins import subject_of
from validation.enumeration import Enumerated
from validation.jobs import Job
from validation.lattices import Cell, hypercubic
from validation.mean_field import Grouped
from validation.spectrum import Exact
from validation.spins import Order, Spins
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
    bonds, positions = hypercubic(shape)
    return Spins([kind(bonds, np.ones(len(bonds)), np.full(math.prod(shape), field))], shape, positions)


def ring_job(method):
    job = Job(SEED, SEED, 0)
    job.method = method
    job.settings = SETTINGS[method]
    job.subject = subject_of({"kind": "lattice", "shape": [6]}, spins(Enumerated, [6]))
    return job


def shares_kernels(job):
    """Of the lattices, take whole ones with unit terms. Each other kind would cost another compilation."""
    table = job.subject.table
    if table["kind"] != "lattice":
        return True
    sample = job.subject.exact.samples[0]
    is_square = len(sample.bonds) == 2 * job.subject.exact.size
    is_whole = np.all(np.abs(sample.couplings) == 1) and table.get("field", 0) in (0, 1, -1)
    return is_square and is_whole and "clusters" not in job.settings


def failures(job, result):
    assert result.passed
    return set(dict(running.judge(job, result).failures))


@pytest.mark.parametrize("family", ["lattice", long("polymer")])
def test_a_slice_of_the_validation(family, monkeypatch):
    square = Cell.named("hypercubic", 2)  # Left to chance, it would take thousands of draws to get eight.
    monkeypatch.setattr(draw_lattices, "draw_geometry", lambda *_: ("hypercubic", square, square.shells(1)[1]))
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


@pytest.mark.parametrize(("turned", "field"), [(0, 0.0), (0, 0.3), (1, 0.0)])
def test_two_groups_agree_with_enumeration(turned, field):
    signs, bonds = np.array([1.0, 1, -1, 1, -1, -1, 1, 1]), np.array(list(itertools.combinations(range(8), 2)))
    terms = bonds, 0.2 * signs[bonds].prod(axis=1) ** turned, field * signs, np.arange(8) != 2
    order = Order("weights", signs if turned or field else np.ones(8))
    rungs = np.array([0.0, 0.4, 3.0]), np.array([1.0, 0.5, 1.0])
    ((listed,), _), ((grouped,), _) = (
        Spins([kind(*terms)], order=order).thermal(*rungs, copies=4) for kind in (Enumerated, Grouped)
    )
    for name, answer in listed.items():
        np.testing.assert_allclose(grouped[name].value, answer.value, atol=1e-12, err_msg=name)


@pytest.mark.parametrize(
    ("geometry", "axes", "neighbours"),
    [
        ("hypercubic", 3, [6, 12, 8]),
        ("triangular", 2, [6, 6, 6]),
        ("honeycomb", 2, [3, 6, 3]),
        ("kagome", 2, [4, 4, 6]),
        ("bcc", 3, [8, 6, 12]),
        ("fcc", 3, [12, 6, 24]),
        ("diamond", 3, [4, 12, 12]),
        ("pyrochlore", 3, [6, 12, 12]),
    ],
)
def test_the_lattices_have_the_textbook_s_neighbours(geometry, axes, neighbours):
    cell, shape = Cell.named(geometry, axes), [4] * axes
    table = {"kind": "lattice", "geometry": geometry, "shape": shape, "periodic": True, "couplings": [1, 2, 3]}
    shells = cell.shells(3)[1]
    bonds, shell_of_bond = draw_lattices.checked_bonds(table, cell, shells)
    for shell, count in enumerate(neighbours):
        assert set(np.bincount(bonds[shell_of_bond == shell].ravel())) == {count}
    with pytest.raises(AssertionError, match="wrong bonds"):
        draw_lattices.checked_bonds(table, cell, shells[::-1])


@pytest.mark.parametrize("family", ["lattice", "samples", "network", "set"])
def test_drawn_models_have_the_bonds_and_terms_that_their_jobs_ask_for(family):
    """Drawing a job checks hpctherm's model, and needs no kernel."""
    for job in itertools.islice(drawn(family), 25):
        comparison, model = Comparison(passed=True), hpctherm.model(job.runnable(Path(job.name)))
        judge_spins.check_export(comparison, model, job.subject.exact, job.stream("export"))
        assert not comparison.failures, job.text


def test_values_from_another_distribution_are_caught():
    values = np.random.default_rng(SEED).normal(size=2000)
    assert could_give("gaussian", values) and could_give("pm", np.sign(values))
    assert not could_give({"kind": "gaussian", "width": 2}, values)
    assert not could_give({"kind": "uniform", "low": -2, "high": 2}, values)
    assert not could_give({"kind": "pm", "p": 0.6}, np.sign(values))
    assert not could_give(1, np.sign(values))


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
