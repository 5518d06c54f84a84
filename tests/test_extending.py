"""The extensions in the manual work, each as one new file."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT

import hpctherm

BLOCKS = re.findall(r"^```\w+\n(# (\S+)\n.*?)^```", (ROOT / "docs/extending.md").read_text(), re.DOTALL | re.MULTILINE)
# The files lie in a second folder of each package, so that the installed one and its compiled code stay as they are.
RUN = """
import importlib.machinery, json, os, sys

class Finder:
    def find_spec(name, path, target=None):
        if (folder := name.replace(".", "/")) in json.loads(sys.argv[1]):
            spec = importlib.machinery.PathFinder.find_spec(name, path)
            spec.submodule_search_locations.append(os.path.abspath(folder))
            return spec

sys.meta_path.insert(0, Finder)
import hpctherm
for name in "staggered", "lieb", "coordinate":
    hpctherm.run(name + ".toml", quiet=True)
"""


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("extensions")
    for text, name in BLOCKS:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        start = f'seed = 1\noutput = "{Path(name).stem}.h5"\n' if name.endswith(".toml") else ""
        (folder / name).write_text(start + text)
    packages = [str(Path(name).parent) for _, name in BLOCKS if name.endswith(".py")]
    assert len(packages) == 3
    subprocess.run([sys.executable, "-P", "-c", RUN, json.dumps(packages)], cwd=folder, check=True)
    return {path.stem: hpctherm.load(path) for path in folder.glob("*.h5") if "." not in path.stem}


def mean_over_all_states(values, energies, betas):
    weights = np.exp(-np.outer(betas, energies - energies.min()))
    return weights @ values / weights.sum(axis=1)


def all_states():
    return 1 - 2 * (np.arange(2**16)[:, None] >> np.arange(16) & 1)


def test_a_new_observable_matches_enumeration(results):
    result, spins = results["staggered"], all_states()
    lattice = {"kind": "lattice", "shape": [4, 4], "couplings": "gaussian", "seed": 1}
    model = hpctherm.model({"model": lattice, "tempering": {"betas": [0.1, 1.0]}})
    energies = -(spins[:, model.bonds[:, 0]] * spins[:, model.bonds[:, 1]]) @ model.couplings
    staggered = spins @ (-1) ** np.indices((4, 4)).sum(axis=0).ravel() / 16
    exact = mean_over_all_states(staggered**2, energies, result["beta"])
    assert np.all(np.abs(result["staggered2"] - exact) < 4 * result["staggered2_error"])
    assert np.all(result["staggered2_error"] < 0.03 * exact)


def test_a_new_lattice_matches_enumeration(results):
    result, spins = results["lieb"], all_states()[: 2**12, :12].reshape(-1, 2, 2, 3)
    corners = spins[..., 0]
    energies = -sum((spins[..., axis] * (corners + np.roll(corners, -1, axis))).sum(axis=(1, 2)) for axis in (1, 2))
    exact = mean_over_all_states(energies, energies, result["beta"])
    assert np.all(np.abs(result["energy"] - exact) < 4 * result["energy_error"])
    assert np.all(result["energy_error"] < 0.2)


def test_a_new_move_gives_the_volumes_of_a_well(results):
    result = results["coordinate"]
    assert "coordinate" in result.attributes["kernel"]
    exact = np.log(4 * np.pi / 3 * np.diff(result["bin_edges"] ** 1.5))
    assert np.all(np.abs(result["ln_g"] - exact) < 4 * result["ln_g_error"])
    assert np.all(result["ln_g_error"] < 0.05)
