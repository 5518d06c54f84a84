"""Other lattices and disorder, beside the plain glasses: the time of an update, and that of setting up."""

import time

from common import lattice, main, run, shortened, show
from tempering import job_of, median_of_three

from hpctherm.job.reading import validate
from hpctherm.runtime.build import build_method
from hpctherm.runtime.team import Ranks

SETTINGS = {"rungs": 16, "copies": 2, "swap_every": 10}
GRAPH = {"kind": "random-graph", "sites": 512, "degree": 6, "couplings": "gaussian"}
LIKE_PM = {
    "biased +-J": lattice(8, 8, 8, couplings={"kind": "pm", "p": 0.77}),
    "+-J, diluted bonds": lattice(8, 8, 8, couplings="pm", bond_occupancy=0.7),
    "+-J, diluted sites": lattice(8, 8, 8, couplings="pm", site_occupancy=0.8),
    "diluted antiferromagnet": lattice(8, 8, 8, couplings=-1, site_occupancy=0.8),
}
LIKE_GAUSSIAN = {
    "uniform couplings": lattice(8, 8, 8, couplings={"kind": "uniform", "low": -0.5, "high": 1.5}),
    "Gaussian, diluted": lattice(8, 8, 8, couplings="gaussian", bond_occupancy=0.7, site_occupancy=0.9),
    "Gaussian random fields": lattice(8, 8, 8, field="gaussian"),
    "Gaussian couplings and fields": lattice(8, 8, 8, couplings="gaussian", field="gaussian"),
    "diluted antiferromagnet in a field": lattice(8, 8, 8, couplings=-1, site_occupancy=0.8, field=1.0),
    "pyrochlore, Gaussian": lattice(8, 4, 4, couplings="gaussian", geometry="pyrochlore"),
    "regular graphs, Gaussian": GRAPH | {"regular": True},
    "Erdos-Renyi graphs, Gaussian": GRAPH,
    "Erdos-Renyi graphs, +-J": GRAPH | {"couplings": "pm"},
}


def nanoseconds(model, updates):
    """CPU time for each update, over a whole run of 512 samples of 512 sites."""
    job, updates = job_of(8, "pm", updates, samples=512, **SETTINGS)
    job["model"] = model | {"samples": 512}
    run(**shortened(job))
    began = time.process_time()
    run(**job)
    return (time.process_time() - began) / updates * 1e9


def updates():
    for couplings, models, count in ("pm", LIKE_PM, 2e11), ("gaussian", LIKE_GAUSSIAN, 1e10):
        everything = {couplings: lattice(8, 8, 8, couplings=couplings)} | models
        times = median_of_three(*(lambda m=model, c=count: nanoseconds(m, c) for model in everything.values()))
        rows = [[name, each, each / times[0]] for name, each in zip(everything, times, strict=True)]
        show(rows, "512 samples", "ns an update", "ratio")


def setting_up():
    def seconds(model, samples):
        job = validate({"model": model | {"samples": samples}, "tempering": {"t_min": 1, "t_max": 2} | SETTINGS}, "job")
        began = time.perf_counter()
        build_method(job, 1, Ranks()).start()
        return time.perf_counter() - began

    models = {name: lattice(8, 8, 8, couplings=name) for name in ("pm", "gaussian")} | LIKE_PM | LIKE_GAUSSIAN
    for model in models.values():
        seconds(model, 80)
    show([[name, seconds(model, 10_000)] for name, model in models.items()], "10,000 samples", "seconds")


if __name__ == "__main__":
    main("Ensembles", updates, setting_up)
