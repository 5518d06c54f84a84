"""Making numba forget what it compiled for a user's functions while their globals had other values."""

import contextlib
import weakref
from typing import Any

from hpctherm.errors import InputError
from hpctherm.simd.numba_private import Jitted, chooser_of, forget_compiled, intercepting
from hpctherm.systems.loading.inventory import Inventory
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
        forget_compiled(template)
        chooser = chooser_of(template)
        if not is_foundation(chooser.__globals__.get("__name__")):
            rival = first.setdefault((template.key, chooser.__code__.co_filename, chooser.__qualname__), chooser)
            if rival is not chooser and digest_of(rival) != digest_of(chooser):  # numba would take the older.
                raise refusal(chooser)
    known = [renew(jitted) for jitted in inventory.jitted]
    return all(known)


def renew(jitted: Jitted) -> bool:
    """Compile a function again if its values have changed. Return whether its code is known to be up to date."""
    jitted.shun_cache()
    before = FROZEN.get(jitted.function)
    now = digest_of(jitted.function)
    is_stale = jitted.is_compiled and before != now
    if is_stale and not jitted.can_recompile:
        if before is None:
            return False
        raise refusal(jitted.function)
    FROZEN[jitted.function] = now
    if is_stale:
        jitted.owner.recompile()
    return True


def note_frozen(function: Any) -> None:
    if is_foundation(function.__globals__.get("__name__")) or function in FROZEN:
        return
    inventory = Inventory({"": function})
    FROZEN[function] = inventory.exact.digest()
    for jitted in inventory.jitted:
        if not renew(jitted):
            FROZEN.pop(function, None)


def watching_numba() -> contextlib.AbstractContextManager[None]:
    """A decorator with a signature compiles at once. Keep that from numba's cache, and note what it freezes."""
    return intercepting(lambda function: is_installed(function.__code__.co_filename), note_frozen)
