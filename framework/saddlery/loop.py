"""The one loop that every solver runs in. It owns stopping, history, progress, callbacks, saving and Ctrl-C."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from saddlery import deadline, limits
from saddlery.arrays import require_number
from saddlery.backend import Backend
from saddlery.certificate import Certificate
from saddlery.energy import Assessor, EnergyProblem, Problem
from saddlery.errors import SaddleryError
from saddlery.lowered import Lowered
from saddlery.progress import progress_bar
from saddlery.result import Record, Status
from saddlery.signals import Signals
from saddlery.solvers import Method
from saddlery.workspace import Workspace


@dataclass(frozen=True)
class Stopping:
    tol: float
    atol: float
    max_iterations: int
    time_limit: float | None

    def __post_init__(self) -> None:
        limits.TOLERANCE.require(self.tol, "tol")
        require_number(self.atol, "atol")
        limits.ITERATIONS.require(self.max_iterations, "max_iterations")
        if self.time_limit is not None:
            limits.SECONDS.require(self.time_limit, "time_limit")

    @property
    def seconds(self) -> float:
        return math.inf if self.time_limit is None else float(self.time_limit)


class Snapshot(NamedTuple):
    """The run at one check, whole, wherever an interrupt may break in later."""

    state: Any
    held: Any
    """The referee's points."""
    checks: int
    """The length of the history."""


class Referee(Protocol):
    """Evaluates a solver's points: a `Certificate` or an `Assessor`."""

    ending: Status | None
    """Why no further step could improve the values, if that is so."""

    @property
    def held(self) -> Any:
        """The points behind the present values."""

    def observe(self, point: Any) -> bool:
        """False if the point is not finite, and then nothing is taken."""

    def exhausted(self) -> Status:
        """What it means that the solver takes no further step."""

    def values(self) -> tuple[float, float, float, float]:
        """Those of a `Record`."""

    def result(self, held: Any, **ending: Any) -> Any: ...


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
    """One solver on one problem and backend. `judge` is as for `Certificate`."""

    snapshot: Snapshot
    referee: Referee
    lowered: Any
    """What the solver sees: a `Lowered` or a `Workspace`."""

    def __init__(
        self, solver: Method[Any], problem: Problem, backend: Backend, stopping: Stopping, judge: Backend | None = None
    ) -> None:
        self.solver: Any = solver
        self.stopping, self.history = stopping, list[Record]()
        if isinstance(problem, EnergyProblem):
            self.lowered, self.referee = Workspace(problem, backend), Assessor(problem)
        else:
            self.lowered = Lowered(problem, backend)
            self.referee = Certificate(self.lowered, judge)
        self.lowered.tol = stopping.tol
        self._started, self._earlier_seconds = time.perf_counter(), 0.0
        self._earlier_backends = ""

    def seconds(self) -> float:
        """The clock of the history and the time limit."""
        return time.perf_counter() - self._started

    def begin(self, state: Any = None) -> None:
        """From the solver's first state, which the caller may have made already."""
        with deadline.within(self.stopping.time_limit):
            state = self.solver.init(self.lowered) if state is None else state
        if not self._check(state):
            raise SaddleryError(
                "the objective is not a number at the start; check the data's scale, and test any function of your own "
                "with saddlery.testing"
            )

    def restore(self, state: Any, history: list[Record]) -> None:
        """In place of `begin`, once the referee holds its points again."""
        self._earlier_seconds = history[-1].seconds
        self.history = history[:-1]
        self._record(state)

    def take_over(self, failed: "Run") -> None:
        """Keep the clock of a run whose device failed, and name that device in the result."""
        if failed.history:
            self._started, self._earlier_seconds = failed._started, failed._earlier_seconds
        self._earlier_backends = f" after {failed.backends}"

    @property
    def backends(self) -> str:
        """What has run this."""
        return f"{self.lowered.backend.description}{self._earlier_backends}"

    def step(self, limit: int) -> Any:
        """The solver's next state, or the present one if the step is abandoned for running far past the time limit."""
        self.lowered.seconds_left = max(self.stopping.seconds - self.seconds(), 0.0)
        try:
            with np.errstate(all="ignore"), deadline.within(self.lowered.seconds_left):
                return self.solver.step(self.lowered, self.snapshot.state, limit)
        except deadline.OverdueError:
            if self.stopping.time_limit is None:
                raise  # this run is a part of another one's step
            return self.snapshot.state

    def go(
        self, callback: Callable[[Record], object] | None = None, progress: bool = False, keeper: Keeper | None = None
    ) -> Any:
        """Run to the end, and return a `Result` or an `EnergyResult`."""
        signals, status = Signals(), None
        with signals if keeper else nullcontext():
            with suppress(KeyboardInterrupt), progress_bar(self.solver.name, self.stopping.tol, progress) as show:
                while status is None:
                    status = self.verdict()
                    if keeper and status is None:
                        keeper(self, None)
                    with _saving_on_failure(self, keeper):
                        with signals.interruptible():
                            show(self.history[-1])
                            if callback is not None and callback(self.history[-1]):
                                status = status or Status.STOPPED
                        with signals.interruptible() if self.solver.interruptible else nullcontext():
                            status = status or self._advance()
            status = status or Status.INTERRUPTED
            if keeper:
                keeper(self, status)
        return self._result(status)

    def _advance(self) -> Status | None:
        before = self.snapshot.state
        state = self.step(self.stopping.max_iterations - before.iteration)
        if not self._check(state):
            return Status.NON_FINITE
        if state.iteration != before.iteration:
            return None
        status = self.verdict() or self.referee.exhausted()
        self.snapshot = self.snapshot._replace(held=self.referee.held)
        return status

    def _check(self, state: Any) -> bool:
        with np.errstate(all="ignore"):
            is_finite = self.referee.observe(self.solver.point(state))
        if is_finite:
            self._record(state)
        return is_finite

    def _record(self, state: Any) -> None:
        self.history.append(Record(state.iteration, self._earlier_seconds + self.seconds(), *self.referee.values()))
        self.snapshot = Snapshot(state, self.referee.held, len(self.history))

    def verdict(self) -> Status | None:
        record, stopping = self.history[-1], self.stopping
        if record.gap <= stopping.tol or record.primal - record.dual <= stopping.atol:
            return Status.CONVERGED
        if self.referee.ending:
            return self.referee.ending
        if record.iteration >= stopping.max_iterations:
            return Status.ITERATION_LIMIT
        if self.seconds() >= stopping.seconds:
            return Status.TIME_LIMIT
        return None

    def _result(self, status: Status) -> Any:
        _, held, checks = self.snapshot
        return self.referee.result(
            held,
            status=status,
            iterations=self.history[checks - 1].iteration,
            seconds=self._earlier_seconds + self.seconds(),
            solver=self.solver.name,
            backend=self.backends,
            history=tuple(self.history[:checks]),
        )
