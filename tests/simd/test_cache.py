"""The cache of compiled kernels never serves the wrong code, and never stops a run."""

import collections
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import grimp
import numba
import pytest

import hpctherm
from hpctherm.simd import cache

PACKAGE = Path(hpctherm.__file__).parent
DECORATED = re.compile(r"^\s*@(kernel|inline|generic|instruction|[\w.]+\.register\(.*\))$", re.MULTILINE)


def source_of(module):
    path = PACKAGE.parent.joinpath(*module.split("."))
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


def test_the_cache_follows_every_module_with_compiled_code_and_all_that_it_imports():
    graph = grimp.build_graph("hpctherm", cache_dir=None)
    compiled = {module for module in graph.modules if DECORATED.search(source_of(module).read_text())}
    assert "hpctherm.simd.elementary" in compiled
    needed = compiled.union(*map(graph.find_upstream_modules, compiled))
    sources = cache.compiled_sources(PACKAGE)
    assert [module for module in sorted(needed) if source_of(module).read_bytes() not in sources] == []


@pytest.mark.parametrize(("edited", "matters"), [("walk", True), ("table", True), ("unit", True), ("text", False)])
def test_an_edit_to_a_kernel_or_to_what_it_imports_changes_the_folder(edited, matters, monkeypatch, tmp_path):
    package = tmp_path / "hpctherm"
    shutil.copytree(PACKAGE / "simd", package / "simd")
    modules = {
        "walk": "from hpctherm import table\nfrom hpctherm.simd.jit import kernel\n",
        "table": "from hpctherm.unit import (\n    UNIT,\n)\n",
        "unit": "UNIT = 1\n",
        "text": "from hpctherm.walk import kernel\n",
    }
    for name, source in modules.items():
        (package / f"{name}.py").write_text(source)
    monkeypatch.setattr(cache, "__file__", str(package / "simd/cache.py"))
    before = cache.folder.__wrapped__()
    (package / f"{edited}.py").write_text(modules[edited] + "LIMIT = 2\n")
    assert (cache.folder.__wrapped__() != before) == matters


def test_named_tuples_of_one_name_from_two_modules_are_told_apart():
    def described(module):
        point = collections.namedtuple("Point", "x y", module=module)(1, 2.0)
        outer = collections.namedtuple("Outer", "point size")(point, 3)
        return [cache.described((numba.typeof(value),)) for value in (point, outer)]

    assert described("first") == described("first")
    assert set(described("first")).isdisjoint(described("second"))


def test_the_compile_cache_may_be_damaged_or_unwritable(tmp_path):
    code = (
        "import numpy as np\nfrom hpctherm.spins.ising.graph import Graph\n"
        "print(Graph(np.array([(0, 1), (1, 2), (2, 0), (2, 3)], np.uint32), np.zeros(4)).position)"
    )

    def attempt(folder):
        env = os.environ | {"HPCTHERM_CACHE": str(folder)}
        return subprocess.Popen([sys.executable, "-c", code], env=env, stdout=subprocess.PIPE)

    first, *others = (process.communicate()[0] for process in [attempt(tmp_path / "cache") for _ in range(4)])
    cached = [path for path in tmp_path.glob("cache/*/*") if path.suffix != ".lock"]
    assert first and others == [first] * 3 and len(cached) == 2
    cached[0].write_bytes(b"")
    cached[1].write_bytes(cached[1].read_bytes()[:-9])
    assert attempt(tmp_path / "cache").communicate()[0] == first
    assert attempt(cached[0] / "under a file").communicate()[0] == first
