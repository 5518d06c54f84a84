"""Running a user's function in the interpreter, without numpy's narrow integers wrapping round.

Compiled code does sums of int8 in 64 bits. numpy does them in 8, and on arrays says nothing when they overflow.
"""

from collections.abc import Callable
from typing import Any

import numpy as np


class Overflows(list[str]):
    """Receives numpy's reports. Those on arrays are of floats, which become infinite as in compiled code."""

    def write(self, report: str) -> None:
        if "scalar" in report:
            self.append(report.removeprefix("Warning:").strip())


def is_narrow(state: Any) -> bool:
    return isinstance(state, np.ndarray) and state.dtype.kind in "iu" and state.itemsize < 8


def has_infinity(value: Any) -> bool:
    if isinstance(value, tuple):
        return any(map(has_infinity, value))
    return isinstance(value, float | np.floating | np.ndarray) and bool(np.isinf(value).any())


def widened(function: Callable[..., Any]) -> Callable[..., Any]:
    """Give a function its state, which is its first argument, as int64."""

    def call(state: Any, *others: Any) -> Any:
        if not is_narrow(state):
            return function(state, *others)
        wide = state.astype(np.int64)
        try:
            value = function(wide, *others)
        except (TypeError, ValueError):  # An extension may insist on the state's own type.
            return function(state, *others)
        state[...] = wide
        return value

    return call


def watched(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    """Make it an error if an integer overflows all the same, such as a sum over a table of int8."""

    def call(*arguments: Any) -> Any:
        overflows = Overflows()
        with np.errstate(over="log", call=overflows):
            value = function(*arguments)
        if overflows and not has_infinity((value, arguments)):  # A float that overflows shows in the result.
            raise OverflowError(
                f"{name} runs in Python, where numpy reports {overflows[0]}. "
                "Use int64 there, or np.errstate(over='ignore') if it is meant."
            )
        return value

    return call
