"""The exact answers that other tests rely on."""

import numpy as np
import pytest
from helpers import data_file, lattice, model_of

from hpctherm.graphs.exact import enumerate_states, square_ln_g


def all_energies(model):
    return enumerate_states(model).boltzmann(0.0)[0]


@pytest.mark.parametrize("side", [8, 16, 32])
def test_the_exact_density_matches_the_published_one(side):
    lines = data_file(f"dos/islogdos{side}x{side}.txt").read_text().split()
    published = np.array([float(line.split("`")[0]) for line in lines])
    levels, ln_g = square_ln_g(side)
    np.testing.assert_array_equal(levels, -2 * side**2 + 4 * np.flatnonzero(published > -1))
    np.testing.assert_allclose(ln_g, published[published > -1], rtol=1e-13)


def test_the_exact_density_matches_enumeration():
    levels, counts = np.unique(all_energies(model_of(lattice(4, 4))), return_counts=True)
    np.testing.assert_allclose(square_ln_g(4), [levels, np.log(counts)])
