"""The ranks of a job. A serial run is a team of one, and needs no MPI library."""

import contextlib
import ctypes
import json
import sys
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NoReturn

import numpy as np

from hpctherm.core.state import Arrays
from hpctherm.core.team import Value
from hpctherm.errors import HpcthermError, InputError

LINK = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 4)
EXCHANGE_TAG = 1
LAST_WORDS = 0.2  # Seconds in which the launcher passes a message on, before all ranks are ended.


class Ranks:
    def __init__(self, comm: Any = None) -> None:
        self.rank, self.size = 0, 1
        self.link = 0  # The address by which compiled code calls `sendrecv`.
        self.shared_error: BaseException | None = None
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
            neighbour = self.rank + 1 if side else self.rank - 1
            buffer = self.mpi.buffer.fromaddress
            self.comm.Sendrecv(
                buffer(outbox, size), neighbour, EXCHANGE_TAG, buffer(inbox, size), neighbour, EXCHANGE_TAG
            )
        except BaseException as error:
            self.abort(error)

    def abort(self, error: BaseException) -> NoReturn:
        known = isinstance(error, HpcthermError)
        message = f"{error}\n" if known else "".join(traceback.format_exception(error))
        with contextlib.suppress(OSError):
            print(f"hpctherm: error on rank {self.rank}: {message}", end="", file=sys.stderr, flush=True)
        time.sleep(LAST_WORDS)
        self.comm.Abort(1)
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
                self.comm.Free()

    def raise_together(self, error: HpcthermError) -> NoReturn:
        """Raise an error that every rank is raising."""
        self.shared_error = error
        raise error

    def at_root(self, work: Callable[[], Value]) -> Value:
        if self.size == 1:
            return work()
        value, error = self.comm.bcast(attempt(work) if self.rank == 0 else None)
        return self.raise_together(error) if error else value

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
        first = self.comm.bcast(own)

        def compare() -> None:
            if differing := [name for name in first | own if first.get(name) != own.get(name)]:
                raise InputError(
                    f"ranks 0 and {self.rank} differ in {', '.join(differing[:4])}, but share one job: do they read "
                    "the same files, and seed any random numbers? To give each its own job, pass comm=MPI.COMM_SELF"
                )

        self.everywhere(compare)

    def highest(self, values: list[float]) -> np.ndarray:
        """Return the largest of each value over the ranks."""
        result = np.array(values, float)
        if self.size > 1:
            self.comm.Allreduce(self.mpi.IN_PLACE, result, self.mpi.MAX)
        return result

    def gathered(self, value: Value) -> list[Value]:
        """Return every rank's value on rank 0, and none on the others."""
        return [value] if self.size == 1 else self.comm.gather(value) or []

    def collect(self, shape: tuple[int, ...], pieces: Iterable[tuple[Any, Arrays]]) -> Arrays:
        if self.rank:
            self.comm.send(list(pieces), 0)
            return {}
        whole: Arrays = {}
        for rank in range(self.size):  # One at a time, so that rank 0 holds little beyond the whole.
            for index, arrays in self.comm.recv(source=rank) if rank else pieces:
                leading = np.broadcast_to(0, shape)[index].ndim
                for name, piece in arrays.items():
                    if name not in whole:
                        whole[name] = np.zeros((*shape, *piece.shape[leading:]), piece.dtype)
                    whole[name][index] = piece
        return whole

    def deal(self, state: Arrays, indices: list[Any]) -> list[Arrays]:
        if self.rank:
            self.comm.send(indices, 0)
            return self.comm.recv(source=0)

        def pieces(wanted: list[Any]) -> list[Arrays]:
            return [{name: whole[index] for name, whole in state.items()} for index in wanted]

        for rank in range(1, self.size):
            self.comm.send(pieces(self.comm.recv(source=rank)), rank)
        return pieces(indices)


def attempt(work: Callable[[], Any]) -> tuple[Any, HpcthermError | None]:
    try:
        return work(), None
    except HpcthermError as error:
        return None, error
