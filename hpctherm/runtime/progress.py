"""What a run says on standard error: a bar on a terminal, and ever rarer lines in a log."""

import contextlib
import logging
import sys
import time
from collections.abc import Callable, Iterator

from tqdm import tqdm

from hpctherm.core.entries import Progress

log = logging.getLogger("hpctherm")
# Seconds between the lines of a log. Within these limits, the silence is a share of the time so far.
SHORTEST_SILENCE = 2.0
LONGEST_SILENCE = 600.0
SILENT_SHARE = 0.25
CHEAP_LOOK, LOOK_SHARE = 2e-3, 0.005  # Progress that takes more seconds to work out gets this share of the time.
BAR = "{l_bar}{bar}| {n_fmt}/{total_fmt} {unit} [{elapsed}{postfix}]"
COUNT = "{desc}: {n_fmt} {unit} [{elapsed}{postfix}]"


class Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if sys.stderr:
            with contextlib.suppress(OSError):  # A closed pipe or a full disk must not cost the run its work.
                tqdm.write(f"hpctherm: {record.getMessage()}", file=sys.stderr)


@contextlib.contextmanager
def speaking(rank: int, quiet: bool) -> Iterator[None]:
    handler = Lines()
    old_level = log.level
    did_propagate = log.propagate
    level = logging.WARNING if quiet else logging.INFO
    log.setLevel(level if rank == 0 else logging.ERROR)
    log.propagate = False
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(old_level)
        log.propagate = did_propagate


@contextlib.contextmanager
def speaking_for(rank: int, level: int) -> Iterator[None]:
    """Let the first rank of each line of a study speak, as rank 0 does."""
    old_level = log.level
    log.setLevel(level if rank == 0 else logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(old_level)


class Display:
    def __init__(self, title: str = "") -> None:
        """The title tells the lines of several jobs apart."""
        self.title = f"{title}, " if title else ""
        self.bar: tqdm | None = None
        self.phase = ""
        self.slices = 0
        self.began = time.monotonic()
        self.spoke = self.next_look = self.began
        self.time_from(self.began, 0)

    def time_from(self, now: float, done: int) -> None:
        """Measure the rate of work from here on."""
        self.timed_since = now
        self.done_before = done

    def follow(self, progress: Callable[[], Progress]) -> None:
        """That of very many samples takes a while to work out, and all ranks would wait for this one in the end."""
        if log.isEnabledFor(logging.INFO) and time.monotonic() >= self.next_look:
            before = time.thread_time()
            found = progress()
            if (cost := time.thread_time() - before) > CHEAP_LOOK:
                self.next_look = time.monotonic() + cost / LOOK_SHARE
            self.show(found)

    def show(self, progress: Progress) -> None:
        if sys.stderr and log.isEnabledFor(logging.INFO):
            with contextlib.suppress(OSError):
                self.update(progress)

    def update(self, progress: Progress) -> None:
        now = time.monotonic()
        phase, done, total, unit, remark, _, work, work_left = progress
        if not work:
            work, work_left = done, (total or done) - done
        if self.slices == 1:  # The first slice may have been spent on compiling, and says nothing of the rate.
            self.time_from(now, work)
        self.slices += 1
        if changed := phase != self.phase:
            self.close()
            self.phase = phase
            self.time_from(now, work)
            counts = {"total": total, "initial": done, "unit": unit, "unit_scale": True, "miniters": 0}
            self.bar = tqdm(desc=phase, bar_format=BAR if total else COUNT, disable=None, **counts)
        left = ""
        if work_left > 0 and work > self.done_before:
            left = f"{tqdm.format_interval((now - self.timed_since) * work_left / (work - self.done_before))} left"
        remark = ", ".join(filter(None, [left, remark]))
        if self.bar is not None and not self.bar.disable:
            self.bar.set_postfix_str(remark, refresh=False)
            self.bar.update(done - self.bar.n)
        elif changed or now - self.spoke > min(
            max(SHORTEST_SILENCE, SILENT_SHARE * (now - self.began)), LONGEST_SILENCE
        ):
            self.spoke = now
            line = f"[{tqdm.format_interval(now - self.began)}] {self.title}{phase}: {done:,}"
            line += f" of {total:,} {unit}" if total else f" {unit}"
            log.info(f"{line}, {remark}" if remark else line)

    def close(self) -> None:
        if self.bar is not None:
            with contextlib.suppress(OSError):
                self.bar.close()
