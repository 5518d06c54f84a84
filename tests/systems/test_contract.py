"""A user's own file: what it may contain, and what happens when it is wrong."""

from pathlib import Path

import numpy as np
import pytest
from bowl import OVERRUNS, RAISES
from helpers import assert_agrees, cli, cli_here, long, temper, walk
from scipy import special
from systems_used import BOWL_FILE, bowl, line_of_bowl, system

import hpctherm
from hpctherm import HpcthermError, InputError
from hpctherm.systems.system import System

BOWL = """\
import numpy as np
stiffness = 1.0
def start():
    return np.zeros(2)
def energy(x):
    return stiffness * (x[0] ** 2 + x[1] ** 2)
"""
CHAIN = """\
import numpy as np
def start():
    return np.ones(6, np.int8)
def energy(s):
    return float(-np.sum(s))
def propose(s, rng):
    site = rng.integers(0, 6, 1)
    # Proposes turning down twice as readily as turning up.
    if s[site[0]] < 0 and rng.random() < 0.5:
        return site[:0], 0.0, 0.0
    return site, 2.0 * s[site[0]], -s[site[0]] * np.log(2.0)
def apply(s, sites):
    for site in sites:
        s[site] = -s[site]
"""
JOB = '[model]\nkind = "python"\npath = "system.py"\n[tempering]\nbetas = [1, 2]\nwarmup = 200\nsweeps = 2000\n'


def test_parameters_replace_defaults_and_what_is_derived_from_them():
    """The file's own k would make the bowl eight times as stiff."""
    result = temper(bowl(), betas=[1, 2], sweeps=20_000)
    assert_agrees(result, "observable_1", 1 / (2 * result.beta))


def test_observables_of_mixed_types_are_compiled():
    result = temper(bowl(), betas=[1, 2], sweeps=20_000)
    assert "interpreted" not in result.attributes["kernel"]
    assert_agrees(result, "observable_2", 0.5)
    np.testing.assert_allclose([result["observable_3"], result["observable_4"]], [[3, 3], [0.5, 0.5]])


def test_systems_that_differ_only_in_their_start_share_their_compiled_code():
    assert len({System(BOWL_FILE, bowl(room)["parameters"]).key for room in (0, RAISES)}) == 1


def test_code_that_numba_cannot_compile_runs_the_same_and_says_so(capsys):
    settings = {"betas": [1, 2], "warmup": 200, "sweeps": 2000}
    compiled = temper(bowl(), **settings)
    source = BOWL.replace("return stiffness", "return float(Fraction(1))").replace(
        "import numpy", "from fractions import Fraction\nimport numpy"
    )
    interpreted = hpctherm.run({"seed": 1, "model": system(source), "tempering": settings})
    assert "cannot compile energy" in (said := capsys.readouterr().err) and "microseconds a call" in said
    np.testing.assert_allclose(interpreted.energy, compiled.energy, rtol=1e-9, equal_nan=False)


@pytest.mark.parametrize("interpreted", [False, long(True)])
def test_an_own_move_is_weighed_by_its_hastings_ratio(interpreted):
    source = CHAIN.replace(
        "def apply(s, sites):", "def apply(s, sites):\n    repr(dir())" if interpreted else "def apply(s, sites):"
    )
    result = walk(system(source), steps=2e5 if interpreted else 3e6)
    assert ("interpreted" in result.attributes["kernel"]) == interpreted
    assert result.energy.tolist() == [-6, -4, -2, 0, 2, 4, 6]
    assert_agrees(result, "ln_g", np.log(np.array([1, 6, 15, 20, 15, 6, 1]) / 64))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (BOWL + "def gradient(x):\n    return x", "gradient does not match energy"),
        (BOWL + "def gradient(x):\n    return x[:1]", "gradient returns 1 numbers"),
        (
            CHAIN.replace("2.0 * s[site[0]]", "1.0 * s[site[0]]"),
            "propose gives an energy change of 1.0, but energy changes by 2.0",
        ),
        (CHAIN.replace("    # Proposes", "    s[0] *= -1\n    #"), "propose must leave the state alone"),
        (CHAIN[: CHAIN.index("def apply")], "both propose"),
        (CHAIN.replace("rng.integers", "np.random.randint"), "must draw from its rng alone"),
        (BOWL.replace("def energy", "def Energy"), r"must define a function energy\(\)"),
        (BOWL + "def in_domain(x):\n    return x[0] > 1", r"start\(\) must pass in_domain"),
        (BOWL.replace("x[1]", "x[2]"), r"(?s)line 6, in energy.*x\[2\].*IndexError"),
        (BOWL + "def broken(:", "(?s)line 7.*SyntaxError"),
    ],
    ids=range(10),
)
def test_a_wrong_file_is_refused_with_its_cause(source, message):
    with pytest.raises(InputError, match=message):
        temper(system(source), betas=[1, 2])


def test_wrong_settings_for_a_system_are_refused():
    with pytest.raises(InputError, match=r"model\.parameters\.stifness"):
        temper(system(BOWL, stifness=2), betas=[1, 2])
    for settings, message in [
        ({"energy_max": 1, "move": "cone"}, r"cone needs bowl.py to define gradient\(\)"),
        ({"energy_max": 1, "move": "hop"}, "'hop' is not one of"),
        ({}, "give wang_landau.energy_max"),
        ({"energy_min": -2, "energy_max": -1}, "nearest energy reached is 0"),
    ]:
        with pytest.raises(InputError, match=message):
            walk(bowl(), steps=1e5, **settings)


@pytest.mark.long
def test_walkers_are_led_to_a_range_far_from_the_start():
    result = walk(bowl(), energy_min=1000, energy_max=1001, bin_width=0.25, steps=2e6)
    np.testing.assert_allclose(result.energy, 1000.125 + 0.25 * np.arange(4), atol=0.1)  # ln g is flat in any range.
    assert_agrees(result, "ln_g", np.log(0.25))


@pytest.mark.parametrize(
    ("room", "fault", "cause"), [(RAISES, '"too far"', "ValueError: too far"), (OVERRUNS, "x[7]", "IndexError")]
)
def test_an_error_deep_in_a_run_shows_the_users_line(room, fault, cause):
    with pytest.raises(HpcthermError, match=rf"(?s)bowl.py\", line {line_of_bowl(fault)}, in energy.*\n{cause}"):
        temper(bowl(room), betas=[1, 2])


def test_a_changed_file_is_refused_on_resume():
    Path("job.toml").write_text(JOB + "[model.parameters]\nk = 0.5")
    system(BOWL_FILE.read_text())
    hpctherm.run("job.toml", quiet=True)
    system(BOWL_FILE.read_text().replace("2 * k", "3 * k"))
    refused = cli_here("run", "job.toml")
    assert refused.returncode == 2 and "system.py) has changed" in refused.stderr


@pytest.mark.long
def test_a_changed_file_helper_or_data_is_recompiled_and_refused_on_resume():
    Path("job.toml").write_text(JOB)
    Path("helper.py").write_text("import numpy as np\nK = np.loadtxt('k.txt', ndmin=1)\ndef stiff(): return K[0]\n")
    system(
        "import helper\n"
        + BOWL.replace("return stiffness", "return helper.stiff()")
        + "def observables(x): return x[0] ** 2"
    )
    for k in 1, 100:
        Path("k.txt").write_text(str(k))
        cli("run", "job.toml", f"--set=output={k}.h5")
        assert hpctherm.load(f"{k}.h5")["observable_0"][0] == pytest.approx(0.5 / k, rel=0.2)
    assert "content of the model" in cli("run", "job.toml", "--set=output=1.h5").stderr
    system(BOWL)
    refused = cli("run", "job.toml", "--set=output=100.h5")
    assert refused.returncode == 2 and "system.py) has changed" in refused.stderr


@pytest.mark.long
def test_angles_are_tempered_rightly_and_wang_landau_asks_for_their_domain():
    rotor = system("import numpy as np\ndef start(): return np.zeros(1)\ndef energy(x): return np.cos(x - 1)")
    result = temper(rotor, betas=[0.1, 1, 5], sweeps=50_000)
    assert_agrees(result, "energy", -special.i1(result.beta) / special.i0(result.beta))
    with pytest.raises(InputError, match="define in_domain"):
        walk(rotor, steps=1e5)


@pytest.mark.long
def test_a_cut_through_a_base_density_counts_the_mass_beyond_it():
    source = BOWL + "def log_density(x): return -x[0] ** 2 - x[1] ** 2\ndef log_volume(): return np.log(np.pi)"
    result = walk(system(source), energy_max=2, bin_width=1, steps=1e6)
    assert result["density/absolute"]
    assert_agrees(result, "ln_g", np.log(np.pi * -np.diff(np.exp([0, -1, -2]))))


@pytest.mark.long
def test_a_walk_on_int8_that_runs_in_python_has_the_right_energies():
    source = CHAIN.replace("float(-np.sum(s))", "-np.einsum('i->', 100 * s)").replace("2.0 * s", "200 * s")
    source = source.replace("    site = rng", "    dir()\n    site = rng")
    result = temper(system(source), betas=[0.005, 0.01], warmup=100, sweeps=2000)
    assert_agrees(result, "energy", -600 * np.tanh(100 * result.beta))
