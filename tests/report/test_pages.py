"""What a report shows of each kind of model, and what it leaves out."""

import csv
from pathlib import Path

import numpy as np
from helpers import lattice, temper

import hpctherm
from hpctherm.report import tables

SHORT = {"t_min": 1.5, "t_max": 3, "rungs": 4, "sweeps": 500}


def labels(result, title="Observables"):
    return " ".join(axes.get_ylabel() for axes in hpctherm.figures(result)[title].axes)


def test_the_order_shown_is_the_jobs():
    ferro, staggered, glass = (temper(lattice(4, 4, couplings=each), **SHORT) for each in (1, -1, "pm"))
    assert "|M|" in labels(ferro) and "overlap" not in labels(ferro)
    assert "|F|" in labels(staggered) and "|M|" not in labels(staggered)
    assert "|F|" in labels(staggered, "Equilibration")
    assert "overlap" in labels(glass) and "|M|" not in labels(glass)
    assert ["Overlap distribution" in hpctherm.figures(each) for each in (ferro, glass)] == [False, True]


def test_no_legend_covers_data():
    results = [temper(lattice(side, side, couplings="pm", samples=8), **SHORT) for side in (4, 6)]
    for title, figure in hpctherm.figures(*results).items():
        figure.draw_without_rendering()
        for legend in [*figure.legends, *filter(None, (axes.get_legend() for axes in figure.axes))]:
            assert not any(legend.get_window_extent().overlaps(axes.bbox) for axes in figure.axes), title


def test_tables_follow_the_job_and_give_values_per_spin():
    result = temper(lattice(4, 4, couplings="pm", samples=8), **SHORT)
    rungs = tables.tables(result)["Rungs"]
    assert next(iter(rungs)) == "T" and rungs["T"][0] == "3"
    assert rungs["energy/N"][0] == tables.with_error(result.energy[0] / 16, result.energy_error[0] / 16)
    best = result["best/energy"]
    assert tables.with_error(best.mean(), best.std(ddof=1) / 8**0.5) in tables.facts(result)["best energy"]
    assert next(iter(tables.tables(temper(lattice(4, 4), betas=[0.2, 0.4], sweeps=100))["Rungs"])) == "beta"


def test_automatic_lengths_are_shown_merged_and_exported():
    settings = {"betas": [0.4, 0.8, 1.3, 2], "warmup": 100, "copies": 2, "max_sweeps": 2048}
    runs = [temper(lattice(6, 6, couplings="pm", samples=16), seed, **settings) for seed in (1, 2)]
    (merged,) = hpctherm.merge(runs)
    for name in "samples/sweeps", "samples/warmup", "samples/equilibrated":
        np.testing.assert_array_equal(merged[name], np.concatenate([run[name] for run in runs]))
    sweeps = merged["samples/sweeps"]
    assert sweeps.min() < sweeps.max() == 2048
    assert f"most 2,048; {np.sum(sweeps == 2048)} at the ceiling" in tables.as_text(merged)
    assert labels(merged, "Equilibration").endswith("samples")
    tables.write_csv([merged], Path("samples.csv"), "samples")
    lines = csv.DictReader(Path("samples.csv").read_text().splitlines())
    assert [int(line["sweeps"]) for line in lines] == np.repeat(sweeps, 4).tolist()


def test_the_course_shows_a_run_that_began_out_of_equilibrium():
    result = temper(lattice(32, 32, couplings="gaussian"), betas=[2.9, 3], warmup=0, sweeps=1024)
    sweeps, energy = result["course/sweeps"], result["course/energy"][:, -1]
    assert sweeps[-1] == 1024 and (sweeps[1:] == 2 * sweeps[:-1]).all()
    assert energy[0] > energy[-1] + 5 * result["course/energy_error"][0, -1]
    assert np.isclose(np.average(energy, weights=np.diff(sweeps, prepend=0)), result.energy[-1])
