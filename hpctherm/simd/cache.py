"""The on-disk cache of compiled kernels.

numba's own cache misses edits to callees in other files, shares an unlocked index between processes
and fails on a read-only install. Here each signature has one checksummed file, in a folder named after
everything that the machine code depends on. A file that cannot be read or written costs a compilation.
"""

import contextlib
import functools
import hashlib
import os
import re
import secrets
import sys
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import numba
import numpy as np
import platformdirs

from hpctherm.simd import numba_private

LOCK_PATIENCE = 300  # Seconds; a stalled process must not hold up the others for ever.
UNCACHED = "uncached-"  # Begins the key of a user's code that might not be known again.
CHECKSUM_BYTES = 32  # Each file begins with the SHA-256 of the rest.
# A module may define compiled code if it imports the means to, or adds a body to a generic function.
COMPILES = re.compile(rb"simd\.(jit|intrinsics)|import numba|from numba|@[\w.]+\.register\(")
IMPORTS = re.compile(r"from (hpctherm[\w.]*) import (\([^)]*\)|.*)")  # The linter allows no relative imports.
compiling_seconds = 0.0

# numba tells functions of one name apart by a count, and links each name to the first code that was loaded under it.
# If all processes counted from 1, a kernel from the cache could call the helper of another that was loaded before.
numba_private.number_functions_from(secrets.randbits(60))


def compiled_sources(package: Path) -> list[bytes]:
    """Return the text of each module that may define compiled code, and of all that those import from the package."""
    paths = {".".join(path.relative_to(package.parent).with_suffix("").parts): path for path in package.rglob("*.py")}
    texts = {name.removesuffix(".__init__"): path.read_bytes() for name, path in paths.items()}
    waiting = [name for name, text in texts.items() if COMPILES.search(text)]
    reached = set()
    while waiting:
        if (name := waiting.pop()) in texts and name not in reached:
            reached.add(name)
            for module, names in IMPORTS.findall(texts[name].decode()):
                waiting += [module, *(f"{module}.{each}" for each in re.findall(r"\w+", names))]
    return [texts[name] for name in sorted(reached)]


@functools.cache
def folder() -> Path:
    versions = sys.version, numba.__version__, np.__version__, numba.config.BOUNDSCHECK, numba.config.OPT
    digest = hashlib.sha256(repr((versions, numba_private.target())).encode())
    for source in compiled_sources(Path(__file__).parents[1]):
        digest.update(source)
    root = os.environ.get("HPCTHERM_CACHE") or numba.config.CACHE_DIR or platformdirs.user_cache_dir("hpctherm")
    return Path(root) / digest.hexdigest()[:20]


def described(kind: Any) -> str:
    """numba names a named tuple without its module, so two classes of one name would share their code."""
    if not isinstance(kind, tuple | numba.types.BaseTuple):
        return repr(kind)
    return f"{getattr(kind, 'instance_class', '')}({', '.join(map(described, kind))})"


class KernelCache(numba_private.NullCache):
    def __init__(self, name: str) -> None:
        self.name = name

    def path(self, signature: Any) -> Path:
        return folder() / f"{self.name}-{hashlib.sha256(described(signature).encode()).hexdigest()[:24]}"

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        try:
            content = self.path(signature).read_bytes()
        except OSError:
            return None
        checksum, code = content[:CHECKSUM_BYTES], content[CHECKSUM_BYTES:]
        if hashlib.sha256(code).digest() != checksum:
            return None
        return numba_private.from_bytes(code, target_context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if UNCACHED in repr(signature) or (content := numba_private.to_bytes(compiled)) is None:
            return
        draft = folder() / f"{uuid.uuid4().hex}.tmp"
        with contextlib.suppress(OSError):
            try:
                draft.write_bytes(hashlib.sha256(content).digest() + content)
                draft.replace(self.path(signature))
            finally:
                draft.unlink(missing_ok=True)

    @contextlib.contextmanager
    def turn(self, signature: Any) -> Iterator[None]:
        """Let one process compile, while the others wait and then read its file."""
        path = self.path(signature)
        with contextlib.ExitStack() as stack:
            with contextlib.suppress(OSError, NotImplementedError):
                if not path.exists() and UNCACHED not in repr(signature):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    stack.enter_context(filelock.FileLock(f"{path}.lock", LOCK_PATIENCE, fallback_to_soft=False))
            yield


def seconds_spent() -> float:
    """Return how long this process has spent on compiling and loading kernels."""
    return compiling_seconds


def attach(dispatcher: Any) -> None:
    """Keep a compiled function in this cache."""
    cache = KernelCache(f"{dispatcher.__module__}.{dispatcher.__name__}")
    numba_private.set_cache(dispatcher, cache)
    compile_now = dispatcher.compile

    def compile_in_turn(signature: Any) -> Any:
        global compiling_seconds
        before = compiling_seconds
        began = time.monotonic()
        try:
            with cache.turn(signature):
                return compile_now(signature)
        finally:
            compiling_seconds = before + time.monotonic() - began  # Includes any kernels that this one calls.

    dispatcher.compile = compile_in_turn
