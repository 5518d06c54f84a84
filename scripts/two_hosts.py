"""Run jobs across two hosts, kill one host, resume, and compare with runs on one rank. It needs root on Linux.

The hosts are network namespaces that only a virtual cable joins. Each has its own name, shared memory and compile
cache, and they share the folder of the job.

Usage: python scripts/two_hosts.py [JOB]...
"""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from kill_test import BIN, JOBS, datasets, finish, launch, stamp, wait_until

import hpctherm

NAMES = "ladder", "stages", "spins"
HOSTS = {"192.0.2.1": f"hpctherm-{os.getpid()}-a", "192.0.2.2": f"hpctherm-{os.getpid()}-b"}
FIRST, SECOND = HOSTS.values()
# It stands in for rsh: its arguments are a host's address and a command.
REMOTE_SHELL = """#!/bin/sh
case $1 in {cases} esac
shift
exec ip netns exec "$host" unshare --uts --ipc sh -c "hostname $host && mount -t tmpfs none /dev/shm && exec $*"
"""
# mpiexec gives all ranks its own environment, so each names its cache itself.
ON_EACH_RANK = 'HPCTHERM_CACHE="$PWD/cache-$(hostname)" exec "$@"\n'
OVER_TCP = {"UCX_TLS": "tcp,self", "UCX_NET_DEVICES": "cable", "FI_PROVIDER": "tcp", "FI_TCP_IFACE": "cable"}


def ip(words):
    return subprocess.run(["ip", *words.split()], check=True, stdout=subprocess.PIPE, text=True).stdout


def kill_all_on(host):
    for pid in ip(f"netns pids {host}").split():
        with contextlib.suppress(ProcessLookupError):
            os.kill(int(pid), signal.SIGKILL)


@contextlib.contextmanager
def two_hosts(folder):
    cases = " ".join(f"{address}) host={host} ;;" for address, host in HOSTS.items())
    (folder / "rsh").write_text(REMOTE_SHELL.format(cases=cases))
    (folder / "rsh").chmod(0o700)
    (folder / "rank.sh").write_text(ON_EACH_RANK)
    with contextlib.ExitStack() as stack:
        for host in HOSTS.values():
            ip(f"netns add {host}")
            stack.callback(ip, f"netns delete {host}")
            stack.callback(kill_all_on, host)
        ip(f"link add cable netns {FIRST} type veth peer name cable netns {SECOND}")
        for address, host in HOSTS.items():
            for words in f"address add {address}/24 dev cable", "link set cable up", "link set lo up":
                ip(f"-n {host} {words}")
        yield


def launch_across(job, ranks):
    """mpiexec runs on the first host. `ranks` has a number for each."""
    first, hosts = (
        next(iter(HOSTS)),
        ",".join(f"{address}:{count}" for address, count in zip(HOSTS, ranks, strict=True)),
    )
    command = ["./rsh", first, BIN / "mpiexec", "-launcher", "rsh", "-launcher-exec", job.with_name("rsh")]
    command += ["-iface", "cable", "-hosts", hosts, "-n", str(sum(ranks)), "sh", "rank.sh", BIN / "hpctherm"]
    command += ["run", job.name, "--quiet", "--set=checkpoint.every=0.2"]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, cwd=job.parent, env=os.environ | OVER_TCP, text=True, **streams)


def bytes_from_second():
    return json.loads(ip(f"-n {FIRST} -json -statistics link show cable"))[0]["stats64"]["rx"]["bytes"]


def survive(name, folder):
    """Return the bytes that the second host sent. Raise an error if the result is not that of one rank."""
    text, length = JOBS[name]
    job, output, before = folder / f"{name}.toml", folder / f"{name}.h5", bytes_from_second()
    job.write_text("seed = 5\n" + text.format(length))
    finish(launch(job, 1, "output=alone.h5"))
    alone = datasets(folder / "alone.h5")
    for path in folder.glob("alone.h5*"):
        path.rename(folder / f"{name}-{path.name}")

    process = launch_across(job, (1, 2))
    wait_until(lambda: stamp(Path(f"{output}.previous")), process)  # The second save holds some work.
    if process.poll() is not None:
        finish(process)
    kill_all_on(SECOND)
    process.communicate(timeout=60)
    if not process.returncode or hpctherm.load(output).status != "running":
        raise RuntimeError("the run was not broken off")
    finish(launch_across(job, (2, 1)))
    np.testing.assert_equal(datasets(output), alone)
    if not all(any(folder.glob(f"cache-{host}/*/*")) for host in HOSTS.values()):
        raise RuntimeError("a host has not compiled its own kernels")
    return bytes_from_second() - before


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, two_hosts(Path(folder)):
        for name in sys.argv[1:] or NAMES:
            sent = survive(name, Path(folder))
            print(f"{name}: identical after the loss of a host, which sent {sent / 1e6:.1f} MB", flush=True)
