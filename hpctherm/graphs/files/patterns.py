"""The files that a list of names and patterns stands for."""

import glob
import itertools
import os
import re
from collections.abc import Iterable
from pathlib import Path

from hpctherm.errors import InputError

MAX_FILES = 10**6


def is_pattern(path: Path) -> bool:
    return bool(re.search(r"[*?\[]", split(path)[1]))


def split(path: Path) -> tuple[Path, str]:
    """Return the longest start of a path that exists, and so is no pattern whatever its name holds, and the rest."""
    start = next((each for each in (path, *path.parents) if os.path.lexists(each)), path)
    return start, str(path.relative_to(start))


def natural(name: str) -> tuple[list[str | int], str]:
    """Return a key by which 2 comes before 10."""
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"([0-9]+)", name))], name


def matches(pattern: Path) -> list[Path]:
    folder, rest = split(pattern)
    names = list(itertools.islice(glob.iglob(rest, root_dir=folder, recursive=True), MAX_FILES + 1))
    if len(names) > MAX_FILES:
        raise InputError(f"model.path: {pattern} matches more than {MAX_FILES:,} files")
    files = [folder / name for name in sorted(names, key=natural) if not os.path.isdir(folder / name)]
    if not files:
        raise InputError(f"model.path: no file matches {pattern}")
    return files


def files_in(paths: Iterable[Path]) -> list[Path]:
    files: dict[str, Path] = {}
    for path in paths:
        if "\0" in str(path):
            raise InputError(f"model.path: {str(path)!r} holds a null character")
        if os.path.isdir(path):
            raise InputError(f"model.path is empty or names a folder; give a file, or a pattern like {path / '*.txt'}")
        for file in matches(path) if is_pattern(path) else [path]:
            if (name := os.path.abspath(file)) in files:
                raise InputError(f"model.path names {file} twice, and the errors would count it as two samples")
            files[name] = file
    return list(files.values())
