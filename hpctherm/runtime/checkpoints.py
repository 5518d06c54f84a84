"""Saving a method's state, and rolling back to the last one that is sound."""

import contextlib
import copy
import functools
import importlib.metadata
import json
import logging
import platform
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from hpctherm.core.entries import Check, Entries, Entry
from hpctherm.core.method import Method
from hpctherm.core.pieces import Snapshot, as_pieces, gathered
from hpctherm.core.state import Arrays
from hpctherm.errors import HpcthermError, InputError
from hpctherm.runtime.changes import LENGTHS, REQUESTS, differences, flatten, is_staged, stored_keys
from hpctherm.runtime.saved_state import Manifest, count_files, read_pieces, remove_pieces, write_pieces
from hpctherm.runtime.team import Ranks
from hpctherm.storage import configurations, file
from hpctherm.storage.output import Output
from hpctherm.storage.pieces import folder_of
from hpctherm.storage.result import Result, load

log = logging.getLogger("hpctherm")

STATE, SLOTS = "state/", "state/slots/"
NO_FILE = Path("<memory>")  # The path of a result that has no file.


class Unsound(HpcthermError):
    """A state contradicts itself."""


class OtherJob(InputError):
    """The output belongs to a different job."""


@functools.cache
def versions() -> str:
    packages = "hpctherm", "numpy", "numba", "scipy", "h5py", "mpi4py"
    return json.dumps(
        {name: importlib.metadata.version(name) for name in packages} | {"python": platform.python_version()}
    )


class Keeper(ABC):
    """Audits a method's state, and keeps it if it is sound."""

    output: Output | None = None

    def __init__(self, settings: dict[str, Any], seed: int, method: Method, team: Ranks) -> None:
        self.seed = seed
        self.settings: dict[str, Any] = settings | {"seed": seed}
        self.method = method
        self.team = team
        self.has_rolled_back = False  # Since the last good save.
        self.fingerprint = method.fingerprint()

    @abstractmethod
    def write(self, status: str) -> None: ...

    @abstractmethod
    def roll_back(self) -> None: ...

    @abstractmethod
    def last_good(self) -> str:
        """Name what `roll_back` goes back to."""

    @abstractmethod
    def result(self) -> Result:
        """Return that of the last save. Only rank 0 may ask."""

    def is_finished(self) -> bool:
        """Say whether an earlier start has done all that is asked. Only rank 0 may ask."""
        return False

    def audit(self) -> None:
        faults = self.method.audit()

        def check() -> None:
            if faults:
                raise Unsound(faults[0])

        self.team.everywhere(check)

    def save(self, status: str) -> None:
        self.audit()
        self.write(status)

    def save_or_roll_back(self, status: str) -> bool:
        """Return whether the state was sound, and so was saved. Two unsound ones in a row end the run."""
        try:
            self.save(status)
        except Unsound as fault:
            good = self.last_good()
            if self.has_rolled_back:
                self.team.raise_together(
                    HpcthermError(f"the state failed its check again: {fault}. {good} is still good")
                )
            log.warning(f"the state in memory failed its check: {fault}; rolling back to {good}")
            self.roll_back()
            self.has_rolled_back = True
            return False
        self.has_rolled_back = False
        return True

    def contents(self, summary: tuple[Entries, list[Check]] | None, status: str) -> tuple[Entries, dict[str, Any]]:
        """Return the datasets and attributes of a result, on rank 0."""
        assert summary
        (entries, checks), method, model = summary, self.method, self.method.family.model
        entries |= {f"model/{name}": Entry(*entry) for name, entry in model.datasets().items()}
        attributes = {
            "status": status,
            "method": method.name,
            "job": json.dumps(self.settings | {method.name: method.choices() | self.settings.get(method.name, {})}),
            "seed": self.seed,
            "versions": versions(),
            "model": model.describe(),
            "fingerprint": self.fingerprint,
            "kernel": method.family.kernel,
            "progress": json.dumps(method.progress()._asdict()),
            "checks": json.dumps([check._replace(passed=bool(check.passed))._asdict() for check in checks]),
        }
        return entries, attributes


class InMemory(Keeper):
    """For a job without an output, which makes no file at all."""

    kept: Snapshot | None = None  # Of the last sound save.
    finished: Result

    def write(self, status: str) -> None:
        self.kept = None
        if status == "running":  # Nobody can look at the results yet.
            common, pieces = self.method.snapshot()
            self.kept = Snapshot(copy.deepcopy(common), [piece.copied() for piece in pieces])
        elif summary := self.method.summarise():
            self.finished = Result(NO_FILE, *file.as_if_read(*self.contents(summary, status)))

    def roll_back(self) -> None:
        if self.kept is None:
            self.method.start()
        else:
            self.method.restore(Snapshot(copy.deepcopy(self.kept.common), self.kept.pieces))

    def last_good(self) -> str:
        return "the last checkpoint in memory"

    def result(self) -> Result:
        return self.finished


class Checkpoints(Keeper):
    """Keeps the state in the output, from which a later run can resume."""

    output: Output

    def __init__(
        self,
        settings: dict[str, Any],
        seed: int,
        method: Method,
        output: Output,
        team: Ranks,
        needs_state: bool = False,
    ) -> None:
        """Unless it `needs_state`, a finished job does without its pieces."""
        super().__init__(settings, seed, method, team)
        self.output = output
        self.needs_state = needs_state
        self.manifest: Manifest = {}  # Of the last save,
        self.older_pieces: list[str] = []  # and the files of the one before.
        output.owner = configurations.owner_of(self.settings)

    def write(self, status: str) -> None:
        method, team, output = self.method, self.team, self.output
        summary, (common, pieces) = method.summarise(), method.snapshot()
        files = count_files(self.settings.get("checkpoint", {}).get("pieces"), method.state_bytes(), team.size)
        path = team.at_root(output.make_way)
        remove_pieces(path, [*self.manifest, *self.older_pieces], files, team)  # Those of a save that was cut short.
        manifest = write_pieces(path, pieces, files, team) if files else {}
        by_slot = {} if files else gathered(team, pieces, method.slots)

        def commit() -> None:
            entries, attributes = self.contents(summary, status)
            for group, arrays in (STATE, common), (SLOTS, by_slot):
                entries |= {group + name: Entry(values, "for resuming") for name, values in arrays.items()}
            if manifest or self.manifest:
                attributes |= {"pieces": json.dumps(manifest), "older_pieces": json.dumps(list(self.manifest))}
            output.save(entries, attributes, method.progress().measured)

        team.at_root(commit)
        self.manifest, self.older_pieces = manifest, list(self.manifest)
        remove_pieces(path, [*self.manifest, *self.older_pieces], files, team)

    def roll_back(self) -> None:
        self.resume()

    def last_good(self) -> str:
        return str(self.output.path)

    def result(self) -> Result:
        return load(self.output.path)

    def look_at(self, path: Path, with_state: bool) -> tuple[Entries, dict[str, Any]]:
        """Read a file of this job. It is refused if it holds another."""
        entries, attributes = file.read(path, with_state)
        if found := differences(entries, attributes, self.settings, self.method):
            raise OtherJob(f"{path} holds another job: {'; '.join(found[:4])}. Undo that, or name a new output")
        return entries, attributes | {"samples": len(stored_keys(entries))}

    def status_of(self, attributes: dict[str, Any]) -> str:
        """It is "outdated" if the file is in an older format, or answers other requests."""
        stored, asked = flatten(json.loads(attributes["job"])), flatten(self.settings)
        is_current = attributes["format_version"] == file.FORMAT_VERSION
        has_all_samples = attributes["samples"] == len(self.method.family.model.sample_keys())
        is_as_asked = has_all_samples and all(stored.get(key) == asked.get(key) for key in REQUESTS)
        return attributes["status"] if is_current and is_as_asked else "outdated"

    def is_finished(self) -> bool:
        with contextlib.suppress(file.Damaged):
            return self.output.path.exists() and self.status_of(self.look_at(self.output.path, False)[1]) == "finished"
        return False

    def resume_from(self, path: Path) -> str:
        common: Arrays = {}
        by_slot: Arrays = {}

        def read() -> tuple[Path, dict[str, Any], bool]:
            entries, attributes = self.look_at(path, with_state=True)
            for name, entry in entries.items():
                if name.startswith(STATE):
                    (by_slot if name.startswith(SLOTS) else common)[name.rpartition("/")[2]] = entry.values
            return self.output.path, attributes, bool(by_slot) or folder_of(self.output.path).exists()

        output, attributes, has_state = self.team.at_root(read)
        if not (has_state or self.needs_state) and path == output and self.status_of(attributes) == "finished":
            return "put away"
        manifest = json.loads(attributes.get("pieces", "{}"))
        with read_pieces(output, manifest, self.team) as pieces:
            self.method.restore(Snapshot(common, pieces + as_pieces(by_slot)))
        self.audit()
        self.manifest, self.older_pieces = manifest, json.loads(attributes.get("older_pieces", "[]"))
        self.keep_what_is_done(flatten(json.loads(attributes["job"])))
        return self.status_of(attributes)

    def keep_what_is_done(self, stored: dict[str, Any]) -> None:
        """A run cannot be shortened, so the job that is stored must not say that it was."""
        if not self.method.done:
            return
        done, settings = self.method.progress().done, flatten(self.settings)
        for key in () if is_staged(settings) else set(LENGTHS) & set(settings):
            if (length := min(stored.get(key, done), done)) > settings[key]:
                log.warning(f"{key} is {settings[key]:,}, but {done:,} are already done; they are all kept")
                table, name = key.split(".")
                self.settings[table] = self.settings[table] | {name: length}

    def resume(self) -> str | None:
        """Restore the newest sound checkpoint, or start if there is none at all.

        Return the output's status. That of a finished job whose pieces the user has deleted is "put away".
        """
        output, failures = self.output, []
        for path in (paths := self.team.at_root(output.checkpoints)):
            try:
                status = self.resume_from(path)
            except (file.Damaged, Unsound) as error:
                failures.append(str(error) if isinstance(error, file.Damaged) else f"{path} is damaged: {error}")
                continue
            except OtherJob:
                if output.path in paths:
                    raise
                break  # The user deleted the output, to start on something else.
            if status == "put away":
                return status
            self.team.at_root(functools.partial(self.settle_on, path, failures))
            return status if path == output.path else None
        if failures:
            self.team.raise_together(
                InputError(f"{'; '.join(failures)}. No good checkpoint is left, and nothing was changed")
            )
        self.team.at_root(self.clear_the_way)
        self.method.start()
        return None

    def settle_on(self, path: Path, failures: list[str]) -> None:
        output, progress = self.output, self.method.progress()
        if failures:
            aside = output.set_aside(output.path, "damaged")
            log.warning(f"{failures[0]}. It is set aside as {aside}; rolling back to {path}")
        elif path != output.path:
            log.warning(f"{output.path} is missing; rolling back to {path}. To start afresh, delete that too")
        log.info(f"resuming from {path}: {progress.phase}, {progress.done:,} {progress.unit}")
        output.unwritten = []
        if configurations.is_from_another(output.segments, output.owner):
            self.set_aside(output.segments)
        every = self.settings.get("tempering", {}).get("save_every")
        if every and every <= progress.measured and every not in configurations.segments(output.segments):
            log.warning(f"the configurations that were saved so far are missing from {output.segments}")

    def clear_the_way(self) -> None:
        for path in self.output.previous, self.output.segments, folder_of(self.output.path):
            if path.exists():
                self.set_aside(path)

    def set_aside(self, path: Path) -> None:
        log.warning(f"{path} is from another job; it is set aside as {self.output.set_aside(path, 'old')}")
