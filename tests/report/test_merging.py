"""What merging and crossings use, leave out and say, and how reports show an estimate that is missing."""

import html
import json
from pathlib import Path

import numpy as np
import pytest
from helpers import lattice, random_graph, temper

import hpctherm
from hpctherm import InputError, Result
from hpctherm.analysis import order
from hpctherm.core.entries import Entry
from hpctherm.report import page, study, tables
from hpctherm.report.runs import curve_of
from hpctherm.storage import file

SHORT = {"betas": [0.3, 0.6, 0.9, 1.2], "warmup": 200, "sweeps": 500}
AROUND_T_C = {"temperatures": [1.6, 1.9, 2.1, 2.3, 2.5, 2.8, 3.4], "sweeps": 20_000}


def glass(side, seed, **settings):
    return temper(lattice(side, side, couplings="pm", samples=8, seed=seed), **SHORT | settings)


def altered(result, values=(), **attributes):
    entries = {
        name: result.entries.get(name, Entry(0, name))._replace(values=new) for name, new in dict(values).items()
    }
    return Result(result.path, result.entries | entries, result.attributes | attributes)


def without(result, name, rungs=slice(None)):
    values = result[name].copy()
    values[rungs] = np.nan
    return altered(result, {f"results/{name}": values, f"reasons/{name}": "a <field> breaks the symmetry"})


def test_a_study_uses_the_samples_of_every_model_seed():
    (sizes,) = study.size_series(glass(side, seed) for side in (4, 6) for seed in (1, 2, 3))
    assert [len(size.result["samples/energy"]) for size in sizes] == [24, 24]
    assert not any("left out" in remark for size in sizes for remark in size.remarks)


@pytest.mark.long
def test_crossings_name_the_runs_that_failed_or_could_not_be_used():
    small, large = (temper(lattice(side, side), **AROUND_T_C) for side in (4, 8))
    assert {(each.passed, each.remarks) for each in hpctherm.crossings([small, large])} == {(True, ())}
    failed = altered(large, checks=json.dumps([{"name": "drift", "passed": False, "message": "it drifts"}]))
    other_range = temper(lattice(4, 4), 2, **SHORT)
    results = [other_range, small, altered(small), failed]
    assert {each.passed for each in hpctherm.crossings(results)} == {False}
    for report in tables.all_as_text(results), html.unescape(page.as_html(results)), tables.as_json(results):
        assert f"{failed.path} failed its checks" in report and "some have the same seed" in report
        assert f"{other_range.path} is left out: it differs from {small.path} in the ends of the ladder" in report


def test_runs_whose_parameters_differ_are_not_pooled_whatever_their_fingerprints(caplog):
    runs = []
    for seed, stiffness in (1, 1.0), (2, 100.0):
        run = temper(random_graph(), seed, **SHORT)
        model = {"kind": "python", "path": "spring.py", "parameters": {"k": stiffness}}
        runs.append(altered(run, job=json.dumps(run.job | {"model": model})))
    assert len(hpctherm.merge(runs)) == 2
    assert f"merged with no other run: it differs from {runs[1].path} in model.parameters" in caplog.text


def test_a_merge_says_why_it_pools_nothing_and_is_silent_if_it_pools_all(caplog):
    first = temper(random_graph(), 1, **SHORT)
    assert len(hpctherm.merge([first, temper(random_graph(), 2, **SHORT)])) == 1 and not caplog.text
    assert len(hpctherm.merge([first, temper(random_graph(seed=1), 2, **SHORT)])) == 2
    assert "the content of the model" in caplog.text


def test_samples_that_a_growing_run_has_not_measured_are_not_merged():
    first, second = glass(4, 1), glass(4, 2)
    keys = np.append(first["model/sample_keys"], second["model/sample_keys"])
    (merged,) = hpctherm.merge([altered(first, {"model/sample_keys": keys}), second])
    np.testing.assert_array_equal(merged["model/sample_keys"], keys)


def test_a_run_is_not_counted_again_beside_a_result_that_holds_it():
    runs = [glass(4, seed) for seed in (1, 2, 3)]
    (two,) = hpctherm.merge(runs[:2])
    np.testing.assert_allclose(hpctherm.merge([two, runs[2]])[0].energy, hpctherm.merge(runs)[0].energy)
    with pytest.raises(InputError, match="same seed"):
        hpctherm.merge([two, runs[1]])


@pytest.mark.parametrize("samples", [True, False])
def test_nan_and_its_reason_survive_a_merge_of_different_ladders(samples):
    ladders = {1: [0.3, 0.6, 0.9, 1.2], 2: [0.3, 0.5, 0.8, 1.2]}
    first, second = (
        glass(4, seed, betas=betas) if samples else temper(random_graph(), seed, **SHORT | {"betas": betas})
        for seed, betas in ladders.items()
    )
    (merged,) = hpctherm.merge([first, without(without(second, "overlap_binder"), "heat_capacity", -1)])
    assert np.isnan(merged.overlap_binder).all() and np.isnan(curve_of(merged, "overlap_binder")).all()
    assert np.isnan(merged.heat_capacity).tolist() == [False, False, True, True] and np.isfinite(merged.energy).all()
    assert "a <field> breaks the symmetry" in merged["reasons/overlap_binder"].split("; ")


def test_the_merged_correlation_length_comes_from_the_power_that_the_file_names():
    runs = [glass(4, seed) for seed in (1, 2)]
    (merged,) = hpctherm.merge(altered(run, {"order/power": "link_overlap"}) for run in runs)
    expected = order.correlation_length(merged.link_overlap, merged.wave_power, 4)
    np.testing.assert_allclose(merged.correlation_length, expected)
    np.testing.assert_allclose(curve_of(merged, "correlation_length")[0], expected)


def test_crossings_and_figures_leave_out_what_is_nan():
    runs = [temper(lattice(side, side), **AROUND_T_C) for side in (4, 8)]
    whole = {each.quantity: each for each in hpctherm.crossings(runs)}["correlation_length"]
    holed = [without(without(run, "binder"), "correlation_length", -1) for run in runs]
    (found,) = hpctherm.crossings(holed)
    assert found.quantity == "correlation_length" and abs(found.temperature - whole.temperature) < whole.error
    assert [axes.get_ylabel() for axes in hpctherm.figures(*holed)["Crossings"].axes] == [r"$\xi / L$"]
    labels = [axes.get_ylabel() for axes in hpctherm.figures(holed[0])["Observables"].axes]
    assert "Binder ratio" not in labels and "heat capacity per spin" in labels


def test_every_form_of_report_gives_the_reasons():
    run = without(temper(random_graph(), **SHORT), "binder")
    file.write(Path("run.h5"), run.entries.items(), run.attributes)
    run = hpctherm.load("run.h5")
    assert "a <field> breaks" in tables.as_text(run) and "a &lt;field&gt; breaks" in page.as_html([run])
    assert json.loads(tables.as_json([run]))["reasons"]["binder"] == "a <field> breaks the symmetry"


def test_the_figures_of_thousands_of_rungs_stay_small():
    run = temper(lattice(4, 4), betas=np.linspace(0.1, 1, 2048), copies=2, warmup=0, sweeps=64)
    assert sum(len(page.as_address(figure)) for figure in hpctherm.figures(run).values()) < 3e6
