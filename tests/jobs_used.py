"""Small jobs that tests in several folders run."""

from helpers import random_graph

import hpctherm

JOB_TEXT = """seed = 1
[model]
kind = "lattice"
shape = [4, 4]
couplings = "pm"
[tempering]
beta_min = 0.2
beta_max = 1.0
sweeps = 2000
"""
FILE_JOB_TEXT = JOB_TEXT.replace(
    '"lattice"\nshape = [4, 4]\ncouplings = "pm"', '"file"\npath = "graph.txt"\nformat = "maxcut"'
)

GRAPH_LADDER = {"beta_min": 0.2, "beta_max": 1.5, "sweeps": 3000}
GRAPH_JOB = {"seed": 3, "output": "run.h5", "model": random_graph(), "tempering": GRAPH_LADDER}
ENDLESS_TEXT = """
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


def run_graph(**changes):
    return hpctherm.run(GRAPH_JOB | {"tempering": GRAPH_LADDER | changes}, quiet=True)
