"""What numba's decorators make of a user's functions, and where they keep compiled code."""

from collections import defaultdict
from typing import Any, NamedTuple

from numba.core.caching import NullCache
from numba.core.ccallback import CFunc
from numba.core.dispatcher import Dispatcher
from numba.core.typing.templates import builtin_registry
from numba.np.ufunc.dufunc import DUFunc
from numba.np.ufunc.gufunc import GUFunc


class Jitted(NamedTuple):
    owner: Any
    function: Any
    options: Any  # All else that shapes the code, with a repr that says it.
    is_compiled: bool

    def shun_cache(self) -> None:
        """numba's `cache=True` looks at the function's file alone, so it misses a change of any global."""
        if isinstance(self.owner, Dispatcher):
            self.owner._cache = NullCache()
        elif isinstance(self.owner, DUFunc | GUFunc):
            self.owner._dispatcher.cache = NullCache()
        if isinstance(self.owner, GUFunc):
            self.owner.gufunc_builder.cache = False


def as_jitted(value: Any) -> Jitted | None:
    if isinstance(value, CFunc):
        return Jitted(value, value._pyfunc, value._sig, is_compiled=True)
    if isinstance(value, Dispatcher):
        inner, fixed = value, not value._can_compile
    elif isinstance(value, DUFunc | GUFunc):
        inner, fixed = value._dispatcher, value._frozen
    else:
        return None
    options = [ordered(inner.targetoptions), ordered(inner.locals), list(inner.overloads) if fixed else None]
    if isinstance(value, GUFunc):
        options += [value.gufunc_builder.signature, ordered(value.gufunc_builder.targetoptions)]
    return Jitted(value, inner.py_func, options, bool(inner.overloads))


def ordered(options: dict[str, Any]) -> list[Any]:
    return [(name, sorted(each) if isinstance(each, set) else each) for name, each in sorted(options.items())]


def templates() -> dict[int | str, list[Any]]:
    """Return what has been taught to numba, by the id of the function or the name of the attribute."""
    found: dict[int | str, list[Any]] = defaultdict(list)
    for target, kind in builtin_registry.globals:
        found[id(target)] += getattr(kind, "templates", ())
    for template in builtin_registry.attributes:
        found[getattr(template, "_attr", "")].append(template)
    return found
