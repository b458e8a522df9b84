"""The one loop that every solver runs in. It owns stopping, history, progress, callbacks, saving and Ctrl-C."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from saddlery.arrays import require_count, require_number
from saddlery.backend import Backend
from saddlery.certificate import Bound, Certificate
from saddlery.errors import SaddleryError
from saddlery.lowered import Lowered
from saddlery.progress import progress_bar
from saddlery.result import Record, Result, Status
from saddlery.signals import Signals
from saddlery.solvers import Solver


@dataclass(frozen=True)
class Stopping:
    tol: float
    atol: float
    max_iterations: int
    time_limit: float | None

    def __post_init__(self) -> None:
        require_number(self.tol, "tol")
        require_number(self.atol, "atol")
        require_count(self.max_iterations, "max_iterations", least=0)
        if self.time_limit is not None:
            require_number(self.time_limit, "time_limit")

    @property
    def seconds(self) -> float:
        return math.inf if self.time_limit is None else float(self.time_limit)


class Snapshot(NamedTuple):
    """The run at one check, whole, wherever an interrupt may break in later."""

    state: Any
    upper: Bound
    lower: Bound
    checks: int
    """The length of the history."""


class Keeper(Protocol):
    """Is shown the run after every check, and once more with the status that ends it."""

    def __call__(self, run: "Run", status: Status | None) -> None: ...


@contextmanager
def _saving_on_failure(run: "Run", keeper: Keeper | None) -> Iterator[None]:
    try:
        yield
    except Exception:
        if keeper:
            keeper(run, Status.INTERRUPTED)
        raise


class Run:
    """One solver on one lowered problem. `judge` is as for `Certificate`."""

    snapshot: Snapshot

    def __init__(self, solver: Solver[Any], lowered: Lowered, stopping: Stopping, judge: Backend | None = None) -> None:
        self.solver, self.lowered, self.stopping = solver, lowered, stopping
        self._started, self._earlier_seconds = time.perf_counter(), 0.0
        self.certificate = Certificate(lowered, judge)
        self.history: list[Record] = []
        lowered.tol = stopping.tol

    def seconds(self) -> float:
        """The clock of the history and the time limit."""
        return time.perf_counter() - self._started

    def begin(self, state: Any) -> None:
        if not self._check(state):
            raise SaddleryError(
                "the objective is not a number at the start; check the data's scale, and test any function of your own "
                "with saddlery.testing"
            )

    def restore(self, snapshot: Snapshot, history: list[Record]) -> None:
        """In place of `begin`."""
        with np.errstate(all="ignore"):
            self.certificate.restore(snapshot.upper, snapshot.lower, closed=history[-1].gap == 0)
        self._earlier_seconds = history[-1].seconds
        self.history = history[:-1]
        self._record(snapshot.state)

    def step(self, limit: int) -> Any:
        """The solver's next state."""
        self.lowered.seconds_left = max(self.stopping.seconds - self.seconds(), 0.0)
        with np.errstate(all="ignore"):
            return self.solver.step(self.lowered, self.snapshot.state, limit)

    def go(
        self, callback: Callable[[Record], object] | None = None, progress: bool = False, keeper: Keeper | None = None
    ) -> Result:
        signals, status = Signals(), None
        with signals if keeper else nullcontext():
            try:
                with progress_bar(self.solver.name, self.stopping.tol, progress) as show:
                    while status is None:
                        status = self._verdict()
                        if keeper and status is None:
                            keeper(self, None)
                        with _saving_on_failure(self, keeper):
                            with signals.interruptible():
                                show(self.history[-1])
                                if callback is not None and callback(self.history[-1]):
                                    status = status or Status.STOPPED
                            with signals.interruptible() if self.solver.interruptible else nullcontext():
                                status = status or self._advance()
            except KeyboardInterrupt:
                status = status or Status.INTERRUPTED
            if keeper:
                keeper(self, status)
        return self._result(status)

    def _advance(self) -> Status | None:
        before = self.snapshot.state.iteration
        state = self.step(self.stopping.max_iterations - before)
        if not self._check(state):
            return Status.NON_FINITE
        return self._verdict() or Status.STALLED if state.iteration == before else None

    def _check(self, state: Any) -> bool:
        with np.errstate(all="ignore"):
            is_finite = self.certificate.observe(self.solver.point(state))
        if is_finite:
            self._record(state)
        return is_finite

    def _record(self, state: Any) -> None:
        upper, lower, seconds = self.certificate.upper, self.certificate.lower, self._earlier_seconds + self.seconds()
        self.history.append(Record(state.iteration, seconds, upper.value, lower.value, self.certificate.gap))
        self.snapshot = Snapshot(state, upper, lower, len(self.history))

    def _verdict(self) -> Status | None:
        record, stopping = self.history[-1], self.stopping
        if record.gap <= stopping.tol or record.primal - record.dual <= stopping.atol:
            return Status.CONVERGED
        if record.iteration >= stopping.max_iterations:
            return Status.ITERATION_LIMIT
        if self.seconds() >= stopping.seconds:
            return Status.TIME_LIMIT
        return None

    def _result(self, status: Status) -> Result:
        _, upper, lower, checks = self.snapshot
        last, to_host = self.history[checks - 1], self.certificate.backend.to_host
        return Result(
            primal=last.primal,
            dual=last.dual,
            gap=last.gap,
            status=status,
            iterations=last.iteration,
            seconds=self._earlier_seconds + self.seconds(),
            solver=self.solver.name,
            backend=self.lowered.backend.description,
            history=tuple(self.history[:checks]),
            v=np.array(to_host(lower.at)),
            shape=self.lowered.problem.K.input_shape,
            values=np.array(to_host(upper.at)),
            working_set=upper.support,
        )
