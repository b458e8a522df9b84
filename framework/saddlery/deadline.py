"""One time limit for a whole job: its set-up, its solve and its rounding.

The deadline belongs to the calling context, so it reaches a loop at any depth. Without one, nothing here has an effect.
The run loop begins no step after it. Work that is under way gets a margin more: a loop that can then stop with a valid
answer asks `is_overdue`, and one that cannot calls `require_time`.
"""

import math
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import wraps
from itertools import takewhile
from typing import Any

from saddlery.errors import ConvergenceWarning
from saddlery.limits import SECONDS

_LEAST_MARGIN, _MARGIN_SHARE = 1.0, 0.1
"""The margin is this many seconds, or this share of the limit if that is more."""


class OverdueError(Exception):
    """Abandons a step. The run loop catches it, and keeps the state from before the step."""


@dataclass
class _Deadline:
    start: float
    seconds: float
    has_cut_work: bool = False

    @property
    def margin(self) -> float:
        return max(_LEAST_MARGIN, _MARGIN_SHARE * self.seconds)

    @property
    def seconds_left(self) -> float:
        return self.start + self.seconds - time.perf_counter()


_current = ContextVar[_Deadline | None]("deadline", default=None)


@contextmanager
def _in_force(deadline: _Deadline | None) -> Iterator[None]:
    token = _current.set(deadline)
    try:
        yield
    finally:
        _current.reset(token)


@contextmanager
def within(seconds: float | None) -> Iterator[None]:
    """Sets the deadline this far from now. With None or infinity, that of a larger job stays in force."""
    with _in_force(
        _current.get() if seconds is None or seconds == math.inf else _Deadline(time.perf_counter(), seconds)
    ):
        yield


def timed[**Arguments, Value](job: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
    """Makes the keyword argument `time_limit` count from the function's start."""

    @wraps(job)
    def limited(*arguments: Arguments.args, **options: Arguments.kwargs) -> Value:
        if (seconds := options.get("time_limit")) is not None:
            SECONDS.require(seconds, "time_limit")
        given: Any = seconds
        with within(given):
            return job(*arguments, **options)

    return limited


def allowance(seconds: float | None) -> float | None:
    """A solve's own limit, cut to what the job has left. After a slow set-up it still gets the margin."""
    if (deadline := _current.get()) is None:
        return seconds
    left = max(deadline.seconds_left, min(deadline.margin, deadline.seconds))
    return left if seconds is None else min(seconds, left)


def is_overdue() -> bool:
    """Whether the deadline and its margin have passed."""
    if (deadline := _current.get()) is None or deadline.seconds_left > -deadline.margin:
        return False
    deadline.has_cut_work = True
    return True


def in_time[Value](items: Iterable[Value]) -> Iterator[Value]:
    """The items, until the work on them is overdue."""
    return takewhile(lambda item: not is_overdue(), items)


def require_time() -> None:
    if is_overdue():
        raise OverdueError


@contextmanager
def finishing(work: str) -> Iterator[None]:
    """Around `work` that follows the solve. However late that ended, it gets the margin, and it warns if cut short."""
    job = _current.get()
    with _in_force(own := job and _Deadline(job.start - min(job.seconds_left, 0), job.seconds)):
        yield
    if own and own.has_cut_work:
        warnings.warn(
            f"the time limit cut {work} short: raise it for a better answer", ConvergenceWarning, stacklevel=4
        )
