"""If a test here fails after an upgrade of numba, its name and message say what simd/numba_private.py must follow."""

import ast
import ctypes
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import numba
import numba.experimental
import numba.extending
import numpy as np
import pytest

import hpctherm

PACKAGE = Path(hpctherm.__file__).parent
HOME = PACKAGE / "simd" / "numba_private.py"
PUBLIC_MODULES = re.compile(r"numba(\.(types|extending))?")
PRIVATE_MODULES = re.compile(r"\bnumba\.(core|np|cpython|misc|parfors)\b")
OPTIONS = "_nrt", "no_cpython_wrapper", "no_cfunc_wrapper"
# Python's own names that begin with an underscore, but are public.
NAMED_TUPLES = {"_replace", "_asdict", "_fields", "_field_defaults", "_make"}


def nodes_of(path):
    return ast.walk(ast.parse(path.read_text()))


def imported_names():
    found = [node for node in nodes_of(HOME) if isinstance(node, ast.ImportFrom) and node.module.startswith("numba")]
    return [f"{node.module}.{alias.name}" for node in found for alias in node.names]


def broken(name):
    return f"numba {numba.__version__} has removed or changed {name}, which hpctherm/simd/numba_private.py uses"


def double(x):
    return 2 * x


def overload_template():
    from numba.core.typing.templates import builtin_registry

    def stub(x):
        pass

    numba.extending.overload(stub)(lambda x: double)
    return next(kind.templates[0] for function, kind in builtin_registry.globals if function is stub)


def attribute_template():
    from numba.core.typing.templates import builtin_registry

    import hpctherm.simd.generator  # noqa: F401

    return next(each for each in builtin_registry.attributes if "StreamGenerator" in each.__name__)


def jitclass_type():
    @numba.experimental.jitclass([])
    class Empty:
        def __init__(self):
            pass

    return vars(Empty)["class_type"]


def compiled():
    dispatcher = numba.njit("f8(f8)")(double)
    return next(iter(dispatcher.overloads.values()))


def context():
    """Return a copy. Reading `nrt` of the shared one would fix it, switched off, for all later compilations."""
    return numba.njit(double).targetctx.subtarget()


def gufunc():
    return numba.guvectorize("()->()")(lambda x, out: None)


# For each kind of object, a way to make one, and the attributes that are used.
INSTANCES = {
    "Dispatcher": (lambda: numba.njit(double), "_cache _can_compile targetoptions locals overloads compile recompile"),
    "Cache": (lambda: numba.njit(cache=True)(double)._cache, "_enabled _py_func load_overload save_overload"),
    "CompileResult": (compiled, "_reduce _rebuild library"),
    "CodeLibrary": (lambda: compiled().library, "has_dynamic_globals"),
    "CFunc": (lambda: numba.cfunc("f8(f8)")(double), "_pyfunc _sig"),
    "DUFunc": (lambda: numba.vectorize(double), "_dispatcher _frozen"),
    "UFuncDispatcher": (lambda: numba.vectorize(double)._dispatcher, "cache py_func targetoptions locals overloads"),
    "GUFunc": (gufunc, "_dispatcher _frozen gufunc_builder"),
    "GUFuncBuilder": (lambda: gufunc().gufunc_builder, "cache signature targetoptions"),
    "overload's template": (overload_template, "_overload_func _jit_options _impl_cache key"),
    "overload_attribute's template": (attribute_template, "_attr"),
    "ClassType": (jitclass_type, "struct jit_methods jit_props jit_static_methods"),
    "CPUContext": (context, "nrt refresh codegen call_conv make_array get_dummy_value get_abi_sizeof get_function"),
    "NRTContext": (lambda: context().nrt, "decref"),
    "array structure": (lambda: context().make_array(numba.float64[::1]), "_getvalue"),
    "CPUCallConv": (
        lambda: context().call_conv,
        "get_function_type decode_arguments call_function return_value return_status_propagate",
    ),
}


@pytest.mark.parametrize("name", imported_names())
def test_numba_has_the_name(name):
    module, _, member = name.rpartition(".")
    try:
        exec(f"from {module} import {member}", {})
    except ImportError:
        pytest.fail(broken(name), pytrace=False)


@pytest.mark.parametrize("kind", INSTANCES)
def test_numbas_objects_have_the_attributes(kind):
    make, names = INSTANCES[kind]
    instance = make()
    for name in names.split():
        assert hasattr(instance, name), broken(f"{kind}.{name}")


@pytest.mark.parametrize("option", OPTIONS)
def test_numba_takes_the_option(option):
    try:
        numba.njit("f8(f8)", **{option: False})(double)
    except KeyError:
        pytest.fail(broken(f"the option {option}"), pytrace=False)


def test_code_without_the_runtime_cannot_allocate():
    from hpctherm.simd.numba_private import COMPILE_ERRORS, WITHOUT_RUNTIME

    with pytest.raises(COMPILE_ERRORS):
        numba.njit(**WITHOUT_RUNTIME)(lambda: np.empty(3))()


def test_compiled_code_is_kept_as_bytes_unless_it_holds_an_address():
    from hpctherm.simd.numba_private import from_bytes, to_bytes

    assert from_bytes(to_bytes(compiled()), context()).entry_point(2.0) == 4, broken("CompileResult._rebuild")
    callback = ctypes.CFUNCTYPE(ctypes.c_double)(lambda: 1.0)
    (calling,) = numba.njit("f8()")(lambda: callback()).overloads.values()
    assert to_bytes(calling) is None, broken("CodeLibrary.has_dynamic_globals")


def test_numba_asks_before_caching_and_tells_before_compiling():
    from hpctherm.simd.numba_private import intercepting

    asked, told = [], []
    with intercepting(asked.append, told.append):
        numba.njit("f8(f8)", cache=True)(double)
    assert double in asked, broken("Cache.enable")
    assert double in told, broken("CompilerBase.compile_extra")


@pytest.mark.parametrize(
    ("module", "owner", "name"), [("caching", "", "NullCache"), ("compiler", ".CompileResult", "_rebuild")]
)
def test_a_missing_name_gives_one_error_with_numbas_version(module, owner, name):
    code = f"import numba.core.{module} as module; del module{owner}.{name}; import hpctherm.simd.jit"
    error = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert error.count("Traceback") == 1
    assert re.search(f"HpcthermError: .*numba {numba.__version__}: .*{name}", error.splitlines()[-1])


def private_name(node):
    """Return what a node of the syntax tree names that is private, if anything."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        modules = [node.module] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
        private = [each for each in modules if each.startswith("numba.") and not PUBLIC_MODULES.fullmatch(each)]
        return private or PRIVATE_MODULES.findall(" ".join(f"{modules[0]}.{alias.name}" for alias in node.names))
    if isinstance(node, ast.Attribute):
        is_underscored = re.fullmatch(r"_[^_]\w*", node.attr) and node.attr not in NAMED_TUPLES
        is_own = ast.unparse(node.value) == "self"
        return node.attr if (is_underscored and not is_own) or PRIVATE_MODULES.match(ast.unparse(node)) else None
    word = node.arg if isinstance(node, ast.keyword) else node.value if isinstance(node, ast.Constant) else None
    underscored = [name for _, names in INSTANCES.values() for name in names.split() if name.startswith("_")]
    return word if word in (*OPTIONS, *underscored) else None


def test_no_other_module_names_anything_private():
    found = [
        f"{path.relative_to(PACKAGE)}, line {node.lineno}: {name}"
        for path in sorted(set(PACKAGE.rglob("*.py")) - {HOME})
        for node in nodes_of(path)
        if (name := private_name(node))
    ]
    assert not found, "use numba's private names only through simd/numba_private.py"
    assert any(map(private_name, nodes_of(HOME)))


def test_numbas_version_has_an_upper_bound():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    (requirement,) = (each for each in project["dependencies"] if each.startswith("numba"))
    assert "<" in requirement
