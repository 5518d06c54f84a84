"""Failures that users can act on. Each is shown as one message, without a traceback."""

import contextlib
import functools
import resource
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psutil

OWN_CGROUPS = Path("/proc/self/cgroup")
CGROUP_ROOT = Path("/sys/fs/cgroup")
CGROUP_WORDS = "the cgroup's limit (SLURM's --mem, or a container's)"
TRIFLE = 2**25  # Bytes. So few are granted unasked, since reading the limits would slow a tiny job down.


class HpcthermError(Exception):
    exit_code = 1


class InputError(HpcthermError, ValueError):
    """The job, or a file that it names, cannot be used."""

    exit_code = 2


class ImpossibleJob(InputError):
    """Only running has shown that the job must change. It has no result yet, so its output's name is freed."""


def require_memory(size: float, what: str) -> None:
    if size <= TRIFLE:
        return
    room, source = min(memory_limits())
    if size > room:
        raise InputError(f"{what} would need {size / 1e9:.3g} GB of memory, and {source} {max(room, 0) / 1e9:.3g} GB")


def memory_limits() -> Iterator[tuple[int, str]]:
    """Yield the bytes that each limit leaves beside the interpreter, with words for a message."""
    yield psutil.virtual_memory().total, "there is"
    used = memory_at_first()
    now = psutil.Process().memory_info()
    for _, limit in cgroup_limits():
        yield limit - min(used.rss, now.rss), f"{CGROUP_WORDS} leaves"
    for kind, field, flag in (resource.RLIMIT_AS, "vms", "-v"), (resource.RLIMIT_DATA, "data", "-d"):
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            yield limit - min(getattr(used, field, 0), getattr(now, field, 0)), f"ulimit {flag} leaves"


@functools.cache
def memory_at_first() -> Any:
    """A job is checked again once it holds its arrays, which must not count twice."""
    return psutil.Process().memory_info()


def cgroup_limits() -> Iterator[tuple[int, int]]:
    """Yield a number that identifies this process's cgroup, and its limit; then its ancestors'. In versions 1 and 2."""
    lines = OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else []
    for _, controllers, group in (line.split(":", 2) for line in lines):
        if controllers and "memory" not in controllers.split(","):
            continue
        own = Path(group.lstrip("/"))
        for folder in own, *own.parents:
            path = CGROUP_ROOT / controllers / folder / ("memory.limit_in_bytes" if controllers else "memory.max")
            with contextlib.suppress(OSError, ValueError):  # A container hides the outer folders. "max" is no limit.
                yield path.parent.stat().st_ino, int(path.read_text())
