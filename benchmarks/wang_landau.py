"""Error squared times time for ln g of the square ferromagnet, beside a textbook loop and flatwalk."""

import numba
import numpy as np
from common import lattice, main, on_ranks, run, show, timed

from hpctherm.graphs.exact import square_ln_g

SIDE, SEEDS, STEPS = 32, 36, 2 * 10**9


@numba.njit(error_model="numpy")
def textbook(seed, steps):
    """One walker, random sites, halving on flat histograms and then 1/t (Belardinelli and Pereyra)."""
    sites = SIDE * SIDE
    spins, ln_g, visits = np.ones(sites, np.int8), np.zeros(sites + 1), np.zeros(sites + 1, np.int64)
    level, increment, flattening, levels = np.uint64(0), 1.0, True, sites - 1
    state = np.uint64(seed + 1) * np.uint64(0xD1342543DE82EF95)
    for block in range(steps // (100 * sites)):
        for _ in range(100 * sites):
            state += np.uint64(0x9E3779B97F4A7C15)  # SplitMix64: one draw gives the site and the test.
            z = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
            z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
            z ^= z >> np.uint64(31)
            site = np.int64(z) & (sites - 1)
            row = site & -SIDE
            field = spins[row + ((site + 1) & (SIDE - 1))] + spins[row + ((site - 1) & (SIDE - 1))]
            field += spins[(site + SIDE) & (sites - 1)] + spins[(site - SIDE) & (sites - 1)]
            offered = np.uint64(np.int64(level) + ((spins[site] * field) >> 1))
            gain = ln_g[level] - ln_g[offered]
            if gain >= 0 or (z >> np.uint64(11)) * 2.0**-53 < np.exp(gain):
                spins[site], level = -spins[site], offered
            ln_g[level] += increment
            visits[level] += 1
        floor = levels / ((block + 1) * 100 * sites)
        if not flattening:
            increment = floor
        elif np.count_nonzero(visits) == levels:
            visits[:] = 0
            increment /= 2
            flattening = increment > floor
    return ln_g[ln_g > 0]


def flatwalk(steps):
    from flatwalk import Bin1D, WLConfig, WLDriver

    def propose(state, rng):
        spins, energy = state
        i, j = divmod(int(rng.integers(SIDE * SIDE)), SIDE)
        field = spins[i - 1, j] + spins[(i + 1) % SIDE, j] + spins[i, j - 1] + spins[i, (j + 1) % SIDE]
        flipped = spins.copy()
        flipped[i, j] *= -1
        return (flipped, energy + 2.0 * spins[i, j] * field), 0.0

    bins = Bin1D(-2 * SIDE**2 - 2, 2 * SIDE**2 + 2, SIDE**2 + 1)
    start, driver = (np.ones((SIDE, SIDE), np.int8), -2.0 * SIDE**2), WLDriver(WLConfig(bins, log_level="ERROR"))
    rng = np.random.default_rng(1)
    return timed(driver.run, start, lambda state: state[1], lambda state: state[1], propose, steps, rng)[0]


def squared_error(ln_g, exact):
    return np.mean((ln_g - np.logaddexp.reduce(ln_g) - exact + np.logaddexp.reduce(exact)) ** 2)


def one_core():
    exact, found = square_ln_g(SIDE)[1], {"hpctherm": [], "textbook": []}
    textbook(0, 1)
    run(lattice(SIDE, SIDE), wang_landau={"steps": 1e6})
    for seed in range(SEEDS):
        seconds, result = timed(run, lattice(SIDE, SIDE), seed, wang_landau={"steps": 2 * STEPS})
        found["hpctherm"].append((seconds / (2 * STEPS) * 1e9, squared_error(result.ln_g, exact), seconds))
        seconds, ln_g = timed(textbook, seed, STEPS)
        found["textbook"].append((seconds / STEPS * 1e9, squared_error(ln_g, exact), seconds))
    means = {name: np.mean(runs, axis=0) for name, runs in found.items()}
    cost = {name: squared * seconds / 0.02**2 for name, (_, squared, seconds) in means.items()}
    rows = [
        [name, step, squared**0.5, cost[name], cost["textbook"] / cost[name]]
        for name, (step, squared, _) in means.items()
    ]
    rows.append(["flatwalk", flatwalk(10**6) * 1e3, None, None, None])
    show(rows, "32 x 32", "ns per step", "RMS error", "seconds to 0.02", "ratio")


def two_ranks():
    """The default windows, one to a rank. Estimated errors vary less than true ones, and are as large."""
    cost = {1: [], 2: []}
    for seed in range(16):
        for ranks, found in cost.items():
            job = {"seed": seed, "model": lattice(SIDE, SIDE), "wang_landau": {"steps": 10**10}}
            seconds, result = on_ranks(ranks, job)
            found.append((seconds, seconds * result["summary/rms_error"] ** 2))
    show(
        [np.mean(cost[1], axis=0) / np.mean(cost[2], axis=0)], "two ranks over one: steps a second", "time to an error"
    )


def large():
    rows = []
    for side, stop in (64, {"target_error": 0.04}), (128, {"steps": 2e11, "windows": 16}):
        seconds, result = on_ranks(2, {"model": lattice(side, side), "wang_landau": stop})
        true = squared_error(result.ln_g, square_ln_g(side)[1]) ** 0.5 if side <= 64 else None
        rows.append(
            [side, seconds, result["summary/rms_error"], true, result["summary/ground_state_degeneracy"], result.passed]
        )
    show(rows, "side, on two ranks", "seconds", "estimated error", "true error", "ground states", "passed")


if __name__ == "__main__":
    main("Wang-Landau", one_core, two_ranks, large)
