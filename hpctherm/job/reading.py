"""Reading a job from TOML."""

import contextlib
import difflib
import json
import os
import re
import tomllib
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from hpctherm.errors import InputError
from hpctherm.graphs.files.instances import FORMATS
from hpctherm.graphs.ising import Ising
from hpctherm.job.graphs import Lattice, RandomGraph
from hpctherm.job.methods import Checkpoint, Tempering, WangLandau
from hpctherm.job.models import SIZE, InstanceFile, Model
from hpctherm.job.schema import Job
from hpctherm.job.values import Section, is_list_of_shapes, listed

MAX_BYTES = 10**7  # A larger file was surely named by mistake.

TABLES: dict[str, list[type[Section]]] = {
    "model": [Lattice, RandomGraph],
    "tempering": [Tempering],
    "wang_landau": [WangLandau],
    "checkpoint": [Checkpoint],
}


def read_jobs(path: Path, overrides: Iterable[str] = ()) -> list[Job]:
    """Read a job file. An override is `table.key=value`; paths are relative to the file."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES or content.startswith(b"hpctherm format"):
            raise InputError(f"{path} is not a job file: expected TOML, of at most {MAX_BYTES:,} bytes")
        settings = tomllib.loads(content.decode(json.detect_encoding(content), errors="replace"))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: {error}") from None
    for override in overrides:
        apply_override(settings, override)
    settings.setdefault("output", path.with_suffix(".h5").name)
    for table, key in (settings, "output"), (settings.get("model"), "path"), (settings.get("measure"), "function"):
        if isinstance(table, dict) and key in table:
            table[key] = located(table[key], key, path)
    return jobs_in(settings, str(path))


def located(name: Any, key: str, job: Path) -> Any:
    """Take a name, or each of a list, as relative to the job file."""
    if isinstance(name, list):
        return [located(each, key, job) for each in name]
    try:
        return job.parent / Path(name).expanduser() if isinstance(name, str) else name
    except RuntimeError:
        raise InputError(f"{job}: {key} = {name!r} names no user's home; yours is ~/") from None


def jobs_in(settings: dict[str, Any], source: str) -> list[Job]:
    """A list of shapes, or of numbers of sites, is a study: a job for each, whose output is named after its size."""
    model = settings.get("model")
    sizes = model if isinstance(model, dict) else {}
    shapes, sites = listed(sizes.get("shape")), listed(sizes.get("sites"))
    if is_list_of_shapes(shapes):
        return study(settings, "shape", shapes, source)
    if isinstance(sites, list | tuple | range):
        if not sites:
            raise InputError(f"{source}: model.sites is an empty list")
        return study(settings, "sites", sites, source)
    return [validate(settings, source)]


def study(settings: dict[str, Any], key: str, sizes: Iterable[Any], source: str) -> list[Job]:
    jobs = [job_of_size(settings, key, size, source) for size in sizes]
    for output, count in Counter(job.output for job in jobs if job.output).items():
        if count > 1:
            raise InputError(f"{source}: model.{key} lists a size twice, and both runs would write {output}")
    files = [tuple(job.model.paths) for job in jobs if isinstance(job.model, InstanceFile)]
    if len(set(files)) < len(files):
        raise InputError(f"{source}: two sizes would read the same files; put {SIZE} in model.path where they differ")
    return jobs


def job_of_size(settings: dict[str, Any], key: str, size: Any, source: str) -> Job:
    job = validate(settings | {"model": settings["model"] | {key: size}}, source)
    if job.output is None:
        return job
    if job.output.name in ("", "..") or os.path.isdir(job.output):
        raise InputError(f"{source}: output {job.output} is a folder; name a file")
    size = getattr(job.model, key)
    name = f"{job.output.stem}-{'x'.join(map(str, size)) if key == 'shape' else size}{job.output.suffix}"
    return job.model_copy(update={"output": job.output.with_name(name)})


def apply_override(settings: dict[str, Any], override: str) -> None:
    key, equals, text = (part.strip() for part in override.partition("="))
    if not (key and equals):
        raise InputError(f"--set {override}: expected KEY=VALUE, such as tempering.sweeps=1000")
    *tables, name = key.split(".")
    for table in tables:
        settings = settings.setdefault(table, {})
        if not isinstance(settings, dict):
            raise InputError(f"--set {override}: {table} is not a table")
    try:
        settings[name] = tomllib.loads(f"value = {text}")["value"]
        if hasattr(settings[name], "isoformat"):  # TOML reads 23:30:00 as a time of day.
            settings[name] = text
    except tomllib.TOMLDecodeError:  # The shell has taken the quotes off a string.
        settings[name] = text


def validate(settings: dict[str, Any], source: str) -> Job:
    with explaining(source):
        return Job.model_validate(settings)


class OneModel(Section):
    model: Model


def validate_model(model: Any, source: str) -> Any:
    """Take what a user's function has returned."""
    if isinstance(model, Ising):
        return model
    if isinstance(model, list | tuple | str | float | int | None):
        raise InputError(f"{source} returned {model!r:.60}, not an Ising, a matrix, a graph, a BQM or a model's table")
    with explaining(source):
        return OneModel(model=model).model


@contextlib.contextmanager
def explaining(source: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        # A misspelt key also leaves the right one missing; the misspelling is the cause.
        problem = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        raise InputError(f"{source}: {explain(problem)}") from None


def key_of(location: list[str | int]) -> str:
    """Return a name such as model.couplings[1].p. Only the model's unions have tags that are known as such."""
    if location[:1] != ["model"]:
        return ".".join(map(str, location[:2]))
    parts = [part for part in location[1:] if not re.fullmatch("<.*>|models", str(part))]
    return "model" + "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in parts)


def keys_under(section: type[Section]) -> set[str]:
    return set(section.model_fields).union(*map(keys_under, section.__subclasses__()))


def explain(problem: Any) -> str:
    key, location = key_of(list(problem["loc"])), [str(part) for part in problem["loc"]]
    if problem["type"] == "extra_forbidden":
        known = keys_under(Section)
        if location[-1] in known:
            tables = [table for table, sections in TABLES.items() if any(key in each.model_fields for each in sections)]
            return f"{key}: this key does not belong here" + "".join(f"; try {table}.{key}" for table in tables[:1])
        guesses = difflib.get_close_matches(location[-1], known, 1)
        return f"{key}: unknown key; did you mean {guesses[0]}?" if guesses else f"{key}: unknown key"
    if problem["type"] == "missing":
        return (
            f"{key} is missing; it is one of {', '.join(FORMATS)}" if key.endswith(".format") else f"{key} is missing"
        )
    if problem["type"] in ("value_error", "kind"):
        cause = problem["msg"].removeprefix("Value error, ")
        return f"{key}: {cause}" if key else cause
    is_hypercubic = key == "model.geometry" and str(problem["input"]) in ("chain", "square", "cubic")
    return f"{key} = {problem['input']!r:.60}: {'its name here is hypercubic' if is_hypercubic else cause_of(problem)}"


def cause_of(problem: Any) -> str:
    """Put pydantic's words into those of a job file, which has lists and no tuples."""
    limits = problem.get("ctx", {})
    if problem["type"] == "model_type":
        return "must be a table"
    if problem["type"] in ("bool_type", "bool_parsing"):
        return "must be true or false"
    if problem["type"] == "path_type":
        return "must be the name of a file"
    if problem["type"] == "too_short":
        return "must not be empty" if limits["min_length"] == 1 else f"must list at least {limits['min_length']}"
    if problem["type"] == "too_long":
        return f"must list at most {limits['max_length']:,}"
    cause = problem["msg"].replace("Input should", "must").replace("a valid tuple", "a list")
    return re.sub(r"\d{20,}", lambda digits: f"{float(digits[0]):g}", cause)
