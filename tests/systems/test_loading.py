"""Compiled code is shared, and runs are pooled, only for what is known to be one model."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

from hpctherm import InputError
from hpctherm.simd import cache
from hpctherm.systems.hooks import probe
from hpctherm.systems.loading import modules, objects
from hpctherm.systems.system import System
from hpctherm.systems.trial import energy_of

HEAD = """\
import collections, dataclasses, enum, functools, math, types
import numba, numba.extending, numba.experimental, numpy as np
def start(): return np.ones(1)
"""
# Each makes `f(x)` depend on k, a whole number that the file reads from the disk.
CACHED = {
    "global": "def f(x): return k * x",
    "array": "A = np.array([k])\ndef f(x): return A[0] * x",
    "layout": "A = np.ones((2, 2), order='CF'[k - 1])\ndef f(x): return A.strides[0] * x",
    "closure": "f = (lambda c: lambda x: c * x)(k)",
    "default": "def f(x, c=k): return c * x",
    "keyword": "def f(x, *, c=k): return c * x",
    "njit": "@numba.njit\ndef f(x): return k * x",
    "signature": "@numba.njit('f8(f8)', cache=True)\ndef f(x): return k * x",
    "vectorize": "@numba.vectorize\ndef f(x): return k * x",
    "eager vectorize": "@numba.vectorize(['f8(f8)'], cache=True)\ndef f(x): return k * x",
    "guvectorize": "@numba.guvectorize(['f8, f8[:]'], '()->()')\ndef f(x, out): out[0] = k * x",
    "jitable": "@numba.extending.register_jitable\ndef f(x): return k * x",
    "jitclass": "@numba.experimental.jitclass([])\nclass C:\n def __init__(self): pass\n def get(self): return k\n"
    "def f(x): return C().get() * x",
    "enum": "class E(enum.IntEnum): K = k\ndef f(x): return E.K * x",
    "named tuple": "T = collections.namedtuple('T', 'a')(k)\ndef f(x): return T.a * x",
    "partial": "f = functools.partial(lambda c, x: c * x, k)",
    "object": "@dataclasses.dataclass\nclass C: c: int\nc = C(k)\ndef f(x): return c.c * x",
    "table": "T = {'f': lambda x: k * x}\ndef f(x): return T['f'](x)",
    "module alias": "import helper\ndef f(x):\n alias = helper\n return alias.k * x",
    "inner import": "def f(x):\n from helper import k\n return k * x",
    "wrapper": "f = functools.cache(lambda x: k * x)",
}
UNCACHED = {
    "cfunc": "@numba.cfunc('f8(f8)')\ndef f(x): return k * x",
    "overload": "def f(x): pass\n@numba.extending.overload(f)\ndef g(x): return lambda x: k * x",
    "objmode": "def f(x):\n with numba.objmode(y='f8'): y = k * x\n return y",
    "late global": "def f(x):\n global c\n c = k\n return c * x",
}
ENERGY = "\ndef energy(x): return f(x[0])\n"


@pytest.fixture(autouse=True)
def forget_helpers():
    yield
    for name in "helper", "inner":
        sys.modules.pop(name, None)


def load(source, folder=".", **parameters):
    path = Path(folder) / "system.py"
    path.write_text(HEAD + source)
    return System(path, parameters)


def with_k(body, k):
    Path("k.txt").write_text(str(k))
    Path("helper.py").write_text(f"k = {k}")
    return load("k = int(np.loadtxt('k.txt'))\n" + body + ENERGY)


def at_one(system):
    return energy_of(system, system.start)


@pytest.mark.parametrize("kind", CACHED)
def test_keys_and_fingerprints_follow_whatever_a_function_reaches(kind):
    first, second, again = (with_k(CACHED[kind], k) for k in (1, 2, 1))
    assert first.key == again.key != second.key
    assert first.fingerprint() == again.fingerprint()
    assert first.fingerprint() != second.fingerprint() or kind == "layout"


@pytest.mark.parametrize("kind", UNCACHED)
def test_what_is_not_understood_shares_no_code(kind):
    first, second, again = (with_k(UNCACHED[kind], k) for k in (1, 2, 1))
    assert first.key.startswith(cache.UNCACHED) and first.key != again.key
    assert first.fingerprint() == again.fingerprint() != second.fingerprint()


def test_uncached_code_leaves_no_file():
    system = with_k(UNCACHED["overload"], 3)
    assert at_one(system) == 3
    signature = next(each for each in probe.signatures if system.key in repr(each))
    assert not list(cache.folder().glob(probe._cache.path(signature).name + "*"))


def test_keys_and_fingerprints_are_the_same_in_another_process():
    Path("helper.py").write_text("import os\nk, unused = 1, os.getpid()")
    kinds = CACHED | {"set": "S = {'a', 'b', 'c'}\ndef f(x): return x * ('a' in S) * ('b' in {'a', 'b', 'c'})"}
    paths = [Path(f"system{index}.py") for index in range(len(kinds))]
    for path, body in zip(paths, kinds.values(), strict=True):
        path.write_text(HEAD + "k = 1\n" + body + ENERGY)
    program = (
        "import pathlib, sys\nfrom hpctherm.systems.system import System\n"
        "for name in sys.argv[1:]: print((each := System(pathlib.Path(name), {})).key, each.fingerprint())"
    )
    env = os.environ | {"PYTHONHASHSEED": "7"}
    said = subprocess.check_output([sys.executable, "-c", program, *paths], text=True, env=env)
    assert said.splitlines() == [f"{(each := System(path, {})).key} {each.fingerprint()}" for path in paths]


@pytest.mark.parametrize(
    "body",
    [
        "f = [np.sin, np.cos][k - 1]",
        "if k == 1:\n def f(x): return x\nelse:\n def f(x): return -x",
        "import decimal\nc = decimal.Context(prec=k)\ndef f(x): return c.prec * x",
    ],
    ids=["library function", "branch", "opaque object"],
)
def test_a_parameter_that_leaves_no_number_behind_still_tells_models_apart(body):
    first, second = (load(body + ENERGY, k=k) for k in (1, 2))
    assert first.key != second.key and first.fingerprint() != second.fingerprint()


def test_an_ordinary_file_keeps_its_fingerprint_of_version_0_2_0():
    Path("helper.py").write_text("import numba\nC = (1.0, 2)\n@numba.njit\ndef g(x, d=3): return C[0] * x * d\n")
    system = load(
        "import helper\nk = 1\nJ = np.arange(3) * k\ndef f(x): return J[1] * helper.g(np.pi * x)" + ENERGY, k=2
    )
    assert system.fingerprint() == "4ebe75be5fe8f086775b884b3c66df68db2117ac4dedc067b360d6208a7a9c49"


def test_an_installed_package_counts_with_its_code_and_version(monkeypatch):
    folder = Path("site-packages").resolve()
    (folder / "inner-1.dist-info").mkdir(parents=True)
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    found = []
    for k, version in (1, 1), (2, 1), (2, 2):
        (folder / "inner.py").write_text(f"import numba\nk = {k}\n@numba.njit\ndef f(x): return k * x")
        (folder / "inner-1.dist-info/METADATA").write_text(f"Name: inner\nVersion: {version}\n")
        sys.modules.pop("inner", None)
        objects.version_of.cache_clear()
        found.append(load("from inner import f" + ENERGY))
    assert len({each.key for each in found}) == len({each.fingerprint() for each in found}) == 3


@pytest.mark.parametrize("program_imports", [False, True])
def test_a_helper_is_taken_as_it_is_on_disk_now(program_imports, monkeypatch):
    Path("helper.py").write_text("from inner import k\ndef f(x): return k * x")
    Path("inner.py").write_text("k = 1")
    if program_imports:
        monkeypatch.syspath_prepend(Path.cwd())
        importlib.import_module("helper")
    assert at_one(load("from helper import f" + ENERGY)) == 1
    Path("inner.py").write_text("k = 2")  # Of the same size, and perhaps in the same second.
    assert at_one(load("from helper import f" + ENERGY)) == 2


def test_each_folder_has_its_own_helper():
    for k, folder in enumerate("abc", 1):
        Path(folder).mkdir()
        Path(folder, "helper.py").write_text(f"def f(x): return {k} * x")
    assert [at_one(load("from helper import f" + ENERGY, folder)) for folder in "aba"] == [1, 2, 1]
    Path("c/helper.py").unlink()
    with pytest.raises(InputError, match="No module named 'helper'"):
        load("from helper import f" + ENERGY, "c")


@pytest.mark.parametrize("decorator", ["", "@numba.njit(cache=True)", "@numba.njit('f8(f8)', cache=True)"])
def test_a_helper_that_was_compiled_with_other_globals_is_compiled_again(decorator, monkeypatch):
    monkeypatch.setattr(cache, "folder", Path.cwd)  # A kernel from an earlier test would hide a fault.
    Path("helper.py").write_text(f"import numba\nk = 1\n{decorator}\ndef f(x): return k * x")
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(modules, "was_edited", lambda spec: False)
    assert importlib.import_module("helper").f(1.0) == 1
    source = f"import helper\nhelper.k = k\ndef energy(x): return helper.f(x[0]) + 0 * {len(decorator)}"
    assert [at_one(load(source, k=k)) for k in (2, 3)] == [2, 3]


@pytest.mark.parametrize("kind", ["signature", "eager vectorize", "vectorize"])
def test_numbas_own_cache_does_not_keep_a_parameter(kind):
    assert [at_one(load(CACHED[kind] + ENERGY, k=k)) for k in (2, 3)] == [2, 3]


def test_a_ufunc_that_has_frozen_an_old_value_is_refused():
    Path("helper.py").write_text("import numba\nk = 1\n@numba.vectorize(['f8(f8)'])\ndef f(x): return k * x")
    with pytest.raises(InputError, match="compiled f with values that have changed"):
        load("import helper\nhelper.k = k\nf = helper.f" + ENERGY, k=2)


def test_cached_code_of_two_processes_does_not_mix():
    """The helper is recursive, so that it is not inlined and keeps a symbol."""
    Path("system.py").write_text(
        HEAD
        + "@numba.njit\ndef f(x): return k * x if x < 2 else f(x - 1) * f(x - 2)\ndef energy(x): return f(x[0] + 1)"
    )
    program = (
        "import pathlib, sys\nfrom hpctherm.systems.system import System\n"
        "for k in sys.argv[1:]: print(System(pathlib.Path('system.py'), {'k': int(k)}).evaluate('energy', [1.5]))"
    )
    env = os.environ | {"HPCTHERM_CACHE": "cache"}
    said = [
        subprocess.check_output([sys.executable, "-c", program, *ks], text=True, env=env) for ks in ("2", "3", "23")
    ]
    assert said[2] == said[0] + said[1] == "3.0\n6.75\n"


def test_cached_code_does_not_ask_for_the_module_of_another_file():
    program = (
        "import pathlib, hpctherm.systems.system as s; s.System(pathlib.Path('system.py'), {}).evaluate('energy', [1])"
    )
    for comment in "# One.", "# Two.":
        Path("system.py").write_text(HEAD + "def energy(x): return np.sum(x * x)\n" + comment)
        subprocess.run([sys.executable, "-c", program], check=True, env=os.environ | {"HPCTHERM_CACHE": "cache"})


def test_a_long_chain_of_objects_can_be_loaded():
    body = "c = None\nfor _ in range(2000): c = types.SimpleNamespace(next=c)\ndef f(x): return x * bool(c)"
    assert load(body + ENERGY).key.startswith(cache.UNCACHED)


@pytest.mark.parametrize(
    "setting",
    [
        "",
        "k = 1",
        "k: int = 1",
        "a, (k, b) = 0, (1, 0)",
        "if True:\n k = 1\n c = k",
        "for _ in range(2):\n k = 1\n c = k",
        "with np.errstate():\n k = 1\n c = k",
        "try:\n 1 / 0\nexcept Exception:\n k = 1\n c = k",
        "from helper import *\nk = 1",
        "k = 1\nsquares = [k * k for k in range(3)]\ndef other(k): return k",
    ],
)
def test_a_parameter_takes_effect_wherever_it_is_assigned(setting):
    Path("helper.py").write_text("k = 1")
    derived = "" if "c = k" in setting else "\nc = k"
    system = load(setting + derived + "\ndef energy(x): return k * c", k=7)
    assert system.functions["energy"](None) == 49


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("from helper import k\ndef f(x): return k", "line 4, imports it"),
        ("from helper import *\ndef g(x): return k", "line 4, imports it"),
        ("from helper import f", "uses no such name"),
        ("from helper import f\nk = 1", "never reads it"),
        ("def f(x):\n k = 1\n return k * x", r"local name of f\(\)"),
        ("def f(x, k=1): return k * x", r"local name of f\(\)"),
        ("def f(x):\n global k\n k = 1\n return k", r"sets it again in f\(\)"),
        ("k = 1\nk *= 2", "line 5, changes it"),
        ("for k in range(2): c = k", "line 4, changes it"),
        ("with np.errstate() as k: c = k", "line 4, changes it"),
        ("c = (k := 1) + k", "line 4, changes it"),
        ("import math as k\nc = k", "line 4, changes it"),
    ],
)
def test_a_parameter_that_would_not_take_effect_is_refused(source, cause):
    Path("helper.py").write_text("k = 1\ndef f(x): return k * x")
    with pytest.raises(InputError, match=rf"model\.parameters\.k: .*({cause})"):
        load(source + ENERGY, k=7)
