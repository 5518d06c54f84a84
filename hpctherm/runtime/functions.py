"""A user's plain Python function, from a file or given as it is."""

import contextlib
import hashlib
import sys
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from hpctherm.errors import InputError
from hpctherm.systems.loading.modules import importing_from, is_installed

PACKAGE = Path(__file__).parents[1]


def function_in(path: Path, name: str) -> Callable[..., Any]:
    """Run a file, which may import its neighbours, and return one of its functions."""
    try:
        source = path.read_bytes()
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    module = ModuleType(f"user_{hashlib.sha256(source).hexdigest()[:12]}")
    module.__file__ = str(path.resolve())
    sys.modules[module.__name__] = module  # Dataclasses look for it there.
    with blaming(str(path)), importing_from(path.resolve().parent):
        exec(compile(source, module.__file__, "exec", dont_inherit=True), vars(module))
    if not callable(function := getattr(module, name, None)):
        raise InputError(f"{path} must define a function {name}()")
    return function


@contextlib.contextmanager
def beside(folder: Path | None) -> Iterator[None]:
    """Let a function import the neighbours of its file, if it has one. This is cheap enough for every call."""
    if folder is None:
        yield
        return
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))


@contextlib.contextmanager
def blaming(place: str) -> Iterator[None]:
    """Turn an exception in a user's code into one message that shows the user's lines."""
    try:
        yield
    except (Exception, SystemExit) as error:
        frames = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if not (is_installed(frame.filename) or Path(frame.filename).is_relative_to(PACKAGE))
        ]
        cause = "".join(traceback.format_list(frames) + traceback.format_exception_only(error)).rstrip()
        raise InputError(f"in {place}:\n{cause}") from error
