"""Signals that ask a run to save and stop. This module is light, so that it can be in place early."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Any

AGAIN = 75  # EX_TEMPFAIL: the job asks to be run again.
# As in a shell, the other exit codes are 128 plus the number of the signal.
HUNG_UP = 129
INTERRUPTED = 130
TERMINATED = 143
EXIT_CODES = {signal.SIGUSR1: AGAIN, signal.SIGHUP: HUNG_UP, signal.SIGINT: INTERRUPTED, signal.SIGTERM: TERMINATED}
received: set[int] = set()


def note(number: int, _: Any) -> None:
    received.add(EXIT_CODES[signal.Signals(number)])  # Anything more can deadlock in a handler.


def pending() -> int:
    """Return the exit code that was asked for, or 0. Cancelling outranks requeueing."""
    return max(received.copy(), default=0)


def handle(handler: Any) -> dict[signal.Signals, Any]:
    if threading.current_thread() is not threading.main_thread():
        return {}
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    numbers = [number for number in EXIT_CODES if not (number == signal.SIGHUP and under_nohup)]
    return {number: signal.signal(number, handler) for number in numbers}


@contextlib.contextmanager
def caught() -> Iterator[None]:
    before = handle(note)
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
        received.clear()
