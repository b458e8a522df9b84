"""`solve`: the way in for every problem, solver and backend."""

import math
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, overload

from saddlery import deadline
from saddlery.arrays import require_type
from saddlery.backend import Backend
from saddlery.choosing import choose_solver
from saddlery.energy import EnergyProblem, Problem
from saddlery.errors import ConvergenceWarning, InputError
from saddlery.loop import Run, Stopping
from saddlery.problem import SaddleProblem
from saddlery.result import SUCCESSES, Ending, EnergyResult, Record, Result, Status
from saddlery.sequel import Sequel
from saddlery.solvers import Method
from saddlery.supervising import Supervisor

_ADVICE = {
    Status.ITERATION_LIMIT: "raise the iteration limit, loosen tol or try another solver",
    Status.TIME_LIMIT: "raise the time limit, loosen tol or try another solver",
    Status.STOPPED: "the callback asked for it",
    Status.INTERRUPTED: "the result is the best so far",
    Status.STALLED: "the solver or float64 can get no further, so loosen tol, take any large offset out of the data "
    "or try another solver",
    Status.NON_FINITE: "a value overflowed or became NaN, so check the norm bound, the data's scale and, with "
    "saddlery.testing, any function of your own",
}


@overload
def solve(problem: SaddleProblem, *arguments: Any, **options: Any) -> Result: ...
@overload
def solve(problem: EnergyProblem, *arguments: Any, **options: Any) -> EnergyResult: ...
def solve(
    problem: Problem,
    solver: str | Method[Any] = "auto",
    backend: str | Backend = "auto",
    tol: float | None = None,
    *,
    atol: float = 0.0,
    max_iterations: int = 100_000,
    time_limit: float | None = None,
    start: Result | None = None,
    callback: Callable[[Record], object] | None = None,
    progress: bool = False,
    checkpoint: str | PathLike[str] | None = None,
    checkpoint_every: float | None = None,
    keep_every: int | None = None,
    sequel: Sequel | None = None,
) -> Any:
    """Solve until (primal - dual) / max(|primal|, |dual|) <= tol, or primal - dual <= atol.

    A non-convex problem has no gap. Its solver decides when to finish, and its result is an `EnergyResult`.

    Args:
        solver: A name, "auto", or a solver with settings of your own.
        backend: A name, "auto", "opencl:DEVICE", or a backend. One that is named is used or refused.
        tol: By default 1e-4, or 5e-2 for `nesterov`.
        time_limit: Seconds, tested at each check of the gap. A step that runs well past it is abandoned.
        start: An earlier result to start from, both x and v.
        callback: Gets the record of each check. A true return value stops the run.
        progress: Show a bar, if standard error is a terminal.
        checkpoint: A new HDF5 file in which the run is saved, for `resume`.
        checkpoint_every: Seconds between saves. By default 10, or more if saves would take over 0.5% of the time.
        keep_every: Also keep the iterate of the first check at or after each multiple of this many iterations.
        sequel: For a tool that is built on `solve`: what `resume` is to do with the result.

    A run that stops short of the tolerance raises a `ConvergenceWarning`, and its `status` says why.
    """
    require_type(problem, Problem, "problem", "a SaddleProblem or an EnergyProblem")
    require_type(start, Result | None, "start", "an earlier Result (arrays go in the problem's x0 and v0)")
    if callback is not None:
        require_type(callback, Callable, "callback", "a function")
    if start is not None:
        if not isinstance(problem, SaddleProblem):
            raise InputError("start is for a SaddleProblem; a non-convex problem holds its own start")
        problem = replace(problem, x0=start.x, v0=start.v)
    solver = choose_solver(solver, problem)
    stopping = Stopping(solver.default_tol if tol is None else tol, atol, max_iterations, time_limit)
    stopping = replace(stopping, time_limit=deadline.allowance(time_limit))
    with ExitStack() as stack:
        saver = None
        if checkpoint is not None:
            from saddlery import files
            from saddlery.checkpoints.saving import Saver  # h5py is slow to import

            require_type(checkpoint, str | PathLike, "checkpoint", "the path of a file")
            stack.enter_context(files.claimed(path := Path(checkpoint).resolve()))
            saver = Saver(path, checkpoint_every, keep_every)
        elif checkpoint_every is not None or keep_every is not None:
            raise InputError("an interval for saving or for keeping iterates needs a checkpoint file too")
        result = Supervisor(problem, solver, stopping, backend, saver, sequel).go(callback, progress)
    warn_if_short(result, stopping.tol)
    return result


def solve_part(
    part: SaddleProblem, solver: str | Method[Any], backend: str | Backend, tol: float, atol: float, max_iterations: int
) -> Result:
    """One solve within a larger job, which judges the result itself and which Ctrl-C should stop.

    A backend that is given as an object is the job's own, and is used as it stands.
    """
    solver, stopping = choose_solver(solver, part), Stopping(tol, atol, max_iterations, None)
    if isinstance(backend, Backend):
        run = Run(solver, part, backend, stopping)
        run.begin()
        result: Result = run.go()
    else:
        result = Supervisor(part, solver, stopping, backend).go()
    if result.status is Status.INTERRUPTED:
        raise KeyboardInterrupt
    return result


def warn_if_short(result: Ending, tol: float) -> None:
    if result.status in SUCCESSES:
        return
    advice, where = _ADVICE[result.status], ""
    if isinstance(result, Result):
        where = f" with a gap of {result.gap:.2g}, above the tolerance {tol:g}"
        if result.gap == math.inf and result.status is not Status.NON_FINITE:
            advice = (
                f"{'x' if result.primal == math.inf else 'v'} is the solver's own answer, but it misses a constraint "
                "and so gives no bound. With equalities, cones or free variables, rounding alone can cause that"
            )
        elif result.gap >= 1 and result.status in (Status.ITERATION_LIMIT, Status.TIME_LIMIT):
            advice = (
                "raise the limit or, if one value never moves, put bounds on x and v, "
                "and test any function of your own with saddlery.testing"
            )
    warnings.warn(
        f"{result.solver} stopped ({result.status}) after {result.iterations} iterations{where}: {advice}",
        ConvergenceWarning,
        stacklevel=3,
    )
