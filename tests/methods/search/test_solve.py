"""Ground states."""

import functools
import itertools
import json
import lzma
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import TESTS, cli, cli_here, data_file, invoke, long, random_graph

import hpctherm
from hpctherm import Ising
from hpctherm.graphs.exact import enumerate_states


@pytest.mark.parametrize(
    ("name", "format", "target", "options"),
    [
        ("maxcut/G1.txt", "maxcut", 11624, {}),
        ("maxcut/G11_crlf.txt", "maxcut", 564, {}),
        ("maxcut/toruspm3-8-50.dat.gz", "maxcut", 458, {}),
        ("qubo/be100.1.sparse", "qubo-symmetric", -19412, {}),
        ("qubo/bqp50.txt", "orlib", 4626, {"number": 3}),
        ("qubo/bqp50_1.qubo", "qubo", 2098, {"maximize": True}),
        ("qubo/selby439.txt", "qubo", -369, {}),
        ("ising/wishart20.txt", "ising-plus", -15600, {}),
    ],
)
def test_public_instances_reach_their_published_values(name, format, target, options):
    found = hpctherm.solve(data_file(name), format, target=target, seed=1, **options)
    assert found.reached_target and found.objective == target


@pytest.mark.parametrize(("name", "target"), [("labs010", 13), ("C125-9", -34), ("ms_03_050_002", 0)])
def test_qoblib_instances_reach_their_published_values_with_their_offsets(name, target):
    Path("instance.qs").write_bytes(lzma.decompress(Path(data_file(f"qubo/{name}.qs.xz")).read_bytes()))
    assert hpctherm.solve("instance.qs", "qubo-symmetric", target=target, seed=1).objective == target


@pytest.mark.parametrize(
    "model",
    [
        Ising.from_edges([], fields=[-0.5]),
        Ising.from_edges([], size=5),
        Ising.from_edges([(0, 1), (2, 3), (3, 4), (2, 4)], [1, -1, -2, -3], size=7),
        random_graph(),
    ],
    ids=["one spin", "no edges", "disconnected", "fields"],
)
def test_small_models_are_solved_exactly_with_no_target(model):
    found = hpctherm.solve(model, seed=1)
    assert found.objective == pytest.approx(enumerate_states(model).boltzmann(0)[0].min())
    assert found.objective == model.energy(np.array(list(found.assignment.values())))
    assert found.reached_target is None


@pytest.mark.parametrize("seed", range(3))
def test_penalties_of_a_billion_do_not_hide_costs_of_one(seed):
    """Seven workers take one of seven tasks each."""
    costs = np.random.default_rng(seed).integers(1, 10, (7, 7))
    lines = [f"{k} {k} {cost - 2 * 10**9}" for k, cost in enumerate(costs.ravel())]
    lines += [f"{a} {b} 2e9" for a, b in itertools.combinations(range(49), 2) if a // 7 == b // 7 or a % 7 == b % 7]
    Path("tasks.qubo").write_text("\n".join(lines))
    best = min(costs[range(7), order].sum() for order in itertools.permutations(range(7)))
    assert hpctherm.solve("tasks.qubo", "qubo", seed=seed).objective == best - 14 * 10**9


@pytest.mark.parametrize("ranks", [0, long(2)])
def test_the_command_prints_one_object_and_exits_by_the_target(ranks):
    Path("ring.txt").write_text("10 20 1\n20 30 1\n30 10 2")
    run = functools.partial(cli, ranks=ranks) if ranks else cli_here
    reached = run("solve", "ring.txt", "--format=maxcut", "--target=3", "--json")
    found = json.loads(reached.stdout)
    assert (reached.returncode, found["objective"], found["reached_target"]) == (0, 3, True)
    assert found["assignment"]["10"] != found["assignment"]["30"] and found["seconds"] > 0
    missed = run("solve", "ring.txt", "--format=maxcut", "--target=4", "--time-limit=0.2")
    assert missed.returncode == 3 and missed.stdout.startswith("# cut 3, which misses")
    unnamed = run("solve", "ring.txt")
    assert unnamed.returncode == 2 and "format" in unnamed.stderr


@pytest.mark.long
def test_a_search_goes_on_from_its_output_on_any_ranks():
    arguments = (
        "solve",
        data_file("maxcut/G14.txt"),
        "--format=maxcut",
        "--time-limit=0.2",
        "--output=search.h5",
        "--json",
    )
    values, sweeps = [], []
    for ranks in 2, 0, 3:
        values.append(json.loads(cli(*arguments, ranks=ranks).stdout)["objective"])
        sweeps.append(hpctherm.load("search.h5").progress.done)
    assert values == sorted(values) and sweeps[0] < sweeps[1] < sweeps[2]
    report = cli_here("report", "search.h5", "--html=search.html").stdout
    assert float(re.search(r"best objective +(\S+)", report)[1]) == values[-1]


@pytest.mark.long
def test_a_search_is_resumed_on_other_ranks_and_keeps_its_best():
    """No cut reaches the target, so each call uses all its time."""
    shutil.copy(TESTS / "fixtures/format-1-search.txt", "graph.txt")
    options = {"target": 1000, "time_limit": 0.1, "output": "search.h5"}
    values = [hpctherm.solve("graph.txt", "maxcut", seed=1, **options).objective]
    sweeps = [hpctherm.load("search.h5").progress.done]
    arguments = "solve", "graph.txt", "--format=maxcut", "--target=1000", "--time-limit=0.1", "--output=search.h5"
    for resume in functools.partial(cli, ranks=2), cli_here:
        values.append(json.loads(resume(*arguments, "--json").stdout)["objective"])
        sweeps.append(hpctherm.load("search.h5").progress.done)
    assert values == sorted(values) and sweeps[0] < sweeps[1] < sweeps[2]
    assert hpctherm.load("search.h5").seed == 1  # A search that began anew would have drawn another.
    report = invoke("report", "search.h5", "--html=search.html")
    assert float(re.search(r"best objective +(\S+)", report)[1]) == values[-1]
