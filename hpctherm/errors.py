"""Failures that users can act on. Each is shown as one message, without a traceback."""

import contextlib
from pathlib import Path

import psutil


class HpcthermError(Exception):
    exit_code = 1


class InputError(HpcthermError, ValueError):
    """The job, or a file that it names, cannot be used."""

    exit_code = 2


def require_memory(size: float, what: str) -> None:
    limit = psutil.virtual_memory().total
    with contextlib.suppress(OSError, ValueError):  # A container may be allowed less than the machine has.
        limit = min(limit, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    if size > limit:
        raise InputError(f"{what} would need {size / 1e9:.3g} GB of memory, and there is {limit / 1e9:.3g} GB")
