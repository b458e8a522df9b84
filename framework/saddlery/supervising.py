"""Takes a run to its end. If `auto` chose the backend and its device fails, the run goes on with the next one."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from saddlery.backend import Backend
from saddlery.certificate import Certificate
from saddlery.checkpoints import states
from saddlery.choosing import Choice, host_backend, on_backend
from saddlery.energy import Problem
from saddlery.errors import DeviceError, SaddleryError
from saddlery.loop import Run, Stopping
from saddlery.lowered import Lowered, Point
from saddlery.problem import SaddleProblem
from saddlery.result import Record, Result, Status
from saddlery.sequel import Sequel
from saddlery.solvers import Method

if TYPE_CHECKING:
    from saddlery.checkpoints.saving import Saver

_BACKUP_INTERVAL, _BACKUP_SHARE = 10.0, 0.005
"""The least seconds between copies of a device's state to the host, and the most of the time that they may take."""


def _is_confirmed(problem: SaddleProblem, result: Result) -> bool:
    """Whether the result's points have the values that it claims. A failing device may raise nothing."""
    referee = Certificate(Lowered(problem, backend := host_backend()))
    referee.observe(Point(backend.asarray(result.values), backend.asarray(result.v), result.working_set))
    claimed = result.primal, result.dual
    slack = 1e-8 * max((abs(value) for value in claimed if math.isfinite(value)), default=0)
    pairs = zip(referee.values(), claimed, strict=False)
    return all(math.isinf(value) or math.isclose(found, value, abs_tol=slack) for found, value in pairs)


def _has_stalled(history: list[Record]) -> bool:
    """Whether the second half of the checks has cut less than a tenth off the gap."""
    return len(history) >= 10 and not history[-1].gap < 0.9 * history[len(history) // 2].gap


@dataclass
class Supervisor:
    problem: Problem
    solver: Method[Any]
    stopping: Stopping
    wanted: str | Backend
    saver: "Saver | None" = None
    sequel: Sequel | None = None
    start: Callable[[Run], None] = Run.begin
    """Brings a new run to the latest point that is safe on the host."""
    first: str | None = None
    """The backend that `auto` is to try before the others."""

    def __post_init__(self) -> None:
        self._failed: Run | None = None
        self._backup_due = math.inf

    def go(self, callback: Callable[[Record], object] | None = None, progress: bool = False) -> Any:
        work = partial(self._attempt, callback=callback, progress=progress)
        return on_backend(work, self.wanted, self.problem, self.solver, self.stopping.tol, self.first)

    def _attempt(self, choice: Choice, callback: Callable[[Record], object] | None, progress: bool) -> Any:
        backend, is_automatic = choice.backend, self.wanted == "auto"
        is_watched = is_automatic and not backend.is_on_host
        run = Run(self.solver, self.problem, backend, self.stopping)
        try:
            self.start(run)
            if not is_watched:
                self.start = Run.begin  # frees the copy
            if self._failed:
                run.take_over(self._failed)
                self._failed = None
            if self.saver:
                self.saver.describe(run, choice.request, is_automatic, self.sequel)
                self.saver.on_save = self._keep if is_watched else None
            self._backup_due = time.perf_counter() + _BACKUP_INTERVAL
            result = run.go(partial(self._watch, run, callback) if is_watched else callback, progress, self.saver)
            if is_watched:
                self._vet(result, backend)
        except SaddleryError as error:
            self._failed = run
            if is_watched and type(error) is SaddleryError:  # impossible values: the CPU will show whose fault they are
                raise DeviceError(f"on {backend.description}, {error}") from error
            if is_automatic and not is_watched and isinstance(error, DeviceError) and run.history:
                with suppress(DeviceError):
                    self._back_up(run)
            raise
        return result

    def _keep(self, tree: dict[str, Any], history: list[Record]) -> None:
        self.start = partial(states.restore, tree=tree, history=history)

    def _back_up(self, run: Run) -> None:
        self._keep(states.snapshot_tree(run), run.history[: run.snapshot.checks])

    def _vet(self, result: Any, backend: Backend) -> None:
        if result.status in (Status.NON_FINITE, Status.STALLED):
            raise DeviceError(f"the run ended as {result.status} on {backend.description}")
        problem = self.problem
        if isinstance(problem, SaddleProblem) and not backend.exact.is_on_host and not _is_confirmed(problem, result):
            self.start = Run.begin  # its copies may be as wrong
            raise DeviceError(f"the CPU does not confirm the result of {backend.description}")

    def _watch(self, run: Run, callback: Callable[[Record], object] | None, record: Record) -> object:
        backend, started = run.lowered.backend, time.perf_counter()
        needs_float64 = backend.exact is not backend and run.verdict() is None and _has_stalled(run.history)
        if needs_float64 or started >= self._backup_due:
            self._back_up(run)
            now = time.perf_counter()
            self._backup_due = now + max(_BACKUP_INTERVAL, (now - started) / _BACKUP_SHARE)
        if needs_float64:
            raise DeviceError(f"the gap has stopped falling on {backend.description}")
        return callback and callback(record)
