"""The sampler that stands in for those of dimod."""

import unittest

import dimod
import dimod.testing
import numpy as np
import pytest

import hpctherm
from hpctherm.sampler import HpcthermSampler


@dimod.testing.load_sampler_bqm_tests(HpcthermSampler)
class TestByDimod(unittest.TestCase):
    def test_api(self):
        dimod.testing.assert_sampler_api(HpcthermSampler())


@pytest.mark.parametrize("vartype", ["SPIN", "BINARY"])
def test_the_sampler_stands_in_for_simulated_annealing(vartype):
    bqm = dimod.generators.gnp_random_bqm(
        ["a", ("b", 1), *range(10)],
        0.5,
        vartype,
        random_state=1,
        bias_generator=lambda n: np.sin(7.0 * np.arange(1, n + 1)),
    )
    samples = HpcthermSampler().sample(bqm, num_reads=5, num_sweeps=200, seed=1, beta_range=(0.1, 4))
    assert len(samples) == 5 and samples.vartype is bqm.vartype
    lowest = dimod.ExactSolver().sample(bqm).first.energy
    assert samples.record.energy == pytest.approx([lowest] * 5)
    assert hpctherm.solve(bqm, seed=1).objective == pytest.approx(lowest)
