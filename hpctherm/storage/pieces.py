"""The state of a large job: files that never change, in a folder beside the output.

They count only once an output names them, with their checksums. So a save that is cut short leaves the last one whole.
"""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from hpctherm.core.entries import Entry
from hpctherm.core.pieces import Piece, Region
from hpctherm.errors import HpcthermError
from hpctherm.storage import file

SUFFIX = ".state"


def folder_of(output: Path) -> Path:
    return output.with_name(output.name + SUFFIX)


def datasets_of(pieces: Iterable[Piece]) -> Iterator[tuple[str, Entry]]:
    for number, (region, read) in enumerate(pieces):
        yield f"{number}/rungs", Entry(np.array(region.rungs), "the rungs or windows of this piece")
        yield f"{number}/samples", Entry(region.samples, "its samples")
        for name, values in read().items():
            yield f"{number}/slots/{name}", Entry(values, "for resuming")


def write(path: Path, pieces: Iterable[Piece], like: Path | None) -> str:
    """Return the checksum."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise HpcthermError(f"cannot write {path.parent}: {error.strerror}") from None
    return file.write(path, datasets_of(pieces), {}, like=like)


@contextlib.contextmanager
def opened(path: Path, checksum: str) -> Iterator[list[Piece]]:
    """Nothing is read into memory until it is asked for."""
    if not path.exists():
        raise file.Damaged(f"{path} is missing; the folder must be copied and renamed with its output")
    with file.verified(path) as held:
        if file.stated_checksum(path) != checksum:
            raise file.Damaged(f"{path} is from another save")
        yield [
            Piece.of(Region(range(group["rungs"][0], group["rungs"][-1] + 1), group["samples"][()]), group["slots"])
            for group in held.values()
        ]


def remove(folder: Path, pattern: str = "*", kept: Iterable[str] = ()) -> None:
    """What cannot be removed now is tried again at the next save."""
    for path in set(folder.glob(f"{pattern}.piece-*")) - {folder / name for name in kept}:
        with contextlib.suppress(OSError):
            path.unlink()
    with contextlib.suppress(OSError):
        folder.rmdir()  # Only if it is empty.
