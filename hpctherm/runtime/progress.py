"""What a run says on standard error: a bar on a terminal, and ever rarer lines in a log."""

import contextlib
import logging
import sys
import time
from collections.abc import Iterator

from tqdm import tqdm

from hpctherm.core.method import Progress

log = logging.getLogger("hpctherm")
LONGEST_SILENCE = 600.0


class Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if sys.stderr:
            with contextlib.suppress(OSError):  # A closed pipe or a full disk must not cost the run its work.
                tqdm.write(f"hpctherm: {record.getMessage()}", file=sys.stderr)


@contextlib.contextmanager
def speaking(rank: int, quiet: bool) -> Iterator[None]:
    handler, before = Lines(), (log.level, log.propagate)
    log.setLevel(logging.ERROR if rank else logging.WARNING if quiet else logging.INFO)
    log.propagate = False
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(before[0])
        log.propagate = before[1]


class Display:
    def __init__(self) -> None:
        self.bar: tqdm | None = None
        self.phase, self.slices, self.began = "", 0, time.monotonic()
        self.phase_began, self.done_before, self.spoke = self.began, 0, self.began

    def show(self, progress: Progress) -> None:
        if sys.stderr and log.isEnabledFor(logging.INFO):
            with contextlib.suppress(OSError):
                self.update(progress)

    def update(self, progress: Progress) -> None:
        now, (phase, done, total, unit, remark) = time.monotonic(), progress
        if self.slices == 1:  # The first slice may have been spent on compiling, and says nothing of the rate.
            self.phase_began, self.done_before = now, done
        self.slices += 1
        if changed := phase != self.phase:
            self.close()
            self.phase, self.phase_began, self.done_before = phase, now, done
            self.bar = tqdm(desc=phase, total=total, initial=done, unit=f" {unit}", unit_scale=True, disable=None)
        if self.bar is not None and not self.bar.disable:
            self.bar.set_postfix_str(remark, refresh=False)
            self.bar.update(done - self.bar.n)
        elif changed or now - self.spoke > min(max(2, (now - self.began) / 4), LONGEST_SILENCE):
            self.spoke, line = now, f"[{tqdm.format_interval(now - self.began)}] {phase}: {done:,}"
            line += f" of {total:,} {unit}" if total else f" {unit}"
            if total and total > done > self.done_before:
                left = (now - self.phase_began) * (total - done) / (done - self.done_before)
                line += f", {tqdm.format_interval(left)} left"
            log.info(line + f", {remark}" * bool(remark))

    def close(self) -> None:
        if self.bar is not None:
            with contextlib.suppress(OSError):
                self.bar.close()
