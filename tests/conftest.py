import os
import time

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pytest_collection_modifyitems(config, items):
    """Tests marked `mpi` run from runtime/test_ranks.py, which launches them and allows no skip."""
    if not config.getoption("only_mpi"):
        items[:] = [item for item in items if not item.get_closest_marker("mpi")]


def pytest_runtest_logreport(report):
    if report.failed and "PMI_SIZE" in os.environ:  # The other ranks would wait for this one for ever.
        from mpi4py import MPI

        os.write(2, report.longreprtext.encode())
        time.sleep(0.2)
        MPI.COMM_WORLD.Abort(1)
