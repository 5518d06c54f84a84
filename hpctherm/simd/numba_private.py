"""All that hpctherm takes from numba beyond its public interface. No other module may name any of it.

Any release of numba may change these names. pyproject.toml therefore bounds its version, and
tests/simd/test_numba_private.py says which name a newer one has broken.
"""

import contextlib
import itertools
import pickle
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple
from unittest import mock

import numba

from hpctherm.errors import HpcthermError


def unsupported(cause: object) -> HpcthermError:
    return HpcthermError(
        f"hpctherm cannot work with numba {numba.__version__}: {cause}. "
        "Install hpctherm again with pip, which then picks a numba that fits"
    )


try:
    from numba.core import cgutils as cgutils
    from numba.core import serialize
    from numba.core.bytecode import FunctionIdentity
    from numba.core.caching import Cache
    from numba.core.caching import NullCache as NullCache
    from numba.core.ccallback import CFunc
    from numba.core.compiler import CompilerBase, CompileResult
    from numba.core.dispatcher import Dispatcher
    from numba.core.errors import NumbaError, UnsupportedBytecodeError
    from numba.core.registry import cpu_target
    from numba.core.typing.templates import AbstractTemplate as AbstractTemplate
    from numba.core.typing.templates import builtin_registry
    from numba.core.typing.templates import infer_global as infer_global
    from numba.np.random import generator_core as generator_core
    from numba.np.ufunc.dufunc import DUFunc
    from numba.np.ufunc.gufunc import GUFunc
except ImportError as error:
    raise unsupported(error) from None

# The attributes that can be looked for at once. Those of instances are left to the test.
ATTRIBUTES = {
    cgutils: ("get_or_insert_function", "global_constant", "if_unlikely"),
    serialize: ("dumps",),
    generator_core: ("next_uint64", "next_uint32", "next_double"),
    FunctionIdentity: ("_unique_ids",),
    Cache: ("enable",),
    CompilerBase: ("compile_extra",),
    CompileResult: ("_rebuild", "_reduce"),
}
for holder, names in ATTRIBUTES.items():
    for name in names:
        if not hasattr(holder, name):
            raise unsupported(f"it has no {holder.__name__}.{name}")

# Options of numba.njit. Without the runtime, code cannot allocate, and passing an array costs no atomic count.
WITH_RUNTIME = {"_nrt": True}
WITHOUT_RUNTIME = {"_nrt": False}
NO_ENTRY_FROM_C = {"no_cfunc_wrapper": True}
NO_ENTRY_FROM_PYTHON = {"no_cpython_wrapper": True}

COMPILE_ERRORS = NumbaError, UnsupportedBytecodeError


# Generating code.


class Target(NamedTuple):
    """The machine for which numba compiles."""

    triple: str
    processor: str
    features: str


def target() -> Target:
    return Target(*cpu_target.target_context.codegen().magic_tuple())


def without_owner(context: Any, builder: Any, array_type: Any, array: Any) -> Any:
    """Emit a view of an array that has no reference count."""
    view = context.make_array(array_type)(context, builder, array)
    view.meminfo = view.meminfo.type(None)
    view.parent = view.parent.type(None)
    return view._getvalue()


def decrease_count(context: Any, builder: Any, kind: Any, value: Any) -> None:
    """Emit the release of one reference to a value."""
    context.nrt.decref(builder, kind, value)


# Keeping compiled code.


def number_functions_from(first: int) -> None:
    """Set the count by which numba tells functions of one name apart."""
    FunctionIdentity._unique_ids = itertools.count(first)


def set_cache(dispatcher: Any, cache: Any) -> None:
    """numba then calls the cache's `load_overload` before it compiles, and its `save_overload` afterwards."""
    dispatcher._cache = cache


def to_bytes(compiled: Any) -> bytes | None:
    """Return None for code that holds addresses, which mean nothing in another process."""
    return None if compiled.library.has_dynamic_globals else serialize.dumps(compiled._reduce())


def from_bytes(content: bytes, target_context: Any) -> Any:
    target_context.refresh()
    return CompileResult._rebuild(target_context, *pickle.loads(content))


@contextlib.contextmanager
def intercepting(may_cache: Callable[[Any], bool], before_compiling: Callable[[Any], None]) -> Iterator[None]:
    """Have numba ask before it caches a function, and tell before it compiles one."""
    compile_function = CompilerBase.compile_extra

    def enable(cache: Any) -> None:
        cache._enabled = may_cache(cache._py_func)

    def tell_and_compile(compiler: Any, function: Any) -> Any:
        before_compiling(function)
        return compile_function(compiler, function)

    with mock.patch.object(Cache, "enable", enable), mock.patch.object(CompilerBase, "compile_extra", tell_and_compile):
        yield


# Looking into what numba's decorators make of a user's functions.


class Jitted(NamedTuple):
    owner: Any  # What the decorator returned.
    function: Any
    options: Any  # All else that shapes the code, with a repr that says it.
    is_compiled: bool

    @property
    def can_recompile(self) -> bool:
        return isinstance(self.owner, Dispatcher)

    def shun_cache(self) -> None:
        """numba's `cache=True` looks at the function's file alone, so it misses a change of any global."""
        if isinstance(self.owner, Dispatcher):
            set_cache(self.owner, NullCache())
        elif isinstance(self.owner, DUFunc | GUFunc):
            self.owner._dispatcher.cache = NullCache()
        if isinstance(self.owner, GUFunc):
            self.owner.gufunc_builder.cache = False


def as_jitted(value: Any) -> Jitted | None:
    if isinstance(value, CFunc):
        return Jitted(value, value._pyfunc, value._sig, is_compiled=True)
    if isinstance(value, Dispatcher):
        dispatcher = value
        has_fixed_signatures = not value._can_compile
    elif isinstance(value, DUFunc | GUFunc):
        dispatcher = value._dispatcher
        has_fixed_signatures = value._frozen
    else:
        return None
    signatures = list(dispatcher.overloads) if has_fixed_signatures else None
    options = [ordered(dispatcher.targetoptions), ordered(dispatcher.locals), signatures]
    if isinstance(value, GUFunc):
        options += [value.gufunc_builder.signature, ordered(value.gufunc_builder.targetoptions)]
    return Jitted(value, dispatcher.py_func, options, bool(dispatcher.overloads))


def ordered(options: dict[str, Any]) -> list[Any]:
    return [(name, sorted(each) if isinstance(each, set) else each) for name, each in sorted(options.items())]


def parts_of_jitclass(kind: type) -> list[Any] | None:
    """Return the fields and the functions of a class under `jitclass`, and None for any other class."""
    if not (jitclass := vars(kind).get("class_type")):
        return None
    return [dict(jitclass.struct), jitclass.jit_methods, jitclass.jit_props, jitclass.jit_static_methods]


def templates() -> dict[int | str, list[Any]]:
    """Return what has been taught to numba, by the id of the function or the name of the attribute."""
    found: dict[int | str, list[Any]] = defaultdict(list)
    for function, kind in builtin_registry.globals:
        found[id(function)] += getattr(kind, "templates", ())
    for template in builtin_registry.attributes:
        found[getattr(template, "_attr", "")].append(template)
    return found


def chooser_of(template: Any) -> Any:
    """Return the function under `overload`, which chooses a body for given types. Other templates give None."""
    return getattr(template, "_overload_func", None)


def options_of(template: Any) -> list[Any]:
    return ordered(template._jit_options)


def forget_compiled(template: Any) -> None:
    template._impl_cache.clear()
