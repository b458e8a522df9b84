"""One entrant's runs, in a process of their own, so that a crash or a hang costs only its row."""

import math
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Generator
from contextlib import suppress
from typing import Any, NamedTuple

import cloudpickle
import psutil
from loky.backend import get_context

from saddlery import registry
from saddlery.backend import Backend
from saddlery.choosing import on_backend
from saddlery.energy import Problem
from saddlery.errors import SaddleryError
from saddlery.loop import Run, Stopping
from saddlery.lowered import Point
from saddlery.result import Record, Status
from saddlery.solvers import Method
from saddlery.threads import SETTING, thread_count

_JUDGE = "scipy"
_PREPARING = 60.0
"""Seconds beyond the time limit that starting, compiling, setting up or judging may take."""
_LONGEST_POLL = 2e6
"""Seconds. The system counts a wait in milliseconds, in 31 bits."""
_GRACE = 2.0
"""Seconds by which a step may overrun, beyond a fifth of the time limit."""


class Outcome(NamedTuple):
    status: str
    history: list[Record]
    device: str = ""
    compile_seconds: float = math.nan
    setup_seconds: float = math.nan
    solve_seconds: float = math.nan
    certificate_seconds: float = math.nan
    error: str = ""


class _TimedRun(Run):
    """Its clock runs only during the solver's steps. The judge shares nothing with the solver, not even a cache."""

    def __init__(self, *arguments: Any, allow: Callable[[float], None] = lambda seconds: None) -> None:
        super().__init__(*arguments)
        self._stepping, self._allow = 0.0, allow

    def wait(self, state: Any) -> Any:
        """The state, once it is computed."""
        if isinstance(point := self.solver.point(state), Point):
            self.lowered.backend.wait(point.x, point.v)
        return state

    def set_up(self) -> Any:
        return self.wait(self.solver.init(self.lowered))

    def seconds(self) -> float:
        return self._stepping

    def step(self, limit: int) -> Any:
        self._allow(1.2 * self.stopping.seconds - self._stepping + _GRACE)
        started = time.perf_counter()
        state = self.wait(super().step(limit))
        self._stepping += time.perf_counter() - started
        self._allow(self.stopping.seconds + _PREPARING)
        return state


def _rehearsal_seconds(problem: Problem, solver: Method[Any], backend: Backend, stopping: Stopping) -> float:
    """Set up and take two of the shortest steps."""
    started = time.perf_counter()
    run = _TimedRun(solver, problem, backend, stopping, backend)
    state, run.lowered.seconds_left = run.set_up(), stopping.seconds / 2
    for _ in range(2):
        state = run.solver.step(run.lowered, state, 1)
    run.wait(state)
    return time.perf_counter() - started


def _end_with(parent: int) -> None:
    with suppress(psutil.NoSuchProcess):
        while psutil.Process(parent).status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    os._exit(1)


def _work(pipe: Any, task: bytes, parent: int) -> None:
    """Sends the seconds to "allow" until its next message, each "record", and an outcome's fields as they are known."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=[parent], daemon=True).start()
    warnings.simplefilter("ignore")

    def allow(seconds: float) -> None:
        pipe.send(("allow", seconds))

    try:
        problem, solver, wanted, stopping, repeats = cloudpickle.loads(task)
        preparing = stopping.seconds + _PREPARING
        judge = registry.create_backend(_JUDGE)
        allow(preparing)
        started = time.perf_counter()
        # A fault fails the row: times from two devices would describe neither.
        backend = on_backend(lambda choice: choice.backend, wanted, problem, solver, stopping.tol)
        _rehearsal_seconds(problem, solver, backend, stopping)
        cold = time.perf_counter() - started
        allow(preparing)
        compiling = max(cold - _rehearsal_seconds(problem, solver, backend, stopping), 0.0)
        pipe.send(("known", {"device": backend.description, "compile_seconds": compiling}))
        for _ in range(repeats):
            allow(preparing)
            started = time.perf_counter()
            run = _TimedRun(solver, problem, backend, stopping, judge, allow=allow)
            state = run.set_up()
            pipe.send(("known", {"setup_seconds": (set_up := time.perf_counter()) - started}))
            allow(preparing)
            run.begin(state)
            result = run.go(lambda record: pipe.send(("record", record)))
            judging = time.perf_counter() - set_up - result.seconds
            times = {"solve_seconds": result.seconds, "certificate_seconds": judging}
            pipe.send(("done", {"status": result.status.value, **times}))
    except BrokenPipeError:
        pass  # the comparison has ended
    except (Exception, SystemExit) as error:
        pipe.send(("failed", str(error) if isinstance(error, SaddleryError) else repr(error)))


def outcomes(
    problem: Problem, solver: Method[Any], backend: str | Backend, stopping: Stopping, repeats: int
) -> Generator[Outcome, None, None]:
    """One for each repeat, or fewer if the last one yielded has ended the process."""
    try:
        task = cloudpickle.dumps((problem, solver, backend, stopping, repeats))
    except Exception as error:
        yield Outcome("failed", [], error=f"it cannot be sent to a worker process: {error!r}")
        return
    context = get_context("loky")
    pipe, their_end = context.Pipe(duplex=False)
    process = context.Process(target=_work, args=(their_end, task, os.getpid()), env={SETTING: str(thread_count())})
    process.start()
    their_end.close()
    now, allowed = Outcome("failed", []), stopping.seconds + _PREPARING
    try:
        while repeats:
            if not pipe.poll(None if allowed > _LONGEST_POLL else max(allowed, 0)):
                yield now._replace(status=Status.TIME_LIMIT.value, error="it did not return in time, and was ended")
                return
            kind, content = pipe.recv()
            if kind == "allow":
                allowed = content
            elif kind == "record":
                now.history.append(content)
            elif kind == "known":
                now = now._replace(**content)
            elif kind == "done":
                yield now._replace(**content)
                now, repeats = now._replace(history=[]), repeats - 1
            else:
                yield now._replace(error=content)
                return
    except EOFError:
        process.join()
        yield now._replace(error=f"its process died with exit code {process.exitcode}")
    finally:
        pipe.close()
        if process.is_alive():
            psutil.Process(process.pid).kill()
        process.join()
