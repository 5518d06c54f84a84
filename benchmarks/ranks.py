"""What a round, a meeting and a save cost as ranks are added; and predictions for 1,024 of them."""

import collections
import json
import math
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path
from unittest import mock

import numpy as np
from common import BIN, lattice, main, show, timed

from hpctherm.core.pieces import gathered
from hpctherm.job.reading import validate
from hpctherm.methods.tempering.estimates.pool import Pool
from hpctherm.runtime import checkpoints
from hpctherm.runtime.build import build_method
from hpctherm.runtime.run import prepare
from hpctherm.runtime.saved_state import MOST_FILES
from hpctherm.runtime.team import LONGEST_NAP, Ranks
from hpctherm.runtime.timing import SAVE_EVERY, SAVE_SHARE, SLICE

ROUNDS = 100
LATENCY, BANDWIDTH = 2e-6, 1e10  # Assumed of a cluster's network, beyond what is measured here.
TURN = 3e-4  # Seconds, assumed for rank 0 to hear one other rank out.
RANKS, SAMPLES, TIMED_SAMPLES = 1024, 100_000, 2048


class Counting:
    def __init__(self, comm):
        self.comm, self.calls = comm, collections.Counter()

    def __getattr__(self, name):
        def counted(*arguments, **options):
            if name in ("Sendrecv", "Isend"):
                self.calls.update(messages=1, bytes=len(arguments[0]))
            elif name != "Irecv":
                self.calls.update(collectives=1)
            return getattr(self.comm, name)(*arguments, **options)

        return counted


def started(team, rungs, spacing=0.004):
    """Each rank holds 16 rungs of 4 copies, at a spacing that does not change with their number."""
    ladder = {"betas": (0.3 + spacing * np.arange(rungs)).tolist(), "swap_every": 10, "warmup": 0}
    method = build_method(validate({"model": lattice(16, 16, 16, couplings="pm"), "tempering": ladder}, "job"), 1, team)
    method.start()
    method.advance(20)
    return method


def state_of(method):
    return gathered(method.team, method.snapshot().pieces, method.slots)


def on_each_rank():
    from mpi4py import MPI

    world, team = MPI.COMM_WORLD, Ranks(MPI.COMM_WORLD)
    started(Ranks(), 2)
    tracemalloc.start()
    method = started(team, 16 * team.size)
    memory, counting = tracemalloc.get_traced_memory()[0], Counting(team.comm)
    tracemalloc.stop()
    with mock.patch.object(team, "comm", counting):
        method.advance(ROUNDS)
    counts = [world.allreduce(counting.calls[name], MPI.MAX) / ROUNDS for name in ("messages", "bytes", "collectives")]
    state, same = state_of(method), None
    if team.rank == 0:
        alone = started(Ranks(), 16 * team.size)
        alone.advance(ROUNDS)
        same = all(np.array_equal(values, state[name], equal_nan=True) for name, values in state_of(alone).items())
    timings = []
    if team.size == 2:
        for each in started(Ranks(), 16), method:
            world.Barrier()
            timings.append(np.median([timed(each.advance, 200)[0] / 200 for _ in range(30)]))
    if team.rank == 0:
        print(json.dumps([team.size, *counts, memory / 1e6, same, *timings]))


def ladder():
    rows = []
    for ranks in 2, 4, 8:
        command = [BIN / "mpiexec", "-n", str(ranks), sys.executable, __file__, "rank"]
        rows.append(
            json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE, stdin=subprocess.DEVNULL).stdout)
        )
    columns = "messages a round", "bytes a round", "collectives a round", "rank 0: MB", "equals one rank"
    show([row[:6] for row in rows], "ranks", *columns)
    alone, paired = rows[0][6:]
    messages, size = rows[-1][1:3]  # An inner rank has two neighbours, and so twice the cost of one of a pair.
    exchange = 2 * max(paired - alone, 0) + messages * LATENCY + size / BANDWIDTH
    print(f"a round takes {alone * 1e6:.0f} us alone, and {paired * 1e6:.0f} us on each of two ranks\n")
    efficiency = [alone / (alone + exchange) / (1 + 10 * LATENCY * math.log2(ranks) / SLICE) for ranks in (64, 1024)]
    show([efficiency], "predicted efficiency: 64 ranks", "1,024 ranks")


class Clocked(Ranks):
    """One rank, which adds up the processor time of what only rank 0 would do, and counts where all would meet."""

    def __init__(self):
        super().__init__()
        self.totals = collections.Counter()

    def clocked(self, name, work):
        def run(*arguments):
            began = time.process_time()
            value = work(*arguments)
            self.totals[name] += time.process_time() - began
            return value

        return run

    def at_root(self, work):
        self.totals["collectives"] += 1
        return self.clocked("serial", work)()

    def highest(self, values):
        self.totals["collectives"] += 1
        return super().highest(values)

    def from_all(self, value):
        self.totals["collectives"] += 1
        return [value]

    def to_root(self, values):
        self.totals["visits"] += 1
        return super().to_root(values)

    def deal(self, state, indices):
        self.totals["visits"] += 1
        return self.clocked("serial", super().deal)(state, indices)

    def collect(self, shape, parts):
        return self.clocked("serial", super().collect)(shape, list(parts))

    def predicted(self, work):
        """Return the seconds that a step would take on RANKS: rank 0 alone, all ranks, the pieces, and messages."""
        self.totals.clear()
        with (
            mock.patch.object(Pool, "add", self.clocked("serial", Pool.add)),
            mock.patch.object(checkpoints, "write_pieces", self.clocked("pieces", checkpoints.write_pieces)),
        ):
            self.clocked("all", work)()
        totals, scale = self.totals, SAMPLES / TIMED_SAMPLES
        shared = (totals["all"] - totals["serial"] - totals["pieces"]) * scale / RANKS / evenness()
        messages = totals["visits"] * RANKS * TURN + totals["collectives"] * math.log2(RANKS) * LONGEST_NAP
        return [totals["serial"] * scale, shared, totals["pieces"] * scale / MOST_FILES, messages]


def evenness():
    """A rank holds whole words of 64 samples."""
    return SAMPLES / 64 / RANKS / math.ceil(SAMPLES / 64 / RANKS)


def glass(samples, **more):
    ladder = {"t_min": 0.5, "t_max": 2, "rungs": 16, "copies": 2, "swap_every": 10, "warmup": 0, "sweeps": "auto"}
    model = lattice(8, 8, 8, couplings="pm", samples=samples)
    return validate({"seed": 1, "model": model, "tempering": ladder} | more, "job")


def campaign():
    """Steps are timed on a few thousand samples, and scaled up."""
    with tempfile.TemporaryDirectory() as folder:
        team, output = Clocked(), Path(folder, "run.h5")
        keeper = prepare(glass(TIMED_SAMPLES, output=str(output), checkpoint={"pieces": 1}), team)
        keeper.method.start()
        while not keeper.method.is_waiting:
            keeper.method.advance(1000)
        keeper.save("running")  # The first also fills caches.
        save, meeting = team.predicted(lambda: keeper.save("running")), team.predicted(keeper.method.meet)
        sizes = keeper.method.state_bytes(), output.stat().st_size
    state, results = (size * SAMPLES / TIMED_SAMPLES / 1e9 for size in sizes)
    print(f"{SAMPLES:,} samples of 8^3 on {RANKS:,} ranks: {state:.1f} GB of state, and {results:.1f} GB of results\n")
    rows = [[name, *parts, sum(parts)] for name, parts in (("a save", save), ("the end of a stage", meeting))]
    show(rows, "predicted seconds", "rank 0 alone", "all ranks", "pieces", "messages", "in all")
    intervals = SAVE_EVERY, max(SAVE_EVERY, sum(save) / SAVE_SHARE)
    rows = [
        [round(every), every / (every + sum(save)), evenness() * every / (every + sum(save))] for every in intervals
    ]
    show(rows, "seconds between saves", "predicted share of time at work", "efficiency, with uneven shares")


if __name__ == "__main__":
    on_each_rank() if sys.argv[1:] == ["rank"] else main("Ranks", ladder, campaign)
