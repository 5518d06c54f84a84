"""Any system that a Python file describes. docs/systems.md gives the contract."""

import contextlib
import hashlib
import sys
import traceback
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from hpctherm.errors import HpcthermError, InputError
from hpctherm.simd.cache import UNCACHED
from hpctherm.systems.contract import Adapter
from hpctherm.systems.hooks import allow
from hpctherm.systems.loading.fingerprint import FirstDigest
from hpctherm.systems.loading.freshness import refresh, watching_numba
from hpctherm.systems.loading.inventory import Inventory
from hpctherm.systems.loading.modules import importing_from, is_installed
from hpctherm.systems.loading.parameters import run_file
from hpctherm.systems.plain import is_narrow

CONTRACT = {"start", "energy", "gradient", "in_domain", "slow_check", "log_density", "observables"}
CONTRACT |= {"minima", "log_volume", "propose", "apply"}
MOVE_PARTS = "propose_", "reverse_", "adapt_", "controls_"
NEVER_COMPILED = "start", "minima", "log_volume", "controls_"
BYTEWISE = {"ctypes", "tobytes", "view", "from_buffer", "frombuffer", "memoryview"}  # These see a state's width.
MAX_STATE = 10**7  # Numbers. Every slot holds several copies of a state.


class System:
    samples = 1

    def __init__(self, path: Path, parameters: dict[str, Any], name: str | None = None) -> None:
        """Only built-in systems have a `name`."""
        self.path = path.resolve()
        self.name = name or path.name
        try:
            source = path.read_bytes()
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        self.helpers: list[Any] = []  # Every plain function of the user's that compiled code may reach.
        self.callers: dict[str, Callable[[np.ndarray], Any]] = {}
        with self.blame(InputError), importing_from(self.path.parent), watching_numba():
            self.functions = self.execute(source, parameters)
            if missing := [name for name in ("start", "energy") if name not in self.functions]:
                raise InputError(f"{path} must define a function {missing[0]}()")
            if ("propose" in self.functions) != ("apply" in self.functions):
                raise InputError(f"{path} must define both propose() and apply(), or neither")
            refresh(Inventory(self.functions))  # start() and log_volume() may call compiled helpers too.
            self.start = np.array(self.functions["start"](), None if self.has_own_move else float, ndmin=1, order="C")
            if self.start.dtype.kind not in "biuf" or not 0 < self.start.size <= MAX_STATE:
                raise InputError(f"{path}: start() must return an array of 1 to {MAX_STATE:,} numbers")
            self.log_volume = float(self.functions["log_volume"]()) if "log_volume" in self.functions else None
            self.identity = self.identify(source, parameters, is_built_in=name is not None)
            self.key = self.prepare(parameters)

    @property
    def has_own_move(self) -> bool:
        return "propose" in self.functions

    def execute(self, source: bytes, parameters: dict[str, Any]) -> dict[str, Any]:
        module = ModuleType(f"system_{hashlib.sha256(source).hexdigest()[:12]}")
        module.__file__ = str(self.path)
        sys.modules[module.__name__] = module
        run_file(self.path, source, parameters, vars(module))
        named = {name: each for name, each in vars(module).items() if name in CONTRACT or name.startswith(MOVE_PARTS)}
        return {name: each for name, each in named.items() if callable(each)}

    def identify(self, source: bytes, parameters: dict[str, Any], is_built_in: bool) -> str:
        """Return the first digest, and after a hyphen a second if there is anything that the first cannot see."""
        # Where the walk starts may be random, and matters only once.
        functions = {name: each for name, each in self.functions.items() if name != "start"}
        first = FirstDigest(self.path, source)
        first.absorb((self.start.dtype.str + str(self.start.shape), *functions.values()))
        if is_built_in:
            return first.digest.hexdigest()
        inventory = Inventory(functions)
        is_hidden = bool(parameters) and inventory.may_vary
        if inventory.is_plain and set(inventory.functions) <= first.functions() and not is_hidden:
            return first.digest.hexdigest()
        if is_hidden:
            inventory.add(sorted(parameters.items()))
        return f"{first.digest.hexdigest()}-{inventory.lasting.hexdigest()[:32]}"

    def prepare(self, parameters: dict[str, Any]) -> str:
        """Ready the functions for numba, and return a key that only the same compiled code can have."""
        functions = {name: each for name, each in self.functions.items() if not name.startswith(NEVER_COMPILED)}
        inventory = Inventory(functions)
        inventory.note(self.start.dtype, self.start.shape)
        if inventory.may_vary:  # The key also names the functions that run in Python.
            inventory.add(sorted(parameters.items()))
        self.reads_bytes = bool(BYTEWISE & inventory.names)
        for function in inventory.functions:
            if function.__code__.co_filename == str(self.path) or not is_installed(function.__code__.co_filename):
                self.helpers.append(function)
                allow(function)
        is_known = refresh(inventory) and inventory.is_complete
        return inventory.exact.hexdigest()[:32] if is_known else UNCACHED + uuid.uuid4().hex

    def adapter(self) -> Adapter:
        return Adapter(self.key, self.start, may_widen=not self.reads_bytes)

    def evaluate(self, name: str, x: np.ndarray) -> Any:
        """Return what a function gives for a state in the walk. Plain Python may differ, as in sums of int8."""
        if name not in self.callers:
            self.callers[name] = self.adapter().caller(name, self.functions[name])
        state = np.require(x, self.start.dtype, ["C", "W"]).ravel()
        with self.repeating(lambda: self.functions[name](self.plain_copy(state))):
            return self.callers[name](state)

    def plain_copy(self, x: np.ndarray) -> np.ndarray:
        """Return a state on which the uncompiled functions do much as the compiled do."""
        widens = is_narrow(self.start) and not self.reads_bytes
        return x.reshape(self.start.shape).astype(np.int64 if widens else self.start.dtype)

    @contextlib.contextmanager
    def repeating(self, plainly: Callable[[], Any]) -> Iterator[None]:
        """Compiled code keeps no traceback, so let its error come again in plain Python."""
        try:
            yield
        except Exception as error:
            try:
                plainly()
            except Exception as again:
                if isinstance(again, type(error)):
                    raise again from None
            raise

    @contextlib.contextmanager
    def blame(self, kind: type[HpcthermError] = HpcthermError) -> Iterator[None]:
        """Turn an exception in the user's code into one message that shows the user's line."""
        try:
            yield
        except HpcthermError:
            raise
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            files = {str(self.path)} | {each.__code__.co_filename for each in self.helpers}
            lines = "".join(traceback.format_list([frame for frame in frames if frame.filename in files]))
            cause = "".join(traceback.format_exception_only(error)).rstrip()
            raise kind(f"in {self.name}:\n{lines}{cause}") from error

    def fingerprint(self) -> str:
        """Return what decides whether two runs are of one model. It is the same in every process."""
        return self.identity

    def sample_keys(self) -> np.ndarray:
        return np.zeros(0, np.uint64)

    def datasets(self) -> dict[str, Any]:
        return {}

    def describe(self) -> str:
        return f"{self.name}, a state of {self.start.size:,} numbers"
