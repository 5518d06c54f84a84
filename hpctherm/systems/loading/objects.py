"""What Python objects are made of, as far as that can be told."""

import contextlib
import enum
import functools
import importlib.metadata
import inspect
import numbers
import sys
from types import MethodType, ModuleType, SimpleNamespace
from typing import Any

import numba
import numpy as np

from hpctherm.simd.numba_private import parts_of_jitclass
from hpctherm.systems.loading.modules import is_foundation, is_installed

DATA_CLASSES = "scipy.interpolate", "scipy.sparse"  # Their instances hold tables, and nothing that differs by process.


def defining_module(value: Any) -> str:
    return value.__module__ if isinstance(value, type) else type(value).__module__


@functools.cache
def version_of(package: str) -> str | None:
    for distribution in package, *importlib.metadata.packages_distributions().get(package, ()):
        with contextlib.suppress(importlib.metadata.PackageNotFoundError, ValueError):
            return importlib.metadata.version(distribution)
    return None


def public_name(value: Any) -> str | None:
    """Return the name of a module, function or class of Python, numpy, scipy or numba."""
    if inspect.ismodule(value):
        return value.__name__ if is_foundation(value.__name__) else None
    name = getattr(value, "__name__", None) if callable(value) else None
    for home in getattr(value, "__module__", None), "numpy", "scipy.special":
        if isinstance(name, str) and is_foundation(home) and getattr(sys.modules.get(str(home)), name, None) is value:
            return f"{home}.{name}"
    return None


def is_typed(value: Any) -> bool:
    try:
        numba.typeof(value)
    except Exception:
        return False
    return True


def parts_of(value: Any) -> list[Any] | None:
    """Return all that an object consists of, or None if that cannot be told."""
    if isinstance(value, enum.Enum):
        return [value.name, value.value, type(value)]
    if isinstance(value, enum.EnumType):
        return [(name, member.value) for name, member in dict[str, Any](value.__members__).items()]
    if isinstance(value, numbers.Number):
        return [repr(value)]
    if isinstance(value, set | frozenset) and all(" at 0x" not in repr(each) for each in value):
        return sorted(map(repr, value))
    if isinstance(value, np.ndarray):
        return [value.shape, *value.flat]
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, property):
        return [value.fget, value.fset]
    if isinstance(value, np.vectorize):
        return [value.pyfunc]
    if isinstance(value, type):
        return parts_of_class(value)
    kind = type(value)
    if kind is SimpleNamespace or is_users(kind) or kind.__module__.startswith(DATA_CLASSES):
        return [kind, *attributes_of(value)]
    wrapped = inspect.getattr_static(value, "__wrapped__", None)  # Such as a static method, or functools.cache.
    return [value.__wrapped__] if wrapped else None


def parts_of_class(kind: Any) -> list[Any] | None:
    if parts := parts_of_jitclass(kind):
        return parts
    if issubclass(kind, tuple) and not is_users(kind):
        return [getattr(kind, "_fields", None), getattr(kind, "_field_defaults", None)]
    return [*kind.__bases__, *attributes_of(kind)] if is_users(kind) else None


def attributes_of(value: Any) -> list[Any]:
    declared = getattr(type(value), "__slots__", ())
    attributes = {name: getattr(value, name, None) for name in declared} | dict(getattr(value, "__dict__", {}))
    return sorted(item for item in attributes.items() if not item[0].startswith("__") or inspect.isfunction(item[1]))


def is_users(value: ModuleType | type) -> bool:
    name = value.__name__ if isinstance(value, ModuleType) else value.__module__
    module = value if isinstance(value, ModuleType) else sys.modules.get(name)
    return not (is_foundation(name) or is_installed(getattr(module, "__file__", None) or ""))
