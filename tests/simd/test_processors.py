"""The kernels are right on a processor without wide vectors or fused arithmetic."""

import os
import subprocess
import sys

import pytest
from helpers import TESTS


def run_for_a_generic_processor(*tests):
    env = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *(f"{TESTS}/{test}" for test in tests)]
    finished = subprocess.run(command, env=env, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stdout[-3000:]
    return finished.stdout


def test_the_vector_primitives_are_right_on_a_generic_processor():
    run_for_a_generic_processor("simd/test_vector.py")


@pytest.mark.long
def test_code_for_a_generic_processor_is_right():
    assert "3 passed" in run_for_a_generic_processor(
        "methods/tempering/test_tempering.py::test_every_rung_agrees_with_enumeration[graph on a grid]",
        "methods/tempering/test_tempering.py::test_every_rung_agrees_with_enumeration[torus]",
        "methods/wang_landau/test_wang_landau.py::test_an_exchange_after_every_step_is_still_right",
    )
