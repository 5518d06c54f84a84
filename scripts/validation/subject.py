"""A drawn model, with all that is needed to write jobs for it and to judge them."""

from dataclasses import dataclass, field

import numpy as np


@dataclass
class Subject:
    table: dict  # The job's [model].
    exact: object  # A Spins or a System.
    melting: float  # A beta at which no barrier holds.
    freezing: float  # A beta at which even the weakest term is felt.
    files: dict = field(default_factory=dict)  # The text of each file that the table names.
    most_copies: int = 64  # Beyond this, the answers cost too much.
    must_be_refused: bool = False
    coldest: float = np.inf  # A beta beyond which a ladder would cost too much.
    # The rest is for spins.
    measure: dict = field(default_factory=dict)  # The job's [measure].
    in_python: object = None  # The same model, in a form that no job file can hold. The job then runs from Python.
    features: list = field(default_factory=list)  # Its rows in the table of kernels.
    natural_order: str | None = None  # The kind that it must be given by default, where that is clear.
    is_bipartite: bool = False
    takes_wolff: bool = False


def require(holds, fault, table):
    if not holds:
        raise AssertionError(f"hpctherm.model gives {fault} for {table}")


def defined_in(source, name):
    """Return a function of one of a job's own files."""
    names = {}
    exec(source, names)
    return names[name]


def log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def rounded(value, digits=3):
    """Users type round numbers, which put levels on edges and make betas coincide."""
    return float(f"{value:.{digits}g}")
