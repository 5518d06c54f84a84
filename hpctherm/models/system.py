"""Any system that a Python file describes. docs/systems.md gives the contract."""

import ast
import contextlib
import dis
import hashlib
import inspect
import pickle
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numpy as np

from hpctherm.errors import HpcthermError, InputError

CONTRACT = {"start", "energy", "gradient", "in_domain", "slow_check", "log_density", "observables"}
CONTRACT |= {"minima", "log_volume", "propose", "apply"}
MOVE_PARTS = "propose_", "reverse_", "adapt_", "controls_"
LIBRARIES = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})
MAX_STATE = 10**7


class System:
    samples = 1

    def __init__(self, path: Path, parameters: dict[str, Any], name: str | None = None) -> None:
        self.path, self.name = path.resolve(), name or path.name
        try:
            source = path.read_bytes()
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        self.digest = hashlib.sha256(source)
        self.helpers: list[Any] = []  # Every plain function of the user's that compiled code may reach.
        with self.blame(InputError):
            namespace = self.execute(source, parameters)
            names = [name for name in namespace if name in CONTRACT or name.startswith(MOVE_PARTS)]
            self.functions = {name: namespace[name] for name in names if callable(namespace[name])}
            if missing := [name for name in ("start", "energy") if name not in self.functions]:
                raise InputError(f"{path} must define a function {missing[0]}()")
            if ("propose" in self.functions) != ("apply" in self.functions):
                raise InputError(f"{path} must define both propose() and apply(), or neither")
            self.start = np.array(self.functions["start"](), None if self.has_own_move else float, ndmin=1, order="C")
            if self.start.dtype.kind not in "biuf" or not 0 < self.start.size <= MAX_STATE:
                raise InputError(f"{path}: start() must return an array of 1 to {MAX_STATE:,} numbers")
            self.log_volume = float(self.functions["log_volume"]()) if "log_volume" in self.functions else None
            self.absorb(self.start.dtype.str + str(self.start.shape))
            for name, function in self.functions.items():
                if name != "start":  # Where the walk starts may be random, and matters only once.
                    self.absorb(function)

    @property
    def has_own_move(self) -> bool:
        return "propose" in self.functions

    def execute(self, source: bytes, parameters: dict[str, Any]) -> dict[str, Any]:
        """Run the file with its parameters set as global names, in place of any values that it gives them."""
        tree = ast.parse(source, str(self.path))
        if unknown := set(parameters) - {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}:
            raise InputError(f"model.parameters.{min(unknown)}: {self.path} uses no such name")
        values = {name: np.array(value) if isinstance(value, list) else value for name, value in parameters.items()}
        statements: list[ast.stmt] = []
        for statement in tree.body:
            statements.append(statement)
            if isinstance(statement, ast.Assign | ast.AnnAssign):
                statements += ast.parse("globals().update(__parameters__)").body
        tree.body = statements
        module = ModuleType(f"system_{self.digest.hexdigest()[:12]}")
        vars(module).update(values, __file__=str(self.path), __parameters__=values)
        sys.modules[module.__name__] = module
        sys.path.insert(0, str(self.path.parent))  # It may import its neighbours.
        try:
            exec(compile(tree, str(self.path), "exec"), vars(module))
        finally:
            sys.path.remove(str(self.path.parent))
        return vars(module)

    def absorb(self, value: Any) -> None:
        """Add to the digest everything that numba would freeze into compiled code."""
        function = getattr(value, "py_func", value)
        if inspect.isfunction(function) and is_users(function.__code__.co_filename, self.path):
            if value not in self.helpers:
                self.helpers.append(value)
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
        self.absorb(tuple(cell.cell_contents for cell in function.__closure__ or ()))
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

    @contextlib.contextmanager
    def blame(self, kind: type[HpcthermError] = HpcthermError) -> Iterator[None]:
        """Turn an exception in the user's code into one message that shows the user's line."""
        try:
            yield
        except HpcthermError:
            raise
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            files = {str(self.path)} | {getattr(each, "py_func", each).__code__.co_filename for each in self.helpers}
            lines = "".join(traceback.format_list([frame for frame in frames if frame.filename in files]))
            cause = "".join(traceback.format_exception_only(error)).rstrip()
            raise kind(f"in {self.name}:\n{lines}{cause}") from error

    def fingerprint(self) -> str:
        return self.digest.hexdigest()

    def datasets(self) -> dict[str, Any]:
        return {}

    def describe(self) -> str:
        return f"{self.name}, a state of {self.start.size:,} numbers"


def is_users(filename: str, path: Path) -> bool:
    return filename == str(path) or not filename.startswith((*LIBRARIES, "<frozen"))


def nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)
