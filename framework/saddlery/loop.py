"""The one loop that every solver runs in. It owns stopping, history, progress, callbacks and Ctrl-C."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from saddlery.arrays import require_count, require_number
from saddlery.certificate import Certificate
from saddlery.errors import SaddleryError
from saddlery.lowered import Lowered
from saddlery.progress import progress_bar
from saddlery.result import Record, Result, Status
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

    def verdict(self, record: Record) -> Status | None:
        if record.gap <= self.tol or record.primal - record.dual <= self.atol:
            return Status.CONVERGED
        if record.iteration >= self.max_iterations:
            return Status.ITERATION_LIMIT
        if self.time_limit is not None and record.seconds >= self.time_limit:
            return Status.TIME_LIMIT
        return None


def run(
    solver: Solver[Any],
    lowered: Lowered,
    stopping: Stopping,
    callback: Callable[[Record], object] | None,
    progress: bool,
) -> Result:
    started = time.perf_counter()
    certificate = Certificate(lowered)
    history: list[Record] = []
    state = solver.init(lowered)

    def record() -> Record:
        bounds = certificate.upper.value, certificate.lower.value, certificate.gap
        return Record(state.iteration, time.perf_counter() - started, *bounds)

    status = None
    with progress_bar(solver.name, stopping.tol, progress) as show:
        try:
            while status is None:
                with np.errstate(all="ignore"):
                    if history:
                        state = solver.step(lowered, state, stopping.max_iterations - state.iteration)
                    is_finite = certificate.observe(solver.point(state))
                if not is_finite:
                    status = Status.NON_FINITE
                    break
                history.append(record())
                show(history[-1])
                status = stopping.verdict(history[-1])
                if callback is not None and callback(history[-1]):
                    status = status or Status.STOPPED
        except KeyboardInterrupt:
            if not history:
                raise
            status = Status.INTERRUPTED
    if not history:
        raise SaddleryError("the objective is not a number at the start; check the functions and their scale")

    last = record()
    return Result(
        primal=last.primal,
        dual=last.dual,
        gap=last.gap,
        status=status,
        iterations=last.iteration,
        seconds=last.seconds,
        solver=solver.name,
        backend=lowered.backend.description,
        history=tuple(history),
        v=np.array(certificate.backend.to_host(certificate.lower.at)),
        shape=lowered.problem.K.input_shape,
        values=np.array(certificate.backend.to_host(certificate.upper.at)),
        working_set=certificate.upper.support,
    )
