"""The ranks of a job. A serial run is a team of one, and needs no MPI library.

MPI's own calls spin while they wait, and so keep a core from the very rank that they wait for if the machine is
loaded. So whatever may take long is begun without blocking, and awaited by `wait_until`.
"""

import contextlib
import ctypes
import json
import os
import sys
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from hpctherm.core.state import Arrays
from hpctherm.core.team import Value
from hpctherm.errors import HpcthermError, InputError

LINK = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 4)
EXCHANGE_TAG, READY_TAG, VALUE_TAG, CALL_TAG = 1, 2, 3, 4
LAST_WORDS = 0.2  # Seconds in which the launcher passes a message on, before all ranks are ended.
WAKEFUL = 2e-3  # Seconds. For so long a rank only offers its core to others, since waking from a nap is slow.
NAP_SHARE, LONGEST_NAP = 0.05, 2e-3  # Of the wait so far, which is thus hardly prolonged; and in seconds.
CALLED_AHEAD = 32  # Turns, in which a rank wakes from its longest nap.
LONG_WAIT, WARY_EXCHANGES = 1e-4, 1000  # After so many seconds for a neighbour, so many exchanges expect the like.


def wait_until(is_done: Callable[[], Any]) -> None:
    began = time.perf_counter()
    while not is_done():
        if (waited := time.perf_counter() - began) > WAKEFUL:
            time.sleep(min(NAP_SHARE * waited, LONGEST_NAP))
        else:
            os.sched_yield()


class Vote:
    """The largest of each of some numbers over the ranks, which go on working while it is counted."""

    def __init__(self, values: np.ndarray, request: Any = None) -> None:
        self.values = values
        self.request = request

    def is_counted(self) -> bool:
        return self.request is None or self.request.Test()

    def result(self) -> np.ndarray:
        wait_until(self.is_counted)
        return self.values


class Ranks:
    def __init__(self, comm: Any = None) -> None:
        self.rank, self.size = 0, 1
        self.link = 0  # The address by which compiled code calls `sendrecv`.
        self.shared_error: BaseException | None = None
        self.wariness = 0
        self.is_part = False  # Of a larger team.
        self.crews: dict[range, Any] = {}  # Their communicators.
        if comm is not None and comm.size > 1:
            from mpi4py import MPI
            from mpi4py.util import pkl5

            self.rank, self.size = comm.rank, comm.size
            self.mpi = MPI
            self.comm = pkl5.Intracomm(comm.Dup())  # Sends arrays without copying, and past 2 GB.
            self.callback = LINK(self.sendrecv)
            self.link = ctypes.cast(self.callback, ctypes.c_void_p).value or 0

    def sendrecv(self, side: int, outbox: int, inbox: int, size: int) -> None:
        """Trade buffers with a neighbour. Compiled rounds call this, and could not pass an exception up."""
        try:
            neighbour, comm, began = self.rank + 1 if side else self.rank - 1, self.comm, time.perf_counter()
            sent, received = self.mpi.buffer.fromaddress(outbox, size), self.mpi.buffer.fromaddress(inbox, size)
            if self.wariness:
                halves = [comm.Irecv(received, neighbour, EXCHANGE_TAG), comm.Isend(sent, neighbour, EXCHANGE_TAG)]
                wait_until(lambda: self.mpi.Request.Testall(halves))
            else:
                comm.Sendrecv(sent, neighbour, EXCHANGE_TAG, received, neighbour, EXCHANGE_TAG)
            self.wariness = WARY_EXCHANGES if time.perf_counter() - began > LONG_WAIT else max(self.wariness - 1, 0)
        except BaseException as error:
            self.abort(error)

    def abort(self, error: BaseException) -> NoReturn:
        known = isinstance(error, HpcthermError)
        message = f"{error}\n" if known else "".join(traceback.format_exception(error))
        with contextlib.suppress(OSError):
            print(f"hpctherm: error on rank {self.rank}: {message}", end="", file=sys.stderr, flush=True)
        time.sleep(LAST_WORDS)
        self.mpi.COMM_WORLD.Abort(1)
        raise SystemExit(1)

    @contextlib.contextmanager
    def together(self) -> Iterator["Ranks"]:
        """End all ranks if one fails alone, since the others would wait for it for ever."""
        try:
            yield self
        except BaseException as error:
            if self.size > 1 and error is not self.shared_error:
                self.abort(error)
            raise
        finally:
            if self.size > 1:
                for comm in *self.crews.values(), self.comm:
                    comm.Free()

    @contextlib.contextmanager
    def split(self, number: int) -> Iterator["Ranks"]:
        """Make a team of the ranks that give the same number. If one such team fails, all ranks end."""
        comm = self.comm.Split(number, self.rank)
        part = Ranks(comm)
        part.is_part = True
        comm.Free()
        try:
            with part.together():
                yield part
        except HpcthermError as error:
            if part.rank:  # Its first rank says why.
                time.sleep(5 * LAST_WORDS)
            self.abort(error)

    def raise_together(self, error: HpcthermError) -> NoReturn:
        """Raise an error that every rank is raising."""
        self.shared_error = error
        raise error

    def meet(self) -> None:
        wait_until(self.comm.Ibarrier().Test)

    def at_root(self, work: Callable[[], Value]) -> Value:
        if self.size == 1:
            return work()
        outcome = attempt(work) if self.rank == 0 else None
        self.meet()
        value, error = self.comm.bcast(outcome)
        return self.raise_together(error) if error else value

    def only_at_root(self, work: Callable[[], Value]) -> Value | None:
        values: list[Value] = []
        self.at_root(lambda: values.append(work()))
        return values[0] if values else None

    def everywhere(self, work: Callable[[], Value]) -> Value:
        if self.size == 1:
            return work()
        value, error = attempt(work)
        # The lowest rank that failed tells the others. It is the furthest from the end.
        if from_end := int(self.highest([self.size - self.rank if error else 0])[0]):
            self.raise_together(self.comm.bcast(error, root=self.size - from_end))
        return value

    def agree(self, facts: dict[str, Any]) -> None:
        """Refuse unless all ranks bring the same facts. They would else work on a blend of their problems."""
        if self.size == 1:
            return
        own = {name: json.dumps(value, sort_keys=True, default=str) for name, value in facts.items()}
        first = self.at_root(lambda: own)

        def compare() -> None:
            if differing := [name for name in first | own if first.get(name) != own.get(name)]:
                raise InputError(
                    f"ranks 0 and {self.rank} differ in {', '.join(differing[:4])}, but share one job: do they read "
                    "the same files, and seed any random numbers? To give each its own job, pass comm=MPI.COMM_SELF"
                )

        self.everywhere(compare)

    def vote(self, values: ArrayLike, crew: range | None = None) -> Vote:
        """Only the ranks of a `crew` take part, if there is one."""
        result = np.array(values, float)
        if (self.size if crew is None else len(crew)) == 1:
            return Vote(result)
        comm = self.comm if crew is None else self.comm_of(crew)
        return Vote(result, comm.Iallreduce(self.mpi.IN_PLACE, result, self.mpi.MAX))

    def comm_of(self, crew: range) -> Any:
        if crew not in self.crews:
            self.crews[crew] = self.comm.Create_group(self.comm.group.Incl(list(crew)))
        return self.crews[crew]

    def highest(self, values: ArrayLike) -> np.ndarray:
        return self.vote(values).result()

    def from_all(self, value: Value) -> list[Value]:
        if self.size == 1:
            return [value]
        self.meet()
        return self.mpi.Intracomm.allgather(self.comm, value)

    def united(self, values: dict[Any, Value]) -> dict[Any, Value]:
        """Give all ranks the union of their tables, which may be large if only a few ranks have one."""
        if self.size == 1:
            return values
        givers = [rank for rank, gives in enumerate(self.from_all(bool(values))) if gives]
        return {key: value for rank in givers for key, value in self.comm.bcast(values, rank).items()}

    def send(self, value: Any, rank: int) -> None:
        """A large message needs the attention of both ranks, so it waits until the other is ready."""
        wait_until(self.comm.Irecv(bytearray(), rank, READY_TAG).Test)
        self.comm.send(value, rank, VALUE_TAG)

    def receive(self, rank: int) -> Any:
        ready = self.comm.Isend(b"", rank, READY_TAG)
        wait_until(lambda: ready.Test() and self.comm.Iprobe(rank, VALUE_TAG))
        return self.comm.recv(source=rank, tag=VALUE_TAG)

    def in_turn(self, crew: range) -> Iterator[int]:
        """Yield a crew's other ranks on its first. They are woken ahead of their turns, or their naps would add up."""
        waiting = crew[1:]
        calls: list[Any] = []
        for turn, rank in enumerate(waiting):
            calls += [self.comm.Isend(b"", each, CALL_TAG) for each in waiting[len(calls) : turn + CALLED_AHEAD]]
            wait_until(calls[turn].Test)
            yield rank

    def await_call(self, first: int) -> None:
        wait_until(self.comm.Irecv(bytearray(), first, CALL_TAG).Test)

    def to_first(self, values: Iterable[Value], crew: range) -> Iterator[Value]:
        """Yield the values of a crew's ranks on its first one, and nothing on the others."""
        if self.rank != crew.start:
            self.await_call(crew.start)
            for value in values:
                self.send([value], crew.start)
            self.send([], crew.start)
            return
        yield from values
        for rank in self.in_turn(crew):
            while message := self.receive(rank):
                yield message.pop()

    def to_root(self, values: Iterable[Value]) -> Iterator[Value]:
        return self.to_first(values, range(self.size))

    def collect(self, shape: tuple[int, ...], parts: Iterable[tuple[Any, Arrays]]) -> Arrays:
        whole: Arrays = {}
        for of_one_rank in self.to_root([list(parts)]):
            for index, arrays in of_one_rank:
                for name, part in arrays.items():
                    if name not in whole:
                        whole[name] = np.zeros((*shape, *part.shape[len(shape) :]), part.dtype)
                    whole[name][index] = part
        return whole

    def deal(self, state: Arrays, indices: list[Any]) -> list[Arrays]:
        if self.rank:
            self.await_call(0)
            self.send(indices, 0)
            return self.receive(0)

        def parts(wanted: list[Any]) -> list[Arrays]:
            return [{name: whole[index] for name, whole in state.items()} for index in wanted]

        for rank in self.in_turn(range(self.size)):
            self.send(parts(self.receive(rank)), rank)
        return parts(indices)


def attempt(work: Callable[[], Any]) -> tuple[Any, HpcthermError | None]:
    try:
        return work(), None
    except HpcthermError as error:
        return None, error
