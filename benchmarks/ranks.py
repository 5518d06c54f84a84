"""What a round costs as ranks are added: messages, bytes, collectives and rank 0's memory; and a prediction."""

import collections
import json
import math
import subprocess
import sys
import tracemalloc

import numpy as np
from common import BIN, heading, lattice, show, timed

from hpctherm.job.reading import validate
from hpctherm.runtime.build import build_method
from hpctherm.runtime.team import Ranks
from hpctherm.runtime.timing import SLICE

ROUNDS = 100
LATENCY, BANDWIDTH = 2e-6, 1e10  # Assumed of a cluster's network, beyond what is measured here.


class Counting:
    def __init__(self, comm):
        self.comm, self.calls = comm, collections.Counter()

    def __getattr__(self, name):
        def counted(*arguments, **options):
            self.calls["messages" if name == "Sendrecv" else "collectives"] += 1
            self.calls["bytes"] += len(arguments[0]) if name == "Sendrecv" else 0
            return getattr(self.comm, name)(*arguments, **options)

        return counted


def started(team, rungs, spacing=0.004):
    """Each rank holds 16 rungs of 4 copies, at a spacing that does not change with their number."""
    ladder = {"betas": (0.3 + spacing * np.arange(rungs)).tolist(), "swap_every": 10, "warmup": 0}
    method = build_method(validate({"model": lattice(16, 16, 16, couplings="pm"), "tempering": ladder}, "job"), 1, team)
    method.start()
    method.advance(20)
    return method


def on_each_rank():
    from mpi4py import MPI

    world, team = MPI.COMM_WORLD, Ranks(MPI.COMM_WORLD)
    started(Ranks(), 2)
    tracemalloc.start()
    method = started(team, 16 * team.size)
    memory, team.comm = tracemalloc.get_traced_memory()[0], Counting(team.comm)
    tracemalloc.stop()
    method.advance(ROUNDS)
    counts = [world.allreduce(team.comm.calls[name], MPI.MAX) / ROUNDS for name in ("messages", "bytes", "collectives")]
    state, same = method.snapshot(), None
    if team.rank == 0:
        alone = started(Ranks(), 16 * team.size)
        alone.advance(ROUNDS)
        same = all(np.array_equal(values, state[name], equal_nan=True) for name, values in alone.snapshot().items())
    timings = []
    if team.size == 2:
        for each in started(Ranks(), 16), method:
            world.Barrier()
            timings.append(np.median([timed(each.advance, 200)[0] / 200 for _ in range(30)]))
    if team.rank == 0:
        print(
            json.dumps(
                [
                    team.size,
                    *counts,
                    memory / 1e6,
                    sum(values.nbytes for values in state.values()) / 1e6,
                    same,
                    *timings,
                ]
            )
        )


def main():
    heading("Ranks")
    rows = []
    for ranks in 2, 4, 8, 32:
        command = [BIN / "mpiexec", "-n", str(ranks), sys.executable, __file__, "rank"]
        rows.append(
            json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE, stdin=subprocess.DEVNULL).stdout)
        )
    columns = (
        "messages a round",
        "bytes a round",
        "collectives a round",
        "rank 0: MB",
        "MB while saving",
        "equals one rank",
    )
    show([row[:7] for row in rows], "ranks", *columns)
    alone, paired = rows[0][7:]
    messages, size = rows[-1][1:3]  # An inner rank has two neighbours, and so twice the cost of one of a pair.
    exchange = 2 * max(paired - alone, 0) + messages * LATENCY + size / BANDWIDTH
    print(f"a round takes {alone * 1e6:.0f} us alone, and {paired * 1e6:.0f} us on each of two ranks\n")
    efficiency = [alone / (alone + exchange) / (1 + 10 * LATENCY * math.log2(ranks) / SLICE) for ranks in (64, 1024)]
    show([efficiency], "predicted efficiency: 64 ranks", "1,024 ranks")


if __name__ == "__main__":
    on_each_rank() if sys.argv[1:] == ["rank"] else main()
