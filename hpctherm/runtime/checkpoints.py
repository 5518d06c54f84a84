"""Saving a method's state, and rolling back to the last one that is sound."""

import copy
import functools
import importlib.metadata
import json
import logging
import platform
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from hpctherm.core.entries import Entries, Entry
from hpctherm.core.method import Method
from hpctherm.core.state import Arrays
from hpctherm.errors import HpcthermError, InputError
from hpctherm.runtime.team import Ranks
from hpctherm.storage import configurations, file
from hpctherm.storage.output import Output
from hpctherm.storage.result import Result, load

log = logging.getLogger("hpctherm")

# What may differ when a job resumes. Files are compared by their content.
LENGTHS = "tempering.sweeps", "wang_landau.steps"
REQUESTS = {*LENGTHS, "wang_landau.target_error", "wang_landau.temperatures", "target"}  # They show in the results.
FREE = REQUESTS | {"output", "checkpoint.every", "checkpoint.wall_time", "model.path", "measure.function"}
NO_FILE = Path("<memory>")  # The path of a result that has no file.


class Unsound(HpcthermError):
    """A state contradicts itself."""


class OtherJob(InputError):
    """The output belongs to a different job."""


def flatten(settings: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


@functools.cache
def versions() -> str:
    packages = "hpctherm", "numpy", "numba", "scipy", "h5py", "mpi4py"
    return json.dumps(
        {name: importlib.metadata.version(name) for name in packages} | {"python": platform.python_version()}
    )


class Keeper(ABC):
    """Audits a method's state, and keeps it on rank 0 if it is sound."""

    output: Output | None = None

    def __init__(self, settings: dict[str, Any], seed: int, method: Method, team: Ranks) -> None:
        self.seed = seed
        self.settings: dict[str, Any] = settings | {"seed": seed}
        self.method = method
        self.team = team
        self.has_rolled_back = False  # Since the last good save.
        self.fingerprint = method.fingerprint()

    @abstractmethod
    def write(self, state: Arrays, status: str) -> None: ...

    @abstractmethod
    def roll_back(self) -> None: ...

    @abstractmethod
    def last_good(self) -> str:
        """Name what `roll_back` goes back to."""

    @abstractmethod
    def result(self) -> Result:
        """Return that of the last save. Only rank 0 may ask."""

    def audit(self, state: Arrays) -> None:
        def check() -> None:
            if faults := self.method.audit(state):
                raise Unsound(faults[0])

        self.team.everywhere(check)

    def save(self, status: str) -> None:
        state = self.method.snapshot()
        self.audit(state)
        self.team.at_root(lambda: self.write(state, status))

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

    def contents(self, state: Arrays, status: str) -> tuple[Entries, dict[str, Any]]:
        """Return the datasets and attributes of a result."""
        method, model = self.method, self.method.family.model
        entries, checks = method.summarise(state)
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

    state: Arrays | None = None  # Of the last sound save. Only rank 0's has any arrays.
    finished: Result

    def write(self, state: Arrays, status: str) -> None:
        if status == "running":  # Nobody can look at the results yet.
            self.state = copy.deepcopy(state)
        else:
            self.state = None
            self.finished = Result(NO_FILE, *file.as_if_read(*self.contents(state, status)))

    def roll_back(self) -> None:
        if self.team.at_root(lambda: self.state is None):
            self.method.start()
        else:
            self.method.restore(copy.deepcopy(self.state or {}))

    def last_good(self) -> str:
        return "the last checkpoint in memory"

    def result(self) -> Result:
        return self.finished


class Checkpoints(Keeper):
    """Keeps the state in the output, from which a later run can resume."""

    output: Output

    def __init__(self, settings: dict[str, Any], seed: int, method: Method, output: Output, team: Ranks) -> None:
        super().__init__(settings, seed, method, team)
        self.output = output
        output.owner = configurations.owner_of(self.settings)

    def write(self, state: Arrays, status: str) -> None:
        entries, attributes = self.contents(state, status)
        entries |= {f"state/{name}": Entry(values, "for resuming") for name, values in state.items()}
        self.output.save(entries, attributes, self.method.progress().measured)

    def roll_back(self) -> None:
        self.resume()

    def last_good(self) -> str:
        return str(self.output.path)

    def result(self) -> Result:
        return load(self.output.path)

    def differences(self, attributes: dict[str, Any]) -> list[str]:
        old, new = flatten(json.loads(attributes["job"])), flatten(self.settings)
        for key in flatten({self.method.name: self.method.choices()}).keys() - new.keys():
            old.pop(key, None)  # What the first start chose stays.
        found = [
            f"{key} was {json.dumps(old.get(key, 'not set'))} and is now {json.dumps(new.get(key, 'not set'))}"
            for key in sorted(old.keys() | new.keys())
            if old.get(key) != new.get(key) and key not in FREE
        ]
        # Format 1 has only the first part of a fingerprint.
        fingerprint = self.fingerprint.partition("-")[0] if attributes["format_version"] == 1 else self.fingerprint
        if not found and attributes["fingerprint"] != fingerprint:
            suspect = f"the content of the model ({new.get('model.path', 'its couplings or fields')})"
            if function := new.get("measure.function", old.get("measure.function")):
                suspect += f", or what measure.function ({function}) returns,"
            found.append(f"{suspect} has changed")
        return found

    def resume_from(self, path: Path) -> str:
        state: Arrays = {}

        def read() -> dict[str, Any]:
            entries, attributes = file.read(path, with_state=True)
            if differences := self.differences(attributes):
                raise OtherJob(
                    f"{path} holds another job: {'; '.join(differences[:4])}. Undo that, or name a new output"
                )
            state.update({name[6:]: entry.values for name, entry in entries.items() if name.startswith("state/")})
            return attributes

        attributes = self.team.at_root(read)
        self.method.restore(state)
        self.audit(state)
        stored = flatten(json.loads(attributes["job"]))
        self.keep_what_is_done(stored)
        asked = flatten(self.settings)
        is_current = attributes["format_version"] == file.FORMAT_VERSION
        return (
            attributes["status"] if is_current and all(stored.get(k) == asked.get(k) for k in REQUESTS) else "outdated"
        )

    def keep_what_is_done(self, stored: dict[str, Any]) -> None:
        """A run cannot be shortened, so the job that is stored must not say that it was."""
        if not self.method.done:
            return
        done, settings = self.method.progress().done, flatten(self.settings)
        for key in set(LENGTHS) & set(settings):
            if (length := min(stored.get(key, done), done)) > settings[key]:
                log.warning(f"{key} is {settings[key]:,}, but {done:,} are already done; they are all kept")
                table, name = key.split(".")
                self.settings[table] = self.settings[table] | {name: length}

    def resume(self) -> str | None:
        """Restore the newest sound checkpoint, or start if there is none at all.

        Return the output's status, which is "outdated" if it is in an older format or answers other requests.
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
        for path in self.output.previous, self.output.segments:
            if path.exists():
                self.set_aside(path)

    def set_aside(self, path: Path) -> None:
        log.warning(f"{path} is from another job; it is set aside as {self.output.set_aside(path, 'old')}")
