"""Making numba forget what it compiled for a user's functions while their globals had other values."""

import contextlib
import weakref
from collections.abc import Iterator
from typing import Any
from unittest import mock

from numba.core.caching import Cache
from numba.core.compiler import CompilerBase
from numba.core.dispatcher import Dispatcher

from hpctherm.errors import InputError
from hpctherm.systems.loading.inventory import Inventory
from hpctherm.systems.loading.jitted import Jitted
from hpctherm.systems.loading.modules import is_foundation, is_installed

# For each function under one of numba's decorators, the digest of what its compiled code has frozen.
FROZEN: weakref.WeakKeyDictionary[Any, bytes] = weakref.WeakKeyDictionary()


def digest_of(function: Any) -> bytes:
    return Inventory({"": function}).exact.digest()


def refusal(function: Any) -> InputError:
    return InputError(
        f"{function.__code__.co_filename}: numba has compiled {function.__name__} with values that have changed since, "
        "and cannot compile it again. Set them before it is defined, or start a new process"
    )


def refresh(inventory: Inventory) -> bool:
    """Return whether all compiled code in the inventory is now known to be that of the values in it."""
    first: dict[Any, Any] = {}
    for template in inventory.overloads:
        template._impl_cache.clear()
        chooser = template._overload_func
        if not is_foundation(chooser.__globals__.get("__name__")):
            rival = first.setdefault((template.key, chooser.__code__.co_filename, chooser.__qualname__), chooser)
            if rival is not chooser and digest_of(rival) != digest_of(chooser):  # numba would take the older.
                raise refusal(chooser)
    known = [renew(jitted) for jitted in inventory.jitted]
    return all(known)


def renew(jitted: Jitted) -> bool:
    jitted.shun_cache()
    before, now = FROZEN.get(jitted.function), digest_of(jitted.function)
    is_stale = jitted.is_compiled and before != now
    if is_stale and not isinstance(jitted.owner, Dispatcher):
        if before is None:
            return False
        raise refusal(jitted.function)
    FROZEN[jitted.function] = now
    if is_stale:
        jitted.owner.recompile()
    return True


@contextlib.contextmanager
def watching_numba() -> Iterator[None]:
    """A decorator with a signature compiles at once. Keep that from numba's cache, and note what it freezes."""
    compile_function = CompilerBase.compile_extra

    def enable_if_installed(cache: Any) -> None:
        cache._enabled = is_installed(cache._py_func.__code__.co_filename)

    def compile_and_note(compiler: Any, function: Any) -> Any:
        if not is_foundation(function.__globals__.get("__name__")) and function not in FROZEN:
            inventory = Inventory({"": function})
            FROZEN[function] = inventory.exact.digest()
            for jitted in inventory.jitted:
                if not renew(jitted):
                    FROZEN.pop(function, None)
        return compile_function(compiler, function)

    with (
        mock.patch.object(Cache, "enable", enable_if_installed),
        mock.patch.object(CompilerBase, "compile_extra", compile_and_note),
    ):
        yield
