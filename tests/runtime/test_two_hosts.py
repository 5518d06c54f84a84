"""Ranks on two hosts, which share only a folder and a cable."""

import os
import shutil

import pytest
import two_hosts

LAUNCHER_BYTES = 100_000  # What mpiexec itself sends is far less.


@pytest.mark.long
@pytest.mark.timeout(1800)
@pytest.mark.skipif(os.geteuid() != 0 or not shutil.which("ip"), reason="network namespaces need root and iproute2")
def test_a_run_across_two_hosts_survives_the_loss_of_one(tmp_path):
    with two_hosts.two_hosts(tmp_path):
        for name in two_hosts.NAMES:
            assert two_hosts.survive(name, tmp_path) > 10 * LAUNCHER_BYTES
