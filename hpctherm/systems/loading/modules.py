"""Which modules are the user's, and importing them as they are on disk now."""

import ast
import contextlib
import importlib
import site
import sys
import sysconfig
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import psutil

STANDARD = sysconfig.get_path("stdlib")
INSTALLED = STANDARD, "<frozen", site.getusersitepackages(), *site.getsitepackages()
FOUNDATIONS = {"numpy", "numba", "llvmlite", "scipy", "hpctherm"}


def is_installed(filename: str) -> bool:
    return filename.startswith(INSTALLED) or "site-packages" in Path(filename).parts


def is_foundation(name: str | None) -> bool:
    """Whether a module is part of Python or of what hpctherm stands on, so that names say what its functions do."""
    top = str(name).partition(".")[0]
    if top in sys.stdlib_module_names and top in sys.modules:  # A user's file may have such a name too.
        return is_installed(getattr(sys.modules[top], "__file__", None) or STANDARD)
    return top in FOUNDATIONS


def nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


class FreshLoader(SourceFileLoader):
    """Ignores .pyc files, which miss an edit that keeps the size and comes within a second."""

    source: bytes | None = None
    folder: Path | None = None  # That of the system, if only it led to the module.

    def get_code(self, fullname: str | None) -> CodeType:
        self.source = self.get_data(self.path)
        return compile(self.source, self.path, "exec", dont_inherit=True)


class Finder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target)
        if spec and type(spec.loader) is SourceFileLoader and spec.origin and not is_installed(spec.origin):
            spec.loader = loader = FreshLoader(name, spec.origin)
            if is_neighbour(name, spec.origin, self.folder):
                loader.folder = self.folder
        return spec


def is_neighbour(name: str, filename: str, folder: Path) -> bool:
    top = name.partition(".")[0]
    return Path(filename) == folder / f"{top}.py" or Path(filename).is_relative_to(folder / top)


def users_modules() -> dict[str, Any]:
    """Return the spec of each. Reading `vars` does not wake a lazy module."""
    specs = {name: vars(each).get("__spec__") for name, each in sys.modules.copy().items() if type(each) is ModuleType}
    return {
        name: spec
        for name, spec in specs.items()
        if spec and spec.name == name and isinstance(spec.loader, SourceFileLoader)
        if not (is_foundation(name) or is_installed(spec.origin))
    }


def was_edited(spec: Any) -> bool:
    source = Path(spec.origin)
    try:
        if isinstance(spec.loader, FreshLoader):
            return source.read_bytes() != spec.loader.source
        imported = psutil.Process().create_time()  # The program imported it, no earlier than this or its .pyc.
        with contextlib.suppress(OSError, TypeError):
            imported = max(imported, Path(spec.cached).stat().st_mtime)
        return source.stat().st_mtime >= imported
    except OSError:
        return True


def is_misplaced(name: str, spec: Any, folder: Path) -> bool:
    """Whether a new process would not find this module for a system in `folder`."""
    if is_neighbour(name, str(Path(spec.origin).resolve()), folder) or is_neighbour(name, spec.origin, folder):
        return False
    rival = PathFinder.find_spec(name.partition(".")[0], [str(folder)])
    return bool(rival and rival.origin) or getattr(spec.loader, "folder", None) is not None


def outdated(folder: Path) -> list[str]:
    """Return the modules to import again: those that are wrong, and those that may hold names from them."""
    specs = users_modules()
    wrong = {name for name, spec in specs.items() if was_edited(spec) or is_misplaced(name, spec, folder)}
    packages = {name.partition(".")[0] for name in wrong}
    imports = {name: imports_of(spec.origin) for name, spec in specs.items()} if wrong else {}
    while more := {name.partition(".")[0] for name in imports if packages & imports[name]} - packages:
        packages |= more
    return [name for name in sys.modules.copy() if name.partition(".")[0] in packages]


def imports_of(filename: str) -> set[str]:
    names: set[str] = set()
    with contextlib.suppress(OSError, SyntaxError, ValueError):
        for node in ast.walk(ast.parse(Path(filename).read_bytes())):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and node.module:
                names.add(node.module)
    return {name.partition(".")[0] for name in names}


@contextlib.contextmanager
def importing_from(folder: Path) -> Iterator[None]:
    """Let a system import its neighbours. Modules that are up to date stay, with whatever the program set in them."""
    importlib.invalidate_caches()
    aside = {name: sys.modules.pop(name) for name in outdated(folder)}
    finder = Finder(folder)
    sys.meta_path.insert(sys.meta_path.index(PathFinder), finder)
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        sys.meta_path.remove(finder)
        replaced = {name.partition(".")[0] for name in aside if name in sys.modules}
        sys.modules.update({name: each for name, each in aside.items() if name.partition(".")[0] not in replaced})
