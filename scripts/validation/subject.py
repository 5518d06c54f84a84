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


def log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def rounded(value, digits=3):
    """Users type round numbers, which put levels on edges and make betas coincide."""
    return float(f"{value:.{digits}g}")
