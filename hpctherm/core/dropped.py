"""Sums are saved by name, so a file may hold some that the run which resumes from it does not measure."""

import logging
from collections.abc import Iterable

log = logging.getLogger("hpctherm")


def warn_of_dropped_rows(stored: Iterable[str], wanted: Iterable[str]) -> None:
    if dropped := sorted(set(stored) - set(wanted)):
        log.warning(
            f"the output holds measurements of {', '.join(dropped)}, which no observable of this run makes; is the "
            "file of an extension missing? They are lost when this run saves"
        )
