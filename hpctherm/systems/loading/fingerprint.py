"""The digest by which output files of format 1 know a system. What goes into it must never change."""

import contextlib
import dis
import hashlib
import inspect
import pickle
import sysconfig
from pathlib import Path
from typing import Any

import numpy as np

from hpctherm.systems.loading.modules import nested

LIBRARIES = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})


class FirstDigest:
    """Covers plain functions, their files, and the plain data that they name. `Inventory` sees the rest."""

    def __init__(self, path: Path, source: bytes) -> None:
        self.path = path
        self.digest = hashlib.sha256(source)
        self.seen: list[Any] = []

    def functions(self) -> set[Any]:
        return {getattr(each, "py_func", each) for each in self.seen}

    def is_users(self, filename: str) -> bool:
        return filename == str(self.path) or not filename.startswith((*LIBRARIES, "<frozen"))

    def absorb(self, value: Any) -> None:
        function = getattr(value, "py_func", value)
        if inspect.isfunction(function) and self.is_users(function.__code__.co_filename):
            if value not in self.seen:
                self.seen.append(value)
                self.absorb_function(function)
        elif isinstance(value, np.ndarray) and value.dtype.kind != "O":
            self.digest.update(repr((value.dtype, value.shape)).encode() + value.tobytes())
        elif isinstance(value, tuple):
            for item in value:
                self.absorb(item)
        elif isinstance(value, int | float | complex | str | bytes | np.generic | None):
            self.digest.update(repr(value).encode())
        elif isinstance(value, list | dict):
            with contextlib.suppress(Exception):  # What will not pickle is not data.
                self.digest.update(pickle.dumps(value, protocol=5))

    def absorb_function(self, function: Any) -> None:
        with contextlib.suppress(OSError):
            self.digest.update(Path(function.__code__.co_filename).read_bytes())
        self.absorb(function.__defaults__)
        self.absorb(tuple(variable.cell_contents for variable in function.__closure__ or ()))
        value = None
        for code in nested(function.__code__):
            for instruction in dis.get_instructions(code):
                if instruction.opname == "LOAD_GLOBAL":
                    value = function.__globals__.get(instruction.argval)
                elif instruction.opname in ("LOAD_ATTR", "LOAD_METHOD") and inspect.ismodule(value):
                    value = getattr(value, instruction.argval, None)
                elif instruction.opname != "EXTENDED_ARG":
                    value = None
                if value is not None:
                    self.absorb(value)
