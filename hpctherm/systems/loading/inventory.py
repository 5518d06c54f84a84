"""Everything that some functions can reach, as it is in memory. numba freezes all of it into their code."""

import builtins
import contextlib
import dis
import enum
import hashlib
import importlib.util
import inspect
import numbers
import operator
import sys
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np

from hpctherm.simd.numba_private import Jitted, as_jitted, chooser_of, options_of, templates
from hpctherm.systems.loading.modules import FOUNDATIONS, is_foundation, is_installed, nested
from hpctherm.systems.loading.objects import defining_module, is_typed, is_users, parts_of, public_name, version_of

SCALARS = bool, int, float, complex, str, bytes, type(None), type(...), range, slice
OPERATORS = [each for each in vars(operator).values() if inspect.isbuiltin(each)]
CODE_PARTS = ["co_code", "co_names", "co_varnames", "co_freevars", "co_cellvars", "co_exceptiontable", "co_flags"]
CODE_PARTS += ["co_argcount", "co_kwonlyargcount", "co_name"]
MAX_DEPTH = 80  # Objects within objects. Each takes several frames of Python's stack, which holds 1,000.


class Inventory:
    """`exact` digests the code objects. `lasting` takes their source instead, so it outlives a version of Python."""

    def __init__(self, roots: dict[str, Any]) -> None:
        self.exact, self.lasting = hashlib.sha256(), hashlib.sha256()
        self.is_complete = True  # Whether equal digests are known to mean equal compiled code.
        self.is_plain = True  # Whether all data is held by plain names, tuples, lists and dictionaries.
        self.may_vary = False  # Whether a parameter could have chosen a function, or be hidden in an object.
        self.functions: list[FunctionType] = []
        self.jitted: list[Jitted] = []  # Each comes after those that it calls.
        self.overloads: list[Any] = []  # numba's templates, which keep compiled code too.
        self.names: set[str] = set()  # All names and strings in the code.
        self.unread: list[tuple[str, Any]] = []  # Attributes of modules that are passed around as values.
        self.depth = 0
        self.taught = templates()
        self.seen: dict[int, tuple[int, Any]] = {}  # Holding each value keeps its id from being used again.
        self.files: dict[str, tuple[bytes, list[CodeType]]] = {}
        for name, value in roots.items():
            self.add_named(name, value)
        for target in OPERATORS:
            self.add_overloads(id(target))
        while wanted := [item for item in self.unread if item[0] in self.names]:
            self.unread = [item for item in self.unread if item[0] not in self.names]
            self.add(wanted)

    def note(self, *facts: Any) -> None:
        for digest in self.exact, self.lasting:
            digest.update(repr(facts).encode())

    def note_home(self, value: Any) -> None:
        """Loading cached code imports the modules of its functions and classes, so they must have the same names."""
        self.exact.update(repr(getattr(value, "__module__", None)).encode())

    def add_named(self, name: str, value: Any) -> None:
        self.note(name)
        self.may_vary |= callable(value) and getattr(value, "__name__", None) != name
        self.add(value)

    def add_all(self, values: Any) -> None:
        values = list(values)
        self.note(len(values))
        for value in values:
            self.may_vary |= callable(value)
            self.add(value)

    def add(self, value: Any) -> None:
        if type(value) in SCALARS or isinstance(value, np.dtype | numba.types.Type):
            self.note(value)
        elif isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            self.note(type(value).__name__, value.dtype, value.shape, value.strides)
            self.note(hashlib.sha256(value.tobytes()).digest())
        elif isinstance(value, tuple):
            self.note(type(value).__name__, getattr(value, "_fields", None))
            self.note_home(type(value))
            self.add_all(value)
        elif id(value) in self.seen:
            self.note("again", self.seen[id(value)][0])
        elif self.depth == MAX_DEPTH:
            self.is_complete = False
            self.may_vary = True
        else:
            self.seen[id(value)] = len(self.seen), value
            self.depth += 1
            self.add_object(value)
            self.add_overloads(id(value))
            self.depth -= 1

    def add_object(self, value: Any) -> None:
        self.note(type(value).__name__)
        self.note_home(value if isinstance(value, type | FunctionType) else type(value))
        if isinstance(value, list | dict):
            self.add_all(value.items() if isinstance(value, dict) else value)
        elif jitted := as_jitted(value):
            self.note(jitted.options)
            self.is_complete &= " at 0x" not in repr(jitted.options) and "'forceobj', True" not in repr(jitted.options)
            self.is_complete &= not hasattr(value, "address")  # A cfunc is called at its address in this process.
            self.add(jitted.function)
            self.jitted.append(jitted)
        elif name := public_name(value):
            self.note(name)
        elif isinstance(value, FunctionType):
            self.add_function(value)
        elif isinstance(value, ModuleType) and is_users(value):
            self.is_plain = False
            self.unread += sorted(vars(value).items())
            self.is_complete &= "__getattr__" not in vars(value)
        elif (parts := parts_of(value)) is not None:
            self.is_plain = False
            self.add_all(parts)
            self.is_complete &= isinstance(value, type | enum.Enum | set | frozenset) or not is_typed(value)
        else:
            self.note(getattr(value, "__name__", None) if callable(value) or inspect.ismodule(value) else None)
            self.add_version(value.__name__ if inspect.ismodule(value) else defining_module(value))
            self.may_vary = True
            self.is_complete &= not is_typed(value)  # What numba cannot type, it cannot freeze.

    def add_version(self, module: str) -> None:
        if not is_foundation(module):
            self.note(module, version_of(module.partition(".")[0]))
            self.is_plain = False

    def add_function(self, function: FunctionType) -> None:
        code = function.__code__
        self.add_source(code)
        if is_installed(code.co_filename):
            self.add_version(function.__globals__.get("__name__", ""))
            if not self.is_compilable(function):
                self.may_vary = True
                return
        self.functions.append(function)
        extras = {name: each for name, each in vars(function).items() if name != "__wrapped__"}
        self.is_plain &= not (function.__kwdefaults__ or extras)
        self.add((function.__defaults__, function.__kwdefaults__, extras))
        for name, variable in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # The variable has no value yet.
                self.add_named(name, variable.cell_contents)
        for each in nested(code):
            self.exact.update(repr([getattr(each, part) for part in CODE_PARTS] + constants_of(each)).encode())
            self.add_references(each, function.__globals__)

    def is_compilable(self, function: FunctionType) -> bool:
        """Whether numba would look inside a function of an installed package."""
        owners = (as_jitted(value) for _, value in self.seen.values())
        is_jitted = any(owner and owner.function is function for owner in owners)
        return is_jitted or id(function) in self.taught

    def add_source(self, code: CodeType) -> None:
        if code.co_filename not in self.files:
            self.files[code.co_filename] = read_codes(code.co_filename)
        source, codes = self.files[code.co_filename]
        if code in codes:
            self.lasting.update(source + repr((code.co_qualname, codes.index(code))).encode())
            self.may_vary |= sum(each.co_qualname == code.co_qualname for each in codes) > 1
        else:  # It has no file, or is not what its file says now.
            self.is_plain = False
            self.note([(each.co_code, each.co_names, constants_of(each)) for each in nested(code)])

    def add_references(self, code: CodeType, namespace: dict[str, Any]) -> None:
        self.names.update(code.co_names, (each for each in code.co_consts if isinstance(each, str)))
        self.is_complete &= "objmode" not in code.co_names  # numba would keep a pickle of that code and its globals.
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        for index, step in enumerate(steps):
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                self.add_global(step.argval, namespace, steps[index + 1 :])
            elif step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
                self.add_overloads(step.argval)
            elif step.opname == "IMPORT_NAME":
                level, members = steps[index - 2].argval, steps[index - 1].argval
                self.add_import("." * level + step.argval, members, namespace.get("__package__"))
            elif step.opname == "STORE_GLOBAL":  # What is frozen then depends on what has run by that time.
                self.is_complete = False

    def add_global(self, name: str, namespace: dict[str, Any], following: list[dis.Instruction]) -> None:
        """Add a global name or, if it is a module, the attribute of it that the following steps take."""
        value = namespace.get(name, getattr(builtins, name, None))
        home = None
        for step in following:
            if not inspect.ismodule(value) or step.opname not in ("LOAD_ATTR", "LOAD_METHOD"):
                break
            home = value.__name__
            name = step.argval
            value = getattr(value, name, None)
        if home and is_foundation(home) and not isinstance(value, numbers.Number) and not as_jitted(value):
            self.note(home, name)  # This leaves out the likes of sys.argv.
            self.add_overloads(id(value))
        else:
            self.is_complete &= value is not numba.objmode
            self.add_named(name, value)

    def add_import(self, name: str, members: tuple[str, ...] | None, package: str | None) -> None:
        """numba compiles no import, but what is imported is part of the model."""
        with contextlib.suppress(ImportError, ValueError):  # The function may never get there.
            name = importlib.util.resolve_name(name, package)
            top = name.partition(".")[0]
            if top in sys.stdlib_module_names | FOUNDATIONS or not (spec := importlib.util.find_spec(top)):
                return
            if is_installed(spec.origin or ""):
                self.add_version(top)
            else:
                self.add(__import__(name, fromlist=members or ()))

    def add_overloads(self, target: int | str) -> None:
        """Add what numba was taught about a function, given by its id, or an attribute, given by its name."""
        latest = {}  # A file that has run twice in this process has taught numba twice.
        for template in self.taught.get(target, ()):
            chooser = chooser_of(template)
            if not isinstance(chooser, FunctionType):
                self.is_complete &= target not in self.seen or bool(public_name(self.seen[target][1]))
                continue
            home = chooser.__globals__.get("__name__", "")
            if not is_foundation(home):
                latest[chooser.__code__.co_filename, chooser.__qualname__] = chooser
                self.overloads.append(template)
            elif target in self.seen and self.seen[target][1] in self.functions:
                self.overloads.append(template)
                if home.startswith("numba"):  # From register_jitable.
                    self.exact.update(repr(options_of(template)).encode())
        for chooser in latest.values():  # It runs in Python while numba compiles, and so may look at anything.
            self.is_complete = self.is_plain = False
            self.add(chooser)


def constants_of(code: CodeType) -> list[Any]:
    constants = [each for each in code.co_consts if not isinstance(each, CodeType)]
    return [sorted(map(repr, each)) if isinstance(each, frozenset) else each for each in constants]


def read_codes(filename: str) -> tuple[bytes, list[CodeType]]:
    try:
        source = Path(filename).read_bytes()
        return source, list(nested(compile(source, filename, "exec", dont_inherit=True)))
    except (OSError, SyntaxError, ValueError):
        return b"", []
