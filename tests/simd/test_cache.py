"""The cache of compiled kernels never serves the wrong code, and never stops a run."""

import os
import subprocess
import sys

from helpers import TESTS


def test_the_compile_cache_may_be_damaged_or_unwritable(tmp_path):
    code = "from helpers import *; from hpctherm.spins.ising.graph import Graph; print(Graph(random_graph()).position)"

    def attempt(cache):
        env = os.environ | {"HPCTHERM_CACHE": str(cache), "PYTHONPATH": str(TESTS)}
        return subprocess.Popen([sys.executable, "-c", code], env=env, stdout=subprocess.PIPE)

    first, *others = (process.communicate()[0] for process in [attempt(tmp_path / "cache") for _ in range(4)])
    cached = [path for path in tmp_path.glob("cache/*/*") if path.suffix != ".lock"]
    assert first and others == [first] * 3 and len(cached) == 2
    cached[0].write_bytes(b"")
    cached[1].write_bytes(cached[1].read_bytes()[:-9])
    assert attempt(tmp_path / "cache").communicate()[0] == first
    assert attempt(cached[0] / "under a file").communicate()[0] == first
