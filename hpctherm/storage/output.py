"""A job's files: the checkpoint, the one before it, the lock, and any pieces and saved configurations."""

import contextlib
import itertools
import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from hpctherm.core.entries import Entries
from hpctherm.core.state import Arrays
from hpctherm.errors import HpcthermError, InputError
from hpctherm.storage import configurations, file, pieces

log = logging.getLogger("hpctherm")
SEGMENT_BYTES = 1 << 26  # Saved configurations wait in memory until there are so many.
MOMENT_OVERHEAD = 1000  # Bytes that Python needs for each waiting moment, beside its configurations.
LOCK_PATIENCE = 2  # Seconds, in which a job that is just ending lets go.
LONGEST_NAME = 255 - len(configurations.SUFFIX)  # In bytes. File systems allow 255, and this is the longest ending.


class Taken(InputError):
    """Another job holds the lock."""


class Output:
    def __init__(self, path: Path) -> None:
        try:
            if len(os.fsencode(path.name)) > LONGEST_NAME:
                raise InputError(f"the name of output {path} is too long: it may have {LONGEST_NAME} bytes")
            if "\0" in str(path):
                raise InputError(f"output {str(path)!r} has a null character")
            if path.is_dir() or path.name == "..":
                raise InputError(f"output {path} is a folder; name a file")
            self.path = Path(os.path.realpath(path)) if path.is_symlink() else path
        except OSError as error:
            raise InputError(f"cannot write output {path}: {error.strerror}") from None
        self.lost: Path | None = None  # The first name, once another job has taken it.
        self.lock: filelock.BaseFileLock | None = None
        self.lock_inode: int | None = None
        self.checksum: str | None = None  # Of the output, as this job last saw it.
        self.owner = ""  # Marks the saved configurations as this job's.
        self.unwritten: list[Arrays] = []

    @property
    def previous(self) -> Path:
        return self.path.with_name(self.path.name + ".previous")

    @property
    def lock_path(self) -> Path:
        return self.path.with_name(self.path.name + ".lock")

    @property
    def segments(self) -> Path:
        return configurations.folder_of(self.path)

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
        self.acquire()
        self.checksum = file.stated_checksum(self.path)
        try:
            yield
        finally:
            self.release()

    def acquire(self) -> None:
        self.release()
        try:
            self.path.absolute().parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot write output {self.path}: {error}") from None
        lock = filelock.FileLock(self.lock_path, timeout=LOCK_PATIENCE, fallback_to_soft=False)
        try:
            lock.acquire()
            self.lock = lock
        except filelock.Timeout:
            raise Taken(f"another job is running on {self.path}") from None
        except (OSError, NotImplementedError) as error:
            if not os.access(self.path.parent, os.W_OK):
                raise InputError(f"cannot write output {self.path}: {error}") from None
            log.warning(f"this file system cannot lock ({error}), so start no second job on {self.path}")
        self.lock_inode = inode_of(self.lock_path)

    def release(self) -> None:
        if self.lock:
            self.lock.release()
        self.lock = None

    def is_ours(self) -> bool:
        """Whether the name is still this job's. Deleting the lock's file lets another job in."""
        if inode_of(self.lock_path) != self.lock_inode:
            log.warning(f"{self.lock_path} was deleted while this job ran")
            try:
                self.acquire()
            except Taken:
                return False
            except InputError as error:  # The input was sound when the job began.
                raise HpcthermError(str(error)) from None
        return file.stated_checksum(self.path) in (None, self.checksum)

    def make_way(self) -> Path:
        """Before any write: if another job has the name, leave that job's files alone and take a new one."""
        if self.is_ours():
            return self.path
        self.lost = self.lost or self.path
        stem = self.lost.stem[:50]  # Leaves room for the endings, even at four bytes a character.
        self.path = first_free(self.lost.with_name(f"{stem}.rescued-{number}.h5") for number in itertools.count(1))
        self.acquire()
        self.checksum = None
        return self.path

    def set_aside(self, path: Path, reason: str) -> Path:
        with self.writing():
            names = (path.with_name(f"{path.name}.{reason}-{number}") for number in itertools.count(1))
            return path.rename(first_free(names))

    def discard(self) -> None:
        if self.is_ours():
            for path in self.checkpoints():
                path.unlink()
            pieces.remove(pieces.folder_of(self.path))

    def save(self, entries: Entries, attributes: dict[str, Any], last_sweep: int) -> None:
        self.write_segment()  # First, so that no checkpoint is ahead of the configurations.
        self.make_way()
        like = next(iter(self.checkpoints()), None)
        self.checksum = file.write(self.path, entries.items(), attributes, self.previous, like)
        with self.writing():
            configurations.drop_after(self.segments, last_sweep)
        if self.lost:
            raise HpcthermError(
                f"another job has taken {self.lost}, so this one is saved as {self.path}; name that output to go on"
            )

    def add_configurations(self, moments: list[Arrays]) -> None:
        self.unwritten += moments
        if sum(moment["configurations"].nbytes + MOMENT_OVERHEAD for moment in self.unwritten) > SEGMENT_BYTES:
            self.write_segment()

    def write_segment(self) -> None:
        if self.unwritten:
            self.make_way()
            with self.writing():
                configurations.write(self.path, self.unwritten, self.owner)
        self.unwritten = []

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise HpcthermError(f"cannot write {error.filename or self.path}: {error.strerror}") from None


def first_free(names: Iterator[Path]) -> Path:
    return next(name for name in names if not name.exists())


def inode_of(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except OSError:
        return None
