"""A job's files: the checkpoint, the one before it, the lock and any saved configurations."""

import contextlib
import itertools
import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from hpctherm.errors import InputError
from hpctherm.method import Entries, Entry, State
from hpctherm.storage import file

log = logging.getLogger("hpctherm")
SEGMENT_BYTES = 1 << 26


def segment_folder(path: Path) -> Path:
    return path.with_name(path.name + ".configurations")


class Output:
    def __init__(self, path: Path) -> None:
        if path.is_dir():
            raise InputError(f"output {path} is a folder; name a file")
        self.path = Path(os.path.realpath(path)) if path.is_symlink() else path
        self.previous = self.path.with_name(self.path.name + ".previous")
        self.segments = segment_folder(self.path)
        self.unwritten: list[State] = []

    def checkpoints(self) -> list[Path]:
        """Return the files that exist, newest first."""
        return [path for path in (self.path, self.previous) if path.exists()]

    def stored_seed(self) -> int | None:
        for path in self.checkpoints():
            with contextlib.suppress(file.Damaged), file.verified(path) as opened:
                return int(opened.attrs["seed"])
        return None

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other jobs away. The system drops the lock when its process dies, however that happens."""
        lock = filelock.FileLock(f"{self.path}.lock", timeout=2, fallback_to_soft=False)
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout:
            raise InputError(f"another job is running on {self.path}") from None
        except (OSError, NotImplementedError) as error:
            if not os.access(self.path.parent, os.W_OK) or not self.path.parent.is_dir():
                raise InputError(f"cannot write output {self.path}: {error}") from None
            log.warning(f"this file system cannot lock ({error}), so start no second job on {self.path}")
        try:
            yield
        finally:
            lock.release()

    def set_aside(self, path: Path, reason: str) -> Path:
        names = (path.with_name(f"{path.name}.{reason}-{number}") for number in itertools.count(1))
        return path.rename(next(name for name in names if not name.exists()))

    def discard(self) -> None:
        for path in self.checkpoints():
            path.unlink()

    def save(self, entries: Entries, attributes: dict[str, Any]) -> None:
        self.write_segment()  # First, so that no checkpoint is ahead of the configurations.
        file.write(self.path, file.encode(entries, attributes), self.previous)

    def add_configurations(self, moments: list[State]) -> None:
        self.unwritten += moments
        if sum(moment["configurations"].nbytes + 1000 for moment in self.unwritten) > SEGMENT_BYTES:
            self.write_segment()

    def write_segment(self) -> None:
        if not self.unwritten:
            return
        sweeps, states = (np.stack([each[key] for each in self.unwritten]) for key in ("sweep", "configurations"))
        axes = ("sweep", "rung", "sample", "copy", "site")
        entries = {
            "sweep": Entry(sweeps, "measured sweeps so far", axes[:1]),
            "configurations": Entry(states, "the state in each slot", axes if states.ndim == len(axes) else ()),
        }
        self.segments.mkdir(exist_ok=True)
        file.write(self.segments / f"{sweeps[0]:018d}.h5", file.encode(entries, {}))
        self.unwritten = []

    def rewind(self, sweeps: int) -> None:
        """Drop the configurations that came after the checkpoint. The run will make them again."""
        self.unwritten = []
        for path in self.segments.glob("[0-9]" * 18 + ".h5"):
            if int(path.stem) > sweeps:
                path.unlink()
