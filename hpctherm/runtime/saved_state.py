"""Where the state of the slots is saved: in the output if it is small, and else in pieces that the ranks write."""

import contextlib
import secrets
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from hpctherm.core.pieces import SMALL_STATE, Piece
from hpctherm.errors import HpcthermError
from hpctherm.runtime.team import Ranks
from hpctherm.storage import pieces as storage

MOST_FILES = 64  # For a save. A parallel file system is slow to make and remove very many.

Manifest = dict[str, str]  # The checksum of each file, by its name.


def count_files(wanted: int | None, state_bytes: int, ranks: int) -> int:
    """Return 0 if the state is to stay in the output."""
    return min((MOST_FILES if state_bytes > SMALL_STATE else 0) if wanted is None else wanted, ranks)


def keeper_of(number: int, files: int, ranks: int) -> int:
    """Return the rank that writes or reads a file. On as many ranks as before, it is the one that holds its pieces."""
    return number * ranks // files


def write_pieces(output: Path, pieces: list[Piece], files: int, team: Ranks) -> Manifest:
    """With more ranks than files, each passes its pieces to the first of its neighbours, one at a time."""
    folder, save = storage.folder_of(output), team.at_root(lambda: secrets.token_hex(6))
    number = max(each for each in range(files) if keeper_of(each, files, team.size) <= team.rank)
    crew = range(keeper_of(number, files, team.size), keeper_of(number + 1, files, team.size))
    name = f"{save}.piece-{number}.h5"

    def write() -> Manifest:
        arriving = team.to_first(((region, read()) for region, read in pieces), crew)
        try:
            if team.rank != crew.start:
                return {}
            like = output if output.exists() else None
            return {name: storage.write(folder / name, (Piece.of(*each) for each in arriving), like)}
        finally:
            deque(arriving, maxlen=0)  # The others must be heard out even if the disk is full.

    try:
        written = team.everywhere(write)
    except HpcthermError:
        storage.remove(folder, save)
        raise
    return {name: checksum for each in team.from_all(written) for name, checksum in each.items()}


def remove_pieces(output: Path, kept: list[str], files: int, team: Ranks) -> None:
    """Every writer looks, since the nodes may have disks of their own."""
    if team.rank in {0, *(keeper_of(number, files, team.size) for number in range(files))}:
        storage.remove(storage.folder_of(output), kept=kept)


@contextlib.contextmanager
def read_pieces(output: Path, manifest: Manifest, team: Ranks) -> Iterator[list[Piece]]:
    """Each file is checked and read by one rank."""
    folder = storage.folder_of(output)
    own = [name for number, name in enumerate(manifest) if keeper_of(number, len(manifest), team.size) == team.rank]
    with contextlib.ExitStack() as stack:
        opened = team.everywhere(lambda: [stack.enter_context(storage.opened(folder / n, manifest[n])) for n in own])
        yield [piece for of_file in opened for piece in of_file]
