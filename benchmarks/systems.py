"""General systems: a user's file beside the same loop written out, and beside flatwalk; and the move sets."""

import math
import tempfile
from pathlib import Path

import numba
import numpy as np
from common import main, run, show, timed

DIMENSION, BINS = 10, 10
RANGE = {"energy_min": 0, "energy_max": 1, "bin_width": 1 / BINS}
USERS_FILE = f"""
import numpy as np

def start():
    return np.zeros({DIMENSION})

def energy(x):
    total = 0.0
    for value in x:
        total += value * value
    return total
"""


@numba.njit(error_model="numpy")
def written_out(rng, steps):
    """Wang-Landau in its 1/t phase, with a Gaussian step for each bin, per-bin sums and both transition matrices."""
    x, y, energy, here = np.zeros(DIMENSION), np.zeros(DIMENSION), 0.0, 0
    ln_g = np.log(np.diff(np.linspace(0, 1, BINS + 1) ** (DIMENSION / 2)))
    log_sigma, sums = np.full(BINS, math.log(0.07)), np.zeros((BINS, 3))
    proposed, accepted = np.zeros((BINS, BINS + 1)), np.zeros((BINS, BINS))
    for step in range(steps):
        size = log_sigma[here] + 0.5 * rng.standard_normal()
        sigma, offered, before = math.exp(size), 0.0, here
        for i in range(DIMENSION):
            y[i] = x[i] + sigma * rng.standard_normal()
            offered += y[i] * y[i]
        there = min(int(offered * BINS), BINS)
        if there < BINS:
            gain = ln_g[here] - ln_g[there] + 2 * ((size - log_sigma[here]) ** 2 - (size - log_sigma[there]) ** 2)
            if gain >= 0 or rng.random() < math.exp(gain):
                x, y, energy, here = y, x, offered, there
        ln_g[here] += BINS / (step + 1e5)
        proposed[before, there] += 1
        accepted[before, here] += 1
        sums[here, 0] += 1
        sums[here, 1] += energy
        sums[here, 2] += energy * energy
    return ln_g, sums, proposed, accepted


def flatwalk(steps):
    from flatwalk import Bin1D, WLConfig, WLDriver

    def propose(x, rng):
        return x + 0.07 * rng.standard_normal(DIMENSION), 0.0

    driver, rng = WLDriver(WLConfig(Bin1D(0, 1, BINS), log_level="ERROR")), np.random.default_rng(1)
    return timed(driver.run, np.zeros(DIMENSION), lambda x: 0.0, lambda x: x @ x, propose, steps, rng)[0]


def own_system():
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "well.py")).write_text(USERS_FILE)
        model, rng, steps, times = {"kind": "python", "path": path}, np.random.default_rng(1), 10**8, []
        run(model, wang_landau=RANGE | {"steps": 1e5})
        written_out(rng, 1)
        for _ in range(3):
            ours, _ = timed(run, model, wang_landau=RANGE | {"steps": steps})
            times.append([ours / steps, timed(written_out, rng, steps)[0] / steps, flatwalk(300_000) / 300_000])
    ours, by_hand, peer = np.median(times, axis=0) * 1e9
    rows = [["hpctherm", ours, 1], ["written out in numba", by_hand, by_hand / ours], ["flatwalk", peer, peer / ours]]
    show(rows, "10-dimensional well, Gaussian move", "ns per step", "time over hpctherm's")


def moves():
    rows, steps = [], 10**7
    local = ["gaussian", "no-overstep", "cone", None]
    for form, dimension, names in (
        ("single", 10, local),
        ("single", 25, local),
        ("single", 50, local),
        ("double", 25, ["cone", None]),
    ):
        for move in names:
            model, settings = {"kind": "well", "dimension": dimension, "form": form}, RANGE | {"move": move}
            run(model, wang_landau=settings | {"steps": 1e5})
            seconds, result = timed(run, model, wang_landau=settings | {"steps": steps})
            times = result["summary/climb_steps"], result["summary/descent_steps"]
            share = np.mean(result["observable_0_error"]) if form == "double" else None
            cost = seconds * (result["summary/rms_error"] / 0.01) ** 2
            rows.append(
                [f"{form}, {dimension}", result.attributes["kernel"][7:], seconds / steps * 1e9, *times, cost, share]
            )
    show(rows, "well", "moves", "ns per step", "climb", "descent", "seconds to 0.01", "error of a basin's share")


def built_in():
    rows = []
    for model, settings in [
        ({"kind": "potts", "shape": [16, 16], "states": 10}, {}),
        (
            {"kind": "lennard-jones", "atoms": 13, "radius": 2.5},
            {"energy_min": -44, "energy_max": -10, "bin_width": 0.5},
        ),
    ]:
        run(model, wang_landau=settings | {"steps": 1e5})
        rows.append([model["kind"], timed(run, model, wang_landau=settings | {"steps": 1e8})[0] * 10])
    show(rows, "Wang-Landau", "ns per step")


def lj31():
    ladder = {
        "t_min": 0.2,
        "t_max": 0.45,
        "rungs": 26,
        "adapt": "none",
        "copies": 2,
        "warmup": 10_000,
        "sweeps": 100_000,
    }
    seconds, result = timed(run, {"kind": "lennard-jones", "atoms": 31, "radius": 2.5}, tempering=ladder)
    temperatures = np.linspace(0.25, 0.42, 171)
    value, error = result.thermodynamics(temperatures)["heat_capacity"]
    peak = value.argmax()
    show(
        [[temperatures[peak], value[peak], error[peak], seconds, result.passed]],
        "LJ31 melts at T",
        "C",
        "error",
        "seconds",
        "passed",
    )


if __name__ == "__main__":
    main("General systems", own_system, moves, built_in, lj31)
