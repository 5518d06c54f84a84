"""The kernels are right on a processor without wide vectors or fused arithmetic."""

import os
import subprocess
import sys

from helpers import TESTS


def test_code_for_a_generic_processor_is_right():
    chosen = [
        f"{TESTS}/methods/tempering/test_tempering.py::test_every_rung_agrees_with_enumeration[graph on a grid]",
        f"{TESTS}/methods/tempering/test_tempering.py::test_every_rung_agrees_with_enumeration[torus]",
        f"{TESTS}/methods/wang_landau/test_wang_landau.py::test_an_exchange_after_every_step_is_still_right",
    ]
    env = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *chosen]
    finished = subprocess.run(command, env=env, capture_output=True, text=True)
    assert "3 passed" in finished.stdout, finished.stdout[-3000:]
