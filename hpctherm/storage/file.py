"""One HDF5 file, written whole or not at all, with a checksum.

The checksum stands in HDF5's user block and covers every byte after it, so damage is found before the
HDF5 library, which can hang on a corrupt file, sees it.
"""

import contextlib
import hashlib
import io
import os
import posixpath
import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from hpctherm.core.entries import Entries, Entry
from hpctherm.errors import HpcthermError, InputError
from hpctherm.storage.migrations import migrated

FORMAT_VERSION = 2
USER_BLOCK = 512  # Bytes before HDF5's own, the fewest that it allows.
LARGE = 1 << 16  # Bytes. A larger array of zeros, as most are before measuring, is left to HDF5's fill value.
HEADER = re.compile(rb"(hpctherm format (\d+)\n)sha256 ([0-9a-f]{64})\n")


class Damaged(InputError):
    """A file is not what hpctherm wrote."""


class Draft(io.FileIO):
    """A file that keeps a failure to itself until it is asked: HDF5 can crash if a write fails under it."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        left = memoryview(data).cast("B")
        try:
            while left and not self.failure:
                left = left[super().write(left) :]
        except OSError as error:
            self.failure = error
        return len(data)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.failure = self.failure or error
            return 0

    def check(self) -> None:
        if self.failure:
            raise self.failure


def fill(draft: Draft, entries: Iterable[tuple[str, Entry]], attributes: dict[str, Any]) -> None:
    """The entries are taken one at a time, so they need not all be in memory."""
    with_axes: Entries = {}
    with h5py.File(draft, "w", userblock_size=USER_BLOCK) as file:
        file.attrs.update(attributes | {"format_version": FORMAT_VERSION})
        datasets = {}
        for name, entry in entries:
            dataset = add_dataset(file, name, entry)
            draft.check()
            if entry.axes:
                with_axes[name], datasets[name] = entry, dataset
        for name, entry in numbered_axes(with_axes).items():
            datasets[name] = file[name] if name in file else add_dataset(file, name, entry)
        name_axes(datasets, with_axes)
    draft.check()


def add_dataset(file: h5py.File, name: str, entry: Entry) -> h5py.Dataset:
    array = np.asarray(entry.values)
    if array.dtype.kind == "U":
        array = array.astype(h5py.string_dtype())
    if array.nbytes > LARGE and not array.any():
        dataset = file.create_dataset(name, array.shape, array.dtype, fillvalue=0)
    else:
        dataset = file.create_dataset(name, data=array)
    dataset.attrs["description"] = entry.description
    dataset.attrs["axes"] = " ".join(entry.axes)
    return dataset


def checksum_of(raw: Any, title: bytes) -> str:
    raw.seek(USER_BLOCK)
    return hashlib.file_digest(raw, lambda: hashlib.sha256(title)).hexdigest()


def seal(draft: Draft) -> str:
    """Write the checksum, and see the file onto the disk."""
    title = f"hpctherm format {FORMAT_VERSION}\n".encode()
    checksum = checksum_of(draft, title)
    draft.seek(0)
    draft.write((title + f"sha256 {checksum}\n".encode()).ljust(USER_BLOCK, b"\0"))
    draft.check()
    os.fsync(draft.fileno())
    return checksum


def axes_of(entries: Entries) -> Iterator[tuple[str, int, str]]:
    """Yield (dataset, index, scale) for each named axis. Its scale is the dataset of that name in the same group."""
    for name, (values, _, axes) in entries.items():
        group, slash, _ = name.rpartition("/")
        for index, axis in enumerate(axes[: np.ndim(values)]):
            yield name, index, group + slash + axis


def numbered_axes(entries: Entries) -> Entries:
    """Return a scale that just counts, for each axis that has none."""
    added: Entries = {}
    for name, index, scale in axes_of(entries):
        if scale not in entries and scale not in added:
            values, _, axes = entries[name]
            added[scale] = Entry(np.arange(np.shape(values)[index]), f"the number of the {axes[index]}", (axes[index],))
    return added


def name_axes(datasets: dict[str, h5py.Dataset], entries: Entries) -> None:
    """Attach dimension scales, from which xarray and netCDF take the names of axes."""
    made = set()
    for name, index, scale in axes_of(entries):
        if scale not in made:
            datasets[scale].make_scale(posixpath.basename(scale))
            made.add(scale)
        if scale != name:
            datasets[name].dims[index].attach_scale(datasets[scale])


def write(
    path: Path,
    entries: Iterable[tuple[str, Entry]],
    attributes: dict[str, Any],
    previous: Path | None = None,
    like: Path | None = None,
) -> str:
    """Replace `path` atomically, keeping what it held as `previous`, and return the checksum.

    It gets the permissions of `like`.
    """
    draft = path.with_name(path.name + ".tmp")
    spare = path.with_name(path.name + ".link")
    try:
        draft.unlink(missing_ok=True)  # One that a killed job left may be read-only.
        with Draft(draft, "w+") as file:
            if like:
                copy_permissions(like, draft)
            fill(file, entries, attributes)
            checksum = seal(file)
        if previous and path.exists():
            spare.unlink(missing_ok=True)
            try:
                os.link(path, spare)  # So that readers never find `path` missing.
            except OSError:  # This file system has no hard links.
                spare = path
            spare.replace(previous)
        draft.replace(path)
        folder = os.open(path.parent, os.O_RDONLY)
        with contextlib.suppress(OSError):  # Not every file system can sync a folder.
            os.fsync(folder)
        os.close(folder)
    except OSError as error:
        with contextlib.suppress(OSError):
            draft.unlink()
        kept = "; the last checkpoint is still good" if like and like.exists() else ""
        raise HpcthermError(f"cannot write {path}: {error.strerror}{kept}") from None
    return checksum


def copy_permissions(source: Path, target: Path) -> None:
    """Copy what can be copied: not every file system has modes, and not every group is the user's to give."""
    with contextlib.suppress(OSError):
        shutil.copymode(source, target)
        shutil.copystat(source, target)  # For access control lists.
    with contextlib.suppress(OSError):
        os.chown(target, -1, source.stat().st_gid)


def stated_checksum(path: Path) -> str | None:
    """Return what tells one save from another, or None if there is no such file of hpctherm's."""
    try:
        with path.open("rb") as raw:
            return header[3].decode() if (header := HEADER.match(raw.read(USER_BLOCK))) else None
    except OSError:
        return None


@contextlib.contextmanager
def verified(path: Path) -> Iterator[h5py.File]:
    try:
        raw = path.open("rb")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    with raw:
        if not (header := HEADER.match(raw.read(USER_BLOCK))):
            raise Damaged(f"{path} is damaged, or was not written by hpctherm")
        if checksum_of(raw, header[1]) != header[3].decode():
            raise Damaged(f"{path} is damaged, or was changed by another program: its checksum is wrong")
        if (version := int(header[2])) > FORMAT_VERSION:
            raise InputError(f"{path} has format version {version}; upgrade hpctherm to read it")
        with h5py.File(raw, "r") as file:
            yield file


def read(path: Path, with_state: bool) -> tuple[Entries, dict[str, Any]]:
    entries = {}

    def visit(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and (with_state or not name.startswith("state/")):
            values = item.asstr()[()] if h5py.check_string_dtype(item.dtype) else item[()]
            entries[name] = Entry(values, item.attrs["description"], tuple(item.attrs["axes"].split()))

    with verified(path) as file:
        file.visititems(visit)
        attributes = {key: np.asarray(value).item() for key, value in file.attrs.items()}
    return migrated(entries, attributes)


def as_if_read(entries: Entries, attributes: dict[str, Any]) -> tuple[Entries, dict[str, Any]]:
    """Return what `read` would give for these, in the same types and order, without making the file."""
    entries = entries | numbered_axes(entries)
    copies = {}
    for name in sorted(entries, key=lambda name: name.split("/")):
        values, description, axes = entries[name]
        array = np.array(values, order="C")
        if array.dtype.kind == "U":
            array = array.astype(object)
        copies[name] = Entry(array if array.ndim else array[()], description, tuple(" ".join(axes).split()))
    attributes = attributes | {"format_version": FORMAT_VERSION}
    return migrated(copies, {key: np.asarray(attributes[key]).item() for key in sorted(attributes)})
