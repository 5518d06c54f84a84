"""The configurations that `save_every` keeps: files that never change, in a folder beside the output."""

import contextlib
import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from hpctherm.core.entries import Entry
from hpctherm.core.state import Arrays
from hpctherm.errors import InputError
from hpctherm.storage import file

SUFFIX = ".configurations"
DIGITS = 18  # A segment is named after its first sweep.


def folder_of(output: Path) -> Path:
    return output.with_name(output.name + SUFFIX)


def segments(folder: Path) -> dict[int, Path]:
    """Return the files by their first sweeps, in order."""
    return {int(path.stem): path for path in sorted(folder.glob("[0-9]" * DIGITS + ".h5"))}


def owner_of(job: dict[str, Any]) -> str:
    """Return a mark that is the same for two jobs only if one is the other, extended or moved."""
    model = {key: value for key, value in job.get("model", {}).items() if key != "path"}
    tempering = {key: value for key, value in job.get("tempering", {}).items() if key != "sweeps"}
    return hashlib.sha256(json.dumps([job["seed"], model, tempering], sort_keys=True).encode()).hexdigest()


def is_from_another(folder: Path, owner: str) -> bool:
    for path in segments(folder).values():
        with contextlib.suppress(file.Damaged), file.verified(path) as opened:
            return opened.attrs.get("owner", owner) != owner  # Version 0.2.0 left no mark.
    return False


def write(output: Path, moments: list[Arrays], owner: str) -> None:
    sweeps, kept = (np.stack([each[key] for each in moments]) for key in ("sweep", "configurations"))
    axes = ("sweep", "rung", "sample", "copy", "site")
    entries = {
        "sweep": Entry(sweeps, "measured sweeps so far", axes[:1]),
        "configurations": Entry(kept, "the state in each slot", axes if kept.ndim == len(axes) else ()),
    }
    folder = folder_of(output)
    folder.mkdir(exist_ok=True)
    drop_after(folder, sweeps[0] - 1)
    file.write(folder / f"{sweeps[0]:0{DIGITS}d}.h5", entries.items(), {"owner": owner}, like=output)


def drop_after(folder: Path, sweep: int) -> None:
    """Drop what an earlier attempt wrote beyond its last checkpoint."""
    for first, path in segments(folder).items():
        if first > sweep:
            path.unlink()


def read(folder: Path, wanted: range, owner: str) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each wanted sweep once, with its configurations, and fail at the first that is missing."""
    found = segments(folder)
    begin = max((first for first in found if first <= wanted.start), default=0)
    resumes = wanted.stop  # Where the sweeps begin again, after any that are missing.
    for first, path in found.items():
        if first < begin:
            continue
        if not wanted or first > wanted[0]:
            resumes = min(first, resumes)
            break
        entries, attributes = file.read(path, with_state=False)
        if attributes.get("owner", owner) != owner:
            raise InputError(f"{path} holds the configurations of another job")
        for sweep, kept in zip(entries["sweep"].values.tolist(), entries["configurations"].values, strict=True):
            if wanted and sweep == wanted[0]:
                wanted = wanted[1:]
                yield sweep, kept
    if wanted:
        last = range(wanted.start, resumes, wanted.step)[-1]
        raise InputError(
            f"the configurations of sweeps {wanted[0]:,} to {last:,} are missing from {folder}, which must be copied "
            f"and renamed with its output; configurations(after={last}) gives any later ones"
        )
